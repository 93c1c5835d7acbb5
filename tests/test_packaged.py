"""The models that ship in the package."""

import json
import shutil
from pathlib import Path

import pytest

from naon import Orderer
from naon.storage.locate import PACKAGED, PACKAGED_NAMES
from naon.training.recipes import RECIPES

EXAMPLES = Path(__file__).parent.parent / "examples" / "shuffled.jsonl"
MIB = 1 << 20
# These fetch their bases from the Hugging Face Hub.
FETCHING = [pytest.param(name, marks=pytest.mark.slow) for name in ("large", "multilingual")]


def size(*names):
    return sum(file.stat().st_size for name in names for file in (PACKAGED / name).iterdir())


def test_they_fit_their_budgets_in_files_under_50_mb():
    assert size("default", "fast") <= 80 * MIB
    assert max(size("large"), size("multilingual")) < 10 * MIB
    assert max(file.stat().st_size for file in PACKAGED.glob("*/*")) < 50_000_000


def test_a_users_own_folder_keeps_a_name_that_the_package_took_later(
    orderer, tiny_model, tmp_path, monkeypatch
):
    shutil.copytree(tiny_model, tmp_path / "large")
    monkeypatch.chdir(tmp_path)
    assert Orderer.from_pretrained("large").fingerprint == orderer.fingerprint


@pytest.mark.parametrize("name", PACKAGED_NAMES)
def test_each_trains_on_the_open_corpora_alone_and_its_card_credits_them(name):
    card = (PACKAGED / name / "README.md").read_text(encoding="utf-8")
    assert RECIPES[name].base in card
    for file in RECIPES[name].train + RECIPES.get(f"{name}-taught", RECIPES[name]).train:
        assert file.startswith(("open/", "languages/"))
        (row,) = (line for line in card.splitlines() if file in line)
        assert row.split("|")[4].strip()


@pytest.mark.parametrize("name", ["default", "fast", *FETCHING])
def test_each_orders_and_scores_real_prose(name):
    shuffled = json.loads(EXAMPLES.read_text().splitlines()[1])["sentences"]
    with Orderer.from_pretrained(name) as orderer:
        assert orderer.order(["She ate it.", "Ann baked a pie."]).order == [1, 0]
        result = orderer.order(shuffled)
        assert result.order == [2, 1, 3, 0]
        assert orderer.score(result.sentences).score > 0.8 > 0.4 > orderer.score(shuffled).score
        assert orderer.order(["word " * 60, "other " * 60]).truncated == 0


@pytest.mark.slow
def test_multilingual_orders_other_languages():
    stories = [
        ["Anna hat einen Kuchen gebacken.", "Danach hat sie ihn gegessen."],
        ["Анна испекла пирог.", "Потом она его съела."],
        ["安娜烤了一个蛋糕。", "然后她把它吃了。"],
    ]
    with Orderer.from_pretrained("multilingual") as orderer:
        assert [r.sentences for r in orderer.order_many(s[::-1] for s in stories)] == stories
