"""Threads' view of the replicas, which live on an event loop in a thread of their own."""

import asyncio
import os
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch
from naon.backends.remote.address import Address
from naon.backends.remote.balancing import Balancer
from naon.backends.remote.settings import Settings
from naon.backends.remote.wire import batch_tokens
from naon.errors import NaonError, UsageError, option


class RemoteBackend:
    """Runs batches on Triton servers. `options` are the fields of `Settings`."""

    def __init__(self, servers: Sequence[str | Address], **options: Any) -> None:
        settings = Settings(**options)
        if not servers:
            raise UsageError("the list of servers is empty; give at least one")
        addresses = [
            Address.parse(server) if isinstance(server, str) else server
            for server in dict.fromkeys(servers)
        ]
        if settings.ca_file is not None:
            if not any(address.tls for address in addresses):
                raise UsageError(
                    f"{option('ca_file')} is for TLS; write the server as grpcs:// or https://"
                )
            # gRPC would say only that the handshake failed.
            settings.tls_context()
        self._balancer = Balancer(addresses, settings)
        self._loop = asyncio.new_event_loop()
        self._lock = threading.Lock()
        self._pid = os.getpid()
        thread = threading.Thread(
            target=_serve, args=(self._loop, self._balancer), name="naon-remote", daemon=True
        )
        thread.start()
        self._stop = weakref.finalize(self, _stop, self._loop, thread, self._pid)
        try:
            asyncio.run_coroutine_threadsafe(self._balancer.open(), self._loop).result()
        except BaseException:
            self.close()
            raise
        self.export, self.on_cpu = self._balancer.export, self._balancer.on_cpu
        self.manifest = self.export.manifest
        self.batch_tokens = batch_tokens(self.on_cpu)
        self.hardware = f"Triton's {'cpu' if self.on_cpu else 'cuda'} in {self.export.precision}"

    def submit(self, batch: Batch) -> Future[NDArray[np.float32]]:
        if os.getpid() != self._pid:
            raise NaonError("a connection doesn't survive a fork; connect in the new process")
        with self._lock:
            if not self._stop.alive:
                raise NaonError("this Orderer is closed; connect again")
            return asyncio.run_coroutine_threadsafe(self._balancer.run(batch), self._loop)

    def close(self) -> None:
        with self._lock:
            self._stop()


def _serve(loop: asyncio.AbstractEventLoop, balancer: Balancer) -> None:
    async def wind_up() -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await balancer.close()

    loop.run_forever()
    loop.run_until_complete(wind_up())
    loop.close()


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread, pid: int) -> None:
    if os.getpid() == pid:
        loop.call_soon_threadsafe(loop.stop)
        # The garbage collector may call this on that very thread.
        with suppress(RuntimeError):
            thread.join()
