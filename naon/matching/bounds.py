"""Pins and chains → the places that each sentence may take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from naon.errors import DocumentError
from naon.matching import Orders


@dataclass(frozen=True)
class Bounds:
    earliest: Orders
    latest: Orders
    """Both are [n], and already allow for the sentences chained before and after."""
    precedes: NDArray[np.bool_]
    """[i, j]: a chain has j straight after i."""

    @classmethod
    def of(cls, n: int, pins: Mapping[int, int], chains: Sequence[Sequence[int]]) -> "Bounds":
        """`pins` maps sentences to positions. Raises `DocumentError` if no order meets it all."""
        earliest, latest = np.zeros(n, np.intp), np.full(n, n - 1, np.intp)
        for sentence, position in pins.items():
            earliest[sentence] = latest[sentence] = position
        precedes = np.zeros((n, n), bool)
        for chain in chains:
            for before, after in pairwise(chain):
                precedes[before, after] = True
        graph = {j: precedes[:, j].nonzero()[0].tolist() for j in range(n)}
        try:
            ordered = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = " before ".join(map(str, error.args[1][:9]))
            raise DocumentError(f"the chains go round in a circle: {circle}") from None
        for j in ordered:
            earliest[j] = (earliest[precedes[:, j]] + 1).max(initial=earliest[j])
        for i in reversed(ordered):
            latest[i] = (latest[precedes[i]] - 1).min(initial=latest[i])
        _check_room(earliest, latest)
        return cls(earliest, latest, precedes)

    def renumbered(self, order: Sequence[int]) -> "Bounds":
        """With sentence `order[k]` now called k."""
        at = np.array(order)
        return Bounds(self.earliest[at], self.latest[at], self.precedes[at[:, None], at])

    def met_by(self, orders: Orders) -> NDArray[np.bool_]:
        places = orders.argsort(axis=1)
        before, after = self.precedes.nonzero()
        inside = (self.earliest <= places) & (places <= self.latest)
        return np.logical_and(inside.all(1), (places[:, before] < places[:, after]).all(1))


def _check_room(earliest: Orders, latest: Orders) -> None:
    """Hall's condition: no stretch of positions is owed more sentences than it has places."""
    if (stuck := (earliest > latest).nonzero()[0]).size:
        raise DocumentError(f"the pins and chains leave no place for sentence {stuck[0]}")
    n = len(earliest)
    owed = np.zeros((n, n), np.intp)
    np.add.at(owed, (earliest, latest), 1)
    owed = owed[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)
    first, last = np.indices((n, n))
    for start, end in np.argwhere(owed > (last - first + 1).clip(min=0))[:1]:
        where = f"position {start}" if start == end else f"positions {start} to {end}"
        raise DocumentError(f"the pins and chains put {owed[start, end]} sentences in {where}")
