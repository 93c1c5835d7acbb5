"""The routes, and the limits and checks that every request passes."""

import asyncio
import base64
import hashlib
import ipaddress
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from naon import __version__
from naon.app.batching import Batcher, Question
from naon.app.questions import TASKS, Kind, described, moved, question
from naon.corpus.records import MIB, dumps
from naon.errors import DocumentError, NaonError, TooLongError
from naon.orderer import Orderer
from naon.storage.cache import downloads

MAX_REQUESTS, MAX_RECORDS, MAX_BODIES = 256, 1000, 4
_REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"description": "The body or the document is too large."},
    422: {"description": "The input is bad; `error` says why."},
    503: {"description": "The queue is full, or the model can't be reached. Try again."},
}


def _json(value: object, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status == 503 else None
    return Response(dumps(value), status, headers, "application/json")


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code)
    if isinstance(error, TooLongError):
        return _json(_written(error), 413)
    return _json({"error": str(error)}, 422 if isinstance(error, DocumentError) else 503)


def _written(result: Any) -> dict[str, Any]:
    if isinstance(result, TooLongError):
        problem = f"over the limit of {result.limit} sentences; naon app --max-sentences raises it"
        return {"error": problem, "limit": result.limit}
    return {"error": str(result)} if isinstance(result, DocumentError) else result.to_dict()


class _Queue:
    """Counts the requests under way, and their bodies' bytes from the first that arrives."""

    def __init__(self, limit: int) -> None:
        self.limit, self.requests, self.bytes = limit, 0, 0

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        body, chunks = bytearray(), request.stream()
        self.requests += 1
        try:
            while True:
                if max(len(body), int(request.headers.get("content-length", 0))) > self.limit:
                    problem = f"the body is over {self.limit / MIB:g} MiB; --max-body-mib raises it"
                    raise HTTPException(413, problem)
                if self.requests > MAX_REQUESTS or self.bytes > MAX_BODIES * self.limit:
                    raise HTTPException(503, "too many requests are waiting; try again soon")
                if not (chunk := await anext(chunks, b"")):
                    break
                body += chunk
                self.bytes += len(chunk)
            yield bytes(body)
        finally:
            self.requests -= 1
            self.bytes -= len(body)


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise DocumentError(f'the body isn\'t JSON ({error}); send {{"text": "..."}}') from None


def _route(kind: Kind, batcher: Batcher, queue: _Queue, settled: dict[str, object]) -> Any:
    takes_pdf = kind.name == "stitch"

    def asked(record: object) -> Question | DocumentError:
        try:
            return question(kind, record, settled)
        except DocumentError as error:
            return error
        except RecursionError:
            return DocumentError("the record is nested too deeply")

    async def answer(request: Request) -> Response:
        async with queue.body(request) as body:
            given = {"sentences": body} if takes_pdf and body[:5] == b"%PDF-" else _parsed(body)
            several = isinstance(given, list) and not any(isinstance(one, str) for one in given)
            if several and len(given) > MAX_RECORDS:
                raise HTTPException(413, f"send at most {MAX_RECORDS} records at once")
            items = list(map(asked, given if several else [given]))
            batcher.ask([item for item in items if isinstance(item, Question)])
            results = [
                await asyncio.wrap_future(item.answer) if isinstance(item, Question) else item
                for item in items
            ]
        if not several and isinstance(results[0], DocumentError):
            raise results[0]
        return _json(list(map(_written, results)) if several else _written(results[0]))

    return answer


def _stranger(request: Request, names: Collection[str]) -> str | None:
    """Why the request may come from another web site, if it may.

    A site can point a name of its own at this machine, but it can't own an address or localhost.
    """
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    if origin is not None and origin.lower().partition("://")[2] != host:
        return "other web sites may not call this server"
    name = re.sub(r":\d+$", "", host).strip("[]")
    with suppress(ValueError):
        ipaddress.ip_address(name)
        return None
    if name not in ("localhost", *map(str.lower, names)):
        return f'this server doesn\'t answer to the name "{name}"; --allow-host adds one'
    return None


def make_app(
    orderer: Future[Orderer], max_body_mib: float, names: Collection[str] = (), **settled: object
) -> FastAPI:
    """It answers while `orderer` loads. `settled` has options for every task that takes them."""
    app = FastAPI(title="NAON", version=__version__, docs_url=None, redoc_url=None)
    queue = _Queue(int(max_body_mib * MIB))
    page = files("naon.app").joinpath("page.html").read_text("utf-8")
    script = hashlib.sha256(re.split("</?script>", page)[1].encode()).digest()
    policy = (
        f"default-src 'none'; script-src 'sha256-{base64.b64encode(script).decode()}'; "
        "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'"
    )
    for error in (HTTPException, NaonError, ClientDisconnect):
        app.add_exception_handler(error, _refusal)

    @app.middleware("http")
    async def check(request: Request, go_on: Callable[[Request], Awaitable[Response]]) -> Response:
        problem = _stranger(request, names)
        return _json({"error": problem}, 403) if problem else await go_on(request)

    @app.get("/", include_in_schema=False)
    async def show_page() -> Response:
        return Response(page, headers={"Content-Security-Policy": policy}, media_type="text/html")

    @app.get("/health")
    def health() -> Response:
        """503 until the model has loaded. `downloads` has the bytes so far of any being fetched."""
        ready = orderer.done() and not orderer.exception()
        state = {"status": "ready" if ready else "loading", "waiting": queue.requests}
        return _json(state | {"downloads": downloads()}, 200 if ready else 503)

    @app.post("/move", responses=_REFUSALS)
    async def move(request: Request) -> Response:
        """Makes `moves` in `text`, and gives the new `text` and its sentences' `spans`."""
        async with queue.body(request) as body:
            return _json(await asyncio.to_thread(moved, _parsed(body)))

    for kind in TASKS:
        route = _route(kind, Batcher(orderer), queue, settled)
        extra = described(kind)
        app.post(f"/{kind.name}", name=kind.name, responses=_REFUSALS, openapi_extra=extra)(route)
    return app
