"""How a run talks to its servers."""

import re
import ssl
from dataclasses import dataclass, field

from naon.backends.remote.wire import parse_model
from naon.errors import NaonError, UsageError, option
from naon.options import RETRY_FOR, TIMEOUT, check_positive

_HEADER_NAME = re.compile(r"[a-z0-9_.-]+")


@dataclass(frozen=True)
class Settings:
    """`Orderer.connect` describes them."""

    server_model: str = "naon"
    workers: int | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """With names in lower case, as gRPC requires."""
    ca_file: str | None = None
    timeout: float = TIMEOUT
    retry_for: float = RETRY_FOR

    def __post_init__(self) -> None:
        check_positive(option("workers"), self.workers)
        check_positive(option("timeout"), self.timeout)
        parse_model(self.server_model)
        for name, value in self.headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise UsageError(f'header "{name}" must be one line of printable ASCII')

    def tls_context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise NaonError(
                f"can't read certificates from {self.ca_file} ({error.strerror}); "
                f"give {option('ca_file')} a PEM file"
            ) from error
