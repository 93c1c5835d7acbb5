"""A whole training run: files in, a calibrated model folder out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import torch
from filelock import FileLock, Timeout

from naon.backends.local.kernels import avoid_cudnn_attention
from naon.backends.local.precision import choose_device
from naon.corpus.passages import Passage, read_passages
from naon.errors import NaonError, UsageError
from naon.options import MAX_SENTENCES
from naon.storage.locate import is_packaged, local_folder
from naon.training.base import starting_model
from naon.training.card import model_card
from naon.training.checkpoint import CHECKPOINT, TrainingProgress, stored_identity
from naon.training.finishing import finish
from naon.training.loop import Update, fit
from naon.training.mixture import WeightedPassages, languages_in
from naon.training.settings import BEFORE_THEY_EXISTED, FROM_THE_BASE, TrainingSettings, flag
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
        settings = _as_begun(settings, stored_identity(out / CHECKPOINT))
        # An upgrade may have replaced a packaged base, and a checkpoint lacks what is frozen.
        begun = out if is_packaged(settings.base) and (out / "config.json").exists() else None
    corpora = [_read(path, settings) for path in settings.train]
    sources = list(map(WeightedPassages, corpora, settings.weights or map(len, corpora)))
    val = validation_files(settings)
    torch.manual_seed(settings.seed)
    model = starting_model(settings, begun)
    model = replace(model, languages=tuple(sorted({*model.languages, *languages_in(sources)})))
    with _locked(out):
        if overwrite:
            (out / CHECKPOINT).unlink(missing_ok=True)
        progress = fit(model, sources, sampled(val), settings, out, where, report)
        finish(out, val, settings.bits, where)
        card = model_card(model.network.config, settings, sources, progress)
        (out / "README.md").write_text(card, encoding="utf-8")
    return progress


def _as_begun(settings: TrainingSettings, begun: dict[str, Any]) -> TrainingSettings:
    """An upgrade may have replaced a packaged base, with one of another shape."""
    unset = (name for name in FROM_THE_BASE if getattr(settings, name) is None)
    return replace(settings, **{n: begun.get(flag(n), BEFORE_THEY_EXISTED[n]) for n in unset})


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


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise NaonError(f"another run is training into {out}; stop it, or change --out") from None
    with lock:
        yield


def _read(path: str, settings: TrainingSettings) -> list[Passage]:
    """Documents with something to order. One too long to order is cut into several."""
    found = list(read_passages(path, settings.reading))
    # Where some records mark their paragraphs, the others are whole documents too.
    whole = any(passage.paragraphs for passage in found)
    passages = [
        _part(passage, start, whole)
        for passage in found
        for start in range(0, len(passage.sentences) - 1, MAX_SENTENCES)
    ]
    if not passages:
        raise NaonError(
            f"{path} has no document of two sentences or more; check --field and --unit"
        )
    return passages


def _part(passage: Passage, start: int, whole: bool) -> Passage:
    end = start + MAX_SENTENCES
    later = (first - start for first in passage.paragraphs if start < first < end)
    return Passage(passage.id, passage.sentences[start:end], (0, *later) if whole else ())


def validation_files(settings: TrainingSettings) -> list[ValidationFile]:
    """Each gives up to an equal share of `max_val_documents`."""
    share = max(1, settings.max_val_documents // len(settings.val))
    files = (_read(path, settings) for path in settings.val)
    return [
        ValidationFile(found, Random(0).sample(found, min(share, len(found)))) for found in files
    ]
