"""The `naon` and `naon-order` programs."""

import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name
from typing import Annotated, NoReturn

import typer

import naon
from naon.errors import NaonError, UsageError, naming_flags
from naon_cli.grouping import GroupedCommand
from naon_cli.interrupts import Interrupts
from naon_cli.sharing import CorpusCommand, ModelCommand
from naon_cli.terminal import say

# Each with the class that gives it the shared options. Only the one that runs is imported.
COMMANDS = {
    "order": ("naon_cli.corpus_commands:order", CorpusCommand),
    "repair": ("naon_cli.corpus_commands:repair", CorpusCommand),
    "insert": ("naon_cli.corpus_commands:insert", CorpusCommand),
    "score": ("naon_cli.corpus_commands:score", CorpusCommand),
    "stitch": ("naon_cli.corpus_commands:stitch", CorpusCommand),
    "app": ("naon_cli.app:command", ModelCommand),
    "eval": ("naon_cli.evaluate:command", ModelCommand),
    "train": ("naon_cli.train:command", GroupedCommand),
    "compare": ("naon_cli.compare:command", GroupedCommand),
    "export": ("naon_cli.export:command", GroupedCommand),
    "serve": ("naon_cli.serve:command", GroupedCommand),
    "check": ("naon_cli.check:command", GroupedCommand),
}
_SEVERAL = ("--train", "--val", "--weight")
# The status with which Typer answers a `KeyboardInterrupt`.
_TYPER_INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        print(f"naon {naon.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Put a document's sentences in order, and score how well an order reads."""


def _app(names: list[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        function, kind = COMMANDS[name]
        app.command(name, cls=kind, no_args_is_help=False)(resolve_name(function))
    return app


def _spread(arguments: list[str]) -> list[str]:
    """`--train a b` → `--train a --train b`, since Typer takes one value after an option."""
    spread: list[str] = []
    for argument in arguments:
        if len(spread) > 1 and spread[-2] in _SEVERAL and not argument.startswith("-"):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def _run(make_app: Callable[[], typer.Typer], program: str) -> NoReturn:
    # OpenMP's threads spin while they wait, which on a busy machine slows torch a hundredfold.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    # Imports and records make many objects and few cycles, so frequent collections only cost.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As Python does for standard error. A code page such as cp1252 has no τ.
        sys.stdout.reconfigure(errors="backslashreplace")
    with Interrupts() as interrupts:
        try:
            try:
                with naming_flags():
                    make_app()(_spread(sys.argv[1:]), prog_name=program)
            finally:
                interrupts.ignore()
        except BaseException as error:
            message = _explain(error, interrupts.received is not None)
            if message is None:
                raise
            say(f"error: {message}")
            if interrupts.received:
                # All is cleaned up. Python's own exit would wait for threads, or abort in torch's.
                with suppress(Exception):
                    sys.stdout.flush()
                os._exit(1)
            sys.exit(2 if isinstance(error, UsageError) else 1)
    sys.exit(0)


def _explain(error: BaseException, signalled: bool) -> str | None:
    """None for an ordinary exit, and for a bug, whose traceback is wanted."""
    if isinstance(error, NaonError):
        return str(error)
    if isinstance(error, SystemExit):
        return "interrupted" if error.code == _TYPER_INTERRUPTED else None
    # Compiled code turns an interrupt into an error of its own.
    if signalled or isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}"
    return None


def _naon() -> typer.Typer:
    app = _app([name for name in sys.argv[1:2] if name in COMMANDS] or list(COMMANDS))
    app.callback(no_args_is_help=True)(_root)
    return app


def main() -> NoReturn:
    _run(_naon, "naon")


def order_main() -> NoReturn:
    _run(lambda: _app(["order"]), "naon-order")
