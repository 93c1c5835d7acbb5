"""What order do a document's sentences belong in?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise, zip_longest
from math import prod
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from naon.errors import DocumentError, UsageError, option
from naon.manifest import Manifest
from naon.matching import Floats, Orders
from naon.matching.calibration import confidence_features, sigmoid
from naon.matching.decoders import match
from naon.matching.ranking import best_orders, weigh_orders
from naon.options import MAX_ALTERNATIVES, MAX_SENTENCES, Decoder, check_choice, check_positive
from naon.results import Alternative, Ordering
from naon.tasks.constraints import bounds_of, read_constraints
from naon.tasks.task import Excerpt, Tag, Task, count_truncated, given_orders
from naon.tasks.view import Row, View
from naon.text.document import Constraints, Document
from naon.text.language import space_between
from naon.text.markdown import rearrange
from naon.text.splitting import SEPARATORS, Span


@dataclass(frozen=True, slots=True)
class _Found:
    excerpt: Excerpt
    order: list[int]
    confidence: float
    alternatives: Sequence[Alternative] = ()
    candidates: list[float] | None = None

    @property
    def placed(self) -> tuple[slice, list[int]]:
        """Its positions in the document's order, and what it puts there."""
        start = self.excerpt.start
        return slice(start, start + len(self.order)), [start + index for index in self.order]


@dataclass(frozen=True)
class OrderTask(Task[_Found, Ordering]):
    name = "order"
    result_type = Ordering
    on_request: ClassVar = {"alternatives": "alternatives", "candidates": "candidates"}

    decoder: Decoder | None = None
    keep_first: bool = False
    keep_last: bool = False
    max_sentences: int = MAX_SENTENCES
    alternatives: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(option("max_sentences"), self.max_sentences)
        for name in ("keep_first", "keep_last"):
            if (value := getattr(self, name)) not in (True, False):
                raise UsageError(f"{name} is {value!r}; it must be True or False")
        if not (
            isinstance(count := self.alternatives, Integral) and 0 <= count <= MAX_ALTERNATIVES
        ):
            raise UsageError(
                f"{option('alternatives')} is {count!r}; it runs from 0 to {MAX_ALTERNATIVES}"
            )
        if self.decoder is not None:
            check_choice("decoder", self.decoder, Decoder)

    @property
    def limit(self) -> int:
        return self.max_sentences

    def view(self, result: Ordering, given: list[str]) -> View:
        rows = [
            Row(place, f"was {index + 1}" if index != place else "", sentence, "notable")
            for place, (index, sentence) in enumerate(
                zip(result.order, result.sentences, strict=True)
            )
        ]
        moved = sum(bool(row.mark) for row in rows)
        verdict = f"{moved} of {len(rows)} moved" if moved else "already in order"
        for other in result.alternatives or ():
            order = " ".join(str(index + 1) for index in other["order"])
            rows.append(Row(None, "or", f"{order}  ({other['probability']:.2f})", "quiet"))
        return View(f"{verdict}, confidence {result.confidence:.2f}", rows)

    def complete(self, document: Document[Tag], own: dict[str, object]) -> Document[Tag]:
        held = Constraints(self.keep_first, self.keep_last)
        given = [own.get(name) for name in ("pins", "chains", "candidates")]
        if any(value is not None for value in given):
            held = read_constraints(held, len(document.sentences), *given)
        if document.groups is not None and (self.alternatives or not held.only_ends):
            raise DocumentError("Markdown takes no pins, chains, candidates or alternatives")
        return document if held == document.constraints else replace(document, constraints=held)

    def requests(self, document: Document[Any]) -> list[Span]:
        held = document.constraints
        fewest = 2 + (held.keep_first + held.keep_last if held.only_ends else 0)
        return [
            (part.start, part.end) for part in document.parts if part.end - part.start >= fewest
        ]

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Found]:
        held, given = excerpts[0].document.constraints, given_orders(excerpts)
        if self.alternatives or not held.only_ends:
            yield from map(partial(self._searched, manifest), scores, excerpts, given)
            return
        first = given[:, 0] if held.keep_first else None
        last = given[:, -1] if held.keep_last else None
        orders, confidences = decode_orders(manifest, scores, self.decoder, first, last)
        for excerpt, order, confidence in zip(
            excerpts, orders.tolist(), confidences.tolist(), strict=True
        ):
            yield _Found(excerpt, [excerpt.ranks[rank] for rank in order], confidence)

    def _searched(
        self, manifest: Manifest, scores: Floats, excerpt: Excerpt, given: Orders
    ) -> _Found:
        held, ranks = excerpt.document.constraints, np.array(excerpt.ranks)
        bounds = bounds_of(held, len(ranks)).renumbered(excerpt.ranks)
        (sharpness,), count = manifest.calibration.sharpness, 1 + self.alternatives
        weights = None
        if held.candidates:
            offered = given[np.array(held.candidates)]
            weights = weigh_orders(scores, offered, bounds, sharpness)
            orders, copies = np.unique(offered, axis=0, return_inverse=True)
            chances = np.bincount(copies.ravel(), weights).astype(float)
            best = np.argsort(-chances, kind="stable")
            best = best[bounds.met_by(orders)[best]][:count]
            orders, chances = orders[best], chances[best]
        else:
            orders, chances = best_orders(scores, bounds, count, sharpness)
        if held.only_ends:
            # `confidence` is then what it is without alternatives, and they share what it leaves.
            sure = _confidences(manifest, scores[None], orders[:1], held.keep_first, held.keep_last)
            scale = min(sure[0] / (chances[0] + 1e-300), (1 - sure[0]) / (1 - chances[0] + 1e-9))
            chances = np.concatenate([sure, scale * chances[1:]])
        (order, *others), (confidence, *rest) = ranks[orders].tolist(), chances.round(4).tolist()
        alternatives = [
            Alternative(order=other, probability=chance)
            for other, chance in zip(others, rest, strict=True)
        ]
        candidates = None if weights is None else weights.round(4).tolist()
        return _Found(excerpt, order, confidence, alternatives, candidates)

    def result(self, document: Document[Any], parts: list[_Found]) -> Ordering:
        order, text = list(range(len(document.sentences))), document.text
        placed = [part.placed for part in parts]
        for positions, indices in placed:
            order[positions] = indices
        if text is not None and document.groups is not None:
            order, text = rearrange(text, document.spans, document.groups, order)
        sentences = [document.sentences[index] for index in order]
        if text is not None and document.groups is None:
            text = self._joined(sentences, document)
        # Where Markdown kept a paragraph from its best order, its own has at most the rest.
        chances = (
            part.confidence if order[positions] == indices else 1 - part.confidence
            for part, (positions, indices) in zip(parts, placed, strict=True)
        )
        confidence = round(prod(chances, start=1.0), 4)
        truncated = count_truncated(part.excerpt for part in parts)
        alternatives = [other for part in parts for other in part.alternatives]
        candidates = parts[0].candidates if parts else None
        if not parts and (offered := document.constraints.candidates):
            candidates = [round(1 / len(offered), 4)] * len(offered)
        asked = alternatives if self.alternatives else None
        return Ordering(order, sentences, confidence, text, truncated, asked, candidates)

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
    return orders, _confidences(manifest, scores, orders, first is not None, last is not None)


def _confidences(
    manifest: Manifest, scores: Floats, orders: Orders, keep_first: bool, keep_last: bool
) -> Floats:
    features = confidence_features(scores, orders, keep_first, keep_last)
    return sigmoid(features @ np.array(manifest.calibration.confidence)).round(4)
