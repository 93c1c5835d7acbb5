"""Counting what a run has done."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from naon.jobs.samples import BINS, Sample, merged

# So many foreign documents are enough to speak of most.
_LANGUAGE_VOTES = 30


@dataclass
class Tally:
    documents: int = 0
    """Every record read, with errors and dropped ones."""
    errors: int = 0
    truncated: int = 0
    dropped: int = 0
    english: int = 0
    foreign: int = 0
    """These two count a sample. Text that is too short to tell counts as English."""
    changed: int = 0
    """Documents in which `repair` moved something."""
    histogram: list[int] = field(default_factory=lambda: [0] * BINS)
    first_error: str | None = None
    damaged: list[str] = field(default_factory=list)
    """A message for each file that couldn't be read to its end."""
    unscored: int = 0
    """Documents whose score is null, whether or not they were dropped."""
    samples: list[Sample] = field(default_factory=list)
    """For a report."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.documents + other.documents,
            self.errors + other.errors,
            self.truncated + other.truncated,
            self.dropped + other.dropped,
            self.english + other.english,
            self.foreign + other.foreign,
            self.changed + other.changed,
            [a + b for a, b in zip(self.histogram, other.histogram, strict=True)],
            self.first_error or other.first_error,
            list(dict.fromkeys(self.damaged + other.damaged)),
            self.unscored + other.unscored,
            merged(self.samples, other.samples),
        )


@dataclass
class Meter:
    """A run's progress, for a display to read from another thread."""

    say: Callable[[str], None] = lambda _: None
    size: float | None = None
    """The input's bytes, if that is known."""
    read: float = 0
    resumed: int = 0
    """Documents that an earlier run did."""
    started: float | None = None
    settled: Tally = field(default_factory=Tally)
    current: Tally = field(default_factory=Tally)
    """The output being written. It joins `settled` when that is finished."""
    hardware: set[str] = field(default_factory=set)
    """Each device and number format that the model ran on."""
    _warned: set[str] = field(default_factory=set)

    @property
    def tally(self) -> Tally:
        return self.settled + self.current

    @property
    def seconds(self) -> float:
        """Since the model was ready."""
        return 0.0 if self.started is None else time.monotonic() - self.started

    @property
    def rate(self) -> float:
        return (self.tally.documents - self.resumed) / max(self.seconds, 1e-6)

    def advance(self, size: float) -> None:
        self.read += size

    def settle(self, tally: Tally) -> None:
        self.current, self.settled = Tally(), self.settled + tally
        self.check_language()

    def warn(self, message: str) -> None:
        """Each warning is given once."""
        if message not in self._warned:
            self._warned.add(message)
            self.say(f"warning: {message}")

    def check_language(self, final: bool = False) -> None:
        tally = self.tally
        if tally.foreign > tally.english and (final or tally.foreign >= _LANGUAGE_VOTES):
            self.warn(
                "most of the input isn't English; for other languages, try --model multilingual"
            )
