import json

import pytest

from naon.evaluation import comparing
from naon.evaluation.comparing import settings_for
from naon.models.systems import BART, BERT
from naon.training.settings import TrainingSettings
from tiny import toy_documents, write_documents


@pytest.mark.parametrize(
    ("entry", "recipe", "override", "base"),
    [
        ("naon", {}, None, BERT),
        ("b-tsort", {}, "mini", "mini"),
        ("aon", {}, "mini", "mini"),
        ("naon-bart", {}, "mini", BART),
        ("naon-joint", {}, "mini", BART),
        ("naon-joint=own", {}, "mini", "own"),
        ("berson", {"system": "naon", "base": "cased"}, None, "cased"),
        ("berson", {"system": "naon", "base": "cased"}, "mini", "mini"),
        ("re-bart", {"system": "naon", "base": "cased"}, None, BART),
    ],
)
def test_a_base_goes_only_to_systems_of_its_kind(entry, recipe, override, base):
    assert settings_for(entry, TrainingSettings(("t",), ("v",), **recipe), override).base == base


@pytest.fixture
def compare(naon, tmp_path, tiny_bert):
    for seed, split in enumerate(["train", "val", "test"]):
        write_documents(tmp_path / f"{split}.jsonl", toy_documents(16 - 4 * seed, seed))
    data = ["--train", tmp_path / "train.jsonl", "--val", tmp_path / "val.jsonl"]
    small = ["--base", tiny_bert, "--width", 16, "--epochs", 1, "--out", tmp_path / "out"]
    return lambda systems, *more: naon("compare", "--systems", systems, *data, *small, *more)


def rows(table):
    cells = (line.strip("| ").split(" | ") for line in table.splitlines() if "`" in line)
    return {name.strip("`"): rest for name, *rest in cells}


def test_a_stopped_comparison_continues_and_redoes_only_what_changed(
    compare, measure, tmp_path, monkeypatch
):
    out, trained, train = tmp_path / "out", [], comparing.train

    def stop_once(settings, *arguments, **options):
        trained.append(settings.system)
        if len(trained) == 2:
            raise KeyboardInterrupt
        return train(settings, *arguments, **options)

    monkeypatch.setattr(comparing, "train", stop_once)
    assert compare("naon,b-aon").status == 1
    assert list(rows((out / "results.md").read_text("utf-8"))) == ["naon"]

    table = compare("naon,b-aon").out
    assert trained == ["naon", "b-aon", "b-aon"]
    assert table == (out / "results.md").read_text("utf-8")
    direct = measure(tmp_path / "test.jsonl", "--model", out / "naon")
    assert direct["documents"] == 8
    assert rows(table)["naon"][5].startswith(f"{direct['tau']:.3f} [")
    assert rows(table)["naon"][6].startswith(f"{direct['prr']:.1%} [")
    assert rows(table)["b-aon"][6:8] == ["–", "–"]

    longer = rows(compare("naon", "--epochs", 2).out)
    assert (longer["naon"][1], longer["b-aon"][1]) == ("32", "16")

    kept = (out / "naon.json").read_bytes()
    assert "has trained with --epochs 2" in compare("naon").err
    assert "no such folder" in compare("naon=./typo", "--overwrite").err
    assert "can't resume: --seed" in compare("naon", "--seed", 1, "--epochs", 2).err
    assert (out / "naon.json").read_bytes() == kept

    write_documents(tmp_path / "test.jsonl", toy_documents(5, seed=9))
    fresh = compare("naon", "--seed", 1, "--overwrite").out
    assert list(rows(fresh)) == ["naon"]
    assert "5 test documents" in fresh


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["naon,nonesuch"], 2, 'no system "nonesuch"'),
        (["naon,naon=other"], 2, "named twice"),
        (["naon,b-aon=./typo"], 1, "b-aon=BASE"),
        (["naon,b-aon=fast"], 2, "is a naon-joint model"),
        ([","], 2, "--systems is empty"),
        (["naon", "--test", "missing.jsonl"], 1, "missing.jsonl"),
    ],
)
def test_a_mistake_is_found_before_any_training(compare, tmp_path, arguments, status, message):
    result = compare(*arguments)
    assert (result.status, message in result.err) == (status, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("stored", "message"), [({"naon_format": 2}, "has format 2"), ([], "isn't a stored result")]
)
def test_a_result_that_this_release_cannot_read_is_kept(compare, tmp_path, stored, message):
    (tmp_path / "out").mkdir()
    (path := tmp_path / "out/naon.json").write_text(json.dumps(stored))
    assert message in compare("naon").err
    assert json.loads(path.read_text()) == stored
