"""The best order of pieces from two columns that were sorted down the page, without their boxes.

The pieces' lengths stand in for the boxes: each comes from the column that has got less far, and a
page's columns end level. A length is only a guess at a height, and a figure leaves a gap, so each
hypothesis carries a distribution over how far the left column leads the right one.
"""

from collections.abc import Sequence
from heapq import nlargest
from math import log
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import expit

from naon.matching import Floats
from naon.stitching.parts import Part

_BEAM = 40
_LINE_CHARACTERS = 55
# These are in lines. Of two pieces that start level, the left one comes first.
_LEADS = np.arange(-50, 50.1, 0.5)
_LEFT_IS_NEXT = 0.005 + 0.99 * expit((0.3 - _LEADS) / 0.2)
_AT_THE_TOP = np.exp(-np.abs(_LEADS) / 0.3) + 0.003 * np.exp(-np.abs(_LEADS) / 12)
_LEVEL = 0.05 + np.exp(-np.abs(_LEADS) / 2)
_SPACE, _SPREAD, _GAP = 0.3, 0.4, 10
_GAP_CHANCE = 0.04
# Log odds that the columns start anew, where no header or wide piece says so.
_TURN = -4.0
_WIDE, _OUTER_LABEL, _LABEL, _PROSE = 2.5, 1.0, -2.0, -5.0


class Step(NamedTuple):
    piece: int | None
    """Its number among the links, if it has running text."""
    lines: float
    spread: float
    spans: float
    """Log odds that it lies across both columns, as a title or a running header does."""


class _State(NamedTuple):
    score: float
    done: tuple[int, ...]
    """The pieces in order, to the end of this page's left column so far."""
    right: tuple[int, ...] = ()
    lead: Floats = _AT_THE_TOP / _AT_THE_TOP.sum()

    @property
    def key(self) -> object:
        """Of those that are alike in this, only the best is worth keeping."""
        return self.done[-1:], self.right[:1], self.right[-1:], self.lead.argmax() // 4


_score = attrgetter("score")


def steps_of(pieces: Sequence[Sequence[Part]], numbers: Sequence[int | None]) -> list[Step]:
    """`pieces` are given as all their parts, and those with no running text have no number."""
    widths = [[len(line) for part in own for line in part.lines] for own in pieces]
    full = [width for own in widths for width in own[:-1]]
    usual = np.median(full) if full else 0
    steps: list[Step] = []
    for own, width, number in zip(pieces, widths, numbers, strict=True):
        wrapped = own[0].full is not None
        lines = len(width) if wrapped else sum(0.5 + each / _LINE_CHARACTERS for each in width)
        spread = _SPREAD * (1 if own[-1].prose else 2) + 0.06 * lines * (not wrapped)
        wide = own[0].role == "furniture" or (wrapped and max(width) > 1.6 * usual > 0)
        outer = len(steps) in (0, len(pieces) - 1)
        spans = _WIDE if wide else _PROSE if own[0].prose else _OUTER_LABEL if outer else _LABEL
        steps.append(Step(number, lines + _SPACE, spread, spans))
    return steps


def by_feet(links: Floats, steps: Sequence[Step]) -> tuple[float, list[int]]:
    """Pieces that were sorted by their last lines are the same puzzle, upside down."""
    score, order = by_tops(links.T, steps[::-1])
    return score, order[::-1]


def by_tops(links: Floats, steps: Sequence[Step]) -> tuple[float, list[int]]:
    """After its score: its links' log odds, and the log-probability of its being given so."""

    def link(column: tuple[int, ...], piece: tuple[int, ...]) -> float:
        return links.item(column[-1], piece[0]) if column and piece else 0

    def turned(state: _State) -> _State:
        level = log(state.lead @ _LEVEL)
        return _State(state.score + level + link(state.done, state.right), state.done + state.right)

    beam = [_State(0, ())]
    for step in steps:
        new = () if step.piece is None else (step.piece,)
        fresh = max(map(turned, beam), key=_score)
        beam.append(fresh._replace(score=fresh.score + _TURN))
        leads, advance = np.array([state.lead for state in beam]), _advance(step)
        lefts, rights = leads * _LEFT_IS_NEXT @ advance, leads * (1 - _LEFT_IS_NEXT) @ advance.T
        grown = []
        for (score, done, right, _), to_left, to_right in zip(beam, lefts, rights, strict=True):
            score -= max(step.spans, 0)
            if new:
                grown.append(_weighed(score + link(done, new), done + new, right, to_left))
                grown.append(_weighed(score + link(right, new), done, right + new, to_right))
            else:
                grown.append(_weighed(score, done, right, to_left + to_right))
        across = fresh.score + min(step.spans, 0) + link(fresh.done, new)
        grown.append(_State(across, fresh.done + new))
        best = {s.key: s for s in sorted(grown, key=_score)}
        beam = nlargest(_BEAM, best.values(), key=_score)
    score, order, *_ = max(map(turned, beam), key=_score)
    return score, list(order)


def _advance(step: Step) -> Floats:
    """The chance of each lead after this piece joins the left column, from each lead before."""
    extra = _LEADS - _LEADS[0] - min(step.lines, _LEADS[-1])
    usual, gap = np.exp(-np.abs(extra) / step.spread), np.exp(-np.abs(extra) / _GAP) * (extra > 0)
    chances = (1 - _GAP_CHANCE) * usual / usual.sum() + _GAP_CHANCE * gap / gap.sum()
    return np.triu(toeplitz(chances)) + 1e-9


def _weighed(score: float, done: tuple[int, ...], right: tuple[int, ...], lead: Floats) -> _State:
    return _State(score + log(total := lead.sum()), done, right, lead / total)
