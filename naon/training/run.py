"""A whole training run: files in, a calibrated model folder out."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

import torch
from filelock import AcquireReturnProxy, FileLock, Timeout

from naon.backends.local.kernels import avoid_cudnn_attention
from naon.backends.local.precision import choose_device
from naon.corpus.passages import Passage, read_passages
from naon.errors import NaonError, UsageError
from naon.options import MAX_SENTENCES
from naon.storage.locate import is_packaged, local_folder
from naon.training.base import starting_model
from naon.training.card import model_card
from naon.training.checkpoint import TrainingProgress, as_begun
from naon.training.finishing import finish
from naon.training.loop import CHECKPOINT, Update, fit
from naon.training.mixture import Mixture
from naon.training.settings import TrainingSettings
from naon.training.validating import ValidationFile, sampled


def train(
    settings: TrainingSettings,
    out: Path,
    *,
    resume: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    report: Callable[[Update], None] = lambda update: None,
) -> TrainingProgress:
    """With `resume`, continue from the checkpoint in `out`, or start if there is none."""
    where = choose_device(device)
    avoid_cudnn_attention()
    _check_out(out, settings, resume, overwrite)
    begun = None
    if resume and (out / CHECKPOINT).exists():
        settings = as_begun(settings, out / CHECKPOINT)
        # An upgrade may have replaced a packaged base, and a checkpoint lacks what is frozen.
        begun = out if is_packaged(settings.base) and (out / "config.json").exists() else None
    mixture = Mixture([_read(path, settings) for path in settings.train], settings)
    val = [_validation_file(path, settings) for path in settings.val]
    torch.manual_seed(settings.seed)
    model = starting_model(settings, begun)
    model = replace(model, languages=tuple(sorted({*model.languages, *mixture.languages()})))
    with _locked(out):
        if overwrite:
            (out / CHECKPOINT).unlink(missing_ok=True)
        progress = fit(model, mixture, sampled(val), settings, out, where, report)
        finish(out, val, settings.bits, where)
        card = model_card(model.network.config, settings, mixture, progress)
        (out / "README.md").write_text(card, encoding="utf-8")
    return progress


def _check_out(out: Path, settings: TrainingSettings, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise UsageError("give --resume or --overwrite, not both")
    for role, name in (("base", settings.base), ("teacher", settings.teacher)):
        if name and local_folder(name).resolve() == out.resolve():
            raise UsageError(f"--out is the --{role} folder; choose another, so that it is kept")
    if out.exists() and not out.is_dir():
        raise NaonError(f"{out} is a file; --out takes a folder")
    started = (out / CHECKPOINT).exists()
    if started and not (resume or overwrite):
        raise NaonError(f"{out} holds a training run; add --resume or --overwrite")
    if not started and not overwrite and (out / "config.json").exists():
        raise NaonError(
            f"{out} holds a model and no checkpoint; add --overwrite, or choose another --out"
        )


def _locked(out: Path) -> AcquireReturnProxy:
    out.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise NaonError(f"another run is training into {out}; stop it, or change --out") from None


def _read(path: str, settings: TrainingSettings) -> list[Passage]:
    """Documents with something to order. One too long to order is cut into several."""
    found = list(read_passages(path, settings.reading))
    # Where some records mark their paragraphs, the others are whole documents too.
    whole = any(passage.paragraphs for passage in found)
    passages = []
    for passage in found:
        for start in range(0, len(passage.sentences) - 1, MAX_SENTENCES):
            end = start + MAX_SENTENCES
            later = (first - start for first in passage.paragraphs if start < first < end)
            paragraphs = (0, *later) if whole else ()
            passages.append(Passage(passage.id, passage.sentences[start:end], paragraphs))
    if not passages:
        raise NaonError(
            f"{path} has no document of two sentences or more; check --field and --unit"
        )
    return passages


def _validation_file(path: str, settings: TrainingSettings) -> ValidationFile:
    """Each gives up to an equal share of `max_val_documents`."""
    share, found = max(1, settings.max_val_documents // len(settings.val)), _read(path, settings)
    return ValidationFile(found, Random(0).sample(found, min(share, len(found))))
