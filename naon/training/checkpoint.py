"""A run's whole state in one safetensors file, replaced atomically."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from naon.errors import NaonError
from naon.storage.atomic import replacing
from naon.storage.locate import is_packaged
from naon.training.settings import BEFORE_THEY_EXISTED, flag

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"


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


def save_checkpoint(
    path: Path,
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    progress: TrainingProgress,
    identity: dict[str, Any],
) -> None:
    """`identity` is what must not change between a run and its resumption."""
    tensors = {"rng": torch.get_rng_state()}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            tensors[f"weight/{name}"] = parameter.detach().cpu()
            for key, moment in optimizer.state.get(parameter, {}).items():
                tensors[f"{key}/{name}"] = moment.cpu()
    state = {"format": FORMAT, "progress": asdict(progress), "identity": identity}
    with replacing(path) as partial:
        try:
            save_file(tensors, partial, {"naon": json.dumps(state)})
        except SafetensorError as error:
            raise NaonError(
                f"can't write {path} ({error}); free some space, then --resume"
            ) from error


def load_checkpoint(
    path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, identity: dict[str, Any]
) -> TrainingProgress:
    with _reading(path) as (file, state):
        _check(state["identity"], identity)
        tensors = {key: file.get_tensor(key).clone() for key in file.offset_keys()}
    torch.set_rng_state(tensors.pop("rng"))
    _restore(tensors, network, optimizer)
    return TrainingProgress(**state["progress"])


def stored_identity(path: Path) -> dict[str, Any]:
    with _reading(path) as (_, state):
        return state["identity"]


@contextmanager
def _reading(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, "pt") as file:
            state = json.loads(file.metadata()["naon"])
            if state["format"] != FORMAT:
                raise NaonError(
                    f"{path} has format {state['format']}, and this release reads {FORMAT}; "
                    "upgrade naon"
                )
            yield file, state
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise NaonError(f"{path} is damaged ({error}); start again with --overwrite") from error


def _check(stored: dict[str, Any], identity: dict[str, Any]) -> None:
    now = json.loads(json.dumps(identity))
    added = {flag(name): value for name, value in BEFORE_THEY_EXISTED.items()}
    for name, then in (added | stored).items():
        # A folder may hold the packaged model that the run began with, and an upgrade replaced.
        moved = name == "--base" and is_packaged(then) and Path(now[name] or "-").is_dir()
        if now.get(name) != then and not moved:
            raise NaonError(
                f"can't resume: {name} was {then} and is now {now.get(name)}; "
                "restore it, or start again with --overwrite"
            )


def _restore(
    tensors: dict[str, Tensor], network: nn.Module, optimizer: torch.optim.Optimizer
) -> None:
    parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
    for key, tensor in tensors.items():
        kind, name = key.split("/")
        parameter = parameters.get(name)
        if parameter is None or (kind == "weight" and parameter.shape != tensor.shape):
            raise NaonError(
                "can't resume: the run began with another release's model; give that model's "
                "folder as --base, or start again with --overwrite"
            )
        if kind == "weight":
            parameter.detach().copy_(tensor)
        else:
            optimizer.state[parameter][kind] = tensor.to(parameter.device)
