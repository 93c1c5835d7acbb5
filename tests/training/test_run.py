from dataclasses import replace

import pytest
import torch
from filelock import FileLock
from safetensors.torch import save

from naon import NaonError, Orderer
from naon.storage.folder import WORDS, load_model
from naon.training import loop
from naon.training.run import train
from tiny import tiny_checkpoint, toy_documents, toy_settings, write_documents


def weights(folder):
    return load_model(folder).network.state_dict()


@pytest.fixture
def brief(tmp_path, tiny_bert):
    return toy_settings(tmp_path, tiny_bert, epochs=0.1)


@pytest.mark.parametrize("taught", [False, True])
def test_a_run_killed_mid_epoch_resumes_to_the_same_weights(
    tmp_path, brief, tiny_model, monkeypatch, taught
):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    teacher = str(tiny_model) if taught else None
    settings = replace(brief, epochs=0.5, dropout=0.1, augment=True, teacher=teacher)
    train(settings, tmp_path / "whole", device="cpu")

    def kill(update):
        if update.documents > 60:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(settings, tmp_path / "cut", device="cpu", report=kill)
    seen = []
    train(settings, tmp_path / "cut", device="cpu", resume=True, report=seen.append)
    assert seen[0].documents > 70
    torch.testing.assert_close(
        weights(tmp_path / "cut"), weights(tmp_path / "whole"), rtol=0, atol=0
    )


@pytest.mark.parametrize(
    ("kind", "changes", "device"),
    [
        ("roberta", {"system": "naon"}, "cpu"),
        ("bart", {"int8": True, "bits": (6, 4)}, "cpu"),
        pytest.param(
            "bert",
            {},
            "cuda",
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"),
        ),
    ],
)
def test_each_kind_of_base_learns_the_toy_corpus(tmp_path, kind, changes, device):
    settings = toy_settings(tmp_path, tiny_checkpoint(tmp_path / kind, kind), epochs=3, **changes)
    assert train(settings, tmp_path / "model", device=device).best_tau > 0.9


def test_fine_tuning_brings_the_weights_and_recalibrates(tmp_path, tiny_model):
    settings = toy_settings(tmp_path, tiny_model, epochs=0.05, lr=1e-7, head_lr=1e-7)
    # Half of the validation documents are reversed, so confidence should fall to about a half.
    mixed = [d[::-1] if i % 2 else d for i, d in enumerate(toy_documents(100, seed=3))]
    write_documents(tmp_path / "val.jsonl", mixed)
    train(settings, tmp_path / "tuned")
    torch.testing.assert_close(weights(tmp_path / "tuned"), weights(tiny_model), atol=1e-4, rtol=0)
    results = list(Orderer.from_pretrained(tmp_path / "tuned").order_many(mixed))
    assert sum(result.confidence for result in results) / 100 == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("trained", [False, True])
def test_word_embeddings_are_frozen_unless_asked(tmp_path, tiny_model, trained):
    train(toy_settings(tmp_path, tiny_model, epochs=0.1, train_embeddings=trained), tmp_path / "m")
    assert torch.equal(weights(tmp_path / "m")[WORDS], weights(tiny_model)[WORDS]) != trained


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, brief, monkeypatch):
    taus, snapshots = iter([0.2, 0.6, 0.5, 0.4, 0.9]), []

    def scripted_tau(model, documents, device):
        snapshots.append({k: v.cpu().clone() for k, v in model.network.state_dict().items()})
        return next(taus)

    monkeypatch.setattr(loop, "validation_tau", scripted_tau)
    progress = train(replace(brief, epochs=9, epoch_documents=32, patience=2), tmp_path / "m")
    assert (progress.best_tau, len(snapshots)) == (0.6, 4)
    torch.testing.assert_close(weights(tmp_path / "m"), snapshots[1])


def test_a_finished_run_is_never_overwritten_or_resumed_differently(tmp_path, brief):
    out = tmp_path / "model"
    first = train(brief, out)
    with pytest.raises(NaonError, match="--resume or --overwrite"):
        train(brief, out)
    with pytest.raises(NaonError, match=r"--lr was 0\.001 and is now 0\.5"):
        train(replace(brief, lr=0.5), out, resume=True)
    with FileLock(out / ".lock"), pytest.raises(NaonError, match="another run"):
        train(brief, out, resume=True)
    assert train(replace(brief, epochs=0.3), out, resume=True).steps > first.steps
    write_documents(tmp_path / "train.jsonl", toy_documents(320, seed=9))
    with pytest.raises(NaonError, match="--train was"):
        train(brief, out, resume=True)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (b"cut short", "is damaged"),
        (save({}, {"naon": '{"format": 1}'}), "is damaged"),
        (save({}, {"naon": '{"format": 2}'}), "has format 2.*upgrade"),
    ],
    ids=["cut", "empty", "later"],
)
def test_a_checkpoint_that_cannot_be_read_is_named_and_kept(tmp_path, brief, stored, message):
    (path := tmp_path / "checkpoint.safetensors").write_bytes(stored)
    with pytest.raises(NaonError, match=message):
        train(brief, tmp_path, resume=True)
    assert path.read_bytes() == stored


def test_a_file_with_nothing_to_order_is_named(tmp_path, brief):
    write_documents(tmp_path / "train.jsonl", [["Ann ate a pie."]])
    with pytest.raises(NaonError, match=r"train\.jsonl has no document"):
        train(brief, tmp_path / "model")


def test_a_folder_named_like_a_packaged_base_is_not_that_base(tmp_path, brief, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = replace(brief, base="fast", train=("missing.jsonl",))
    with pytest.raises(NaonError, match=r"missing\.jsonl"):
        train(settings, tmp_path / "fast")
