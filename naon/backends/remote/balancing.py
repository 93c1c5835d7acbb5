"""Sharing batches among replicas, and riding out their failures. It runs on one event loop."""

import asyncio
import time
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch
from naon.backends.protocol import BatchError
from naon.backends.remote import wire
from naon.backends.remote.address import Address
from naon.backends.remote.discovery import Service
from naon.backends.remote.replicas import Replica
from naon.backends.remote.settings import Settings
from naon.backends.remote.transports import Failure, Kind
from naon.errors import BackendError, NaonError, in_command, option

# How many replicas may refuse a batch before it counts as failed.
_MOST_OPINIONS = 3
_LASTING = (Kind.DENIED, Kind.OTHER_MODEL)


class Balancer:
    export: wire.Export
    on_cpu: bool
    """Whether any server runs the model on a CPU."""
    _workers: int
    """The requests that one server may have in flight."""

    def __init__(self, servers: list[Address], settings: Settings) -> None:
        self._settings = settings
        self._model = settings.server_model
        self._changed = asyncio.Event()
        self._services = [Service(server, settings, self._changed) for server in servers]
        # Most batches queue here, in order, so that only a few compete for a replica.
        self._slots, self._slot_count = asyncio.Semaphore(0), 0

    @property
    def _replicas(self) -> list[Replica]:
        return [replica for service in self._services for replica in service.replicas]

    async def open(self) -> None:
        """Learn the model from the servers. At least one must answer, and all that do, alike."""
        await asyncio.gather(*(service.open() for service in self._services))
        answers = await asyncio.gather(*(replica.describe() for replica in self._replicas))
        pairs = list(zip(self._replicas, answers, strict=True))
        up = [(replica, *answer) for replica, answer in pairs if not isinstance(answer, Failure)]
        down = [(replica, answer) for replica, answer in pairs if isinstance(answer, Failure)]
        if not up:
            failures = [(replica.address, failure) for replica, failure in down] or self._failures()
            raise NaonError(advice(*failures[0], self._model))
        models = {f"{e.manifest.fingerprint} as version {e.version}": r for r, e, _ in up}
        if len(models) > 1:
            found = ", ".join(f"{r.address.label} has {model}" for model, r in models.items())
            raise NaonError(
                f"the servers have different models: {found}; name a version that all have, "
                f"as {option('server_model', self._model.partition(':')[0] + ':1')}"
            )
        self.export, self.on_cpu = up[0][1], any(on_cpu for *_, on_cpu in up)
        self._workers = self._settings.workers or wire.requests_in_flight(self.export)
        self._add_slots()
        for replica, failure in down:
            replica.suspend(self.export, failure)
        # The loop holds its tasks only weakly.
        self._following = [asyncio.create_task(one.follow(self.export)) for one in self._services]

    async def close(self) -> None:
        for service in self._services:
            await service.close()

    async def run(self, batch: Batch) -> NDArray[np.float32]:
        inputs, n = self.export.inputs(batch), batch.sentence_lengths.shape[1]
        give_up, lost = None, 0
        refused_by: list[Replica] = []
        async with self._slots:
            while True:
                replica = await self._choose(give_up, refused_by)
                replica.load, replica.last_chosen = replica.load + 1, time.monotonic()
                self._add_slots()
                try:
                    return (await replica.run(self.export, inputs))[:, :, :n, :n]
                except Failure as failure:
                    if failure.kind is Kind.INVALID:
                        raise BackendError(advice(replica.address, failure, self._model)) from None
                    reason, fault = str(failure), await replica.diagnose(self.export, failure)
                finally:
                    replica.load -= 1
                    self._changed.set()
                if fault is None:
                    refused_by.append(replica)
                    if len(refused_by) >= min(_MOST_OPINIONS, len(self._replicas)):
                        raise BatchError(reason)
                    continue
                replica.suspend(self.export, fault)
                give_up, lost = give_up or time.monotonic() + self._settings.retry_for, lost + 1
                # Servers that pass every probe, yet drop this batch, mustn't hold the run for ever.
                if lost > len(self._replicas) and time.monotonic() >= give_up:
                    raise self._gave_up(replica.address, fault)

    async def _choose(self, give_up: float | None, avoid: list[Replica]) -> Replica:
        """The least busy replica that works, once it has room for a request."""
        deadline = None
        while True:
            if up := [replica for replica in self._replicas if replica.failure is None]:
                # A server short of memory passes a probe and fails real work, so let others try.
                wanted = [replica for replica in up if replica not in avoid] or up
                if free := [replica for replica in wanted if replica.load < self._workers]:
                    return min(free, key=lambda replica: (replica.load, replica.last_chosen))
                deadline = None
            else:
                down = self._failures()
                if all(failure.kind in _LASTING for _, failure in down):
                    raise BackendError(advice(*down[0], self._model))
                deadline = deadline or give_up or time.monotonic() + self._settings.retry_for
                if time.monotonic() >= deadline:
                    raise self._gave_up(*down[0])
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self._changed.wait()

    def _add_slots(self) -> None:
        """One for each request that may be in flight, as servers are added."""
        while self._slot_count < self._workers * len(self._replicas):
            self._slot_count += 1
            self._slots.release()

    def _failures(self) -> list[tuple[Address, Failure]]:
        return [failure for service in self._services for failure in service.failures()]

    def _gave_up(self, address: Address, failure: Failure) -> BackendError:
        return BackendError(
            f"no server answered for {self._settings.retry_for:g} seconds "
            f"({address.label}: {failure}); bring one back and run again"
            + (", with --resume if there is an output file" if in_command() else "")
        )


def advice(address: Address, failure: Failure, model: str) -> str:
    url = address.label
    match failure.kind:
        case Kind.MISSING:
            return (
                f'{url} has no NAON model "{model}"; '
                f"check {option('server_model')}, or add the model with `naon export`"
            )
        case Kind.DENIED:
            headers = option("headers", flag="--header or $NAON_AUTHORIZATION")
            return f"{url} denied access ({failure}); check {headers}"
        case Kind.OTHER_MODEL:
            return (
                f"{url} changed during the run: {failure}; serve the first model again, "
                "or start over with the new one"
            )
        case Kind.INVALID:
            return f"{url} refused a request ({failure}); check its URL and its repository"
    if "certificate" in str(failure).lower() or "verification" in str(failure):
        return f"can't trust {url} ({failure}); check its name, or give {option('ca_file')}"
    return (
        f"no Triton server answers at {url} ({failure}); start one with `naon serve`, or check "
        "the URL: gRPC is usually host:8001, and HTTP http://host:8000"
    )
