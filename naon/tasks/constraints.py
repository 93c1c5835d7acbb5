"""A caller's pins, chains and candidates, checked against their document."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from naon.errors import DocumentError
from naon.matching.bounds import Bounds
from naon.text.document import Constraints, is_list

MAX_CANDIDATES = 1000


def read_constraints(
    held: Constraints, n: int, pins: object, chains: object, candidates: object
) -> Constraints:
    """Raises `DocumentError`, saying why, unless some order of `n` sentences meets them all."""
    found = replace(
        held,
        pins=() if pins is None else _pins(pins, n),
        chains=()
        if chains is None
        else tuple(c for c in _lists(chains, "chains", n) if len(c) > 1),
        candidates=None if candidates is None else _candidates(candidates, n),
    )
    bounds = bounds_of(found, n)
    if found.candidates and n and not bounds.met_by(np.array(found.candidates)).any():
        raise DocumentError("no candidate meets the other constraints")
    return found


def bounds_of(constraints: Constraints, n: int) -> Bounds:
    pins = dict(constraints.pins)
    for kept, end in ((constraints.keep_first, 0), (constraints.keep_last, n - 1)):
        if kept and n and pins.setdefault(end, end) != end:
            raise DocumentError(f"sentence {end} is both kept in place and pinned to {pins[end]}")
    return Bounds.of(n, pins, constraints.chains)


def _list(value: object, name: str) -> Sequence[object]:
    if not is_list(value):
        raise DocumentError(f"{name} must be a list, not {type(value).__name__}")
    return value


def _index(value: object, name: str, n: int) -> int:
    """A table's column of whole numbers with gaps comes as floats."""
    if isinstance(value, Real) and not isinstance(value, bool) and value in range(n):
        return int(float(value))
    raise DocumentError(f"{name} holds {value!r:.40}; use whole numbers from 0 to {n - 1}")


def _pins(value: object, n: int) -> tuple[tuple[int, int], ...]:
    if len(pins := _list(value, "pins")) != n:
        raise DocumentError(
            f"there are {len(pins)} pins for {n} sentences; give each a position or null"
        )
    # NaN is how a table says null.
    given = ((index, pin) for index, pin in enumerate(pins) if pin is not None and pin == pin)
    return tuple((index, _index(pin, "pins", n)) for index, pin in given)


def _lists(value: object, name: str, n: int) -> tuple[tuple[int, ...], ...]:
    rows = (_list(row, f"each of the {name}") for row in _list(value, name))
    return tuple(tuple(_index(index, name, n) for index in row) for row in rows)


def _candidates(value: object, n: int) -> tuple[tuple[int, ...], ...]:
    if not 0 < len(_list(value, "candidates")) <= MAX_CANDIDATES:
        raise DocumentError(f"give from 1 to {MAX_CANDIDATES} candidates")
    orders = _lists(value, "candidates", n)
    for number, order in enumerate(orders):
        if sorted(order) != list(range(n)):
            raise DocumentError(
                f"candidate {number} is no permutation; list each of 0 to {n - 1} once"
            )
    return orders
