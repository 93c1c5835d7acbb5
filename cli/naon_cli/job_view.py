"""What a person sees of a job: results in a terminal, the progress bar and the closing summary."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import partial

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from naon.jobs.annotating import Outcome
from naon.jobs.formats import as_text
from naon.jobs.job import Job
from naon.jobs.sinks import Show
from naon.jobs.tally import Meter
from naon_cli.terminal import printable, say

_BAR_WIDTH = 30
_MOST_CHARACTERS = 1000
_STYLES = {
    "added": "green",
    "removed": "red",
    "notable": "yellow",
    "quiet": "dim",
    "heading": "cyan",
}


class _Warnings(logging.Handler):
    """With a console, they go above its bar and not through it."""

    console: Console | None = None

    def emit(self, record: logging.LogRecord) -> None:
        line = printable(f"warning: {record.getMessage()}")
        if self.console:
            self.console.print(line, soft_wrap=True)
        else:
            say(line)


@contextmanager
def watching(job: Job) -> Iterator[tuple[Meter, Show | None]]:
    """The run's meter and, if a person is reading standard output, what shows them documents."""
    meter, reading = Meter(), job.output is None and sys.stdout.isatty()
    # One console for both, so that documents scroll above the bar.
    console = Console(stderr=not reading, markup=False, emoji=False, highlight=False)
    bar = Live(
        console=console,
        get_renderable=partial(_progress, meter),
        refresh_per_second=2,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    handler = _Warnings(logging.WARNING)
    handler.console = console if sys.stderr.isatty() else None
    logging.getLogger("naon").addHandler(handler)
    try:
        with bar if handler.console else nullcontext():
            yield meter, partial(_show, console, job) if reading else None
    finally:
        logging.getLogger("naon").removeHandler(handler)


def _show(console: Console, job: Job, outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if job.to == "text":
            for line in as_text(outcome).lstrip("\ufeff").splitlines():
                console.print(Text(printable(line.expandtabs())), soft_wrap=True)
        else:
            for part in (*_describe(outcome, job), ""):
                console.print(part)


def _text(text: str, style: str = "") -> Text:
    shown = " ".join(text[:_MOST_CHARACTERS].split())
    return Text(printable(shown) + ("…" if len(text) > _MOST_CHARACTERS else ""), style)


def _describe(outcome: Outcome, job: Job) -> Iterator[RenderableType]:
    record = outcome.record
    title = _text(f"{record.file}:{record.line}", "bold")
    if isinstance(name := record.fields.get("id"), str | int):
        title += Text("  ") + _text(f"id {name}", "cyan")
    if outcome.error is not None:
        yield title + Text("  ") + _text(f"error: {outcome.error}", "red")
        return
    verdict, rows = job.task.view(outcome.result, outcome.given(job.task))
    if truncated := outcome.added.get("truncated"):
        verdict += f", {truncated} read only in part"
    if outcome.added.get("foreign"):
        verdict += ", in a language that the model wasn't made for"
    yield title + Text("  ") + _text(verdict, "not bold")
    table = Table.grid(padding=(0, 1), pad_edge=True)
    table.add_column(justify="right")
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for place, mark, text, tone in rows:
        number, style = "" if place is None else str(place + 1), _STYLES.get(tone, "")
        # A sentence is coloured only in a diff.
        coloured = place is None or tone in ("added", "removed")
        table.add_row(number, _text(mark, style), _text(text, style if coloured else ""))
    if rows:
        yield table


def _counted(meter: Meter, name: str, noun: str) -> str:
    return f"{(count := meter.count(name)):,} {noun}{'' if count == 1 else 's'}"


def _progress(meter: Meter) -> RenderableType:
    if meter.started is None:
        return "Starting…"
    parts = [_counted(meter, "documents", "document"), _counted(meter, "errors", "error")]
    parts.append(f"{meter.rate:,.0f} a second")
    if meter.size and meter.read:
        share = min(1.0, meter.read / meter.size)
        parts.append(f"{share:.0%} read")
        if meter.rate > 0:
            left = meter.count("documents") * (1 - share) / share / meter.rate
            parts.append(f"{timedelta(seconds=round(left))} left")
    row = Table.grid(padding=(0, 1))
    row.add_row(ProgressBar(meter.size or None, meter.read, width=16), " · ".join(parts))
    return row


def summarise(job: Job, meter: Meter) -> None:
    counts = meter.tally.counts
    bars = job.task.histogram(counts)
    if most := max(bars.values(), default=0):
        block = "█" if (sys.stderr.encoding or "").lower().startswith("utf") else "#"
        for label, count in bars.items():
            say(f"{label} {block * -(-count * _BAR_WIDTH // most):{_BAR_WIDTH}} {count:,}")
    if meter.tally.first_error:
        say(f"first error: {meter.tally.first_error}")
    earlier = f" ({meter.resumed:,} done earlier)" if meter.resumed else ""
    parts = [_counted(meter, "documents", "document") + earlier, _counted(meter, "errors", "error")]
    parts += [_counted(meter, "truncated", "truncated sentence"), *job.task.summary(counts)]
    speed = f"{meter.seconds:,.1f} s, {meter.rate:,.1f} documents a second"
    where = f" on {' and '.join(sorted(meter.hardware))}" if meter.hardware else ""
    say(f"{', '.join(parts)}; {speed}{where}")
