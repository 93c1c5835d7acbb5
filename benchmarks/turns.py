"""Measuring contenders in turn, so that a machine's drift falls on all alike."""

import statistics
from collections import defaultdict
from collections.abc import Callable


def medians(contenders: dict[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    found = defaultdict(list)
    for _ in range(repeats):
        for name, run in contenders.items():
            found[name].append(run())
    return {name: statistics.median(values) for name, values in found.items()}
