import pytest

from naon import DocumentError
from naon.tasks.insert import InsertTask
from tiny import toy_documents, write_documents


@pytest.fixture
def true(tmp_path):
    return write_documents(tmp_path / "true.jsonl", toy_documents(40, seed=8))


def test_repair_is_measured_on_clean_and_damaged_copies(measure, true, tiny_model):
    found = measure(true, "--task", "repair", "--model", tiny_model)
    assert (found["documents"], found["unchanged"]) == (40, 1)
    assert found["found"] >= found["restored"] > 0.8
    assert found["tau_before"] < 0.7 < found["intervals"]["tau_after"][0]


def test_text_that_the_model_gets_wrong_shows_in_the_figures(measure, tmp_path, tiny_model):
    swapped = [[d[1], d[0], *d[2:]] for d in toy_documents(20, seed=8)]
    file = write_documents(tmp_path / "swapped.jsonl", swapped)
    assert measure(file, "--task", "repair", "--model", tiny_model)["unchanged"] < 0.2


def test_insert_is_measured_beside_chance(measure, naon, true, tiny_model):
    options = [true, "--task", "insert", "--model", tiny_model, "--min-sentences", "6"]
    found = measure(*options)
    assert (found["accuracy"] > 0.9, found["chance"]) == (True, pytest.approx(1 / 6))
    assert found["documents"] + found["run"]["skipped"] == 40
    assert "Sentences put in their place" in naon("eval", *options).out


@pytest.mark.parametrize("options", ["--task repair --report r.html", "--min-confidence 0.5"])
def test_an_option_of_another_task_is_refused(naon, true, options):
    assert naon("eval", true, *options.split()).status == 2


def test_a_failing_document_without_an_id_is_named_by_number(naon, jsonl, tiny_model, monkeypatch):
    def fail(*_):
        raise DocumentError("unreadable")

    monkeypatch.setattr(InsertTask, "answer", fail)
    file = jsonl("in.jsonl", toy_documents(2))
    result = naon("eval", file, "--task", "insert", "--model", tiny_model, "--no-verify")
    assert (result.status, result.err) == (1, "error: document number 1: unreadable\n")
