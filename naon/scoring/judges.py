"""Two small networks that read a window's sentences in the order given.

`LINKS` says whether each follows the last, and `PROSE` whether it is prose at all. Windows share
one sentence, so each transition from a sentence to the next lies in exactly one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from naon.matching import POSITION, SUCCESSOR, Floats
from naon.matching.calibration import Calibration, sigmoid
from naon.scoring import cues

_Array = TypeVar("_Array", bound=Any)
Texts = Sequence[Sequence[str]]
WINDOW_SENTENCES = 8
FOLLOWS, STRAY = range(2)
"""The outputs of `LINKS`: this sentence rightly follows the last; it is from another text."""
# For a model without judges, an outlier has these log-odds or less on both its sides.
_BROKEN_LINK = -2.0
# Among the inputs of `LINKS`: a sentence's cues and those of the one before; its length.
_BOTH_ENDS, _LOG_WORDS = slice(1, 55), 19


@dataclass(frozen=True)
class Judge:
    """One hidden layer beside a linear one. Its weights are one flat vector."""

    inputs: int
    hidden: int
    outputs: int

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


LINKS = Judge(inputs=1 + 4 * 27, hidden=16, outputs=2)
PROSE = Judge(inputs=1 + 4 * 18, hidden=24, outputs=1)


class Window(NamedTuple):
    """The first three hold a probability for each sentence but the first."""

    follows: Floats
    prose: Floats
    prose_if_new: Floats
    """That it is prose, if what it repeats isn't held against it."""
    strays: Floats
    """For every sentence, the log-odds that it is from another text."""
    evidence: Floats
    """For the verdict, summed over the transitions."""
    firmness: float
    """The model's own chance of starting as given, times its mean chance of going on so."""
    stems: cues.Stems


def windows(sentences: int, most: int | None = None) -> list[tuple[int, int]]:
    """Start and end of each window, all about as long; with `most`, an even sample of them."""
    if sentences < 2:
        return []
    count = -(-(sentences - 1) // (WINDOW_SENTENCES - 1))
    cuts = [(sentences - 1) * k // count for k in range(count + 1)]
    spans = [(start, last + 1) for start, last in pairwise(cuts)]
    if most is None or count <= most:
        return spans
    return [spans[(2 * k + 1) * count // (2 * most)] for k in range(most)]


def judge(weights: Calibration, scores: Floats, texts: Texts, opens: Floats) -> Iterator[Window]:
    """Windows of n sentences, in their given order. `opens` is 1 where one starts its text."""
    words = list(map(cues.words_of, texts))
    stems = list(map(cues.stems_of, words))
    prose, if_new = prose_probabilities(weights.prose, texts, words)
    if weights.links:
        inputs = link_inputs(scores, words, stems, opens)
        logits = LINKS.logits(np.array(weights.links), inputs)
        follows, strays = logits[:, 1:, FOLLOWS], logits[..., STRAY]
        found = evidence(inputs, logits)
    else:
        follows = cues.transition_cues(scores) @ np.array(weights.transition)
        around = np.pad(follows, ((0, 0), (1, 1)), constant_values=np.inf)
        strays, found = _BROKEN_LINK - np.maximum(around[:, :-1], around[:, 1:]), follows[:, :0]
    links = scores[:, SUCCESSOR].diagonal(offset=1, axis1=1, axis2=2)
    firmness = np.exp(scores[:, POSITION, 0, 0] + links.mean(axis=1))
    return map(Window, sigmoid(follows), prose, if_new, strays, found, firmness, stems)


def link_inputs(
    scores: Floats, words: list[list[list[str]]], stems: list[cues.Stems], opens: Floats
) -> Floats:
    topics = np.stack(list(map(cues.topic_cues, words, stems)))
    return in_context(np.concatenate([cues.link_cues(scores, opens), topics], axis=2))


def prose_probabilities(
    weights: Sequence[float], texts: Texts, words: list[list[list[str]]]
) -> Floats:
    """`Window.prose` and `prose_if_new`: [2, windows, n - 1]. Without weights, all is prose."""
    if not weights:
        return np.ones((2, len(texts), len(texts[0]) - 1))
    found = np.stack(list(map(cues.prose_cues, texts, words)))
    inputs = np.stack([in_context(found), in_context(cues.without_repetition(found))])
    return sigmoid(PROSE.logits(np.array(weights), inputs)[..., 1:, 0])


def evidence(inputs: Floats, logits: Floats) -> Floats:
    """What `LINKS` read and said of both ends of each transition, summed: [windows, 61].

    Headings and scraps say little, so a transition weighs by its sentences' lengths. The first
    column is the sum of those weights.
    """
    follows = logits[:, 1:, FOLLOWS]
    strays = np.stack([logits[:, :-1, STRAY], logits[:, 1:, STRAY]])
    said = [
        np.ones_like(follows),
        sigmoid(follows),
        np.logaddexp(0, follows) / 2,
        np.logaddexp(0, -follows) / 2,
        sigmoid(strays).sum(axis=0),
        np.logaddexp(0, strays).mean(axis=0),
        strays.mean(axis=0) / 3,
    ]
    rows = np.concatenate([np.stack(said, axis=2), inputs[:, 1:, _BOTH_ENDS]], axis=2)
    roots = np.exp(inputs[..., _LOG_WORDS].clip(max=0.4) / 2)
    return np.einsum("wk,wkc->wc", roots[:, 1:] * roots[:, :-1], rows)


def in_context(own: Floats) -> Floats:
    """[windows, n, cues] → a judge's inputs: 1, a sentence's cues, its neighbours' and the mean."""
    padded = np.pad(own, ((0, 0), (1, 1), (0, 0)))
    mean = np.broadcast_to(own.mean(axis=1, keepdims=True), own.shape)
    constant = np.ones_like(own[..., :1])
    return np.concatenate([constant, own, padded[:, :-2], padded[:, 2:], mean], axis=2)
