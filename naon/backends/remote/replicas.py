"""One server at one address: asking it, and bringing it back after a failure.

A replica that fails gets no more batches until it has answered a probe: a tiny valid request.
"""

import asyncio
import logging
import random
from functools import partial

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch
from naon.backends.remote import wire
from naon.backends.remote.address import Address
from naon.backends.remote.settings import Settings
from naon.backends.remote.transports import Failure, GrpcTransport, HttpTransport, Kind

PROBE_TIMEOUT = 10.0
FIRST_DELAY, MAX_DELAY = 0.1, 5.0

_PROBE = Batch(np.zeros((1, 2), np.int32), np.ones((1, 2), np.int32))
_log = logging.getLogger("naon")


class Replica:
    """`changed` is set whenever it fails or comes back."""

    def __init__(self, address: Address, settings: Settings, changed: asyncio.Event) -> None:
        self.address = address
        self.load = 0
        self.last_chosen = 0.0
        self.failure: Failure | None = None
        """Why it gets no batches at present."""
        self._timeout = settings.timeout
        self._name, self._version = wire.parse_model(settings.server_model)
        self._changed = changed
        transport = GrpcTransport if address.grpc else HttpTransport
        self._transport = transport(address, settings)
        self._delay = FIRST_DELAY
        self._doubted = False
        self._reviving: asyncio.Task[None] | None = None

    async def describe(self) -> tuple[wire.Export, bool] | Failure:
        """Its model, and whether that runs on a CPU."""
        model, version = f"{self._name}_manifest", str(self._version or "")
        ask = partial(self._transport.infer, model, version, wire.MANIFEST_INPUTS)
        try:
            # The manifest is large, so first ask for a byte, with a deadline that a person accepts.
            await ask(["on_cpu__1"], min(self._timeout, PROBE_TIMEOUT / 2))
            answer = await ask(wire.MANIFEST_OUTPUTS, self._timeout)
        except Failure as failure:
            return failure
        return wire.read_manifest(answer, self.address.label)

    async def run(self, export: wire.Export, inputs: wire.Tensors) -> NDArray[np.float32]:
        scores = await self._infer(export, inputs, self._timeout)
        self._delay, self._doubted = FIRST_DELAY, False
        return scores

    async def diagnose(self, export: wire.Export, failure: Failure) -> Failure | None:
        """What is wrong with the server after a batch has failed, if anything is known to be."""
        if failure.kind is not Kind.SUSPECT:
            return failure
        # Only a second failure in a row is probed. Otherwise a load balancer that takes turns
        # would send every probe to its sound server, and every batch to its sick one.
        self._doubted = not self._doubted
        return None if self._doubted else await self.probe(export)

    async def probe(self, export: wire.Export) -> Failure | None:
        try:
            await self._infer(export, export.inputs(_PROBE), min(self._timeout, PROBE_TIMEOUT))
        except Failure as failure:
            return failure
        return None

    def suspend(self, export: wire.Export, failure: Failure) -> None:
        if self.failure is None:
            self.failure = failure
            self._reviving = asyncio.create_task(self._revive(export))
            self._changed.set()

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
            self.failure = await self.probe(export)
            self._changed.set()
            if self.failure and not warned:
                _log.warning("%s failed (%s); retrying", self.address.label, self.failure)
                warned = True
        if warned:
            _log.warning("%s answers again", self.address.label)

    async def _infer(
        self, export: wire.Export, inputs: wire.Tensors, timeout: float
    ) -> NDArray[np.float32]:
        model = wire.pinned_ensemble(self._name, export.version)
        answer = await self._transport.infer(model, "", inputs, ["scores", "fingerprint"], timeout)
        found, expected = wire.read_fingerprint(answer), export.manifest.fingerprint
        if found != expected:
            raise Failure(Kind.OTHER_MODEL, f"it now has model {found} in place of {expected}")
        return answer["scores"]
