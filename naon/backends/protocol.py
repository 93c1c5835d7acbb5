"""What the pipeline needs of whatever runs the model: this process, or Triton servers."""

from concurrent.futures import Future
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch
from naon.errors import NaonError
from naon.manifest import Manifest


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
        batch's sentence count. It raises `BatchError`, or `BackendError` if the run can't go on.
        """
        ...

    def close(self) -> None: ...
