"""Everything that decides a training run's result. Importing this doesn't import torch."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from naon.corpus.choices import MAX_RECORD_MIB, Format, Reading
from naon.errors import UsageError
from naon.options import Unit, check_positive

# These say where the documents are. A resumed run compares the documents themselves instead.
_LOCATING = ("train", "val", "format", "max_record_mib")
# What a stored run that doesn't mention a setting had for it.
BEFORE_THEY_EXISTED = {
    "tail_share": 0.0,
    "adapter": False,
    "frozen_layers": 0,
    "local_layers": 0,
    "pooled_layers": 0,
    "local_heads": 0,
    "stray_share": 0.0,
    "paragraph_share": 0.0,
}
FROM_THE_BASE = ("adapter", "tail_share", "local_layers", "pooled_layers", "local_heads")
"""Those of them that are the base's own when they are None."""


@dataclass(frozen=True)
class TrainingSettings:
    """`naon train`'s options; docs/training.md describes each."""

    train: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    weights: tuple[float, ...] = ()
    field: str | None = None
    unit: Unit = "sentence"
    format: Format | None = None
    max_record_mib: float = MAX_RECORD_MIB
    max_val_documents: int = 2000

    system: str | None = None
    base: str | None = None
    teacher: str | None = None
    teacher_cache: str | None = None
    width: int = 256
    context_layers: int = 2
    max_sentence_tokens: int | None = None
    tail_share: float | None = None
    adapter: bool | None = None
    adapter_rank: int = 16
    frozen_layers: int = 0
    local_layers: int | None = None
    pooled_layers: int | None = None
    local_heads: int | None = None

    epochs: float = 3.0
    epoch_documents: int | None = None
    patience: int = 5
    batch_size: int = 16
    lr: float = 5e-5
    head_lr: float = 3e-4
    weight_decay: float = 0.01
    dropout: float = 0.1
    decay_share: float = 0.6
    train_embeddings: bool = False
    augment: bool = False
    stray_share: float = 0.0
    paragraph_share: float = 0.0
    int8: bool = False
    seed: int = 0
    bits: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        _ = self.reading  # It checks its own options.
        positive = ("epochs", "epoch_documents", "patience", "batch_size", "lr", "head_lr")
        for name in (*positive, "max_val_documents", "width", "context_layers", "adapter_rank"):
            check_positive(flag(name), getattr(self, name))
        for weight in self.weights:
            check_positive("--weight", weight)
        rules = {
            "give --train and --val": self.train and self.val,
            "give one --weight for each --train, or none": len(self.weights)
            in (0, len(self.train)),
            "--dropout must be from 0 to below 1": 0 <= self.dropout < 1,
            "--decay-share must be from 0 to 1": 0 <= self.decay_share <= 1,
            "--weight-decay can't be negative": self.weight_decay >= 0,
            "--stray-share must be from 0 to below 1": 0 <= self.stray_share < 1,
            "--paragraph-share must be from 0 to 1": 0 <= self.paragraph_share <= 1,
            "--teacher-cache needs --teacher": self.teacher or not self.teacher_cache,
            "--seed can't be negative": self.seed >= 0,
            "--width must be a multiple of 16": self.width % 16 == 0,
            "--max-sentence-tokens must be at least 3": (
                self.max_sentence_tokens is None or self.max_sentence_tokens >= 3
            ),
            "--tail-share must be from 0 to 0.5": 0 <= (self.tail_share or 0) <= 0.5,
            "--adapter keeps the word embeddings frozen; drop --train-embeddings": not (
                self.adapter and self.train_embeddings
            ),
            "--bits must be from 2 to 8": all(2 <= size <= 8 for size in self.bits or ()),
        }
        for message, holds in rules.items():
            if not holds:
                raise UsageError(message)

    @property
    def reading(self) -> Reading:
        return Reading(self.field, self.unit, self.format, self.max_record_mib)

    def choices(self) -> dict[str, Any]:
        """As checkpoints and comparisons store them."""
        stored = json.loads(json.dumps(asdict(self)))
        return {name: value for name, value in stored.items() if name not in _LOCATING}


def flag(name: str) -> str:
    """The option that sets a field of `TrainingSettings`."""
    return "--weight" if name == "weights" else "--" + name.replace("_", "-")
