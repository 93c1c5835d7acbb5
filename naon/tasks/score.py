"""How well does a document read in the order given?

A document is read in short windows that share one sentence, so each transition from a sentence
to the next lies in exactly one. The score is the mean probability that a transition is right:
that the second sentence is prose, and follows the first.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from math import log
from typing import Any, ClassVar

import numpy as np

from naon.errors import UsageError, option
from naon.manifest import Manifest
from naon.matching import Floats
from naon.matching.calibration import Calibration, renumber, sigmoid, transition_features
from naon.matching.judges import FOLLOWS, LINKS, PROSE, STRAY, in_context, link_cues
from naon.options import check_positive
from naon.results import Score
from naon.tasks.task import Excerpt, Task, count_truncated, given_orders
from naon.tasks.view import Row, View
from naon.text.cues import prose_cues, topic_cues, words_of
from naon.text.document import Document
from naon.text.splitting import Span

BANDS = 10
WINDOW_SENTENCES = 8
# A shorter sentence, such as "Yes.", may well come again, so it is a repeat only within a window.
_DISTINCTIVE_CHARACTERS = 40
# For a model without judges, an outlier has these log-odds or less on both its sides.
_BROKEN_LINK = -2.0


@dataclass(frozen=True, slots=True)
class _Window:
    excerpt: Excerpt
    transitions: list[float]
    """The probability of each."""
    strays: list[float]
    """For each sentence, the log-odds that it is from another text."""


@dataclass(frozen=True)
class ScoreTask(Task[_Window, Score]):
    name = "score"
    result_type = Score
    abstains = True
    on_request: ClassVar = {"transitions": "transitions", "outlier": "transitions"}
    rewrites = False

    max_windows: int | None = None
    transitions: bool = False
    min_score: float | None = None
    drop_unscored: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(option("max_windows"), self.max_windows)
        if (least := self.min_score) is not None and not (
            isinstance(least, int | float) and 0 <= least <= 1
        ):
            raise UsageError(f"{option('min_score')} is {least!r}; it runs from 0 to 1")

    def view(self, result: Score, given: list[str]) -> View:
        if result.score is None or (weakest := result.weakest) is None:
            return View("no score" if len(given) > 1 else "no score: fewer than two sentences", [])
        rows = []
        listed = [None, *(result.transitions or ())] if self.transitions else []
        for index, chance in enumerate(listed):
            mark = "" if chance is None else f"{chance:.2f}"
            mark += " outlier" if index == result.outlier else ""
            weak = chance is not None and chance < 0.5
            rows.append(Row(index, mark, given[index], "notable" if weak else "quiet"))
        around = [
            Row(weakest - 1, "", given[weakest - 1]),
            Row(weakest, "weakest", given[weakest], "notable"),
        ]
        return View(f"score {result.score:.2f}", rows or around)

    def outdated(self, result: Score, earlier: Mapping[str, Any]) -> set[str]:
        return {each.name for each in fields(Score)} - {"truncated"}

    def drops(self, result: Score) -> str | None:
        if result.score is None:
            return "unscored" if self.drop_unscored else None
        return "out_of_order" if result.score < (self.min_score or 0) else None

    def counted(self, result: Score) -> list[str]:
        return ["unscored" if result.score is None else f"histogram {band_of(result.score)}"]

    def summary(self, counts: Counter[str]) -> list[str]:
        unscored, least = counts["unscored"], self.min_score
        if least is None:
            return [f"{unscored:,} unscored"] if unscored else []
        low = counts["dropped"] - unscored * self.drop_unscored
        phrases = [f"{low:,} dropped below {least:g}"]
        if unscored or self.drop_unscored:
            fate = "dropped" if self.drop_unscored else "kept"
            phrases.append(f"{unscored:,} unscored and {fate}")
        return phrases

    def histogram(self, counts: Counter[str]) -> dict[str, int]:
        return {
            f"{band / BANDS:.1f}-{(band + 1) / BANDS:.1f}": counts[f"histogram {band}"]
            for band in range(BANDS)
        }

    def requests(self, document: Document[Any]) -> list[Span]:
        return windows(len(document.sentences), self.max_windows)

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Window]:
        transitions, strays = judge(
            manifest.calibration,
            renumber(scores, given_orders(excerpts)),
            [excerpt.texts for excerpt in excerpts],
            np.array([excerpt.start == 0 for excerpt in excerpts]),
        )
        return map(_Window, excerpts, transitions.tolist(), strays.tolist())

    def result(self, document: Document[Any], parts: list[_Window]) -> Score:
        if not parts:
            return Score(None, None, transitions=[] if self.transitions else None)
        transitions = dict(_transitions(parts))
        weakest = min(transitions, key=transitions.__getitem__)
        span = document.spans[weakest] if document.spans else None
        score = round(sum(transitions.values()) / len(transitions), 4)
        found = Score(score, weakest, span, count_truncated(part.excerpt for part in parts))
        if not self.transitions:
            return found
        places = range(1, len(document.sentences))
        listed = [round(transitions[k], 4) if k in transitions else None for k in places]
        return replace(found, transitions=listed, outlier=_outlier(parts))


def band_of(score: float | None) -> int:
    return -1 if score is None else min(int(score * BANDS), BANDS - 1)


def judge(
    calibration: Calibration, scores: Floats, texts: Sequence[Sequence[str]], opens: Floats
) -> tuple[Floats, Floats]:
    """For windows of n sentences in their given order, `_Window`'s two lists as arrays."""
    if not calibration.links:
        logits = transition_features(scores) @ np.array(calibration.transition)
        around = np.pad(logits, ((0, 0), (1, 1)), constant_values=np.inf)
        return sigmoid(logits), _BROKEN_LINK - np.maximum(around[:, :-1], around[:, 1:])
    words = list(map(words_of, texts))
    logits = LINKS.logits(np.array(calibration.links), link_inputs(scores, words, opens))
    transitions = sigmoid(logits[:, 1:, FOLLOWS])
    if calibration.prose:
        transitions *= prose_probabilities(calibration.prose, texts, words)[:, 1:]
    return transitions, logits[:, :, STRAY]


def link_inputs(scores: Floats, words: list[list[list[str]]], opens: Floats) -> Floats:
    topics = np.stack(list(map(topic_cues, words)))
    return in_context(np.concatenate([link_cues(scores, opens), topics], axis=2))


def prose_probabilities(
    weights: Sequence[float], texts: Sequence[Sequence[str]], words: list[list[list[str]]]
) -> Floats:
    inputs = in_context(np.stack(list(map(prose_cues, texts, words))))
    return sigmoid(PROSE.logits(np.array(weights), inputs)[..., 0])


def _transitions(parts: list[_Window]) -> Iterator[tuple[int, float]]:
    """Each sentence's index, and the probability that it rightly follows the one before."""
    said: set[str] = set()
    for part in parts:
        texts = part.excerpt.texts
        for place, probability in enumerate(part.transitions, 1):
            said.add(texts[place - 1])
            text = texts[place]
            # The model can't tell copies apart, and a sentence said twice adds nothing.
            repeat = text in (said if len(text) >= _DISTINCTIVE_CHARACTERS else texts[:place])
            yield part.excerpt.start + place, 0.0 if repeat else probability
        said.add(texts[-1])


def _outlier(parts: list[_Window]) -> int | None:
    """Of two sentences, neither is the odd one."""
    strays: dict[int, float] = {}
    for part in parts:
        for index, odds in enumerate(part.strays, part.excerpt.start):
            strays[index] = (strays.get(index, odds) + odds) / 2
    likeliest = max(strays, key=strays.__getitem__)
    # Each window is a chance of a false alarm, so a longer text needs more evidence.
    return likeliest if len(strays) > 2 and strays[likeliest] > log(len(parts)) else None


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
