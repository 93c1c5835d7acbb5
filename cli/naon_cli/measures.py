"""Showing the progress of training or measuring, and tables of figures."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from naon_cli.terminal import printable, say


@contextmanager
def progress_bar() -> Iterator[Callable[..., None]]:
    """One bar, which starts again whenever its label changes; in a log, a line each minute."""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        speed_estimate_period=300,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task, current, logged = bar.add_task("starting", total=None), "", time.monotonic()

    def update(label: str, done: int, total: int, note: str = "") -> None:
        nonlocal current, logged
        if label != current:
            current = label
            # A resumed run's earlier documents mustn't count towards the speed.
            bar.reset(task, total=total, completed=done)
        bar.update(task, completed=done, description=printable(label) + note)
        if bar.disable and time.monotonic() - logged >= 60:
            left = (bar.tasks[0].time_remaining or 0) / 60
            say(f"{label}{note}: {done:,} of {total:,} documents, {left:.0f} min left")
            logged = time.monotonic()

    with bar:
        yield update


def show_tables(tables: dict[str, list[list[str]]], caption: str) -> None:
    # A narrow terminal wraps a cell; a pipe has no width to fit.
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 200)
    for title, (header, *rows) in tables.items():
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(header):
            table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        console.print(Text(printable(title), style="bold"), table, "", sep="\n")
    console.print(Text(caption))
