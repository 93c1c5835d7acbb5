"""Results for a person to read, when standard output is a terminal."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from naon.jobs.annotating import Outcome
from naon.jobs.job import Job
from naon.text.splitting import split
from naon_cli.terminal import printable

_MOST_CHARACTERS = 1000


def show_outcomes(console: Console, job: Job, outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        for part in _describe(outcome, job):
            console.print(part)
        console.print()


def _text(text: str, style: str = "") -> Text:
    shown = " ".join(text[:_MOST_CHARACTERS].split())
    return Text(printable(shown) + ("…" if len(text) > _MOST_CHARACTERS else ""), style)


def _describe(outcome: Outcome, job: Job) -> Iterator[RenderableType]:
    record, added = outcome.record, outcome.added
    name = record.fields.get("id")
    title = _text(f"{record.file}:{record.line}", "bold")
    if isinstance(name, str | int):
        title += Text("  ") + _text(f"id {name}", "cyan")
    if outcome.error is not None:
        yield title + Text("  ") + _text(f"error: {outcome.error}", "red")
        return
    table = Table.grid(padding=(0, 1), pad_edge=True)
    table.add_column(justify="right")
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    if job.task.name == "order":
        moved = sum(place != index for place, index in enumerate(added["order"]))
        verdict = f"{moved} of {len(added['order'])} moved" if moved else "already in order"
        verdict += f", confidence {added['confidence']:.2f}"
        for place, index in enumerate(added["order"]):
            origin = Text(f"was {index + 1}" if index != place else "", "yellow")
            table.add_row(str(place + 1), origin, _text(added["sentences"][place]))
    elif added["score"] is None:
        verdict = "no score: fewer than two sentences"
    else:
        verdict = f"score {added['score']:.2f}"
        weakest, document = added["weakest"], record.document
        if isinstance(document, str):
            spans = split(document, job.task.unit, weakest + 1, job.task.language)
            document = [document[start:end] for start, end in spans]
        table.add_row(str(weakest), "", _text(document[weakest - 1]))
        table.add_row(str(weakest + 1), Text("weakest", "yellow"), _text(document[weakest]))
    if truncated := added.get("truncated"):
        verdict += f", {truncated} read only in part"
    yield title + Text(f"  {verdict}", "not bold")
    if table.rows:
        yield table
