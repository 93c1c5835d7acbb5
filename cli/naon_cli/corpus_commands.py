"""The commands that run a task over a corpus. `sharing.py` adds the options that all take."""

from dataclasses import fields, replace
from typing import Annotated, Any

from typer import Context, Option

from naon.corpus.records import Record
from naon.errors import UsageError
from naon.jobs.job import Job, OwnField
from naon.options import MAX_SENTENCES, MIN_CONFIDENCE
from naon_cli import options
from naon_cli.running import job_for, run


def _job(context: Context, kind: type[Any], **own: Any) -> Job:
    """Each option that is named like a field of the task goes to the task."""
    given = context.params
    task = kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given})
    return job_for(context, task, to=given.get("to"), **own)


def order(
    context: Context,
    language: options.Language = None,
    decoder: options.Decoder = None,
    keep_first: Annotated[
        bool, Option("--keep-first", help="Leave the first sentence in place, such as a title.")
    ] = False,
    keep_last: Annotated[
        bool, Option("--keep-last", help="Leave the last sentence in place.")
    ] = False,
    max_sentences: options.MaxSentences = MAX_SENTENCES,
    pins: Annotated[
        str | None, Option(metavar="FIELD", help="It holds each sentence's position, or null.")
    ] = None,
    chains: Annotated[
        str | None,
        Option(metavar="FIELD", help="It holds lists of indices whose relative order is known."),
    ] = None,
    candidates: Annotated[
        str | None, Option(metavar="FIELD", help="It holds the orders to choose from.")
    ] = None,
    alternatives: Annotated[
        int, Option(metavar="K", help="Add up to K next best orders, with their probabilities.")
    ] = 0,
    verify: options.Verify = None,
    verifier: options.Verifier = None,
    to: options.To = None,
) -> None:
    """Put each document's sentences in order.

    A record holds its document in "sentences" (a list) or "text". It comes back as it was, with
    the result under "naon".

    The given order is ignored. For text that is nearly right already, use `naon repair`.
    """
    from naon.tasks.order import OrderTask

    named = {"pins": pins, "chains": chains, "candidates": candidates}
    own_fields = [OwnField(name, path, f"--{name}") for name, path in named.items()]
    run(_job(context, OrderTask, own_fields=own_fields, hint=_stitch_is_likelier))


def _stitch_is_likelier(_record: object, result: object, _first: bool) -> str | None:
    from naon.text.splitting import begin_mid_sentence

    hint = "some pieces begin in mid-sentence; `naon stitch` orders and rejoins such text"
    return hint if begin_mid_sentence(getattr(result, "sentences", ())) else None


def repair(
    context: Context,
    min_confidence: Annotated[
        float, Option(metavar="X", help="How sure a move must be, from above 0 to 1.")
    ] = MIN_CONFIDENCE,
    check: Annotated[
        bool, Option("--check", help="Change nothing; list the moves, and exit with 4 if any.")
    ] = False,
    diff: Annotated[bool, Option("--diff", help="Print the moves as a unified diff.")] = False,
    in_place: Annotated[
        bool, Option("--in-place", help="Rewrite the text files in which something moves.")
    ] = False,
    verify: options.Verify = None,
    verifier: options.Verifier = None,
    to: options.To = None,
    language: options.Language = None,
) -> None:
    """Mend documents that are nearly in the right order.

    A sentence or a paragraph moves only if it is very likely out of place; a less likely move is
    only suggested. All else stays as it is, layout included. A document may be of any length.

    With --check, --diff or --in-place, a folder means its Markdown files.
    """
    from naon.tasks.repair import RepairTask

    job = _job(context, RepairTask)
    if check or diff or in_place:
        from naon_cli.mending import mend

        mend(job, check, diff, in_place)
    else:
        run(job)


def insert(
    context: Context,
    insert_field: Annotated[
        str, Option(metavar="NAME", help="The field that holds each record's new sentence.")
    ] = "insert",
    sentence: Annotated[
        str | None, Option(metavar="TEXT", help="One new sentence for every document, instead.")
    ] = None,
    max_sentences: options.MaxSentences = MAX_SENTENCES,
    verify: options.Verify = None,
    verifier: options.Verifier = None,
    to: options.To = None,
    language: options.Language = None,
) -> None:
    """Find the place for a new sentence in each document.

    The other sentences keep their order, and a text keeps its layout.
    """
    from naon.tasks.insert import InsertTask

    if sentence is None:
        own = OwnField("insert", insert_field, "--insert-field", required=True)
        run(_job(context, InsertTask, own_fields=[own]))
    else:
        run(_job(context, InsertTask, hint=_once_is_likelier))


def _once_is_likelier(record: Record, _: object, first: bool) -> str | None:
    hint = "--sentence goes into each paragraph of a text file; for once, add --format document"
    return hint if not first and record.source and record.line > 1 else None


def score(
    context: Context,
    language: options.Language = None,
    min_score: Annotated[
        float | None,
        Option(metavar="X", help="Drop documents that score below X. Errors stay."),
    ] = None,
    drop_unscored: Annotated[
        bool,
        Option("--drop-unscored", help="Also drop documents whose score is null."),
    ] = False,
    rejects: Annotated[
        str | None,
        Option(metavar="PATH", help="Write the dropped documents here; a folder if -o is one."),
    ] = None,
    report: Annotated[
        str | None,
        Option(metavar="FILE.html", help="Write a page of samples, to choose a threshold by."),
    ] = None,
    transitions: Annotated[
        bool,
        Option("--transitions", help="Add each transition's probability, and any outlier."),
    ] = False,
    max_windows: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Read only N windows of eight sentences, evenly spread: quicker, and rougher.",
        ),
    ] = None,
) -> None:
    """Say how well each document reads in the order given.

    The score runs from 0 to 1. It is high for connected prose in its right order, and says
    nothing of truth. Start from --min-score 0.5.
    """
    from naon.tasks.score import ScoreTask
    from naon_cli.report import ScoreReport

    if min_score is None and (rejects or drop_unscored):
        raise UsageError(f"{'--rejects' if rejects else '--drop-unscored'} needs --min-score")
    page = None if report is None else ScoreReport(report)
    run(_job(context, ScoreTask, rejects=rejects, report=page))


def stitch(
    context: Context,
    boxes: Annotated[
        str | None,
        Option(metavar="FIELD", help="It holds each piece's page, left, top, right and bottom."),
    ] = None,
    verifier: options.Verifier = None,
    to: options.To = None,
    language: options.Language = None,
) -> None:
    """Put text from a PDF or from OCR in reading order, and join it into prose.

    The pieces are a PDF's blocks, the pages of a text with form feeds, or a record's list. They
    may start and stop anywhere. Headers, page numbers, captions and footnotes are set aside.
    """
    from naon.tasks.stitch import StitchTask

    job = _job(context, StitchTask, own_fields=[OwnField("boxes", boxes, "--boxes")])
    run(replace(job, reading=replace(job.reading, pdf=True)))
