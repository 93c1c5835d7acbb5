"""`naon stitch`."""

from dataclasses import replace
from typing import Annotated

from typer import Context, Option

from naon.jobs.job import OwnField
from naon_cli import options
from naon_cli.running import job_for, run


def command(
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

    task = StitchTask(language=language, verifier=verifier)
    job = job_for(context, task, to=to, own_fields=[OwnField("boxes", boxes, "--boxes")])
    run(replace(job, reading=replace(job.reading, pdf=True)))
