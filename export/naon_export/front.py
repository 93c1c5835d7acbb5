"""The ports of `naon serve`. Only requests that Triton is known to survive are passed on.

Triton's HTTP library copies a form's body twice onto a thread's stack, and curl and urllib call
every body a form, so a few megabytes overflow it. That stack also grows with a body's chunks and
with the depth of its JSON. And in either protocol, a tensor's shape is believed however large it
is. So Triton listens on Unix sockets, and gets each body whole, checked, and without a type.
"""

import asyncio
import logging
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from math import prod
from typing import Any

import aiohttp
import grpc
import orjson
from aiohttp import web
from tritonclient.grpc.service_pb2 import ModelInferRequest

from naon.backends.remote.address import authority
from naon.backends.remote.wire import JSON_SIZE

MAX_REQUEST_BYTES = 32 << 20
_SERVICE = "inference.GRPCInferenceService"
# The other calls hand over shared memory, write files or unload models.
_CALLS = ["ServerLive", "ServerReady", "ServerMetadata", "RepositoryIndex", "ModelReady"]
_CALLS += ["ModelMetadata", "ModelConfig", "ModelStatistics", "ModelInfer"]
# A malformed request is answered, and needs no traceback too.
_SILENT = logging.Logger(__name__, logging.CRITICAL)


def _check_shape(shape: Iterable[float]) -> None:
    if prod(max(abs(float(size)), 1) for size in shape) > MAX_REQUEST_BYTES:
        raise ValueError("a tensor's shape is too large")


async def _pass_http(triton: aiohttp.ClientSession, request: web.Request) -> web.Response:
    headers = {JSON_SIZE: request.headers[JSON_SIZE]} if JSON_SIZE in request.headers else {}
    try:
        body = await request.read()
        if body and not 0 < (json_size := int(headers.get(JSON_SIZE, len(body)))) <= len(body):
            raise ValueError(f"{JSON_SIZE} lies outside the body")
        # orjson refuses deep nesting.
        for tensor in orjson.loads(body[:json_size]).get("inputs", []) if body else []:
            _check_shape(tensor["shape"])
        asking = triton.request(request.method, request.rel_url, data=body or None, headers=headers)
        async with asking as answer:
            kept = {k: v for k, v in answer.headers.items() if k in ("Content-Type", JSON_SIZE)}
            return web.Response(status=answer.status, body=await answer.read(), headers=kept)
    except web.HTTPRequestEntityTooLarge:
        status, reason = 413, f"the body is over {MAX_REQUEST_BYTES >> 20} MiB; send less at once"
    except aiohttp.ClientError:
        status, reason = 503, "Triton isn't running"
    except (ValueError, LookupError, TypeError, AttributeError, web.RequestPayloadError) as error:
        status, reason = 400, f"the body is no inference request ({error})"
    return web.json_response({"error": reason}, status=status)


async def _open_http(stack: AsyncExitStack, host: str, port: int, socket: str) -> None:
    triton = aiohttp.ClientSession(
        "http://triton",
        connector=aiohttp.UnixConnector(socket, limit=0),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=["Accept-Encoding", "Content-Type"],
    )
    handler = partial(_pass_http, await stack.enter_async_context(triton))
    app = web.Application(client_max_size=MAX_REQUEST_BYTES)
    app.router.add_get("/{path:.*}", handler)
    app.router.add_post("/v2/{path:models/.+/infer|repository/index}", handler)
    runner = web.AppRunner(app, logger=_SILENT, access_log=None, shutdown_timeout=1)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, host, port).start()


def _checked(body: bytes) -> bytes:
    for tensor in ModelInferRequest.FromString(body).inputs:
        _check_shape(tensor.shape)
    return body


def _pass_grpc(triton: grpc.Channel, name: str, body: bytes, context: Any) -> Any:
    try:
        body = _checked(body) if name == "ModelInfer" else body
        call = triton.unary_unary(f"/{_SERVICE}/{name}").future(body)
        context.add_callback(call.cancel)
        return call.result()
    except ValueError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except grpc.RpcError as error:
        context.abort(error.code(), error.details())


def _open_grpc(stack: AsyncExitStack, host: str, port: int, socket: str) -> None:
    options = {"grpc.max_receive_message_length": -1, "grpc.max_reconnect_backoff_ms": 200}
    triton = stack.enter_context(grpc.insecure_channel(f"unix:{socket}", list(options.items())))
    stream = triton.stream_stream(f"/{_SERVICE}/ModelStreamInfer")
    handlers = {
        name: grpc.unary_unary_rpc_method_handler(partial(_pass_grpc, triton, name))
        for name in _CALLS
    }
    handlers["ModelStreamInfer"] = grpc.stream_stream_rpc_method_handler(
        lambda bodies, _: stream(map(_checked, bodies))
    )
    server = grpc.server(
        ThreadPoolExecutor(256, "naon-front"),
        [grpc.method_handlers_generic_handler(_SERVICE, handlers)],
        options=[("grpc.max_receive_message_length", MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)],
    )
    server.add_insecure_port(authority(host, port))
    server.start()
    stack.callback(lambda: server.stop(1).wait())


@contextmanager
def front(host: str, sockets: str, grpc_port: int, *http_ports: int) -> Iterator[None]:
    """For the length of the block, each port leads to the Unix socket `sockets`:PORT."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever, name="naon-front", daemon=True)
    thread.start()
    try:
        _open_grpc(stack, host, grpc_port, f"{sockets}:{grpc_port}")
        for port in http_ports:
            opening = _open_http(stack, host, port, f"{sockets}:{port}")
            asyncio.run_coroutine_threadsafe(opening, loop).result()
        yield
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
