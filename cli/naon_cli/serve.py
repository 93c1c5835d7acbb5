"""`naon serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from naon.errors import UsageError
from naon_cli import options
from naon_cli.terminal import say


def _port(what: str) -> Any:
    return Option(min=0, max=65535, metavar="P", help=f"The port for {what}; 0 takes a free one.")


def command(
    repository: Annotated[
        Path | None,
        Argument(metavar="REPO", help="A repository from `naon export`. Without one, --model."),
    ] = None,
    model: options.Model = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Triton asks for no password.")
    ] = "127.0.0.1",
    grpc_port: Annotated[int, _port("gRPC")] = 8001,
    http_port: Annotated[int, _port("HTTP")] = 8000,
    metrics_port: Annotated[int, _port("metrics")] = 8002,
) -> None:
    """Run a Triton server until Ctrl-C."""
    if repository and model:
        raise UsageError("give a repository or --model, not both")

    from naon_export.serving import Ports, serve_model, serve_repository

    ports = Ports(grpc_port, http_port, metrics_port)
    if repository:
        serving = serve_repository(repository, host, ports, say)
    else:
        serving = serve_model(model or "default", host, ports, say)
    with serving as server, suppress(KeyboardInterrupt):
        say(f"ready: gRPC {server.grpc}, HTTP {server.http}, metrics {server.metrics}")
        say(f"use it with: naon-order --server {server.grpc} FILE")
        server.watch(say)
    say("stopped")
