"""`naon score`."""

from typing import Annotated

from typer import Context, Option

from naon.errors import UsageError
from naon_cli import options
from naon_cli.running import job_for, run


def command(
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
    task = ScoreTask(
        language=language,
        max_windows=max_windows,
        transitions=transitions,
        min_score=min_score,
        drop_unscored=drop_unscored,
    )
    page = None if report is None else ScoreReport(report)
    run(job_for(context, task, rejects=rejects, report=page))
