"""The ways to turn score matrices into an order: `--decoder`."""

import numpy as np

from naon.matching import BEFORE, POSITION, Floats, Orders
from naon.matching.search import Objective, improve

# Further from zero than any score, yet sums of a few hundred stay exact enough to compare.
FORBIDDEN = -1e7


def usable(scores: Floats) -> Floats:
    """Finite, and far from `FORBIDDEN`, whatever the model gave."""
    return np.clip(np.nan_to_num(scores.astype(np.float64), nan=-1e3), -1e3, 0.0)


def greedy_match(position: Floats) -> Orders:
    """Algorithm 1: take the likeliest cell, strike out its row and column, and repeat.

    It works on logarithms and counts its steps, so underflow can't end it early.
    """
    documents, n, _ = position.shape
    left = position.copy()
    rows = np.arange(documents)
    orders = np.empty((documents, n), np.intp)
    for _ in range(n):
        place, sentence = np.divmod(left.reshape(documents, -1).argmax(axis=1), n)
        orders[rows, place] = sentence
        left[rows, place, :] = left[rows, :, sentence] = -np.inf
    return orders


def assignment_match(position: Floats) -> Orders:
    """The order with the highest summed log-probability of positions."""
    from scipy.optimize import linear_sum_assignment

    return np.array([linear_sum_assignment(matrix, maximize=True)[1] for matrix in position])


def _search(scores: Floats, pinned: Floats) -> Orders:
    objective = Objective.of(scores).plus(pinned)
    greedy = greedy_match(scores[:, POSITION] + pinned)
    # In a long document single positions are vague, and the pairs give the better start.
    lead = np.exp(scores[:, BEFORE]).sum(axis=2) + pinned[:, 0] - pinned[:, -1]
    ranked = np.argsort(-lead, axis=1, kind="stable")
    better = objective.value(ranked) > objective.value(greedy)
    return improve(objective, np.where(better[:, None], ranked, greedy))


def match(
    scores: Floats, decoder: str, first: Orders | None = None, last: Orders | None = None
) -> Orders:
    """One permutation for each document, whatever its scores hold. Ties go to the lower index.

    first, last: [documents], the sentence to hold at that end.
    """
    scores = usable(scores)
    pinned = np.zeros_like(scores[:, POSITION])
    rows = np.arange(len(scores))
    for place, sentence in ((0, first), (-1, last)):
        if sentence is not None:
            pinned[rows, place, :] = pinned[rows, :, sentence] = FORBIDDEN
            pinned[rows, place, sentence] = 0.0
    if decoder == "search":
        return _search(scores, pinned)
    matcher = {"greedy": greedy_match, "assignment": assignment_match}[decoder]
    return matcher(scores[:, POSITION] + pinned)
