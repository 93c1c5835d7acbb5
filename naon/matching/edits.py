"""Small changes to an order that is taken to be nearly right: a move, or a place for a sentence.

Each possible change is a choice whose logit is linear in a few features. `scores` here number
sentences in the order given.
"""

from functools import lru_cache

import numpy as np

from naon.matching import BEFORE, POSITION, PREDECESSOR, SUCCESSOR, Floats, Orders
from naon.matching.search import exchanged, moves

LONGEST_BLOCK = 3
_LEAST_LOG_PROBABILITY = -12.0


def order_features(scores: Floats, orders: Orders) -> Floats:
    """What each matrix says of each of some orders, [orders, n]: [documents, orders, 5]."""
    scores, n = scores.clip(min=_LEAST_LOG_PROBABILITY), orders.shape[1]
    places = orders.argsort(axis=1)
    ahead = (places[:, :, None] < places[:, None, :]).reshape(len(orders), -1)
    earlier, later, first, last = orders[:, :-1], orders[:, 1:], orders[:, 0], orders[:, -1]
    features = [
        scores[:, POSITION][:, np.arange(n), orders].sum(axis=2),
        scores[:, BEFORE].reshape(len(scores), -1) @ ahead.T / n,
        scores[:, SUCCESSOR][:, earlier, later].sum(axis=2),
        scores[:, PREDECESSOR][:, earlier, later].sum(axis=2),
        scores[:, PREDECESSOR][:, first, first] + scores[:, SUCCESSOR][:, last, last],
    ]
    return np.stack(features, axis=2)


def place_features(scores: Floats) -> Floats:
    """For putting the last sentence at each place among the others: [documents, n, features]."""
    n = scores.shape[-1]
    places = np.arange(n)
    return order_features(scores, exchanged(n, places, np.full(n, n - 1), np.full(n, n)))


@lru_cache(maxsize=64)
def window_moves(n: int, opens: bool, closes: bool) -> tuple[Orders, Orders, Orders]:
    """The bounds of each move, as in `search`, in a window that may open or close its text.

    Where the text goes on, the window's outer sentence is only there to be linked to.
    """
    a, b, c = moves(n)
    keep = (np.minimum(b - a, c - b) <= LONGEST_BLOCK) & (opens | (a > 0)) & (closes | (c < n))
    return a[keep], b[keep], c[keep]


def move_features(scores: Floats, opens: bool, closes: bool) -> Floats:
    """For each of `window_moves`, against leaving all as it is: [documents, moves, features]."""
    n = scores.shape[-1]
    a, b, c = window_moves(n, opens, closes)
    found = order_features(scores, np.vstack([np.arange(n), exchanged(n, a, b, c)]))
    gain, inner = found[:, 1:] - found[:, :1], not (opens and closes)
    ones, block = np.ones(len(a)), np.minimum(b - a, c - b)
    kinds = [ones, ones * np.log(n), ones * inner, block > 1, c - a == 2, (a == 0) | (c == n)]
    priors = np.broadcast_to(np.column_stack(kinds), (*gain.shape[:2], len(kinds)))
    # Part of a text has no first or last sentence, so its positions and pairs say less.
    return np.concatenate([priors, gain, inner * gain[:, :, :2]], axis=2)


def move_confidences(logits: Floats, a: Orders, b: Orders, c: Orders) -> Floats:
    """The probability that each move brings the text nearer its true order.

    It is 0 unless the move is the likeliest of those that touch its sentences. The truth is taken
    to be one of those, or no move. A move helps if the truth reverses most of the pairs it does.
    """
    weights, confidences = np.exp(logits.clip(-60, 60)), np.zeros(len(logits))
    rivals = weights * ((a[:, None] < c) & (a < c[:, None]))
    for k in (weights >= rivals.max(axis=1)).nonzero()[0]:
        earlier = (np.minimum(b, b[k]) - np.maximum(a, a[k])).clip(min=0)
        later = (np.minimum(c, c[k]) - np.maximum(b, b[k])).clip(min=0)
        helps = 2 * earlier * later > (b[k] - a[k]) * (c[k] - b[k])
        confidences[k] = weights @ helps / (1 + rivals[k].sum())
    return confidences


def joins_earlier(scores: Floats, before: int, first: int, last: int, after: int) -> bool:
    """Whether a run from `first` to `last` is linked more closely to `before` than to `after`.

    scores: [4, n, n]. It decides which side of a paragraph break the run goes.
    """
    links = scores[SUCCESSOR] + scores[PREDECESSOR]
    if before < 0 or after == len(links):
        return before >= 0
    return bool(links[before, first] >= links[last, after])
