"""Local search over all the matrices, for many documents at once.

A move exchanges two neighbouring runs of sentences, `order[a:b]` and `order[b:c]`. That covers
moving one sentence or one block anywhere. Prefix sums give each move's gain in constant time.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from naon.matching import BEFORE, POSITION, PREDECESSOR, SUCCESSOR, Floats, Orders

# Weights beside the position matrix's 1, chosen on validation splits.
BEFORE_WEIGHT = 6.0
LINK_WEIGHT = 1.0
# These keep a step linear in the length of a long document.
MAX_SHORTER_RUN = 4
MAX_LONGER_RUN = 24
_MIN_GAIN = 1e-5


@dataclass(frozen=True)
class Objective:
    """What an order is worth, as three weighted matrices, each [documents, n, n]."""

    position: Floats
    before: Floats
    link: Floats

    @classmethod
    def of(cls, scores: Floats) -> "Objective":
        n = scores.shape[-1]
        successor, predecessor = scores[:, SUCCESSOR], scores[:, PREDECESSOR]
        position = scores[:, POSITION].astype(np.float64)
        position[:, 0] += LINK_WEIGHT / 2 * predecessor.diagonal(axis1=1, axis2=2)
        position[:, -1] += LINK_WEIGHT / 2 * successor.diagonal(axis1=1, axis2=2)
        # A document has about n times as many pairs as positions.
        before = scores[:, BEFORE].astype(np.float64) * (BEFORE_WEIGHT / n)
        return cls(position, before, LINK_WEIGHT / 2 * (successor + predecessor))

    def plus(self, position: Floats) -> "Objective":
        return Objective(self.position + position, self.before, self.link)

    def arranged(self, orders: Orders, rows: Orders | None = None) -> "Objective":
        """The objective of documents `rows`, with sentences renumbered as `orders` has them."""
        at = (np.arange(len(orders)) if rows is None else rows)[:, None, None]
        places = np.arange(orders.shape[1])[None, :, None]
        i, j = orders[:, :, None], orders[:, None, :]
        return Objective(self.position[at, places, j], self.before[at, i, j], self.link[at, i, j])

    def value(self, orders: Orders) -> Floats:
        own = self.arranged(orders)
        return (
            own.position.trace(axis1=1, axis2=2)
            + np.triu(own.before, 1).sum(axis=(1, 2))
            + own.link.trace(offset=1, axis1=1, axis2=2)
        )


@lru_cache(maxsize=64)
def moves(n: int) -> tuple[Orders, Orders, Orders]:
    """The bounds a < b < c of every move."""
    sizes = np.arange(1, MAX_LONGER_RUN + 1)
    a, left, right = np.meshgrid(np.arange(n), sizes[:n], sizes[:n], indexing="ij")
    keep = (a + left + right <= n) & (np.minimum(left, right) <= MAX_SHORTER_RUN)
    return a[keep], (a + left)[keep], (a + left + right)[keep]


def exchanged(n: int, a: Orders, b: Orders, c: Orders) -> Orders:
    """What each of these moves makes of the identity order: [moves, n]."""
    places, (a, b, c) = np.arange(n), (bound[:, None] for bound in (a, b, c))
    return np.where((places >= a) & (places < c), a + (places - a + b - a) % (c - a), places)


def gains(own: Objective) -> Floats:
    """What each of `moves(n)` adds to the identity order's value: [documents, moves]."""
    documents, n, _ = own.position.shape
    a, b, c = moves(n)
    # diagonal[p + m, s + m] - diagonal[p, s] is the worth of m sentences from s, placed from p.
    diagonal = np.zeros((documents, n + 1, n + 1))
    for place in range(n):
        diagonal[:, place + 1, 1:] = diagonal[:, place, :-1] + own.position[:, place]
    middle = a + c - b
    position = (
        (diagonal[:, middle, c] - diagonal[:, a, b])
        + (diagonal[:, c, b] - diagonal[:, middle, a])
        - (diagonal[:, c, c] - diagonal[:, a, a])
    )
    flip = np.zeros((documents, n + 1, n + 1))
    flip[:, 1:, 1:] = (own.before.transpose(0, 2, 1) - own.before).cumsum(axis=1).cumsum(axis=2)
    before = flip[:, b, c] - flip[:, a, c] - flip[:, b, b] + flip[:, a, b]
    # The extra row and column, reached as -1 and n, are the document's ends, with no link.
    link = np.zeros((documents, n + 1, n + 1))
    link[:, :n, :n] = own.link
    made = link[:, a - 1, b] + link[:, c - 1, a] + link[:, b - 1, c]
    broken = link[:, a - 1, a] + link[:, b - 1, b] + link[:, c - 1, c]
    return position + before + made - broken


def improve(objective: Objective, orders: Orders) -> Orders:
    """Make each document's best move until none has one that gains."""
    orders = orders.copy()
    n = orders.shape[1]
    if n < 2:
        return orders
    active = np.arange(len(orders))
    for _ in range(4 * n):
        gain = gains(objective.arranged(orders[active], active))
        best = gain.argmax(axis=1)
        gaining = gain[np.arange(len(active)), best] > _MIN_GAIN
        active, best = active[gaining], best[gaining]
        if not len(active):
            break
        source = exchanged(n, *(bound[best] for bound in moves(n)))
        orders[active] = np.take_along_axis(orders[active], source, axis=1)
    return orders
