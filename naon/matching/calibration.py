"""Score matrices → probabilities, through small logistic models fitted after training."""

from dataclasses import dataclass

import numpy as np

from naon.matching import BEFORE, POSITION, PREDECESSOR, SUCCESSOR, Floats, Orders
from naon.matching.search import Objective, gains

# How many weights a model folder holds for each of `naon.scoring`'s judges, if it has that one.
JUDGE_SIZES = {"links": 1994, "prose": 1849, "verdict": 1328}


@dataclass(frozen=True)
class Calibration:
    """Weights for the features below. The defaults are the fit's prior.

    The first two are a rough guess. The others were fitted for `default`, on validation splits,
    and serve any model folder that has none of its own.
    """

    confidence: tuple[float, ...] = (0.0, 0.0, 0.5, -0.3, -0.3, 0.0, 0.0, 0.5, 0.3)
    transition: tuple[float, ...] = (0.0, 0.4, 0.4, 0.2, 0.4, 1.0)
    sharpness: tuple[float, ...] = (0.23,)
    """See `naon.matching.ranking`; the next two are for `naon.matching.edits`."""
    place: tuple[float, ...] = (-0.09, 0.51, 0.08, 0.58, 0.59)
    move: tuple[float, ...] = (
        0.11, -2.08, 0.14, -0.5, 0.6, 0.16, -0.05, 0.56, -0.11, 0.72, 0.52, 0.11, -0.07,
    )  # fmt: skip
    """The first six stand for the prior of the fit, which `naon.tasks.faults` replaces."""
    links: tuple[float, ...] = ()
    """This and the next two are for `naon.scoring`. A model without them uses `transition`."""
    prose: tuple[float, ...] = ()
    verdict: tuple[float, ...] = ()

    @classmethod
    def from_dict(cls, fields: dict[str, list[float]]) -> "Calibration":
        for name, weights in fields.items():
            if len(weights) not in (len(getattr(cls, name, ())), JUDGE_SIZES.get(name)):
                raise ValueError(f"the calibration has {len(weights)} weights for {name}")
        return cls(**{name: tuple(weights) for name, weights in fields.items()})


def sigmoid(logit: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logit)


def confidence_features(
    scores: Floats, orders: Orders, keep_first: bool = False, keep_last: bool = False
) -> Floats:
    """What tells whether a whole order is right: [documents, features].

    A sentence held at an end is taken as right, so only the others count.
    """
    if keep_first or keep_last:
        scores, orders = _between_ends(scores, orders, int(keep_first), int(keep_last))
    documents, n = orders.shape
    own = renumber(scores, orders)
    gain = gains(Objective.of(own)) / 3
    top = gain.max(axis=1)
    margin = -top - np.log(np.exp(gain - top[:, None]).sum(axis=1))
    neighbours = own.diagonal(offset=1, axis1=2, axis2=3)
    links = (neighbours[:, SUCCESSOR] + neighbours[:, PREDECESSOR]) / 2
    ends = own[:, PREDECESSOR, 0, 0] + own[:, SUCCESSOR, -1, -1]
    pairs = np.triu(own[:, BEFORE], 1).sum(axis=(1, 2))
    features = [
        np.ones(documents),
        np.full(documents, np.log(n)),
        margin.clip(-8, 8),
        *(np.log(0.05 - total) for total in (links.sum(axis=1), ends, pairs)),
        neighbours[:, BEFORE].min(axis=1).clip(min=-3),
        links.min(axis=1).clip(min=-5),
        links.sum(axis=1).clip(min=-15),
    ]
    return np.stack(features, axis=1)


def renumber(scores: Floats, orders: Orders) -> Floats:
    """The same scores, with sentence `orders[k]` now called k."""
    scores = np.take_along_axis(scores, orders[:, None, None, :], axis=3)
    scores[:, BEFORE:] = np.take_along_axis(scores[:, BEFORE:], orders[:, None, :, None], axis=2)
    return scores


def _between_ends(scores: Floats, orders: Orders, head: int, tail: int) -> tuple[Floats, Orders]:
    """The scores and orders of the sentences left free, given that the held ones are right."""
    own = renumber(scores, orders)
    free = np.arange(head, orders.shape[1] - tail)
    inner = own[:, :, free[:, None], free]
    diagonal = free - head
    if head:
        inner[:, PREDECESSOR, diagonal, diagonal] = own[:, PREDECESSOR, 0, free]
    if tail:
        inner[:, SUCCESSOR, diagonal, diagonal] = own[:, SUCCESSOR, free, -1]
    for matrix, axis in ((POSITION, 2), (SUCCESSOR, 2), (PREDECESSOR, 1)):
        inner[:, matrix] -= np.logaddexp.reduce(inner[:, matrix], axis=axis, keepdims=True)
    return inner, np.tile(diagonal, (len(orders), 1))
