"""What `order` and `score` share: most of their options, and all of their running."""

import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Annotated, Any

import typer
from typer import Argument, Option

from naon.corpus.choices import MAX_RECORD_MIB, Reading
from naon.engine import Engine
from naon.errors import NaonError
from naon.jobs.job import Job, Shard
from naon.options import RETRY_FOR, TIMEOUT, OnError
from naon_cli import options

SOME_ERRORS = 3


def _shared_options(
    *,
    inputs: Annotated[
        list[str],
        Argument(metavar="FILE", help="Files, folders, globs or URLs; - is standard input."),
    ],
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A .jsonl, .jsonl.gz (.zst, .xz, .bz2) or .parquet file, or DIR/ for one output "
            "for each input. Default: standard output.",
        ),
    ] = None,
    field: options.Field = None,
    unit: options.Unit = "sentence",
    format: options.Format = None,
    output_field: Annotated[str, Option(metavar="NAME", help="The key to add.")] = "naon",
    keep_fields: Annotated[
        str | None, Option(metavar="A,B", help="Copy only these top-level input fields.")
    ] = None,
    on_error: Annotated[
        OnError, Option(help="For a bad record: write an error record, leave it out, or stop.")
    ] = "keep",
    max_error_rate: Annotated[
        float,
        Option(min=0, max=1, metavar="X", help="Exit with 0, not 3, up to this share of errors."),
    ] = 0.0,
    max_record_mib: options.MaxRecordMib = MAX_RECORD_MIB,
    resume: Annotated[
        bool, Option("--resume", help="Finish the output of a run that stopped, or start it.")
    ] = False,
    allow_new_model: Annotated[
        bool, Option("--allow-new-model", help="With --resume, finish though the model changed.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
    shard: Annotated[
        str | None, Option(metavar="K/N", help="Do the K-th of N shares of the input, from 0.")
    ] = None,
    ray: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Ray cluster; local starts Ray here."),
    ] = None,
    model: options.Model = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
    workers: options.Workers = None,
    server: options.Server = None,
    server_model: options.ServerModel = "naon",
    header: options.HeaderLines = None,
    ca_file: options.CaFile = None,
    timeout: options.Timeout = TIMEOUT,
    retry_for: options.RetryFor = RETRY_FOR,
) -> None:
    """Only its signature is used. The names are those of the fields of `Job` and `Engine`."""


def corpus_command(own_part: Callable[..., dict[str, Any]]) -> Callable[..., None]:
    """A Typer command with `own_part`'s options and help, and the shared options.

    `own_part` gives the fields of `Job` that it decides, with `task` among them.
    """
    own = inspect.signature(own_part).parameters
    shared = list(inspect.signature(_shared_options).parameters.values())

    def command(*, max_error_rate: float, shard: str | None, **given: Any) -> None:
        chosen = own_part(**{name: given.pop(name) for name in own})
        engine = Engine(**{f.name: given.pop(f.name) for f in fields(Engine) if f.name in given})
        names = [each.name for each in fields(Reading) if each.name in given]
        reading = Reading(**{name: given.pop(name) for name in names})
        if (names := given["keep_fields"]) is not None:
            given["keep_fields"] = sorted({name.strip() for name in names.split(",")} - {""})
        share = Shard() if shard is None else Shard.parse(shard)
        chosen["task"] = replace(chosen["task"], unit=reading.unit)
        _run(Job(engine=engine, reading=reading, shard=share, **chosen, **given), max_error_rate)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in own.values()]
    parameters = [*shared[:2], *keywords, *shared[2:]]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    command.__doc__ = own_part.__doc__
    return command


def _run(job: Job, max_error_rate: float) -> None:
    try:
        from naon.jobs.run import run_job
        from naon_cli.job_progress import summarise, watching

        with watching(job) as (meter, show):
            tally = run_job(job, meter, show)
    except KeyboardInterrupt:
        hint = "; the same command with --resume finishes the job" if job.output else ""
        raise NaonError(f"interrupted{hint}") from None
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(1) from None
    summarise(job, meter)
    if tally.damaged:
        raise NaonError("; ".join(tally.damaged) + "; all that could be read is written")
    if tally.errors and tally.errors / tally.documents > max_error_rate:
        raise typer.Exit(SOME_ERRORS)
