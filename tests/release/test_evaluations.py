import json
import os
from pathlib import Path

import pytest

from outputs import load
from release.running import assert_matches, contents, expected, naon, succeed

with_checkpoint = pytest.mark.parametrize("release", ["v0.1.0"])


@pytest.fixture
def compare():
    return expected("compare")["command"]


def cells(table):
    """Each row's cells, by its system and their column."""
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in table.splitlines()
        if line.startswith("|")
    )
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def result(folder, system="naon"):
    return json.loads(Path(folder, "compared", f"{system}.json").read_bytes())


def test_saved_predictions_give_the_figures_of_the_run_that_saved_them():
    stored = expected("eval")["summary"]
    for file in ("", "data/test.jsonl"):
        run = succeed(f"eval {file} --predictions predictions.jsonl --json")
        assert_matches(json.loads(run.out), stored)


def test_the_same_run_saves_the_same_predictions():
    stored = expected("eval")
    run = succeed(f"{stored['command']} --save-predictions new.jsonl")
    assert_matches(json.loads(run.out), stored["summary"])
    assert_matches(load("new.jsonl"), load("predictions.jsonl"))


def test_a_saved_prediction_keeps_its_mark_of_a_mismatch_and_its_id():
    first, *rest = load("predictions.jsonl")

    def measured(**change):
        lines = map(json.dumps, [first | change, *rest])
        Path("edited.jsonl").write_text("\n".join(lines))
        return naon("eval data/test.jsonl --predictions edited.jsonl --json")

    rate = json.loads(measured(mismatch=True).out)["analysis"]["mismatch_rate"]
    assert_matches(rate, 1 / (1 + len(rest)))
    assert "differs in id" in measured(id="another").err


def test_compare_reuses_finished_results(compare):
    before = contents("compared")
    table = before.pop("results.md").decode()
    assert_matches(cells(succeed(compare).out), cells(table))
    assert before.items() <= contents("compared").items()


@with_checkpoint
def test_compare_measures_a_trained_system_again_without_training_it(compare, original):
    os.remove("compared/naon.json")
    succeed(compare)
    stored = result(original)
    for timing in ("seconds", "documents_per_second"):
        del stored["test"]["run"][timing]
    # The calibration is fitted again at the CPU's quickest precision, and these follow from it.
    del stored["test"]["run"]["fingerprint"]
    for figures in (stored["test"]["analysis"], stored["test"]["intervals"]):
        del figures["calibration_error"], figures["confidence_auroc"]
    assert_matches(result("."), stored)


@with_checkpoint
def test_compare_continues_training_with_more_epochs_and_refuses_fewer(compare, original):
    assert "has trained with --epochs 2" in naon(f"{compare} --systems naon --epochs 1").err
    run = succeed(f"{compare} --systems naon --epochs 4")
    found, stored = result(".")["training"], result(original)["training"]
    assert found["documents"] >= 4 * len(load("data/val.jsonl")) > stored["documents"]
    assert list(cells(run.out)) == ["`naon`", "`b-tsort`"]


def test_compares_predictions_can_be_tested_against_each_other(original):
    ours, theirs = (f"compared/{name}.predictions.jsonl" for name in ("naon", "b-tsort"))
    run = succeed(f"eval --predictions {ours} --against {theirs} --json")
    gap = result(original)["test"]["tau"] - result(original, "b-tsort")["test"]["tau"]
    assert_matches(json.loads(run.out)["against"]["differences"]["tau"]["difference"], gap)
