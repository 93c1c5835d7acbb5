"""Documents → how well each reads in the order given.

A document is read in short windows that share one sentence, so each transition from a sentence
to the next lies in exactly one. The score is the mean probability that a transition is right.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from naon.errors import DocumentError
from naon.matching import Floats
from naon.matching.calibration import renumber, sigmoid, transition_features
from naon.options import Unit, check_choice, check_positive
from naon.results import Score
from naon.tasks.pipeline import Pipeline, Request, input_positions
from naon.text.document import Sentences, to_sentences

WINDOW_SENTENCES = 8
# A shorter sentence, such as "Yes.", may well come again, so it is a repeat only within a window.
_DISTINCTIVE_CHARACTERS = 40


@dataclass(frozen=True)
class ScoreOptions:
    unit: Unit = "sentence"
    max_windows: int | None = None

    def __post_init__(self) -> None:
        check_choice("unit", self.unit, Unit)
        check_positive("max_windows", self.max_windows)


@dataclass
class _Tally:
    """One document's transitions, summed up as its windows come back."""

    found: Sentences
    error: DocumentError | None = None
    total: float = 0.0
    count: int = 0
    weakest: tuple[float, int] | None = None
    truncated: set[int] = field(default_factory=set)
    said: set[str] = field(default_factory=set)

    def add(self, start: int, request: "_Request") -> None:
        if isinstance(request.answer, DocumentError):
            self.error = request.answer
            return
        self.truncated.update(start + index for index in request.truncated)
        texts = request.texts
        self.said.add(texts[0])
        for place, probability in enumerate(request.answer, 1):
            text, index = texts[place], start + place
            # The model can't tell copies apart, and a sentence said twice adds nothing.
            if text in (self.said if len(text) >= _DISTINCTIVE_CHARACTERS else texts[:place]):
                probability = 0.0
            self.said.add(text)
            self.total += probability
            self.count += 1
            if self.weakest is None or probability < self.weakest[0]:
                self.weakest = (probability, index)

    def result(self) -> Score | DocumentError:
        if self.error:
            return self.error
        if self.weakest is None:
            return Score(None, None)
        index = self.weakest[1]
        span = self.found.spans[index] if self.found.spans else None
        return Score(round(self.total / self.count, 4), index, span, len(self.truncated))


# The tag holds a window's first sentence, or None where the request only ends its document.
_Request = Request[tuple[_Tally, int | None]]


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


def score_documents(
    pipeline: Pipeline, documents: Iterable[object], options: ScoreOptions
) -> Iterator[Score | DocumentError]:
    weights = np.array(pipeline.backend.manifest.calibration.transition)

    def decode(scores: Floats, requests: list[_Request]) -> list[list[float]]:
        features = transition_features(renumber(scores, input_positions(requests)))
        return sigmoid(features @ weights).tolist()

    for request in pipeline.run(_requests(documents, options.unit, options.max_windows), decode):
        tally, start = request.tag
        if start is None:
            yield tally.result()
        else:
            tally.add(start, request)


def _requests(documents: Iterable[object], unit: Unit, most: int | None) -> Iterator[_Request]:
    for document in documents:
        try:
            tally = _Tally(to_sentences(document, unit))
        except DocumentError as error:
            tally = _Tally(Sentences([]), error.with_traceback(None))
        sentences = tally.found.sentences
        spans = windows(len(sentences), most)
        for start, end in spans:
            yield Request((tally, start), sentences[start:end])
        unread = sum(map(len, sentences)) if most is not None or not spans else 0
        yield Request((tally, None), held=unread)
