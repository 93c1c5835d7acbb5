"""One inference request over gRPC or HTTP, with the failures of both sorted into a few kinds.

A transport is made and used on one event loop. Cancelling a call cancels its request.
"""

import asyncio
import json
import os
import ssl
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum
from functools import partial
from types import ModuleType
from typing import Any

from naon.backends.reasons import error_reason
from naon.backends.remote.address import Address, authority
from naon.backends.remote.settings import Settings
from naon.backends.remote.wire import JSON_SIZE, Tensors


class Kind(Enum):
    """Each with the statuses that mean it: gRPC codes' names, and HTTP codes."""

    DOWN = ("UNAVAILABLE", "503")
    """No answer for now. Any status that isn't listed means this too."""
    MISSING = ("NOT_FOUND", "404")
    """No such model; a server also says this while it stops."""
    SUSPECT = ("INTERNAL", "UNKNOWN", "DEADLINE_EXCEEDED", "500", "504", "413")
    """The batch's fault or the server's."""
    INVALID = ("INVALID_ARGUMENT", "400")
    """The same request can never succeed."""
    DENIED = ("UNAUTHENTICATED", "PERMISSION_DENIED", "401", "403")
    OTHER_MODEL = ()


class Failure(Exception):
    def __init__(self, kind: Kind, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind


def classify(status: str, message: str) -> Failure:
    kind = next((kind for kind in Kind if status in kind.value), Kind.DOWN)
    if "unknown model" in message:
        kind = Kind.MISSING
    elif status == "RESOURCE_EXHAUSTED" and "larger than" in message:
        kind = Kind.SUSPECT
    return Failure(kind, error_reason(message) or status)


def _request(api: ModuleType, inputs: Tensors, outputs: Sequence[str]) -> dict[str, list[Any]]:
    return {
        "inputs": [
            api.InferInput(name, list(array.shape), "INT32").set_data_from_numpy(array)
            for name, array in inputs.items()
        ],
        "outputs": [api.InferRequestedOutput(name) for name in outputs],
    }


def _read(result: Any, outputs: Sequence[str]) -> Tensors:
    with suppress(ValueError):
        arrays = {name: result.as_numpy(name) for name in outputs}
        if all(array is not None and array.size for array in arrays.values()):
            return arrays
    raise Failure(Kind.DOWN, "its answer lacks a tensor's data")


class GrpcTransport:
    """tritonclient's callback interface; gRPC's asyncio one allows one event loop a process."""

    def __init__(self, address: Address, settings: Settings) -> None:
        # Otherwise gRPC's core prints each failed handshake.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        import tritonclient.grpc

        self._api = tritonclient.grpc
        self._headers = settings.headers
        options = {
            "grpc.max_send_message_length": -1,
            "grpc.max_receive_message_length": -1,
            # The name that requests carry, and that a certificate must have.
            "grpc.default_authority": address.authority,
            "grpc.initial_reconnect_backoff_ms": 200,
            "grpc.max_reconnect_backoff_ms": 2000,
            "grpc.use_local_subchannel_pool": 1,
            "grpc.enable_http_proxy": 0,
        }
        self._client = self._api.InferenceServerClient(
            f"dns:///{authority(address.ip or address.host, address.port)}",
            ssl=address.tls,
            root_certificates=settings.ca_file or ssl.get_default_verify_paths().cafile,
            channel_args=list(options.items()),
        )

    async def infer(
        self, model: str, version: str, inputs: Tensors, outputs: Sequence[str], timeout: float
    ) -> Tensors:
        done: Future[Any] = Future()
        done.set_running_or_notify_cancel()
        call = self._client.async_infer(
            model,
            model_version=version,
            callback=lambda result, error: done.set_result((result, error)),
            client_timeout=timeout,
            headers=self._headers,
            **_request(self._api, inputs, outputs),
        )
        try:
            result, error = await asyncio.wrap_future(done)
        finally:
            call.cancel()
        if error is not None:
            raise classify(error.status().removeprefix("StatusCode."), error.message() or "")
        return _read(result, outputs)

    async def close(self) -> None:
        self._client.close()
        # Its finaliser closes it again, and fails noisily if that waits for Python's exit.
        del self._client


class HttpTransport:
    """tritonclient's encoding, on a session of ours: its own can't be held to one address."""

    def __init__(self, address: Address, settings: Settings) -> None:
        import aiohttp
        import tritonclient.http.aio

        self._api = tritonclient.http.aio
        # It connects to one address, while the Host header and TLS keep the name.
        place = authority(address.ip or address.host, address.port)
        self._url = f"{address.scheme}://{place}{address.path}/v2/models"
        host = address.authority.removesuffix(":443" if address.tls else ":80")
        self._headers = {"host": host} | settings.headers
        tls = settings.tls_context() if address.tls else True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0), timeout=aiohttp.ClientTimeout()
        )
        # A redirect would carry the user's headers, which may be secret, to another host.
        name = address.host if address.tls else None
        self._post = partial(self._session.post, server_hostname=name, allow_redirects=False)

    async def infer(
        self, model: str, version: str, inputs: Tensors, outputs: Sequence[str], timeout: float
    ) -> Tensors:
        import aiohttp

        codec = self._api.InferenceServerClient
        body, json_size = codec.generate_request_body(**_request(self._api, inputs, outputs))
        url = f"{self._url}/{model}{f'/versions/{version}' if version else ''}/infer"
        headers = self._headers | {JSON_SIZE: str(json_size)}
        try:
            async with (
                asyncio.timeout(timeout),
                self._post(url, data=body, headers=headers) as response,
            ):
                answer = await response.read()
            if response.status != 200:
                raise classify(str(response.status), _error(answer) or f"HTTP {response.status}")
            result = codec.parse_response_body(
                answer, header_length=response.headers.get(JSON_SIZE)
            )
            return _read(result, outputs)
        except TimeoutError as error:
            raise classify("DEADLINE_EXCEEDED", "Deadline Exceeded") from error
        except aiohttp.ClientConnectorError as error:
            cause = getattr(error, "certificate_error", None) or error.os_error
            raise Failure(Kind.DOWN, error_reason(str(cause))) from error
        except (
            aiohttp.ClientResponseError,
            self._api.InferenceServerException,
            ValueError,
            LookupError,
            TypeError,
        ) as error:
            raise Failure(Kind.DOWN, "the answer isn't Triton's HTTP") from error
        except (aiohttp.ClientError, OSError) as error:
            raise Failure(Kind.DOWN, error_reason(str(error)) or "connection lost") from error

    async def close(self) -> None:
        await self._session.close()


def _error(answer: bytes) -> str | None:
    """Triton's message. A gateway's error page is for a browser."""
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(answer)["error"])
    return None
