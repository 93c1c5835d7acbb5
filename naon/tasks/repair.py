"""Is any sentence of a nearly right document out of place?

The document is read in overlapping windows, so time grows with its length and no faster. A
sentence or a short block moves only if its confidence reaches `min_confidence`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log
from typing import Any

import numpy as np

from naon.errors import UsageError, option
from naon.manifest import Manifest
from naon.matching import Floats
from naon.matching.calibration import renumber
from naon.matching.edits import joins_earlier, move_confidences, move_features, window_moves
from naon.options import MIN_CONFIDENCE
from naon.results import Move, Repair
from naon.tasks.task import Excerpt, Task, count_truncated, given_orders
from naon.tasks.view import Row, View
from naon.text.document import Document
from naon.text.layout import Exchange, can_move, with_exchanges
from naon.text.splitting import Span

WINDOW_SENTENCES = 12
_STRIDE = 6
# In a document of more sentences than this, each move needs stronger evidence.
_STRETCH = 36

_Window = tuple[Excerpt, list[tuple[float, Exchange]]]
"""With its likely moves, each after its confidence."""


def repair_windows(sentences: int) -> list[Span]:
    if sentences <= WINDOW_SENTENCES:
        return [(0, sentences)] if sentences > 1 else []
    last = sentences - WINDOW_SENTENCES
    steps = -(-last // _STRIDE)
    return [(at := last * k // steps, at + WINDOW_SENTENCES) for k in range(steps + 1)]


@dataclass(frozen=True)
class RepairTask(Task[_Window, Repair]):
    name = "repair"
    result_type = Repair
    abstains = True

    min_confidence: float = MIN_CONFIDENCE

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (hasattr(least := self.min_confidence, "__float__") and 0 < least <= 1):
            raise UsageError(f"{option('min_confidence')} is {least!r}; it runs from above 0 to 1")

    def view(self, result: Repair, given: list[str]) -> View:
        rows = [row for move in result.moves for row in _diff(move, given)]
        moved = sum(move.get("length", 1) for move in result.moves)
        return View(f"{moved} moved" if moved else "nothing moved", rows)

    def counted(self, result: Repair) -> list[str]:
        return ["changed"] if result.moves else []

    def summary(self, counts: Counter[str]) -> list[str]:
        return [f"{counts['changed']:,} changed"]

    def requests(self, document: Document[Any]) -> list[Span]:
        return [
            (group.start + start, group.start + end)
            for group in document.parts
            for start, end in repair_windows(group.end - group.start)
        ]

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Window]:
        n, weights = scores.shape[-1], np.array(manifest.calibration.move)
        for excerpt, own in zip(excerpts, renumber(scores, given_orders(excerpts)), strict=True):
            group = next(part for part in excerpt.document.parts if part.end > excerpt.start)
            ends = excerpt.start == group.start, excerpt.start + n == group.end
            a, b, c = window_moves(n, *ends)
            # Places for a false move grow with a text's length; its faults, as the square root.
            stretches = max(1.0, len(excerpt.document.sentences) / _STRETCH)
            logits = move_features(own[None], *ends)[0] @ weights - log(stretches) / 2
            confidences = move_confidences(logits, a, b, c).round(4)
            likely = (confidences >= self.min_confidence).nonzero()[0]
            moves = [_exchange(own, excerpt.start, a[k], b[k], c[k]) for k in likely]
            yield excerpt, list(zip(confidences[likely].tolist(), moves, strict=True))

    def result(self, document: Document[Any], parts: list[_Window]) -> Repair:
        unmoved = list(range(len(document.sentences)))
        order, taken, chosen = unmoved.copy(), set[int](), []
        likely = [found for _, moves in parts for found in moves]
        for confidence, move in sorted(likely, key=lambda found: -found[0]):
            if taken.isdisjoint(range(move.a, move.c)) and can_move(document, move):
                taken.update(range(move.a, move.c))
                order[move.a : move.c] = [*range(move.b, move.c), *range(move.a, move.b)]
                chosen.append((confidence, move))
        chosen.sort(key=lambda found: found[1].a)
        text = document.text
        if text is not None and chosen:
            text = with_exchanges(document, [move for _, move in chosen])
            order, text = (unmoved, document.text) if text is None else (order, text)
        moves = [_described(*found) for found in chosen if order[found[1].a] != found[1].a]
        sentences = [document.sentences[index] for index in order]
        return Repair(order, sentences, moves, text, count_truncated(part for part, _ in parts))


def _exchange(scores: Floats, start: int, a: int, b: int, c: int) -> Exchange:
    move = Exchange(start + int(a), start + int(b), start + int(c))
    neighbours = (a - 1, b, c - 1, a) if move.goes_up else (c - 1, a, b - 1, c)
    return replace(move, joins_earlier=joins_earlier(scores, *neighbours))


def _described(confidence: float, move: Exchange) -> Move:
    a, b, c = move.a, move.b, move.c
    source, target, length = (b, a, c - b) if move.goes_up else (a, a + c - b, b - a)
    described: Move = {"from": source, "to": target, "confidence": confidence}
    return described if length == 1 else {**described, "length": length}


def _diff(move: Move, given: list[str]) -> Iterator[Row]:
    """The sentences around a move, numbered as the input is."""
    source, target, length = move["from"], move["to"], move.get("length", 1)
    block = range(source, source + length)
    lands = target if target < source else target + length
    yield Row(None, "@@", f"confidence {move['confidence']:.2f}", "heading")
    for index in range(max(0, min(source, lands) - 1), max(block.stop, lands) + 1):
        if index == lands:
            yield from (Row(None, "+", given[moved], "added") for moved in block)
        if index in block:
            yield Row(index, "-", given[index], "removed")
        elif index < len(given):
            yield Row(index, "", given[index])
