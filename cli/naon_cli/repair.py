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

    task = RepairTask(
        min_confidence=min_confidence, language=language, verify=verify, verifier=verifier
    )
    job = job_for(context, task, to=to)
    if check or diff or in_place:
        from naon_cli.mending import mend

        mend(job, check, diff, in_place)
    else:
        run(job)
