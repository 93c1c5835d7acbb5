"""One server at one address: asking it, and bringing it back after a failure.

A replica that fails gets no more batches until it has answered a probe: a tiny valid request.
The same probe tells a bad batch from a bad server.
"""

import asyncio
import logging
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch
from naon.backends.remote import wire
from naon.backends.remote.address import Address, Credentials
from naon.backends.remote.transports import Failure, Kind, open_transport
from naon.errors import NaonError

PROBE_TIMEOUT = 10.0
FIRST_DELAY, MAX_DELAY = 0.1, 5.0

_PROBE = Batch(np.zeros((1, 2), np.int32), np.ones((1, 2), np.int32))
_log = logging.getLogger("naon")


@dataclass(frozen=True)
class ConnectionSettings:
    name: str
    version: int | None
    workers: int | None
    credentials: Credentials
    timeout: float
    retry_for: float
    strict: bool
    """Whether a cuda export that runs on a CPU is an error, and not just a warning."""

    @property
    def model(self) -> str:
        return self.name if self.version is None else f"{self.name}:{self.version}"


class Replica:
    """`changed` is called whenever it fails or comes back."""

    def __init__(
        self, address: Address, settings: ConnectionSettings, changed: Callable[[], None]
    ) -> None:
        self.address = address
        self.load = 0
        self.last_chosen = 0.0
        self.failure: Failure | None = None
        """Why it gets no batches at present."""
        self._settings = settings
        self._changed = changed
        self._transport = open_transport(address, settings.credentials)
        self._delay = FIRST_DELAY
        self._reviving: asyncio.Task[None] | None = None
        self._on_cpu = False

    async def describe(self) -> tuple[wire.Export, int] | Failure:
        """Its model, and the tokens that a request should hold."""
        version = self._settings.version
        try:
            # The manifest is large, so first ask for a byte, with a deadline that a person accepts.
            on_cpu = await self._ask_on_cpu(version)
            outputs = ["manifest__0", "on_cpu__1"]
            answer = await self._ask_manifest(version, outputs, self._settings.timeout)
        except Failure as failure:
            return failure
        export, batch_tokens = wire.read_manifest(answer, self.address.label)
        self._note_device(export, on_cpu)
        return export, batch_tokens

    async def run(self, export: wire.Export, inputs: wire.Tensors) -> NDArray[np.float32]:
        scores = await self._infer(export, inputs, self._settings.timeout)
        self._delay = FIRST_DELAY
        return scores

    async def probe(self, export: wire.Export) -> Failure | None:
        timeout = min(self._settings.timeout, PROBE_TIMEOUT)
        try:
            await self._infer(export, export.inputs(_PROBE), timeout)
        except Failure as failure:
            return failure
        return None

    async def admit(self, export: wire.Export) -> Failure | None:
        """Probe a server that is new to the run, or may have restarted without its GPU."""
        failure = await self.probe(export)
        if failure is None and export.target == "cuda":
            with suppress(Failure):
                self._note_device(export, await self._ask_on_cpu(export.version))
        return failure

    def suspend(self, export: wire.Export, failure: Failure) -> None:
        if self.failure is None:
            self.failure = failure
            self._reviving = asyncio.create_task(self._revive(export))
            self._changed()

    def retire(self) -> None:
        """It gets no more batches; those in flight may finish."""
        self.failure = Failure(Kind.DOWN, "its name no longer has this address")
        if self._reviving:
            self._reviving.cancel()

    async def close(self) -> None:
        await self._transport.close()

    async def _revive(self, export: wire.Export) -> None:
        """Probe with backoff. A failure that one probe outlasts isn't worth a warning."""
        warned = False
        while self.failure:
            await asyncio.sleep(self._delay * random.uniform(0.5, 1))
            self._delay = min(2 * self._delay, MAX_DELAY)
            self.failure = await self.admit(export)
            self._changed()
            if self.failure and not warned:
                _log.warning("%s failed (%s); retrying", self.address.label, self.failure)
                warned = True
        if warned:
            _log.warning("%s answers again", self.address.label)

    async def _infer(
        self, export: wire.Export, inputs: wire.Tensors, timeout: float
    ) -> NDArray[np.float32]:
        model = wire.pinned_ensemble(self._settings.name, export.version)
        answer = await self._transport.infer(model, "", inputs, ["scores", "fingerprint"], timeout)
        found, expected = wire.read_fingerprint(answer), export.manifest.fingerprint
        if found != expected:
            raise Failure(Kind.OTHER_MODEL, f"it now has model {found} in place of {expected}")
        return answer["scores"]

    async def _ask_manifest(
        self, version: int | None, outputs: list[str], timeout: float
    ) -> wire.Tensors:
        model = f"{self._settings.name}_manifest"
        return await self._transport.infer(
            model, str(version or ""), wire.MANIFEST_INPUTS, outputs, timeout
        )

    async def _ask_on_cpu(self, version: int | None) -> bool:
        timeout = min(self._settings.timeout, PROBE_TIMEOUT / 2)
        return bool((await self._ask_manifest(version, ["on_cpu__1"], timeout))["on_cpu__1"][0])

    def _note_device(self, export: wire.Export, on_cpu: bool) -> None:
        known, self._on_cpu = self._on_cpu, on_cpu
        if export.target == "cuda" and on_cpu and not known:
            problem = (
                f"{self.address.label} runs a --target cuda export on its CPU, which is slow; "
                "give the server a GPU that it can use, or export with --target portable"
            )
            if self._settings.strict:
                raise NaonError(problem)
            _log.warning("%s", problem)
