"""Telling a bad document from a broken back end, in process or on servers.

A document that has failed alone is tried again among copies of a control, an ordinary document
that any working back end can read. It is to blame only if it always fails and the control never
does. The tries are shuffled, so a load balancer with a sick server behind it, whatever its rule,
fails just the document's 8 of the 28 at most once in three million times.
"""

from random import Random

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch
from naon.backends.protocol import Backend, BatchError
from naon.errors import BackendError, DocumentError, option

_DOCUMENT_TRIES, _CONTROL_TRIES, _ROUNDS = 8, 20, 4
# Large enough that a device with almost no memory left fails on it.
_CONTROL_SENTENCES, _CONTROL_LENGTH = 12, 32


def retry_alone(backend: Backend, document: Batch) -> NDArray[np.float32] | DocumentError:
    """The scores of a batch's one document, or why it has none. May raise `BackendError`."""
    length = min(_CONTROL_LENGTH, backend.manifest.max_sentence_tokens)
    lengths = np.full((1, _CONTROL_SENTENCES), length, np.int32)
    control = Batch(np.zeros((1, lengths.sum()), np.int32), lengths)
    tries = [document] * _DOCUMENT_TRIES + [control] * _CONTROL_TRIES
    for _ in range(_ROUNDS):
        Random().shuffle(tries)
        control_failures = []
        for batch in tries:
            try:
                scores = _scores(backend, batch)
            except BatchError as error:
                if batch is document:
                    reason = str(error)
                else:
                    control_failures.append(str(error))
            else:
                if batch is document:
                    return scores
        if not control_failures:
            return DocumentError(f"the model failed on this document: {reason}")
        if len(control_failures) == _CONTROL_TRIES:
            break
    raise BackendError(
        f"the model fails even on a test document, on {backend.hardware} ({control_failures[-1]}); "
        "mend or change the device or the server"
    )


def _scores(backend: Backend, batch: Batch) -> NDArray[np.float32]:
    n = batch.sentence_lengths.shape[1]
    scores = backend.submit(batch).result()[0, :, :n, :n]
    if np.isnan(scores).any():
        raise BatchError(f"it gave NaN; try {option('precision', 'fp32')}")
    return scores
