"""Orders worth weighing, each with the log-probability that it would be given as it was.

`links`, [n, n], holds the log odds that piece j follows piece i. Pieces are numbered as given.
"""

import math
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from naon.matching import Floats
from naon.text.blocks import Box

# Against an order that is right as given: columns read across, a few pieces astray, a shuffle.
ACROSS, ASTRAY, SHUFFLED = -2.5, -2.0, 0.0
_BEAM = 40
_USUAL_LINES = 4
_FORBIDDEN = -1e6


def worth(links: Floats, order: Sequence[int]) -> float:
    return float(links[order[:-1], order[1:]].sum())


def proposals(links: Floats, heights: Sequence[float]) -> Iterator[tuple[float, list[int]]]:
    """`heights` are in lines."""
    n = len(links)
    yield 0.0, list(range(n))
    for share in (0, 1):
        score, order = _untangled(links, heights, share)
        yield ACROSS + score - worth(links, order), order
    for loyalty in (0, 1.5, 3):
        order = best_chain(links, loyalty)
        breaks = sum(b != a + 1 for a, b in pairwise([-1, *order, n]))
        # About so many orders break as many of the given links.
        rivals = math.log(math.comb(n + 1, breaks)) + math.lgamma(max(breaks, 1))
        yield max(ASTRAY - rivals, SHUFFLED - math.lgamma(n + 1)), order


def best_chain(links: Floats, loyalty: float = 0) -> list[int]:
    """The best successor for each piece, with any loops patched in as cheaply as can be (Karp).

    Each given link gains `loyalty`. An extra piece, n, stands for both ends of the document.
    """
    n = len(links)
    gain = np.pad(links, (0, 1)) + loyalty * np.roll(np.eye(n + 1), 1, axis=1)
    np.fill_diagonal(gain, _FORBIDDEN)
    _, after = linear_sum_assignment(gain, maximize=True)
    while True:
        chain = [n]
        while after[chain[-1]] != n:
            chain.append(int(after[chain[-1]]))
        if len(chain) > n:
            return chain[1:]
        i, j = np.array(chain)[:, None], np.setdiff1d(np.arange(n), chain)
        change = gain[i, after[j]] + gain[j, after[i]] - gain[i, after[i]] - gain[j, after[j]]
        row, column = np.unravel_index(change.argmax(), change.shape)
        a, b = chain[row], j[column]
        after[a], after[b] = after[b], after[a]


def _untangled(links: Floats, heights: Sequence[float], share: float) -> tuple[float, list[int]]:
    """The best order if two columns were sorted down the page, by tops (`share` 0) or feet (1).

    The pieces' lengths stand in for their boxes: each comes from the column that has got less
    far, and a page's columns end level. A figure breaks either rule, so neither is absolute.
    """
    # A state: score, pieces in order so far, the page's right column, and how far each column has
    # got beyond the place where the last piece was sorted.
    State = tuple[float, tuple[int, ...], tuple[int, ...], float, float]

    def turned(state: State) -> State:
        score, done, right, left_height, right_height = state
        score += links[done[-1], right[0]] if done and right else 0
        level = math.exp(-abs(left_height - right_height) / 4) * bool(right)
        return score + math.log(0.05 + 0.95 * level), done + right, (), 0, 0

    beam: list[State] = [(0.0, (), (), 0, 0)]
    for piece, height in enumerate(heights):
        score, done, *_ = max(map(turned, beam))
        beam.append((score - 1.5, done, (), 0, 0))
        grown: dict[tuple[tuple[int, ...], ...], State] = {}
        for score, done, right, *reach in beam:
            for side, column in enumerate((done, right)):
                place = reach[side] + share * height
                lead = reach[1 - side] + share * _USUAL_LINES - place
                fit = math.log(0.5 + 0.4 * math.tanh(lead / 6))
                fit += links.item(column[-1], piece) if column else 0
                own, other = (1 - share) * height, reach[1 - side] - max(place, 0)
                state: State = (
                    (score + fit, done, (*right, piece), other, own)
                    if side
                    else (score + fit, (*done, piece), right, own, other)
                )
                key = state[1][-1:], state[2][:1], state[2][-1:]
                grown[key] = max(state, grown.get(key, state))
        beam = nlargest(_BEAM, grown.values())
    score, order, *_ = max(map(turned, beam))
    return score, list(order)


def by_columns(boxes: Sequence[Box], indices: list[int]) -> list[int]:
    """These boxes of one page: left of the best gutter, then right, between those that cross it."""
    if len(indices) < 2:
        return indices
    indices = sorted(indices, key=lambda index: (boxes[index].top, boxes[index].left))
    left, top, right, bottom = np.array([boxes[index][1:5] for index in indices]).T
    # A line may stick out a little into the gutter.
    slack = (right - left) * 0.04
    gutters = np.unique(np.quantile(right - slack, np.linspace(0, 1, 64), method="lower"))[:, None]
    before = right - slack <= gutters
    beyond = (left + slack >= gutters) & ~before
    area = (bottom - top) * (right - left)
    balance = np.minimum(before @ area, beyond @ area)
    if balance.max() <= 0:
        return indices
    best = np.argmax((balance > 0) * (balance + 0.1 * (before | beyond) @ area))
    before, beyond = before[best], beyond[best]
    crossing = ~(before | beyond)
    keys = 3 * np.cumsum(crossing) + before + 2 * beyond
    groups = ([indices[at] for at in np.flatnonzero(keys == key)] for key in np.unique(keys))
    return [index for group in groups for index in by_columns(boxes, group)]
