"""How well does a document read in the order given?

A document is read in short windows that share one sentence, so each transition from a sentence
to the next lies in exactly one. The score is the mean probability that a transition is right.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from naon.errors import option
from naon.manifest import Manifest
from naon.matching import Floats
from naon.matching.calibration import renumber, sigmoid, transition_features
from naon.options import check_positive
from naon.results import Score
from naon.tasks.task import Excerpt, Task, count_truncated, given_orders
from naon.text.document import Document
from naon.text.splitting import Span

WINDOW_SENTENCES = 8
# A shorter sentence, such as "Yes.", may well come again, so it is a repeat only within a window.
_DISTINCTIVE_CHARACTERS = 40

_Window = tuple[Excerpt, list[float]]
"""With the probability of each of its transitions."""


@dataclass(frozen=True)
class ScoreTask(Task[_Window, Score]):
    name = "score"
    result_type = Score

    max_windows: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(option("max_windows"), self.max_windows)

    def requests(self, document: Document[Any]) -> list[Span]:
        return windows(len(document.sentences), self.max_windows)

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Window]:
        features = transition_features(renumber(scores, given_orders(excerpts)))
        probabilities = sigmoid(features @ np.array(manifest.calibration.transition))
        return zip(excerpts, probabilities.tolist(), strict=True)

    def result(self, document: Document[Any], parts: list[_Window]) -> Score:
        if not parts:
            return Score(None, None)
        transitions = dict(_transitions(parts))
        weakest = min(transitions, key=transitions.__getitem__)
        span = document.spans[weakest] if document.spans else None
        score = sum(transitions.values()) / len(transitions)
        return Score(round(score, 4), weakest, span, count_truncated(part for part, _ in parts))


def _transitions(parts: list[_Window]) -> Iterator[tuple[int, float]]:
    """Each sentence's index, and the probability that it rightly follows the one before."""
    said: set[str] = set()
    for excerpt, probabilities in parts:
        texts = excerpt.texts
        for place, probability in enumerate(probabilities, 1):
            said.add(texts[place - 1])
            text = texts[place]
            # The model can't tell copies apart, and a sentence said twice adds nothing.
            repeat = text in (said if len(text) >= _DISTINCTIVE_CHARACTERS else texts[:place])
            yield excerpt.start + place, 0.0 if repeat else probability
        said.add(texts[-1])


def windows(sentences: int, most: int | None = None) -> list[Span]:
    """Start and end of each window, all about as long; with `most`, an even sample of them."""
    if sentences < 2:
        return []
    count = -(-(sentences - 1) // (WINDOW_SENTENCES - 1))
    cuts = [(sentences - 1) * k // count for k in range(count + 1)]
    spans = [(start, last + 1) for start, last in pairwise(cuts)]
    if most is None or count <= most:
        return spans
    return [spans[(2 * k + 1) * count // (2 * most)] for k in range(most)]
