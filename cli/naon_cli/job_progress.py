"""The progress bar and the closing summary of `order` and `score`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from naon.jobs.job import Job
from naon.jobs.samples import BINS
from naon.jobs.sinks import Show
from naon.jobs.tally import Meter
from naon_cli.terminal import printable, say

if TYPE_CHECKING:
    from rich.console import RenderableType

_BAR_WIDTH = 30


@contextmanager
def watching(job: Job) -> Iterator[tuple[Meter, Show | None]]:
    """The run's meter and, if a person is reading standard output, what shows them documents."""
    logger = logging.getLogger("naon")
    with _display(job) as (meter, show):
        handler = _Warnings(meter)
        logger.addHandler(handler)
        try:
            yield meter, show
        finally:
            logger.removeHandler(handler)


class _Warnings(logging.Handler):
    """Puts the library's warnings, such as a lost replica, above the bar and not through it."""

    def __init__(self, meter: Meter) -> None:
        super().__init__(logging.WARNING)
        self._meter = meter

    def emit(self, record: logging.LogRecord) -> None:
        self._meter.say(f"warning: {record.getMessage()}")


@contextmanager
def _display(job: Job) -> Iterator[tuple[Meter, Show | None]]:
    reading = job.output is None and sys.stdout.isatty()
    if not reading and not sys.stderr.isatty():
        yield Meter(say), None
        return
    from rich.console import Console
    from rich.live import Live

    from naon_cli.job_view import show_outcomes

    # One console for both, so that documents scroll above the bar.
    console = Console(stderr=not reading, markup=False, emoji=False, highlight=False)
    show = partial(show_outcomes, console, job) if reading else None
    if not sys.stderr.isatty():
        yield Meter(say), show
        return
    meter = Meter(lambda message: console.print(printable(message), soft_wrap=True))
    with Live(
        console=console,
        get_renderable=partial(_progress, meter),
        refresh_per_second=2,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield meter, show


def _progress(meter: Meter) -> "RenderableType":
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    if meter.started is None:
        return "Starting…"
    tally = meter.tally
    parts = [_counted(tally.documents, "document"), _counted(tally.errors, "error")]
    parts.append(f"{meter.rate:,.0f} a second")
    if meter.size and meter.read:
        share = min(1.0, meter.read / meter.size)
        parts.append(f"{share:.0%} read")
        if meter.rate > 0:
            left = tally.documents * (1 - share) / share / meter.rate
            parts.append(f"{timedelta(seconds=round(left))} left")
    row = Table.grid(padding=(0, 1))
    row.add_row(ProgressBar(meter.size or None, meter.read, width=16), " · ".join(parts))
    return row


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summarise(job: Job, meter: Meter) -> None:
    tally = meter.tally
    if scored := max(tally.histogram):
        block = "█" if (sys.stderr.encoding or "").lower().startswith("utf") else "#"
        for index, count in enumerate(tally.histogram):
            bar = block * -(-count * _BAR_WIDTH // scored)
            say(f"{index / BINS:.1f}-{(index + 1) / BINS:.1f} {bar:{_BAR_WIDTH}} {count:,}")
    if tally.first_error:
        say(f"first error: {tally.first_error}")
    parts = [_counted(tally.documents, "document"), _counted(tally.errors, "error")]
    if meter.resumed:
        parts[0] += f" ({meter.resumed:,} done earlier)"
    parts.append(_counted(tally.truncated, "truncated sentence"))
    if "moves" in job.result_keys:
        parts.append(f"{tally.changed:,} changed")
    if job.min_score is not None:
        low = tally.dropped - (tally.unscored if job.drop_unscored else 0)
        parts.append(f"{low:,} dropped below {job.min_score:g}")
    if tally.unscored or job.drop_unscored:
        fate = "" if job.min_score is None else " and dropped" if job.drop_unscored else " and kept"
        parts.append(f"{tally.unscored:,} unscored{fate}")
    speed = f"{meter.seconds:,.1f} s, {meter.rate:,.1f} documents a second"
    where = f" on {' and '.join(sorted(meter.hardware))}" if meter.hardware else ""
    say(f"{', '.join(parts)}; {speed}{where}")
