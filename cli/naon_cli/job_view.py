"""Results for a person to read, when standard output is a terminal."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from naon.jobs.annotating import Outcome, given_sentences
from naon.jobs.job import Job
from naon.jobs.text_output import as_text
from naon_cli.terminal import printable

_MOST_CHARACTERS = 1000


def show_outcomes(console: Console, job: Job, outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if job.to == "text":
            for line in as_text(outcome).lstrip("\ufeff").splitlines():
                console.print(Text(printable(line.expandtabs())), soft_wrap=True)
            continue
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
    verdict = _VIEWS[job.task.name](table, outcome, job)
    if truncated := added.get("truncated"):
        verdict += f", {truncated} read only in part"
    if added.get("foreign"):
        verdict += ", in a language that the model wasn't made for"
    yield title + Text(f"  {verdict}", "not bold")
    if table.rows:
        yield table


def _ordered(table: Table, outcome: Outcome, job: Job) -> str:
    added = outcome.added
    for place, index in enumerate(added["order"]):
        origin = Text(f"was {index + 1}" if index != place else "", "yellow")
        table.add_row(str(place + 1), origin, _text(added["sentences"][place]))
    for other in added.get("alternatives", ()):
        order = " ".join(str(index + 1) for index in other["order"])
        table.add_row("", Text("or", "dim"), Text(f"{order}  ({other['probability']:.2f})", "dim"))
    moved = sum(place != index for place, index in enumerate(added["order"]))
    verdict = f"{moved} of {len(added['order'])} moved" if moved else "already in order"
    return f"{verdict}, confidence {added['confidence']:.2f}"


def _repaired(table: Table, outcome: Outcome, job: Job) -> str:
    """A diff around each move, numbered as the input is."""
    moves = outcome.added["moves"]
    given = given_sentences(outcome.record, job) if moves else []
    for move in moves:
        source, target, length = move["from"], move["to"], move.get("length", 1)
        block = range(source, source + length)
        lands = target if target < source else target + length
        table.add_row("", Text("@@", "cyan"), Text(f"confidence {move['confidence']:.2f}", "cyan"))
        for index in range(max(0, min(source, lands) - 1), max(block.stop, lands) + 1):
            for moved in block if index == lands else ():
                table.add_row("", Text("+", "green"), _text(given[moved], "green"))
            if index < len(given):
                mark, style = ("-", "red") if index in block else ("", "")
                table.add_row(str(index + 1), Text(mark, style), _text(given[index], style))
    return f"{sum(move.get('length', 1) for move in moves)} moved" if moves else "nothing moved"


def _inserted(table: Table, outcome: Outcome, job: Job) -> str:
    place, sentences = outcome.added["index"], outcome.added["sentences"]
    for index in range(max(0, place - 2), min(len(sentences), place + 3)):
        mark, style = ("+", "green") if index == place else ("", "")
        table.add_row(str(index + 1), Text(mark, style), _text(sentences[index], style))
    chance = outcome.added["probabilities"][place]
    return f"place {place + 1} of {len(sentences)}, probability {chance:.2f}"


def _scored(table: Table, outcome: Outcome, job: Job) -> str:
    if outcome.added["score"] is None:
        return "no score: fewer than two sentences"
    weakest, given = outcome.added["weakest"], given_sentences(outcome.record, job)
    if transitions := outcome.added.get("transitions"):
        for index, chance in enumerate([None, *transitions]):
            mark = "" if chance is None else f"{chance:.2f}"
            mark += " outlier" if index == outcome.added["outlier"] else ""
            style = "yellow" if chance is not None and chance < 0.5 else "dim"
            table.add_row(str(index + 1), Text(mark, style), _text(given[index]))
    else:
        table.add_row(str(weakest), "", _text(given[weakest - 1]))
        table.add_row(str(weakest + 1), Text("weakest", "yellow"), _text(given[weakest]))
    return f"score {outcome.added['score']:.2f}"


_VIEWS = {"order": _ordered, "repair": _repaired, "insert": _inserted, "score": _scored}
