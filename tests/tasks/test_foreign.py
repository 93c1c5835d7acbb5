import json
import shutil

import pytest

from naon import Orderer

ENGLISH = ["Ann baked a pie for her brother.", "He was late, so she ate most of it herself."]
GERMAN = ["Anna hat einen Kuchen für ihren Bruder gebacken.", "Er kam zu spät, also aß sie alles."]


def test_training_records_the_language_of_its_text(orderer):
    assert orderer._pipeline.manifest.languages == ("en",)


@pytest.mark.parametrize("task", ["order", "repair", "score", "insert"])
def test_every_task_marks_a_language_that_the_model_was_not_trained_on(orderer, task):
    def run(document, **options):
        extra = ["Ja."] if task == "insert" else []
        return getattr(orderer, task)(document, *extra, **options).to_dict()

    assert run(GERMAN)["foreign"] is run(" ".join(GERMAN))["foreign"] is True
    assert "foreign" not in run(ENGLISH) | run(["Ja.", "Nein."]) | run(GERMAN, language="en")


def test_a_named_model_orders_such_a_document_but_neither_scores_nor_repairs_it(orderer):
    assert sorted(orderer.order(GERMAN).order) == [0, 1]
    assert orderer.score(GERMAN).score is None
    assert orderer.score(GERMAN, language="en").score is not None
    for document in (GERMAN, GERMAN[::-1]):
        text = "  ".join(document)
        repaired = orderer.repair(text, min_confidence=1e-4)
        assert (repaired.text, repaired.moves) == (text, [])


def test_a_model_whose_languages_are_not_known_marks_nothing(tiny_model, tmp_path):
    config = shutil.copytree(tiny_model, tmp_path / "model") / "config.json"
    fields = json.loads(config.read_text())
    del fields["languages"]
    config.write_text(json.dumps(fields))
    assert not Orderer.from_pretrained(config.parent).order(GERMAN).foreign
