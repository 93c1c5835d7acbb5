"""`naon order`, which is also `naon-order`."""

from typing import Annotated

from typer import Context, Option

from naon.jobs.job import OwnField
from naon.options import MAX_SENTENCES
from naon_cli import options
from naon_cli.running import job_for, run


def command(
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

    task = OrderTask(
        language=language,
        decoder=decoder,
        keep_first=keep_first,
        keep_last=keep_last,
        max_sentences=max_sentences,
        alternatives=alternatives,
        verify=verify,
        verifier=verifier,
    )
    named = {"pins": pins, "chains": chains, "candidates": candidates}
    own_fields = [OwnField(name, path, f"--{name}") for name, path in named.items()]
    run(job_for(context, task, to=to, own_fields=own_fields, hint=_stitch_is_likelier))


def _stitch_is_likelier(_record: object, result: object, _first: bool) -> str | None:
    from naon.text.splitting import begin_mid_sentence

    hint = "some pieces begin in mid-sentence; `naon stitch` orders and rejoins such text"
    return hint if begin_mid_sentence(getattr(result, "sentences", ())) else None
