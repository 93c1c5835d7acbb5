from dataclasses import replace

import pytest
import torch

from naon import NaonError
from naon.backends.batching import pad
from naon.storage.folder import load_model
from naon.training import distilling
from naon.training.run import train
from tiny import toy_documents, toy_settings, write_documents


def test_a_pupil_learns_from_its_teacher_alone(tmp_path, tiny_bert, tiny_model, monkeypatch):
    monkeypatch.setattr(distilling, "TRUTH_WEIGHT", 0.0)
    settings = toy_settings(tmp_path, tiny_bert, teacher=str(tiny_model), epochs=3, seed=1)
    write_documents(tmp_path / "train.jsonl", [d[::-1] for d in toy_documents(320)])
    assert train(settings, tmp_path / "pupil", device="cpu").best_tau > 0.9


def test_a_pupil_without_pair_heads_or_in_its_teachers_folder_is_refused(
    tmp_path, tiny_bert, tiny_model
):
    settings = toy_settings(tmp_path, tiny_bert, teacher=str(tiny_model))
    with pytest.raises(NaonError, match="the model to train is naon-ne"):
        train(replace(settings, system="naon-ne"), tmp_path / "pupil")
    with pytest.raises(NaonError, match="--out is the --teacher folder"):
        train(settings, tiny_model, overwrite=True)


def test_a_cached_answer_is_the_teachers_own_and_is_not_asked_for_again(tmp_path, tiny_model):
    def teacher(cache):
        return distilling.Teacher(load_model(tiny_model), 2048, torch.device("cpu"), cache)

    documents = toy_documents(4)
    expected = teacher(None).read(documents, 8)
    teacher(str(tmp_path)).read(documents, 6)
    second = teacher(str(tmp_path))
    second._run = None
    torch.testing.assert_close(second.read(documents, 8), expected)


# Model-written.
ENGLISH = ["Ann baked a cake for her brother on his birthday.", "He came home far too late for it."]
GERMAN = ["Anna hat einen Kuchen für ihren Bruder gebacken.", "Er kam aber viel zu spät."]
TOO_SHORT_TO_TELL = ["Ja.", "No."]


@pytest.mark.parametrize(
    ("known", "trained", "asked"),
    [
        (("en",), ("de", "en"), [ENGLISH]),
        (("en",), ("en",), [GERMAN, ENGLISH, TOO_SHORT_TO_TELL]),
        ((), ("de", "en"), [GERMAN, ENGLISH, TOO_SHORT_TO_TELL]),
    ],
)
def test_a_teacher_is_asked_only_about_its_own_languages(tiny_model, known, trained, asked):
    model, texts = load_model(tiny_model), [GERMAN, ENGLISH, TOO_SHORT_TO_TELL]
    teacher = distilling.Teacher(replace(model, languages=known), 2048, torch.device("cpu"))
    batch = pad(model.manifest.sentence_tokenizer().encode(texts))
    ids, lengths = torch.from_numpy(batch.input_ids), torch.from_numpy(batch.sentence_lengths)
    inputs = ids, lengths, (lengths > 0).long()
    taught = distilling.Pupil(model.network.eval(), teacher, trained).loss(*inputs, texts)
    changed = ~torch.isclose(taught, model.network.loss(*inputs))
    assert changed.tolist() == [text in asked for text in texts]
