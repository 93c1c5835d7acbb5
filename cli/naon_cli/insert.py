"""`naon insert`."""

from typing import Annotated

from typer import Context, Option

from naon.corpus.records import Record
from naon.jobs.job import OwnField
from naon.options import MAX_SENTENCES
from naon_cli import options
from naon_cli.running import job_for, run


def command(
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

    task = InsertTask(
        language=language,
        max_sentences=max_sentences,
        sentence=sentence,
        verify=verify,
        verifier=verifier,
    )
    if sentence is None:
        own = OwnField("insert", insert_field, "--insert-field", required=True)
        run(job_for(context, task, to=to, own_fields=[own]))
    else:
        run(job_for(context, task, to=to, hint=_once_is_likelier))


def _once_is_likelier(record: Record, _: object, first: bool) -> str | None:
    hint = "--sentence goes into each paragraph of a text file; for once, add --format document"
    return hint if not first and record.source and record.line > 1 else None
