"""What the pipeline needs of whatever runs the model: this process, or Triton servers."""

from concurrent.futures import Future
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from naon.errors import NaonError
from naon.matching.calibration import Calibration
from naon.runtime.batching import Batch
from naon.runtime.tokenizing import SentenceTokenizer


@dataclass(frozen=True)
class Manifest:
    """All that a client must know of a model. A Triton repository carries it as JSON."""

    system: str
    fingerprint: str
    """A hash of the model folder's contents."""
    tokenizer: str
    """The text of `tokenizer.json`."""
    max_sentence_tokens: int
    max_document_tokens: int
    decoder: str
    """The default `--decoder`."""
    positions: bool
    """Whether the position matrix is the model's own, as against a decoded order written out."""
    calibration: Calibration
    tail_share: float = 0.0

    def sentence_tokenizer(self, max_tokens: int | None = None) -> SentenceTokenizer:
        """`max_tokens` may lower the limit for a document."""
        most = min(self.max_document_tokens, max_tokens or self.max_document_tokens)
        return SentenceTokenizer(self.tokenizer, self.max_sentence_tokens, most, self.tail_share)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Manifest":
        return cls(**{**fields, "calibration": Calibration.from_dict(fields["calibration"])})


class BatchError(NaonError):
    """The model failed on a batch, perhaps for one document's sake; its halves may succeed."""


class Backend(Protocol):
    """Safe to share between threads."""

    manifest: Manifest
    batch_tokens: int
    """The padded size that a batch should have."""
    hardware: str
    """The device and the number format, for a person: "cpu in int8"."""

    def submit(self, batch: Batch) -> Future[NDArray[np.float32]]:
        """Queue a batch without waiting. The future may be cancelled.

        It gives [documents, 4, n, n] as `naon.matching` describes, where n is at least the
        batch's sentence count. It raises `BatchError`, or `NaonError` if the run can't go on.
        """
        ...

    def close(self) -> None: ...
