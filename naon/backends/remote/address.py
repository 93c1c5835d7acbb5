"""A `--server` value."""

import socket
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from naon.errors import UsageError, option

_DEFAULT_PORTS = {"grpc": 8001, "grpcs": 443, "http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    url: str
    """As the user wrote it."""
    scheme: str
    host: str
    port: int
    path: str
    """The prefix under which a gateway serves Triton's HTTP interface."""
    ip: str | None = None
    """Where to connect, once `host` is looked up. TLS and the Host header still use `host`."""
    one_of_several: bool = False
    """Whether `host` has other addresses."""

    @classmethod
    def parse(cls, url: str) -> "Address":
        if "@" in url:
            headers = option("headers", flag="--header")
            raise UsageError(f"a server's URL can't hold a password; send it with {headers}")
        try:
            parts = urlsplit(url if "://" in url else f"grpc://{url}")
            port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
            host, path = (parts.hostname or "").encode("idna").decode(), parts.path.rstrip("/")
            known = parts.scheme in (("http", "https") if path else _DEFAULT_PORTS)
            if known and host and port and not parts.query:
                return cls(url, parts.scheme, host, port, path)
        except (ValueError, KeyError):
            pass
        raise UsageError(
            f'"{url}" is no server; write host:port, grpcs://host:port, http://host:port '
            "or https://host:port"
        )

    @property
    def grpc(self) -> bool:
        return self.scheme.startswith("grpc")

    @property
    def tls(self) -> bool:
        return self.scheme.endswith("s")

    @property
    def authority(self) -> str:
        return authority(self.host, self.port)

    @property
    def fixed(self) -> bool:
        """Whether it stands for one IP address, and so needs no look-up."""
        try:
            ip_address(self.ip or self.host)
        except ValueError:
            return False
        return True

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in (self.ip or self.host) else socket.AF_INET

    @property
    def label(self) -> str:
        """For messages."""
        return f"{self.url} ({self.ip})" if self.one_of_several else self.url


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
