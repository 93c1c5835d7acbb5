"""`naon app`"""

import socket
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Annotated

from typer import Context, Option

from naon.errors import NaonError
from naon.options import MAX_SENTENCES
from naon_cli import options
from naon_cli.terminal import say


def command(
    context: Context,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Listen here. Anyone who can reach it can use it.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 7860,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Also answer to this name, as behind a proxy. Repeatable."),
    ] = None,
    max_body_mib: Annotated[
        float, Option(min=0.001, metavar="N", help="A larger request is refused.")
    ] = 8,
    max_sentences: options.MaxSentences = MAX_SENTENCES,
) -> None:
    """Serve a page to try NAON in a browser, and plain JSON for programs."""
    import uvicorn

    from naon.app.server import make_app
    from naon.orderer import Orderer

    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host or "127.0.0.1", port), family=family)
    except OSError as error:
        raise NaonError(
            f"can't listen: {error.strerror}; choose another --port or --host"
        ) from None
    orderer: Future[Orderer] = Future()
    app = make_app(orderer, max_body_mib, [host, *(allow_host or ())], max_sentences=max_sentences)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    # The page is served at once, so that it can show a first download.
    serving = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    serving.start()
    say(f"Open http://{shown}:{listener.getsockname()[1]} in a browser. Ctrl-C stops the server.")
    try:
        orderer.set_result(Orderer(context.obj["engine"]))
    except Exception as error:
        # Or a request that waits for the model would keep the process alive.
        orderer.set_exception(error)
        raise
    # An interrupted `join` would take the thread for ended.
    with suppress(KeyboardInterrupt):
        while serving.is_alive():
            time.sleep(0.2)
    # The requests under way are answered first, unless Ctrl-C comes again.
    server.should_exit = True
    serving.join()
