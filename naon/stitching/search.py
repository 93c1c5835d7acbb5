"""Orders worth weighing, each with the log-probability that it would be given as it was.

`links`, [n, n], holds the log odds that piece j follows piece i, and `before` those that it comes
anywhere later. Pieces are numbered as given.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from naon.matching import Floats
from naon.matching.search import Objective, improve
from naon.stitching.untangling import Step, by_feet, by_tops
from naon.text.blocks import Box

# Against an order that is right as given: columns read across, a few pieces astray, a shuffle.
ACROSS, ASTRAY, SHUFFLED = 0.0, -3.0, -1.0
_FORBIDDEN = -1e6


def worth(links: Floats, order: Sequence[int]) -> float:
    return float(links[order[:-1], order[1:]].sum())


def best_first(links: Floats, before: Floats, steps: Sequence[Step]) -> list[list[int]]:
    found = [
        (prior + worth(links, order) + np.triu(before[np.ix_(order, order)]).sum(), order)
        for prior, order in _proposals(links, before, steps)
    ]
    return [order for _, order in sorted(found, key=lambda one: -one[0])]


def _proposals(
    links: Floats, before: Floats, steps: Sequence[Step]
) -> Iterator[tuple[float, list[int]]]:
    n = len(links)
    yield 0.0, list(range(n))
    for untangled in (by_tops, by_feet):
        score, order = untangled(links, steps)
        yield ACROSS + score - worth(links, order), order
    for loyalty in (0, 1.5, 3):
        order = best_chain(links, loyalty)
        if before.any():
            loyal = links + loyalty * np.eye(n, k=1)
            objective = Objective(np.zeros((1, n, n)), before[None], loyal[None])
            order = improve(objective, np.array([order]))[0].tolist()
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
