"""What order do a document's sentences belong in?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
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
from naon.options import MAX_ALTERNATIVES, MAX_SENTENCES, Decoder, check_choice
from naon.results import Alternative, Ordering
from naon.tasks.constraints import bounds_of, read_constraints
from naon.tasks.task import Excerpt, Tag, count_truncated, given_orders
from naon.tasks.verifying import RERANKED, VerifiedTask, reranked
from naon.tasks.view import Row, View
from naon.text.document import Constraints, Document, read_content
from naon.text.labels import label_before, name_of, upward_labels, whole_items
from naon.text.layout import joined, rearrange
from naon.text.paragraphs import QUOTED, ends_open
from naon.text.splitting import Span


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
class OrderTask(VerifiedTask[_Found, Ordering]):
    name = "order"
    result_type = Ordering
    on_request: ClassVar = {"alternatives": "alternatives", "candidates": "candidates"}
    verifies_by_default = False

    decoder: Decoder | None = None
    keep_first: bool = False
    keep_last: bool = False
    max_sentences: int = MAX_SENTENCES
    alternatives: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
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
        held, text = Constraints(self.keep_first, self.keep_last), document.text or ""
        given = [own.get(name) for name in ("pins", "chains", "candidates")]
        constrained = any(value is not None for value in given)
        if (
            ">" in text
            and not (document.markdown or constrained or self.alternatives)
            and QUOTED.search(text)
        ):
            # Mail quotes as Markdown does, and its marks mustn't move with the sentences.
            mail = read_content(text, document.tag, self.unit, self.limit, self.language, True)
            document = replace(mail, tag_bytes=document.tag_bytes)
        document = _with_labels(document)
        if constrained:
            held = read_constraints(held, len(document.sentences), *given)
        if document.markdown and (self.alternatives or not held.only_ends):
            raise DocumentError("Markdown takes no pins, chains, candidates or alternatives")
        if document.text is not None and not document.markdown and held.only_ends:
            first, last = _open_ends(document)
            held = Constraints(self.keep_first or first, self.keep_last or last)
        return document if held == document.constraints else replace(document, constraints=held)

    def requests(self, document: Document[Any]) -> list[Span]:
        spans = [(0, len(document.sentences))]
        if document.markdown:
            spans = []
            # Nothing passes a held sentence, which is read with both its neighbours.
            for group in document.paragraphs:
                held = (k for k in range(group.start + 1, group.end - 1) if k in document.held)
                spans += [(a, b + 1) for a, b in pairwise([group.start, *held, group.end - 1])]
        free = not document.constraints.only_ends
        return [
            (a, b) for a, b in spans if b - a >= 2 + (0 if free else sum(_ends(document, a, b)))
        ]

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Found]:
        given, n = given_orders(excerpts), scores.shape[-1]
        if self.verify or self.alternatives or not excerpts[0].document.constraints.only_ends:
            yield from map(partial(self._searched, manifest), scores, excerpts, given)
            return
        ends = [_ends(one.document, one.start, one.start + n) for one in excerpts]
        for (keep_first, keep_last), alike in groupby(range(len(ends)), ends.__getitem__):
            rows = list(alike)
            first = given[rows, 0] if keep_first else None
            last = given[rows, -1] if keep_last else None
            orders, confidences = decode_orders(manifest, scores[rows], self.decoder, first, last)
            for row, order, sure in zip(rows, orders.tolist(), confidences.tolist(), strict=True):
                yield _Found(excerpts[row], [excerpts[row].ranks[rank] for rank in order], sure)

    def _searched(
        self, manifest: Manifest, scores: Floats, excerpt: Excerpt, given: Orders
    ) -> _Found:
        held, ranks = excerpt.document.constraints, np.array(excerpt.ranks)
        if held.only_ends:
            held = Constraints(*_ends(excerpt.document, excerpt.start, excerpt.start + len(ranks)))
        verifier = self.verifier_for(excerpt.document.sentences)
        bounds = bounds_of(held, len(ranks)).renumbered(excerpt.ranks)
        (sharpness,), count = manifest.calibration.sharpness, 1 + self.alternatives
        count = max(count, RERANKED) if verifier else count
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
        if verifier:
            before, chances = chances, reranked(verifier, excerpt.texts, ranks[orders], chances)
            if weights is not None:
                factors = np.ones(len(weights))
                factors[best] = chances / (before + 1e-300)
                weights = weights * factors[copies.ravel()]
            kept = np.argsort(-chances, kind="stable")[: 1 + self.alternatives]
            orders, chances = orders[kept], chances[kept]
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
        if document.markdown:
            order, text = rearrange(document, order)
        elif text is not None:
            text = joined(document, order)
        sentences = [document.sentences[index] for index in order]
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
        found = Ordering(order, sentences, confidence, text, truncated, asked, candidates)
        if not (labels := document.labels):
            return found
        return replace(found, labels=[name_of(labels[index]) for index in order if labels[index]])


def _with_labels(document: Document[Tag]) -> Document[Tag]:
    """A labelled item is one piece, however many sentences it has."""
    text, spans = document.text, document.spans
    if text is not None and document.markdown:
        # Its pieces leave their labels behind, and one answer can't speak for several lists.
        lists = [range(group.start, group.end) for group in document.paragraphs if group.numbered]
        own = lists[0] if len(lists) == 1 else ()
        labels = [label_before(text, span[0]) if k in own else "" for k, span in enumerate(spans)]
        distinct = len(set(labels) - {""}) > 1
        return replace(document, labels=labels) if distinct else document
    if text is not None and document.unit == "sentence":
        spans = whole_items(text, spans)
    sentences = document.sentences
    if text is not None and len(spans) < len(sentences):
        sentences = [text[start:end] for start, end in spans]
    labels = upward_labels(sentences)
    return (
        replace(document, sentences=sentences, spans=spans, labels=labels) if labels else document
    )


def _open_ends(document: Document[Any]) -> tuple[bool, bool]:
    """Whether a plain text's first and last piece have to stay."""
    if labels := document.labels:
        return not labels[0], not labels[-1]
    return False, document.unit == "sentence" and ends_open(document.text or "", document.spans)


def _ends(document: Document[Any], start: int, end: int) -> tuple[bool, bool]:
    """Whether the first and the last of these sentences stay."""
    kept, held = document.constraints, document.held if document.markdown else ()
    return kept.keep_first or start in held, kept.keep_last or end - 1 in held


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
