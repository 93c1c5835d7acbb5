"""The best few orders of one document that meet its bounds, each with its probability.

An order's probability grows as exp(sharpness × its value). A beam builds orders from the left;
for a short document it is wide enough to hold every one, so the search is exact.
"""

from math import factorial

import numpy as np

from naon.matching import Floats, Orders
from naon.matching.bounds import Bounds
from naon.matching.decoders import FORBIDDEN, match, usable
from naon.matching.search import Objective, exchanged, gains, improve, moves

EXACT_SENTENCES = 8
_BEAM_OPERATIONS, _NARROWEST_BEAM = 1 << 22, 16


def best_orders(
    scores: Floats, bounds: Bounds, count: int, sharpness: float
) -> tuple[Orders, Floats]:
    """scores: [4, n, n]. Gives up to `count` orders, best first, and their probabilities."""
    n, objective = scores.shape[-1], Objective.of(usable(scores[None]))
    width = factorial(n) if n <= EXACT_SENTENCES else _BEAM_OPERATIONS // n**3
    width = max(width, count, _NARROWEST_BEAM)
    orders, values, lost = _beam(objective, bounds, width, sharpness)
    total = np.logaddexp.reduce(sharpness * values) + lost
    if lost:
        near = _near_best(objective, bounds, orders[values.argmax()], scores, count)
        values = np.concatenate([values, _values(objective, near)])
        orders, distinct = np.unique(np.concatenate([orders, near]), axis=0, return_index=True)
        values = values[distinct]
        total = max(total, np.logaddexp.reduce(sharpness * values))
    best = np.argsort(-values, kind="stable")[:count]
    return orders[best], np.exp(sharpness * values[best] - total)


def weigh_orders(scores: Floats, orders: Orders, bounds: Bounds, sharpness: float) -> Floats:
    """The probability of each of these orders, given that one of them is right."""
    logits = sharpness * _values(Objective.of(usable(scores[None])), orders)
    logits[~bounds.met_by(orders)] = -np.inf
    return np.exp(logits - np.logaddexp.reduce(logits))


def _values(objective: Objective, orders: Orders) -> Floats:
    return np.concatenate([objective.value(order[None]) for order in orders])


def _beam(
    objective: Objective, bounds: Bounds, width: int, sharpness: float
) -> tuple[Orders, Floats, float]:
    """Orders and their values, and the logarithm of how many times their weight all orders have."""
    position, before, link = objective.position[0], objective.before[0], objective.link[0]
    n = len(position)
    ahead = (before - np.diag(before.diagonal())).T
    due = (bounds.latest[:, None] <= np.arange(n)).astype(float)
    orders, values, left, lost = np.zeros((1, 0), np.intp), np.zeros(1), np.ones((1, n)), 0.0
    for place in range(n):
        # Where the sentences due by some position just fill the places up to it, one of them must
        # come next. That alone keeps every prefix able to finish.
        full = (left @ due)[:, place:] == np.arange(1, n - place + 1)
        free = (left > 0) & (left @ bounds.precedes == 0) & (bounds.earliest <= place)
        rows, chosen = (free & (bounds.latest <= place + full.argmax(axis=1)[:, None])).nonzero()
        values = values[rows] + position[place, chosen] + (left @ ahead)[rows, chosen]
        if place:
            values += link[orders[rows, -1], chosen]
        if len(values) > width:
            kept = np.argsort(-values, kind="stable")[:width]
            weights = np.exp(sharpness * (values - values.max()))
            # Above zero in any case, since it also says that the search wasn't exact.
            lost += max(float(np.log(weights.sum() / weights[kept].sum())), 1e-12)
            rows, chosen, values = rows[kept], chosen[kept], values[kept]
        orders, left = np.column_stack([orders[rows], chosen]), left[rows]
        left[np.arange(len(left)), chosen] = 0
    return orders, values, lost


def _near_best(
    objective: Objective, bounds: Bounds, start: Orders, scores: Floats, count: int
) -> Orders:
    """What local search makes of the beam's best and of the plain order, and its neighbours."""
    n = len(start)
    places = np.arange(n)[:, None]
    outside = (places < bounds.earliest) | (places > bounds.latest)
    held = Objective(
        objective.position + FORBIDDEN * outside,
        objective.before + FORBIDDEN * bounds.precedes.T,
        objective.link,
    )
    starts = (start[None], match(scores[None], "search"))
    found = np.concatenate([improve(held, order) for order in starts])
    best = found[_values(held, found).argmax()]
    top = np.argsort(-gains(held.arranged(best[None]))[0], kind="stable")[:count]
    found = np.concatenate([found, best[exchanged(n, *(bound[top] for bound in moves(n)))]])
    return found[bounds.met_by(found)]
