"""The replicas behind one `--server` value, kept in step with what its name resolves to."""

import asyncio
import logging
import socket
import time
from dataclasses import replace
from functools import partial

from naon.backends.remote.address import Address
from naon.backends.remote.replicas import Replica
from naon.backends.remote.settings import Settings
from naon.backends.remote.transports import Failure, Kind
from naon.backends.remote.wire import Export

# Seconds between look-ups: as a rule, and while a replica or the name itself fails.
LOOKUP_INTERVAL, MIN_LOOKUP_INTERVAL = 30.0, 1.0
_CONNECT_TIMEOUT = 2.0

_log = logging.getLogger("naon")


async def look_up(server: Address, usual: socket.AddressFamily = socket.AF_INET) -> list[Address]:
    """The server at each of its IP addresses. Raises `Failure` if its name has none.

    A name such as localhost has addresses of both families for one server, which may listen on
    only one. So one family is taken: `usual`, unless only the other has something listening.
    """
    if server.fixed:
        return [server]
    try:
        found = await asyncio.get_running_loop().getaddrinfo(
            server.host, server.port, type=socket.SOCK_STREAM
        )
    except OSError as error:
        raise Failure(Kind.DOWN, f"can't look up {server.host}: {error.strerror}") from error
    ips = dict.fromkeys(str(place[0]) for *_, place in found)
    addresses = [replace(server, ip=ip) for ip in ips]
    if len({address.family for address in addresses}) > 1:
        listening = await asyncio.gather(*map(_listens, addresses))
        families = {one.family for one, up in zip(addresses, listening, strict=True) if up}
        family = families.pop() if len(families) == 1 else usual
        addresses = [address for address in addresses if address.family == family]
    return [replace(address, one_of_several=len(addresses) > 1) for address in addresses]


async def _listens(address: Address) -> bool:
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            connection, _ = await asyncio.get_running_loop().create_connection(
                asyncio.Protocol, address.ip or address.host, address.port
            )
    except OSError:
        return False
    connection.close()
    return True


class Service:
    """`changed` is set whenever a replica comes, goes, fails or comes back."""

    def __init__(self, server: Address, settings: Settings, changed: asyncio.Event) -> None:
        self.replicas: list[Replica] = []
        self._server = server
        self._changed = changed
        self._connect = partial(Replica, settings=settings, changed=changed)
        self._unresolved: Failure | None = None
        self._aside: list[Replica] = []
        """Connected, but not yet probed, or no longer behind the name."""

    def failures(self) -> list[tuple[Address, Failure]]:
        if self._unresolved and not self.replicas:
            return [(self._server, self._unresolved)]
        return [(replica.address, replica.failure) for replica in self.replicas if replica.failure]

    async def open(self) -> None:
        self.replicas = list(map(self._connect, await self._look_up()))

    async def follow(self, export: Export) -> None:
        """Until cancelled, add the name's new addresses and drop those that it loses."""
        if not self.replicas:
            _log.warning("%s failed (%s); retrying", self._server.label, self._unresolved)
        while not self._server.fixed:
            due = time.monotonic() + LOOKUP_INTERVAL
            await asyncio.sleep(MIN_LOOKUP_INTERVAL)
            while time.monotonic() < due and not self.failures():
                await asyncio.sleep(MIN_LOOKUP_INTERVAL)
            for replica in [replica for replica in self._aside if not replica.load]:
                self._aside.remove(replica)
                await replica.close()
            # A look-up that fails says nothing about the servers, so the known ones stay.
            if addresses := await self._look_up():
                await self._update(addresses, export)

    async def close(self) -> None:
        for replica in self.replicas + self._aside:
            await replica.close()

    async def _look_up(self) -> list[Address]:
        usual = self.replicas[0].address.family if self.replicas else socket.AF_INET
        try:
            return await look_up(self._server, usual)
        except Failure as failure:
            self._unresolved = failure
            return []

    async def _update(self, addresses: list[Address], export: Export) -> None:
        """New addresses come before old ones go, so that a name that moves leaves no gap."""
        known = {replica.address.ip for replica in self.replicas}
        await asyncio.gather(*(self._add(one, export) for one in addresses if one.ip not in known))
        current = {address.ip: address for address in addresses}
        for replica in list(self.replicas):
            if replica.address.ip in current:
                replica.address = current[replica.address.ip]
            else:
                replica.retire()
                self.replicas.remove(replica)
                self._aside.append(replica)
        self._changed.set()

    async def _add(self, address: Address, export: Export) -> None:
        self._aside.append(replica := self._connect(address))
        if failure := await replica.probe(export):
            replica.suspend(export, failure)
        self._aside.remove(replica)
        self.replicas.append(replica)
        self._changed.set()
