"""`naon score`."""

from typing import Annotated, Any

from typer import Option

from naon_cli import options
from naon_cli.corpus_command import corpus_command


@corpus_command
def command(
    language: options.Language = None,
    min_score: Annotated[
        float | None,
        Option(metavar="X", help="Drop documents that score below X. Nulls and errors stay."),
    ] = None,
    rejects: Annotated[
        str | None,
        Option(metavar="PATH", help="Write the dropped documents here; a folder if -o is one."),
    ] = None,
    max_windows: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Read only N windows of eight sentences, evenly spread: quicker, and rougher.",
        ),
    ] = None,
) -> dict[str, Any]:
    """Say how well each document reads in the order given.

    The score runs from 0 to 1. It judges the order of the sentences, not their truth or style.
    """
    from naon.tasks.score import ScoreTask

    task = ScoreTask(language=language, max_windows=max_windows)
    return {"task": task, "min_score": min_score, "rejects": rejects}
