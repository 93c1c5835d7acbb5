"""`naon order`, which is also `naon-order`."""

from typing import Annotated, Any

from typer import Option

from naon.options import MAX_SENTENCES
from naon_cli import options
from naon_cli.corpus_command import corpus_command


@corpus_command
def command(
    language: options.Language = None,
    decoder: options.Decoder = None,
    keep_first: Annotated[
        bool, Option("--keep-first", help="Leave the first sentence in place, such as a title.")
    ] = False,
    keep_last: Annotated[
        bool, Option("--keep-last", help="Leave the last sentence in place.")
    ] = False,
    max_sentences: Annotated[
        int, Option(min=1, metavar="N", help="A longer document is an error.")
    ] = MAX_SENTENCES,
) -> dict[str, Any]:
    """Put each document's sentences in order.

    A record holds its document in "sentences" (a list) or "text". It comes back as it was, with
    the result under "naon".
    """
    from naon.tasks.order import OrderTask

    task = OrderTask(
        language=language,
        decoder=decoder,
        keep_first=keep_first,
        keep_last=keep_last,
        max_sentences=max_sentences,
    )
    return {"task": task}
