"""Where in a document does a new sentence belong?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from naon.errors import DocumentError, TooLongError, option
from naon.manifest import Manifest
from naon.matching import Floats
from naon.matching.calibration import renumber
from naon.matching.edits import joins_earlier, place_features
from naon.options import MAX_SENTENCES, check_positive
from naon.results import Insertion
from naon.tasks.task import Excerpt, Tag, Task, given_orders
from naon.tasks.view import Row, View
from naon.text.document import Document, kind_of
from naon.text.layout import can_insert, with_sentence
from naon.text.splitting import Span

_Placed = tuple[int, list[float], bool, int]
"""The place, every place's probability, `joins_earlier`, and how many sentences were cut."""


@dataclass(frozen=True)
class InsertTask(Task[_Placed, Insertion]):
    """The new sentence travels as its document's last, with no span."""

    name = "insert"
    result_type = Insertion

    max_sentences: int = MAX_SENTENCES
    sentence: str | None = field(default=None, kw_only=True)
    """For documents that bring none of their own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(option("max_sentences"), self.max_sentences)

    @property
    def limit(self) -> int:
        return self.max_sentences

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
        if len(document.sentences) > self.limit:
            raise TooLongError(self.limit)
        return replace(document, sentences=[*document.sentences, sentence])

    def requests(self, document: Document[Any]) -> list[Span]:
        return [(0, n)] if (n := len(document.sentences)) > 1 else []

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Placed]:
        scores, new = renumber(scores, given_orders(excerpts)), scores.shape[-1] - 1
        logits = place_features(scores) @ np.array(manifest.calibration.place)
        allowed = np.array([[can_insert(e.document, k) for k in range(new + 1)] for e in excerpts])
        allowed[:, -1] |= ~allowed.any(axis=1)
        logits[~allowed] = -np.inf
        chances = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        for excerpt, own, row in zip(excerpts, scores, chances, strict=True):
            place = int(row.argmax())
            earlier = joins_earlier(own, place - 1, new, new, place)
            yield place, row.round(4).tolist(), earlier, len(excerpt.truncated)

    def result(self, document: Document[Any], parts: list[_Placed]) -> Insertion:
        place, probabilities, earlier, truncated = parts[0] if parts else (0, [1.0], True, 0)
        *sentences, new = document.sentences
        sentences.insert(place, new)
        text = document.text
        if text is not None:
            text = with_sentence(document, place, new, earlier, self.unit)
            if text is None:
                raise DocumentError("the sentence can't be inserted without changing the Markdown")
        return Insertion(place, probabilities, sentences, text, truncated)
