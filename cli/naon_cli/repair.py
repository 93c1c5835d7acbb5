"""`naon repair`."""

from typing import Annotated, Any

from typer import Option

from naon.options import MIN_CONFIDENCE
from naon_cli import options
from naon_cli.corpus_command import corpus_command


@corpus_command
def command(
    min_confidence: Annotated[
        float, Option(metavar="X", help="How sure a move must be, from above 0 to 1.")
    ] = MIN_CONFIDENCE,
    to: options.To = "json",
    language: options.Language = None,
) -> dict[str, Any]:
    """Mend documents that are nearly in the right order.

    A sentence or a short block moves only if it is very likely out of place. All else stays as it
    is, layout included. A document may be of any length.
    """
    from naon.tasks.repair import RepairTask

    return {"task": RepairTask(language=language, min_confidence=min_confidence), "to": to}
