"""`naon check`."""

from typing import Annotated

from typer import Option

from naon.engine import Engine
from naon.options import TIMEOUT
from naon_cli import options
from naon_cli.terminal import printable


def command(
    server: Annotated[
        list[str], Option(metavar="URL", help="The Triton server to check. Repeatable.")
    ],
    server_model: options.ServerModel = "naon",
    header: options.HeaderLines = None,
    ca_file: options.CaFile = None,
    timeout: options.Timeout = TIMEOUT,
) -> None:
    """Check a server's answers against its stored references."""
    from naon_export.checking import check_servers

    engine = Engine(
        server=server, server_model=server_model, header=header, ca_file=ca_file, timeout=timeout
    )
    for checked in check_servers(engine):
        export = checked.export
        line = (
            f"{checked.url}: ok; model {export.manifest.fingerprint}, version {export.version}, "
            f"{export.precision}; within {checked.difference:.2g} of its references "
            f"({export.tolerance:g} allowed)"
        )
        print(printable(line), flush=True)
