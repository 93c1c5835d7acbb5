"""A run's whole state in one safetensors file, replaced atomically."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from naon.errors import NaonError
from naon.storage.atomic import replacing
from naon.storage.locate import check_format, is_packaged
from naon.training.optimising import Stepper
from naon.training.settings import BEFORE_THEY_EXISTED, FROM_THE_BASE, TrainingSettings, flag

FORMAT = 1
_FREE_ON_RESUME = ("--epochs", "--patience", "--decay-share", "--int8", "--teacher-cache")

Identity = dict[str, Any]
"""What must not change between a run and its resumption, by its option."""


@dataclass
class TrainingProgress:
    """How far a run has come."""

    documents: int = 0
    steps: int = 0
    seconds: float = 0.0
    validated_at: int = 0
    """The count of documents at the last validation."""
    best_tau: float | None = None
    stale: int = 0
    """Validations since τ last rose."""


def identity_of(
    settings: TrainingSettings, train: Sequence[list[str]], val: Sequence[list[str]]
) -> Identity:
    identity = {flag(k): v for k, v in settings.choices().items() if flag(k) not in _FREE_ON_RESUME}
    for name, documents in (("--train", train), ("--val", val)):
        checksum = 0
        for sentences in documents:
            checksum = zlib.crc32("\n".join(sentences).encode(errors="surrogatepass"), checksum)
        identity[name] = f"{len(documents)} documents ({checksum:08x})"
    return identity


def save_checkpoint(
    path: Path, stepper: Stepper, progress: TrainingProgress, identity: Identity
) -> None:
    tensors = {"rng": torch.get_rng_state()}
    for name, parameter in stepper.trained.items():
        tensors[f"weight/{name}"] = parameter.detach().cpu()
        for key, moment in stepper.optimizer.state.get(parameter, {}).items():
            tensors[f"{key}/{name}"] = moment.cpu()
    state = {"format": FORMAT, "progress": asdict(progress), "identity": identity}
    with replacing(path) as partial:
        try:
            save_file(tensors, partial, {"naon": json.dumps(state)})
        except SafetensorError as error:
            raise NaonError(
                f"can't write {path} ({error}); free some space, then --resume"
            ) from error


def load_checkpoint(path: Path, stepper: Stepper, identity: Identity) -> TrainingProgress:
    begun, progress = _read_state(path)
    for name, then in begun.items():
        now = identity.get(name)
        # A folder may hold the packaged model that the run began with, and an upgrade replaced.
        moved = name == "--base" and is_packaged(then) and Path(now or "-").is_dir()
        if now != then and not moved:
            raise NaonError(
                f"can't resume: {name} was {then} and is now {now}; "
                "restore it, or start again with --overwrite"
            )
    tensors = {key: tensor.clone() for key, tensor in load_file(path).items()}
    torch.set_rng_state(tensors.pop("rng"))
    for key, tensor in tensors.items():
        kind, name = key.split("/")
        parameter = stepper.trained.get(name)
        if parameter is None or (kind == "weight" and parameter.shape != tensor.shape):
            raise NaonError(
                "can't resume: the run began with another release's model; give that model's "
                "folder as --base, or start again with --overwrite"
            )
        if kind == "weight":
            parameter.detach().copy_(tensor)
        else:
            stepper.optimizer.state[parameter][kind] = tensor.to(parameter.device)
    return progress


def as_begun(settings: TrainingSettings, path: Path) -> TrainingSettings:
    """An upgrade may have replaced a packaged base, with one of another shape."""
    begun, _ = _read_state(path)
    unset = (name for name in FROM_THE_BASE if getattr(settings, name) is None)
    return replace(settings, **{name: begun[flag(name)] for name in unset})


def _read_state(path: Path) -> tuple[Identity, TrainingProgress]:
    added = {flag(name): value for name, value in BEFORE_THEY_EXISTED.items()}
    try:
        with safe_open(path, "pt") as file:
            state = json.loads(file.metadata()["naon"])
        check_format(state["format"], FORMAT, path)
        return added | state["identity"], TrainingProgress(**state["progress"])
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise NaonError(f"{path} is damaged ({error}); start again with --overwrite") from error
