"""Where a command's model runs, as a value that can be sent to another process."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from naon.errors import UsageError
from naon.options import RETRY_FOR, TIMEOUT, Precision

if TYPE_CHECKING:
    from naon.tasks.pipeline import Pipeline


@dataclass(frozen=True)
class Engine:
    """The options of `Orderer.from_pretrained` and `Orderer.connect`, as commands have them."""

    model: str | None = None
    device: str | None = None
    precision: Precision = "auto"
    workers: int | None = None
    server: list[str] | None = None
    server_model: str = "naon"
    header: list[str] | None = field(default=None, repr=False)
    ca_file: Path | None = None
    timeout: float = TIMEOUT
    retry_for: float = RETRY_FOR

    def __post_init__(self) -> None:
        if self.server and (self.model or self.device or self.precision != "auto"):
            raise UsageError(
                "with --server the server has the model; drop --model, --device and --precision, "
                "and choose with --server-model"
            )
        if not self.server and (self.server_model != "naon" or self.header or self.ca_file):
            raise UsageError("--server-model, --header and --ca-file need --server")
        if not all(":" in line for line in self.header or ()):
            raise UsageError("write --header as 'Name: value'")

    @property
    def headers(self) -> dict[str, str]:
        secret = os.environ.get("NAON_AUTHORIZATION")
        pairs = (line.split(":", 1) for line in self.header or ())
        given = {name.strip().lower(): value.strip() for name, value in pairs}
        return ({"authorization": secret} if secret else {}) | given

    @property
    def connection(self) -> dict[str, Any]:
        """`RemoteBackend`'s keywords."""
        return {
            "server_model": self.server_model,
            "workers": self.workers,
            "headers": self.headers,
            "ca_file": self.ca_file and str(self.ca_file),
            "timeout": self.timeout,
            "retry_for": self.retry_for,
        }

    def open(self) -> "Pipeline":
        from naon.backends.opening import open_local, open_remote
        from naon.tasks.pipeline import Pipeline

        if self.server:
            return Pipeline(open_remote(self.server, **self.connection))
        model = self.model or "default"
        return Pipeline(open_local(model, self.device, self.workers, self.precision))
