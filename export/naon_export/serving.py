"""Running tritonserver on a repository, for the length of a `with` block."""

import errno
import http.client
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from naon.backends.local.kernels import kernel_environment
from naon.backends.remote.address import authority
from naon.errors import NaonError, UsageError
from naon.storage.locate import locate_model
from naon_export import keeper
from naon_export.front import front
from naon_export.installing import Triton, find_triton, on_path
from naon_export.targets import Target

Report = Callable[[str], object]

# Without a GPU, Triton logs errors about CUDA that do no harm.
_LOG_ERROR = re.compile(r'^E\d{4} [^\]]*\] "?(?!.*(?:CudaDriverHelper|create stream))(.*?)"?$')
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Ports(NamedTuple):
    """0 takes a free port."""

    grpc: int = 0
    http: int = 0
    metrics: int = 0


class Server:
    """`grpc` and `http` are values for `--server`. `scratch` is removed if this process dies."""

    def __init__(
        self, triton: Triton, repository: Path, host: str, ports: Ports, scratch: str = ""
    ) -> None:
        self.host = _ANY_ADDRESS.get(host, host)
        self.ports = ports
        self.grpc = authority(self.host, ports.grpc)
        self.http = f"http://{authority(self.host, ports.http)}"
        self.metrics = f"http://{authority(self.host, ports.metrics)}/metrics"
        prefix = f"naon_{uuid.uuid4().hex}_"
        sockets = f"/dev/shm/{prefix}socket"
        options = {
            "model-repository": repository.absolute(),
            **{f"{kind}-port": port for kind, port in ports._asdict().items()},
            # Triton appends the port to this one itself.
            "grpc-address": f"unix:{sockets}",
            "http-address": f"unix:{sockets}:{ports.http}",
            "metrics-address": f"unix:{sockets}:{ports.metrics}",
            "backend-config": f"python,shm-region-prefix-name={prefix}",
            "exit-timeout-secs": keeper.GRACE_SECONDS // 3,
            "log-info": "false",
        }
        self._command = [sys.executable, "-I", "-S", keeper.__file__, prefix, scratch]
        self._command += [*triton.command, "--disable-auto-complete-config"]
        self._command += [f"--{name}={value}" for name, value in options.items()]
        self._environment = os.environ | kernel_environment() | triton.environment
        self._log: deque[str] = deque(maxlen=1000)
        self._echo: Report | None = None
        self._front = ExitStack()
        self._front.enter_context(front(host, sockets, *ports))
        self._start()

    def watch(self, report: Report) -> None:
        """Pass on Triton's warnings, and start it again if it crashes. Another end is an error."""
        self._echo = report
        while (signal := self._process.wait() - 128) > 0:
            report(f"Triton was ended by signal {signal}; starting it again")
            self._start()
        raise NaonError(f"Triton stopped ({self._reason()}); start it again")

    def close(self) -> None:
        """Let requests in flight finish first."""
        assert self._process.stdin
        self._echo = None
        try:
            with suppress(BrokenPipeError, ValueError):
                self._process.stdin.write(b"s")
            self._process.wait()
        finally:
            self.kill()

    def kill(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()
        self._front.close()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            env=self._environment,
            # The Python backend imports from its working folder first.
            cwd="/",
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Ctrl-C comes here alone, and this process decides how the server stops.
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        try:
            while not self._ready():
                if self._process.poll() is not None:
                    raise NaonError(f"Triton didn't start: {self._reason()}")
                time.sleep(0.1)
        except BaseException:
            self.kill()
            raise
        self._log.clear()

    def _ready(self) -> bool:
        # The front is up already, and answers 503 until Triton is.
        with closing(http.client.HTTPConnection(self.host, self.ports.http)) as connection:
            connection.request("GET", "/v2/health/ready")
            return connection.getresponse().status == 200

    def _read_log(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for raw in lines:
                if line := raw.decode(errors="replace").rstrip():
                    self._log.append(line)
                    if echo := self._echo:
                        echo(line)

    def _reason(self) -> str:
        self._reader.join(5)
        log = list(self._log)
        if any("libpython" in line for line in log):
            return "it needs Python's shared library; install libpython for this Python"
        errors = [found[1] for line in log if (found := _LOG_ERROR.match(line))]
        reason = (errors[:1] or log[-1:] or [f"status {self._process.returncode}"])[0]
        return reason.partition("\\n")[0][:400]


def claim_ports(host: str, ports: Ports) -> Ports:
    """The ports, each free a moment ago. Triton would find out only after loading every model."""
    chosen = [port for port in ports if port]
    if len(set(chosen)) < len(chosen):
        raise UsageError("--grpc-port, --http-port and --metrics-port must differ")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    claimed = []
    with ExitStack() as held:
        for kind, port in ports._asdict().items():
            try:
                listener = held.enter_context(socket.create_server((host, port), family=family))
            except OSError as error:
                if error.errno in (errno.EADDRINUSE, errno.EACCES):
                    state = "in use" if error.errno == errno.EADDRINUSE else "reserved"
                    raise NaonError(
                        f"port {port} on {host} is {state}; choose another with --{kind}-port"
                    ) from error
                raise NaonError(
                    f"can't listen on {host}; give --host one of this machine's addresses"
                ) from error
            claimed.append(listener.getsockname()[1])
    return Ports(*claimed)


@contextmanager
def serve_repository(
    repository: Path,
    host: str = "127.0.0.1",
    ports: Ports = Ports(),  # noqa: B008
    report: Report = lambda _: None,
) -> Iterator[Server]:
    """A server that is ready. It stops with the block, or with this process however that ends."""
    if not any(repository.glob("[!.]*/[0-9]*/*")):
        raise NaonError(
            f"no models in {repository}; write one with: naon export --out {repository}"
        )
    ports = claim_ports(host, ports)
    if not on_path():
        # The stand-in backend loads the models with this torch.
        from naon_export.scripting import check_torch

        check_torch()
    with closing(Server(find_triton(report), repository, host, ports)) as server:
        yield server


@contextmanager
def serve_model(model: str, host: str, ports: Ports, report: Report) -> Iterator[Server]:
    """The same on one model, exported for this machine to a temporary repository."""
    folder = locate_model(model)
    ports = claim_ports(host, ports)

    import torch

    from naon_export.repository import export_model
    from naon_export.scripting import check_torch

    check_torch()
    triton = find_triton(report)
    # Another build of libtorch may lack the operators of the cpu target.
    target: Target = "cuda" if torch.cuda.is_available() else "portable" if on_path() else "cpu"
    with tempfile.TemporaryDirectory(prefix="naon-serve-", ignore_cleanup_errors=True) as scratch:
        report(f"exporting {model} for target {target}")
        export_model(folder, Path(scratch), target=target)
        with closing(Server(triton, Path(scratch), host, ports, scratch)) as server:
            yield server
