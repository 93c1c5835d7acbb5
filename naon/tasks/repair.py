"""Is any sentence of a nearly right document out of place?

`proposing` finds moves, and `faults` says how likely each is. Those that reach `min_confidence` are
made, and the new text is judged in turn, so what comes out is a text that `repair` leaves alone.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from naon.backends.verifier import Verifier
from naon.errors import UsageError, option
from naon.manifest import Manifest
from naon.matching import Floats
from naon.matching.calibration import renumber
from naon.options import MIN_CONFIDENCE
from naon.results import Move, Repair, Suggestion
from naon.tasks.faults import likely_moves, size
from naon.tasks.pipeline import Pipeline
from naon.tasks.proposing import propose, readings
from naon.tasks.task import Excerpt, count_truncated, given_orders
from naon.tasks.verifying import VerifiedTask, Version, likelihoods
from naon.tasks.view import Row, View
from naon.text.document import Document
from naon.text.layout import Exchange, with_exchanges
from naon.text.splitting import Span

# The probability that a suggestion needs, and how that falls with the document's size. In a long
# document any one place is unlikely, but a writer will still look at the likeliest.
_SUGGESTED, _EASING = 0.27, 0.75
# A text that still changes after this many rounds isn't nearly right, and is left as it was.
_MOST_ROUNDS = 16

_Window = tuple[Excerpt, Floats]
_Likely = list[tuple[float, Exchange]]


@dataclass
class _Judge:
    """Finds one document's likely moves, again after each change, and reads nothing twice."""

    reader: Pipeline
    verifier: Verifier | None
    matrices: dict[tuple[str, ...], Floats] = field(default_factory=dict)
    """Of sentences in sorted order."""
    texts: dict[Version, float] = field(default_factory=dict)

    def __call__(self, document: Document[Any]) -> _Likely:
        proposals = propose(document, self.read, np.array(self.reader.manifest.calibration.move))
        return likely_moves(document, proposals, self.likelihoods if self.verifier else None)

    def keep(self, sentences: Sequence[str], scores: Floats) -> None:
        order = sorted(range(len(sentences)), key=sentences.__getitem__)
        self.matrices[tuple(sorted(sentences))] = renumber(scores[None], np.array([order]))

    def read(self, passages: list[list[str]]) -> list[Floats]:
        new = [one for one in passages if tuple(sorted(one)) not in self.matrices]
        for sentences, scores in zip(new, self.reader.read(new), strict=True):
            self.keep(sentences, scores)
        ranks = (np.argsort(sorted(range(len(one)), key=one.__getitem__)) for one in passages)
        return [
            renumber(self.matrices[tuple(sorted(one))], own[None])[0]
            for one, own in zip(passages, ranks, strict=True)
        ]

    def likelihoods(self, versions: list[Version]) -> Floats:
        assert self.verifier
        new = [version for version in versions if version not in self.texts]
        self.texts.update(zip(new, likelihoods(self.verifier, new), strict=True))
        return np.array([self.texts[version] for version in versions])


@dataclass(frozen=True)
class _Draft:
    document: Document[Any]
    order: list[int]
    moved: dict[int, float]
    """The confidence of each input sentence's last move."""


@dataclass(frozen=True)
class RepairTask(VerifiedTask[_Window, Repair]):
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
        for move in result.suggestions:
            index, chance = move["from"], move["confidence"]
            advice = f"may belong at place {move['to'] + 1} ({chance:.2f})"
            more = f", with the next {move['length'] - 1}" if "length" in move else ""
            rows.append(Row(index, "?", f"{advice}{more}: {given[index]}", "notable"))
        moved = sum(move.get("length", 1) for move in result.moves)
        suggested = f", {len(result.suggestions)} suggested" if result.suggestions else ""
        return View((f"{moved} moved" if moved else "nothing moved") + suggested, rows)

    def counted(self, result: Repair) -> list[str]:
        return ["changed"] if result.moves else []

    def summary(self, counts: Counter[str]) -> list[str]:
        return [f"{counts['changed']:,} changed"]

    def requests(self, document: Document[Any]) -> list[Span]:
        return list(dict.fromkeys(window for window, _ in readings(document)))

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Window]:
        return zip(excerpts, renumber(scores, given_orders(excerpts)), strict=True)

    def result(self, document: Document[Any], parts: list[_Window]) -> Repair:
        """With nothing moved."""
        order, truncated = list(range(len(document.sentences))), (part for part, _ in parts)
        return Repair(order, document.sentences, [], document.text, count_truncated(truncated))

    def answer(self, pipeline: Pipeline, document: Document[Any], parts: list[_Window]) -> Repair:
        judge = _Judge(pipeline, self.verifier_for(document.sentences))
        for excerpt, scores in parts:
            judge.keep(document.shown(excerpt.start, excerpt.start + scores.shape[-1]), scores)
        unmoved = self.result(document, parts)
        draft, likely = self._settled(_Draft(document, unmoved.order, {}), judge)
        order = draft.order
        least = min(_SUGGESTED / (size(document) or 1) ** _EASING, self.min_confidence)
        return replace(
            unmoved,
            order=order,
            sentences=[document.sentences[index] for index in order],
            moves=list(_moves(draft)),
            text=draft.document.text,
            suggestions=[_suggestion(draft, *found) for found in likely if found[0] >= least],
        )

    def _settled(self, draft: _Draft, judge: _Judge) -> tuple[_Draft, _Likely]:
        """The first text that comes twice, from which a second `repair` also comes back to it."""
        seen: dict[object, tuple[_Draft, _Likely]] = {}
        while (key := draft.document.text or tuple(draft.document.sentences)) not in seen:
            if len(seen) == _MOST_ROUNDS:
                return next(iter(seen.values()))
            seen[key] = draft, (likely := judge(draft.document))
            sure = [
                (chance, move)
                for chance, move in likely
                if chance >= self.min_confidence
                and not draft.document.paragraph_at(move.run.start).numbered
            ]
            if sure and not (changed := self._after(draft, sure)):
                changed = next(filter(None, (self._after(draft, [one]) for one in sure)), None)
            draft = (sure and changed) or draft
        return seen[key]

    def _after(self, draft: _Draft, moves: _Likely) -> _Draft | None:
        """None unless the new text has the same blocks, and splits into the same sentences."""
        old, places, moved = draft.document, list(range(len(draft.order))), dict(draft.moved)
        for chance, move in moves:
            places[move.a : move.c] = [*range(move.b, move.c), *range(move.a, move.b)]
            moved |= {draft.order[index]: chance for index in move.run}
        sentences = [old.sentences[place] for place in places]
        content = sentences if old.text is None else with_exchanges(old, [one for _, one in moves])
        new = self.document(content, None, markdown=old.markdown is not None)
        if list(map(_letters, new.sentences)) != list(map(_letters, sentences)):
            return None
        return _Draft(new, [draft.order[place] for place in places], moved)


def _letters(sentence: str) -> str:
    """What wrapping leaves as it is."""
    return re.sub(r"[\s>]+", "", sentence)


def _moves(draft: _Draft) -> Iterator[Move]:
    runs = groupby(enumerate(draft.order), lambda one: (one[0] - one[1], draft.moved.get(one[1])))
    for (_, confidence), run in runs:
        if confidence is not None:
            (target, source), *rest = run
            yield _move(source, target, 1 + len(rest), confidence)


def _suggestion(draft: _Draft, confidence: float, move: Exchange) -> Suggestion:
    target = move.a if move.goes_up else move.c - len(move.run)
    found: Suggestion = {**_move(draft.order[move.run.start], target, len(move.run), confidence)}
    if not move.joins_earlier and 0 < move.place == draft.document.paragraph_at(move.place).start:
        found["starts_paragraph"] = True
    return found


def _move(source: int, target: int, length: int, confidence: float) -> Move:
    move: Move = {"from": source, "to": target, "confidence": confidence}
    return move if length == 1 else {**move, "length": length}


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
