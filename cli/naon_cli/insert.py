"""`naon insert`."""

from typing import Annotated, Any

from typer import Option

from naon.options import MAX_SENTENCES
from naon_cli import options
from naon_cli.corpus_command import corpus_command


@corpus_command
def command(
    insert_field: Annotated[
        str, Option(metavar="NAME", help="The field that holds each record's new sentence.")
    ] = "insert",
    sentence: Annotated[
        str | None, Option(metavar="TEXT", help="One new sentence for every document, instead.")
    ] = None,
    max_sentences: options.MaxSentences = MAX_SENTENCES,
    to: options.To = "json",
    language: options.Language = None,
) -> dict[str, Any]:
    """Find the place for a new sentence in each document.

    The other sentences keep their order, and a text keeps its layout.
    """
    from naon.tasks.insert import InsertTask

    task = InsertTask(language=language, max_sentences=max_sentences)
    return {"task": task, "own_fields": {"insert": insert_field}, "sentence": sentence, "to": to}
