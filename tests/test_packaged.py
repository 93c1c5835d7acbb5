"""The models that ship in the package."""

import json
import shutil
import zlib
from pathlib import Path
from statistics import mean

import pytest
from scipy.stats import kendalltau

from naon import Orderer
from naon.storage.locate import PACKAGED, PACKAGED_NAMES
from naon.training.card import CREDITS
from naon.training.recipes import RECIPES

EXAMPLES = Path(__file__).parent.parent / "examples" / "shuffled.jsonl"
MIB = 1 << 20
# These fetch their bases from the Hugging Face Hub.
FETCHING = [pytest.param(name, marks=pytest.mark.slow) for name in ("large", "multilingual")]
# tests/tasks/test_routing.py tests `multilingual`, in English too, by a rate.
ENGLISH = ["default", "fast", pytest.param("large", marks=pytest.mark.slow)]


def size(*names):
    return sum(file.stat().st_size for name in names for file in (PACKAGED / name).iterdir())


def test_they_fit_their_budgets_in_files_under_50_mb():
    # A wheel is compressed, and may take 140 MiB with the code.
    assert sum(len(zlib.compress(f.read_bytes(), 1)) for f in PACKAGED.glob("*/*")) < 139 * MIB
    assert max(size("large"), size("multilingual")) < 10 * MIB
    assert max(file.stat().st_size for file in PACKAGED.glob("*/*")) < 50_000_000


def test_a_folder_with_a_packaged_models_name_is_given_as_a_path(
    orderer, tiny_model, tmp_path, monkeypatch
):
    shutil.copytree(tiny_model, tmp_path / "fast")
    monkeypatch.chdir(tmp_path)
    assert Orderer.from_pretrained("./fast").fingerprint == orderer.fingerprint
    assert Orderer.from_pretrained("fast").fingerprint != orderer.fingerprint


@pytest.mark.parametrize("name", PACKAGED_NAMES)
def test_each_trains_on_the_open_corpora_alone_and_its_card_credits_them(name):
    card = (PACKAGED / name / "README.md").read_text(encoding="utf-8")
    assert any(base in card for base in CREDITS if not base.startswith(("open/", "languages/")))
    for file in RECIPES[name].train:
        assert file.startswith(("open/", "languages/"))
        (row,) = (line for line in card.splitlines() if file in line)
        assert row.split("|")[4].strip()


@pytest.mark.parametrize("name", ENGLISH)
def test_each_orders_and_scores_real_prose(name):
    shuffled = json.loads(EXAMPLES.read_text().splitlines()[1])["sentences"]
    with Orderer.from_pretrained(name) as orderer:
        assert orderer.order(["She ate it.", "Ann baked a pie."]).order == [1, 0]
        result = orderer.order(shuffled)
        assert result.order == [2, 1, 3, 0]
        # The verdict is cautious on four sentences, and `fast` gives them little evidence.
        assert orderer.score(result.sentences).score > (0.7 if name == "fast" else 0.8)
        assert orderer.score(shuffled).score < 0.4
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


# Model-written.
ARTICLE = [
    "The town council voted on Monday to close the old bridge to cars.",
    "Engineers had found deep cracks in two of its piers last month.",
    "They said that repairs would take at least a year.",
    "Until then, drivers must use the ring road.",
    "The bridge will stay open to walkers and cyclists.",
]
STRAYS = [
    "The guitarist recorded his second album in Berlin, with a choir.",
    "Mix the flour with two eggs and a pinch of salt.",
    "She had never seen her grandmother so happy.",
]
JUNK = {
    "menu": "Home\nAbout us\nOur products\nLog in\nPrivacy policy\n© 2024 Example Ltd.",
    "log": "".join(f"2024-03-0{k} 12:0{k}:17 INFO worker {k} took a new job\n" for k in range(6)),
    "stuffing": "Buy cheap shoes online today. Our cheap shoes online are the best cheap shoes. "
    "Find cheap shoes online here. Cheap shoes online ship fast, so buy cheap shoes online.",
    "reversed": ARTICLE[::-1],
}


@pytest.mark.parametrize("name", ["default", "fast", *FETCHING])
def test_one_threshold_keeps_prose_and_drops_junk(name):
    with Orderer.from_pretrained(name) as orderer:
        results = orderer.score_many([ARTICLE, *JUNK.values()], transitions=True)
        article, *junk = results
        assert [kind for kind, result in zip(JUNK, junk, strict=True) if result.score >= 0.5] == []
        assert (article.score > 0.5, article.outlier) == (True, None)
        german = "Anna hat einen Kuchen für ihren Bruder gebacken. Er kam aber viel zu spät."
        assert orderer.score(german).foreign == (name != "multilingual")


@pytest.mark.parametrize("name", ["default", "fast", *FETCHING])
def test_outlier_names_an_unrelated_sentence_and_never_another(name):
    places = [k for _ in STRAYS for k in range(6)]
    mixed = [[*ARTICLE[:k], stray, *ARTICLE[k:]] for stray in STRAYS for k in range(6)]
    with Orderer.from_pretrained(name) as orderer:
        named = [result.outlier for result in orderer.score_many(mixed, transitions=True)]
    assert all(outlier in (k, None) for k, outlier in zip(places, named, strict=True))
    assert named.count(None) <= (1 if name == "default" else 2)


@pytest.mark.parametrize(("name", "least"), [("default", 0.7), ("fast", 0.45)])
def test_each_orders_a_few_dozen_articles_well(name, least):
    """The first five sentences of model-written articles. Chance is 0."""
    articles = (Path(__file__).parent / "scoring" / "articles.txt").read_text(encoding="utf-8")
    truths = [article.splitlines()[:5] for article in articles.strip().split("\n\n")]
    with Orderer.from_pretrained(name) as orderer:
        found = [result.sentences for result in orderer.order_many(map(sorted, truths))]
    places = ([*map(truth.index, order)] for truth, order in zip(truths, found, strict=True))
    assert len(truths) >= 24
    assert mean(kendalltau(order, range(5)).statistic for order in places) >= least
