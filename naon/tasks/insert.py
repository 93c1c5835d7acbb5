"""Where in a document does a new sentence belong?"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from naon.errors import DocumentError, TooLongError
from naon.manifest import Manifest
from naon.matching import Floats
from naon.matching.calibration import renumber
from naon.matching.edits import leaning, place_features
from naon.options import MAX_SENTENCES
from naon.results import Insertion
from naon.tasks.task import Excerpt, Tag, given_orders
from naon.tasks.verifying import VerifiedTask, Version, around, likelihoods, paragraph_of, reweighed
from naon.tasks.view import Row, View
from naon.text.document import Document, kind_of
from naon.text.layout import can_insert, with_sentence
from naon.text.splitting import Span

# For NAON's log-probability of a place, and for the verifier's log-likelihood of the text.
VERIFIED_WEIGHTS = (0.76, 0.18)
_VERIFIED_PLACES, _LEAST_CHANCE = 4, 0.02
_MOST_TRIES = 8

_Placed = tuple[Excerpt, Floats, Floats]
"""With its matrices, and each place's logit."""


@dataclass(frozen=True)
class InsertTask(VerifiedTask[_Placed, Insertion]):
    """The new sentence travels as its document's last, with no span."""

    name = "insert"
    result_type = Insertion

    max_sentences: int = MAX_SENTENCES
    sentence: str | None = field(default=None, kw_only=True)
    """For documents that bring none of their own."""

    def view(self, result: Insertion, given: list[str]) -> View:
        place, count = result.index, len(result.sentences)
        rows = [
            Row(index, "+", sentence, "added") if index == place else Row(index, "", sentence)
            for index, sentence in enumerate(result.sentences)
            if abs(index - place) <= 2
        ]
        chance = result.probabilities[place]
        return View(f"place {place + 1} of {count}, probability {chance:.2f}", rows)

    def complete(self, document: Document[Tag], own: dict[str, object]) -> Document[Tag]:
        sentence = own.get("insert", self.sentence)
        if not isinstance(sentence, str):
            raise DocumentError(f"the sentence to insert is {kind_of(sentence)}, not a string")
        if not sentence.strip():
            raise DocumentError("the sentence to insert is empty")
        if len(document.sentences) > self.max_sentences:
            raise TooLongError(self.max_sentences)
        return replace(document, sentences=[*document.sentences, sentence])

    def requests(self, document: Document[Any]) -> list[Span]:
        return [(0, n)] if (n := len(document.sentences)) > 1 else []

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Placed]:
        scores = renumber(scores, given_orders(excerpts))
        logits = place_features(scores) @ np.array(manifest.calibration.place)
        return zip(excerpts, scores, logits, strict=True)

    def result(self, document: Document[Any], parts: list[_Placed]) -> Insertion:
        *sentences, new = document.sentences
        n, text = len(sentences), None
        excerpt, scores, logits = parts[0] if parts else (None, np.zeros((4, 1, 1)), np.zeros(1))
        allowed = np.array([can_insert(document, place) for place in range(n + 1)])
        allowed[n] |= not allowed.any()
        chances = softmax(np.where(allowed, logits, -np.inf))
        earlier = [leaning(scores, place - 1, n, n, place) >= 0 for place in range(n + 1)]
        best = best_places(chances)
        if len(best) > 1 and (verifier := self.verifier_for(document.sentences)):
            kept = around(best, 0, n)
            found = likelihoods(verifier, (_version(document, kept, k, earlier[k]) for k in best))
            chances[best] = reweighed(chances[best], found, VERIFIED_WEIGHTS)
        for _ in range(min(allowed.sum(), _MOST_TRIES)):
            place = int(chances.argmax())
            if document.text is None or (
                text := with_sentence(document, place, new, earlier[place], self.unit)
            ):
                sentences.insert(place, new)
                probabilities = (chances / chances.sum()).round(4).tolist()
                truncated = len(excerpt.truncated) if excerpt else 0
                return Insertion(place, probabilities, sentences, text, truncated)
            chances[place] = 0
        raise DocumentError("the sentence can't be inserted without changing the Markdown")


def best_places(chances: Floats) -> list[int]:
    return [k for k in np.argsort(-chances)[:_VERIFIED_PLACES] if chances[k] > _LEAST_CHANCE]


def _version(document: Document[Any], kept: list[int], place: int, joins_earlier: bool) -> Version:
    """The sentences `kept`, with the new one before sentence `place`."""
    version = [(paragraph_of(document, index), document.sentences[index]) for index in kept]
    beside = place - joins_earlier
    apart = document.paragraph_at(beside).is_list or document.unit != "sentence"
    home = -1 if apart else paragraph_of(document, beside)
    version.insert(bisect_left(kept, place), (home, document.sentences[-1]))
    return tuple(version)
