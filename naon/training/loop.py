"""The training loop: learn, validate each epoch, keep the best, and survive a kill."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from naon.models.systems import Network
from naon.storage.folder import Model, load_model, save_model
from naon.storage.locate import locate_model
from naon.training.checkpoint import TrainingProgress, identity_of, load_checkpoint, save_checkpoint
from naon.training.distilling import Pupil, Teacher
from naon.training.mixture import Mixture
from naon.training.optimising import Stepper, schedule
from naon.training.settings import TrainingSettings
from naon.training.validating import Documents, validation_tau

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 300.0
# Attention's backward pass holds a matrix of tokens by tokens for each head.
MAX_TRAINING_TOKENS = 2048


@dataclass(frozen=True)
class Update:
    """Sent after each step, with its loss, and after each validation, with its τ."""

    documents: int
    total: int
    epoch: float
    loss: float | None = None
    tau: float | None = None


def fit(
    model: Model,
    mixture: Mixture,
    val: Documents,
    settings: TrainingSettings,
    out: Path,
    device: torch.device,
    report: Callable[[Update], None],
) -> TrainingProgress:
    """Train from `out`'s checkpoint if it has one, leaving the best model so far in `out`."""
    network = model.network.to(device)
    epoch = settings.epoch_documents or mixture.epoch
    total = max(1, round(settings.epochs * epoch))
    learner: Network | Pupil = network
    if settings.teacher:
        taught = load_model(locate_model(settings.teacher), to_run=True)
        teacher = Teacher(taught, MAX_TRAINING_TOKENS, device, settings.teacher_cache)
        learner = Pupil(network, teacher, model.languages).to(device)
    stepper = Stepper(learner, settings, device)
    train = [passage.sentences for passages in mixture.corpora for passage in passages]
    path, identity = out / CHECKPOINT, identity_of(settings, train, val)
    progress = load_checkpoint(path, stepper, identity) if path.exists() else TrainingProgress()

    def validate() -> None:
        with stepper.products():
            tau = validation_tau(model, val, device)
        best = progress.best_tau
        if best is None or tau >= best:
            save_model(model, out)
            progress.best_tau = tau
        progress.stale = 0 if best is None or tau > best else progress.stale + 1
        progress.validated_at = progress.documents
        report(Update(progress.documents, total, progress.documents / epoch, tau=tau))

    tokenizer = model.manifest.sentence_tokenizer(MAX_TRAINING_TOKENS)
    piece_tokens = 16384 if device.type == "cuda" else 1536
    steps = mixture.steps(progress.documents, tokenizer, piece_tokens)
    saved = time.monotonic()
    while progress.documents < total and progress.stale < settings.patience:
        started = time.monotonic()
        pieces = next(steps)
        rate = schedule(progress.steps, progress.documents / total, settings.decay_share)
        loss = stepper.step(pieces, rate)
        progress.steps += 1
        progress.documents += sum(len(piece.batch) for piece in pieces)
        progress.seconds += time.monotonic() - started
        due = progress.documents >= min(total, (progress.validated_at // epoch + 1) * epoch)
        if due:
            validate()
        if due or time.monotonic() - saved >= CHECKPOINT_SECONDS:
            save_checkpoint(path, stepper, progress, identity)
            saved = time.monotonic()
        report(Update(progress.documents, total, progress.documents / epoch, loss=loss))
    return progress
