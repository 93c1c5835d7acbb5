"""Counting what a run has done."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

SAMPLES_A_BAND = 5
LONG_SECONDS = 60.0


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    """Of "documents" (every record read), "errors", "dropped", "truncated", and the task's own."""
    first_error: str | None = None
    damaged: list[str] = field(default_factory=list)
    """A message for each file that couldn't be read to its end."""
    samples: list[dict[str, Any]] = field(default_factory=list)
    """For a report, those with the lowest "key" in each "band". Keys are hashes of places, so the
    sample is fair, and the same however the work was divided or resumed."""

    def __add__(self, other: "Tally") -> "Tally":
        ranked = sorted(self.samples + other.samples, key=lambda one: (one["band"], one["key"]))
        bands = groupby(ranked, key=lambda one: one["band"])
        return Tally(
            self.counts + other.counts,
            self.first_error or other.first_error,
            list(dict.fromkeys(self.damaged + other.damaged)),
            [one for _, band in bands for one in islice(band, SAMPLES_A_BAND)],
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "counts"} | self.counts

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Tally":
        counts = Counter({name: value for name, value in stored.items() if isinstance(value, int)})
        # Up to release 0.2.0, these counts were one list.
        counts.update({f"histogram {k}": n for k, n in enumerate(stored.get("histogram", ()))})
        return cls(counts, stored["first_error"], stored["damaged"], stored.get("samples", []))


@dataclass
class Meter:
    """A run's progress, for a display to read from another thread."""

    size: float | None = None
    """The input's bytes, if that is known."""
    read: float = 0
    resumed: int = 0
    """Documents that an earlier run did."""
    started: float | None = None
    tally: Tally = field(default_factory=Tally)
    """Of the outputs that are finished."""
    current: Tally = field(default_factory=Tally)
    """Of the one being written."""
    hardware: set[str] = field(default_factory=set)
    """Each device and number format that the model ran on."""
    unseen: dict[str, str] = field(default_factory=dict)
    """The fields that the user named and no record has had so far, each with its flag."""
    if_slow: str | None = None
    """What to say once, if the job is a long one on a CPU."""
    warned: dict[str, None] = field(default_factory=dict)

    def count(self, name: str) -> int:
        return self.tally.counts[name] + self.current.counts[name]

    @property
    def seconds(self) -> float:
        """Since the model was ready."""
        return 0.0 if self.started is None else time.monotonic() - self.started

    @property
    def rate(self) -> float:
        return (self.count("documents") - self.resumed) / max(self.seconds, 1e-6)

    def advance(self, size: float) -> None:
        self.read += size

    def settle(self, tally: Tally) -> None:
        self.current, self.tally = Tally(), self.tally + tally

    def absorb(self, other: "Meter") -> None:
        """Count a piece that another process has finished."""
        self.read, self.resumed = self.read + other.read, self.resumed + other.resumed
        self.hardware |= other.hardware
        self.settle(other.tally)
        for message in other.warned:
            self.warn(message)
        self.check_pace()

    def warn(self, message: str) -> None:
        """Each warning is given once."""
        if message not in self.warned:
            self.warned[message] = None
            logging.getLogger("naon").warning(message)

    def check_pace(self) -> None:
        on_cpu = any(name.startswith("cpu") for name in self.hardware)
        if self.if_slow and on_cpu and self.seconds >= LONG_SECONDS:
            self.warn(self.if_slow)
