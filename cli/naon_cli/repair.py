"""`naon repair`."""

from typing import Annotated

from typer import Context, Option

from naon.options import MIN_CONFIDENCE
from naon_cli import options
from naon_cli.running import job_for, run


def command(
    context: Context,
    min_confidence: Annotated[
        float, Option(metavar="X", help="How sure a move must be, from above 0 to 1.")
    ] = MIN_CONFIDENCE,
    to: options.To = None,
    language: options.Language = None,
) -> None:
    """Mend documents that are nearly in the right order.

    A sentence or a short block moves only if it is very likely out of place. All else stays as it
    is, layout included. A document may be of any length.
    """
    from naon.tasks.repair import RepairTask

    run(job_for(context, RepairTask(language=language, min_confidence=min_confidence), to=to))
