"""Two small networks that read a window's sentences in the order given, for the score.

The model is blind to that order, and has only been asked about prose. `LINKS` reads its matrices
along the given order, and `PROSE` says whether the text is prose at all.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from naon.matching import BEFORE, POSITION, PREDECESSOR, SUCCESSOR, Floats

_Array = TypeVar("_Array", bound=Any)
FOLLOWS, STRAY = range(2)
"""The outputs of `LINKS`: this sentence rightly follows the last; it is from another text."""


@dataclass(frozen=True)
class Judge:
    """One hidden layer beside a linear one. Its weights are one flat vector."""

    cues: int
    hidden: int
    outputs: int

    @property
    def inputs(self) -> int:
        return 1 + 4 * self.cues

    @property
    def size(self) -> int:
        return self.inputs * self.hidden + (self.inputs + self.hidden) * self.outputs

    def layers(self, weights: _Array) -> tuple[_Array, _Array, _Array]:
        """Views of the weights: inputs → hidden, inputs → outputs, and hidden → outputs."""
        first = self.inputs * self.hidden
        rest = weights[first:].reshape(-1, self.outputs)
        return weights[:first].reshape(-1, self.hidden), rest[: self.inputs], rest[self.inputs :]

    def logits(self, weights: _Array, inputs: _Array) -> _Array:
        """Both are NumPy arrays or, while they are fitted, torch tensors."""
        into_hidden, direct, from_hidden = self.layers(weights)
        return inputs @ direct + (inputs @ into_hidden).clip(min=0) @ from_hidden


LINKS = Judge(cues=27, hidden=16, outputs=2)
PROSE = Judge(cues=18, hidden=24, outputs=1)


def in_context(cues: Floats) -> Floats:
    """[windows, n, cues] → a judge's inputs: 1, a sentence's cues, its neighbours' and the mean."""
    padded = np.pad(cues, ((0, 0), (1, 1), (0, 0)))
    mean = np.broadcast_to(cues.mean(axis=1, keepdims=True), cues.shape)
    constant = np.ones_like(cues[..., :1])
    return np.concatenate([constant, cues, padded[:, :-2], padded[:, 2:], mean], axis=2)


def link_cues(scores: Floats, opens: Floats) -> Floats:
    """What the matrices say of each sentence where it stands: [windows, n, 18].

    `scores` has the sentences in their given order. `opens` is 1 where a window starts its text.
    """
    n = scores.shape[-1]
    k = np.arange(n)
    last, following, later = (k - 1).clip(min=0), (k + 1).clip(max=n - 1), k > 0
    logs = scores.clip(-10, 0) / 3
    successor, predecessor = np.exp(scores[:, SUCCESSOR]), np.exp(scores[:, PREDECESSOR])
    odds = (scores[:, BEFORE] - scores[:, BEFORE].transpose(0, 2, 1)).clip(-6, 6) / 3
    either = (logs[:, SUCCESSOR] + logs[:, PREDECESSOR]) / 2
    # For each cut, the pairs that it separates.
    across = ((k[None, :, None] < k[:, None, None]) & (k[None, None, :] >= k[:, None, None])) * 1.0
    joined = successor * predecessor
    joined = np.sqrt(joined + joined.transpose(0, 2, 1))

    def mass(total: Floats) -> Floats:
        return np.log(total.clip(min=1e-3)) / 2

    cues = [
        logs[:, SUCCESSOR, last, k] * later,
        logs[:, PREDECESSOR, last, k] * later,
        odds[:, last, k],
        either[:, k, last] * later,
        either[:, last, following] * later * (k < n - 1),
        np.einsum("cij,wij->wc", across, odds) / (k * (n - k)).clip(min=1),
        mass(np.einsum("cij,wij->wc", across, joined)) * later,
        logs[:, SUCCESSOR, k, k],
        logs[:, PREDECESSOR, k, k],
        logs[:, POSITION, k, k],
        mass(successor.sum(axis=1) - successor[:, k, k]),
        mass(predecessor.sum(axis=2) - predecessor[:, k, k]),
        np.abs(odds).sum(axis=2) / (n - 1),
        (odds * np.sign(k[None] - k[:, None])).sum(axis=2) / (n - 1),
        k == 0,
        k == n - 1,
        opens[:, None] * (k == 0) * (0.3 + logs[:, PREDECESSOR, k, k]),
        np.log(n / 5),
    ]
    return np.stack(np.broadcast_arrays(*cues), axis=2).astype(np.float32)
