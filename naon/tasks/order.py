"""What order do a document's sentences belong in?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, zip_longest
from typing import Any

import numpy as np

from naon.errors import UsageError, option
from naon.manifest import Manifest
from naon.matching import Floats, Orders
from naon.matching.calibration import confidence_features, sigmoid
from naon.matching.decoders import match
from naon.options import MAX_SENTENCES, Decoder, check_choice, check_positive
from naon.results import Ordering
from naon.tasks.task import Excerpt, Task, given_orders
from naon.text.document import Constraints, Document
from naon.text.language import space_between
from naon.text.splitting import SEPARATORS, Span

_Found = tuple[list[int], float, int]
"""An order, its confidence, and how many sentences were cut."""


@dataclass(frozen=True)
class OrderTask(Task[_Found, Ordering]):
    name = "order"
    result_type = Ordering

    decoder: Decoder | None = None
    keep_first: bool = False
    keep_last: bool = False
    max_sentences: int = MAX_SENTENCES

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(option("max_sentences"), self.max_sentences)
        for name in ("keep_first", "keep_last"):
            if (value := getattr(self, name)) not in (True, False):
                raise UsageError(f"{name} is {value!r}; it must be True or False")
        if self.decoder is not None:
            check_choice("decoder", self.decoder, Decoder)

    @property
    def limit(self) -> int:
        return self.max_sentences

    @property
    def constraints(self) -> Constraints:
        return Constraints(self.keep_first, self.keep_last)

    def requests(self, document: Document[Any]) -> list[Span]:
        n, held = len(document.sentences), document.constraints
        return [(0, n)] if n - held.keep_first - held.keep_last >= 2 else []

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Found]:
        held, given = excerpts[0].document.constraints, given_orders(excerpts)
        first = given[:, 0] if held.keep_first else None
        last = given[:, -1] if held.keep_last else None
        orders, confidences = decode_orders(manifest, scores, self.decoder, first, last)
        for excerpt, order, confidence in zip(
            excerpts, orders.tolist(), confidences.tolist(), strict=True
        ):
            yield [excerpt.ranks[rank] for rank in order], confidence, len(excerpt.truncated)

    def result(self, document: Document[Any], parts: list[_Found]) -> Ordering:
        unmoved = list(range(len(document.sentences))), 1.0, 0
        order, confidence, truncated = parts[0] if parts else unmoved
        sentences = [document.sentences[index] for index in order]
        text = None if document.text is None else self._joined(sentences, document)
        return Ordering(order, sentences, confidence, text, truncated)

    def _joined(self, sentences: list[str], document: Document[Any]) -> str:
        """A held title or closing line keeps the break that set it apart."""
        separator, held = SEPARATORS[self.unit], document.constraints
        gaps = [
            space_between(*pair) if separator == " " else separator for pair in pairwise(sentences)
        ]
        for kept, index in ((held.keep_first, 0), (held.keep_last, len(gaps) - 1)):
            if kept and gaps and (gap := document.gap_after(index)).splitlines() not in ([], [gap]):
                gaps[index] = gap
        return "".join(chain.from_iterable(zip_longest(sentences, gaps, fillvalue="")))


def decode_orders(
    manifest: Manifest,
    scores: Floats,
    decoder: str | None,
    first: Orders | None = None,
    last: Orders | None = None,
) -> tuple[Orders, Floats]:
    """The order and the confidence of each of some equally long documents."""
    orders = match(scores, decoder or manifest.decoder, first, last)
    features = confidence_features(scores, orders, first is not None, last is not None)
    return orders, sigmoid(features @ np.array(manifest.calibration.confidence)).round(4)
