"""Where the model runs, as a value that can be sent to another process."""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from naon.errors import UsageError
from naon.options import RETRY_FOR, TIMEOUT, Precision
from naon.storage.locate import is_packaged

if TYPE_CHECKING:
    from naon.backends.protocol import Backend
    from naon.tasks.pipeline import Pipeline


@dataclass(frozen=True)
class Engine:
    """What an `Orderer` is made from: the options of `from_pretrained` and of `connect`."""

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
    authorization: str | None = field(
        default_factory=lambda: os.environ.get("NAON_AUTHORIZATION"), repr=False
    )
    backend: "Backend | None" = None
    """One that is open already, in place of all the above."""

    def __post_init__(self) -> None:
        if self.server and (self.model or self.device or self.precision != "auto"):
            raise UsageError(
                "with --server the server has the model; drop --model, --device and --precision, "
                "and choose with --server-model"
            )
        if self.server is None and (self.server_model != "naon" or self.header or self.ca_file):
            raise UsageError("--server-model, --header and --ca-file need --server")
        if not all(":" in line for line in self.header or ()):
            raise UsageError("write --header as 'Name: value'")

    @property
    def headers(self) -> dict[str, str]:
        pairs = (line.split(":", 1) for line in self.header or ())
        given = {name.strip().lower(): value.strip() for name, value in pairs}
        return ({"authorization": self.authorization} if self.authorization else {}) | given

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

    def anywhere(self) -> Self:
        """The same for a process with another working folder."""
        model = self.model
        if model and not is_packaged(model) and os.path.exists(model):
            model = os.path.abspath(model)
        return replace(self, model=model, ca_file=self.ca_file and Path(self.ca_file).absolute())

    def open(self) -> "Pipeline":
        from naon.backends.opening import open_local
        from naon.tasks.pipeline import Pipeline
        from naon.tasks.routing import Router

        if self.backend:
            return Pipeline(self.backend)
        if self.server is not None:
            from naon.backends.remote import RemoteBackend

            return Pipeline(RemoteBackend(self.server, **self.connection))
        backend = partial(
            open_local, device=self.device, workers=self.workers, precision=self.precision
        )
        return Pipeline(backend(self.model)) if self.model else Router(backend)
