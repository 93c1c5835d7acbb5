"""The options that several commands share, declared once."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import typer
from typer import Argument, Option

from naon.corpus.choices import MAX_RECORD_MIB, Reading
from naon.engine import Engine
from naon.jobs.job import Shard
from naon.options import RETRY_FOR, TIMEOUT, OnError
from naon_cli import options
from naon_cli.grouping import GroupedCommand


def _model_options(
    model: Annotated[
        str | None,
        Option(
            metavar="M",
            help="default, fast, large, multilingual, a model folder or a hub id. Without it, "
            "default reads English, and multilingual its other languages.",
        ),
    ] = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
    workers: options.Workers = None,
    server: options.Server = None,
    server_model: options.ServerModel = "naon",
    header: options.HeaderLines = None,
    ca_file: options.CaFile = None,
    timeout: options.Timeout = TIMEOUT,
    retry_for: options.RetryFor = RETRY_FOR,
) -> dict[str, Any]:
    return {"engine": Engine(**locals())}


def _corpus_options(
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
            help="A .jsonl, .jsonl.gz (.zst, .xz, .bz2), .parquet, .txt or .md file, or DIR/ for "
            "one output for each input. Default: standard output.",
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
    clients: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Processes that feed a server or a GPU. Default: 1; with --ray, 4 for each GPU.",
        ),
    ] = None,
) -> dict[str, Any]:
    job = dict(locals())
    job["reading"] = Reading(*map(job.pop, ("field", "unit", "format", "max_record_mib")))
    job["shard"] = Shard() if shard is None else Shard.parse(shard)
    if keep_fields is not None:
        job["keep_fields"] = sorted({name.strip() for name in keep_fields.split(",")} - {""})
    return job


class ModelCommand(GroupedCommand):
    """Takes the shared options besides its own. `context.obj` has them as fields of a `Job`."""

    shared: ClassVar[list[Callable[..., dict[str, Any]]]] = [_model_options]

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._groups: list[Any] = []
        for function in self.shared:
            app = typer.Typer(add_completion=False)
            app.command()(function)
            self._groups.append(group := typer.main.get_command(app))
            self.params += group.params

    def invoke(self, ctx: Any) -> Any:
        ctx.obj = {}
        for group in self._groups:
            given = {each.name: ctx.params.pop(each.name) for each in group.params}
            ctx.obj |= group.callback(**given)
        return super().invoke(ctx)


class CorpusCommand(ModelCommand):
    shared: ClassVar = [_corpus_options, _model_options]
