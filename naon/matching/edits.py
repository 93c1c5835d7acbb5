"""Small changes to an order that is taken to be nearly right: a move, or a place for a sentence.

Each possible change is a choice whose logit is linear in a few features. `scores` here number
sentences in the order given.
"""

from functools import lru_cache
from itertools import combinations

import numpy as np

from naon.matching import BEFORE, POSITION, PREDECESSOR, SUCCESSOR, Floats, Orders
from naon.matching.search import exchanged

LONGEST_BLOCK = 3
PRIORS = 6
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
def exchanges(n: int) -> Orders:
    """The bounds a < b < c of every move among n sentences, as in `search`: [3, moves]."""
    return np.array(list(combinations(range(n + 1), 3))).T


def move_features(scores: Floats, moves: Orders, whole: bool) -> Floats:
    """For each move, against leaving all as it is: [moves, features]. scores: [4, n, n].

    The first `PRIORS` describe the move, and the rest what it gains. `whole` says that the
    sentences are all of a text, and no window on it.
    """
    n, (a, b, c) = scores.shape[-1], moves
    (found,) = order_features(scores[None], np.vstack([np.arange(n), exchanged(n, a, b, c)]))
    gain, ones, block = found[1:] - found[0], np.ones(len(a)), np.minimum(b - a, c - b)
    kinds = [ones, ones * np.log(n), ones - whole, block > 1, c - a == 2, (a == 0) | (c == n)]
    # Part of a text has no first or last sentence, so its positions and pairs say less.
    return np.column_stack([*kinds, gain, (not whole) * gain[:, :2]])


def removal_gains(scores: Floats, starts: Orders, ends: Orders) -> Floats:
    """How much better a text's links would be without each of these runs. scores: [4, n, n]."""
    scores, n = scores.clip(min=_LEAST_LOG_PROBABILITY), scores.shape[-1]
    # The extra row and column, reached as -1 and n, are the text's start and end.
    links = np.zeros((n + 1, n + 1))
    links[:n, :n] = (scores[SUCCESSOR] + scores[PREDECESSOR]) / 2
    links[n, :n], links[:n, n] = scores[PREDECESSOR].diagonal(), scores[SUCCESSOR].diagonal()
    return links[starts - 1, ends] - links[starts - 1, starts] - links[ends - 1, ends]


def leaning(scores: Floats, before: int, first: int, last: int, after: int) -> float:
    """How much more closely a run from `first` to `last` is linked to `before` than to `after`.

    scores: [4, n, n]. It decides which side of a paragraph break the run goes.
    """
    if before < 0 or after >= scores.shape[-1] or after == last:
        return np.inf if before >= 0 else -np.inf
    return float((scores[SUCCESSOR:, before, first] - scores[SUCCESSOR:, last, after]).sum())
