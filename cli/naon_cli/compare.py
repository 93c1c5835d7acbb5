"""`naon compare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from naon.corpus.choices import MAX_RECORD_MIB
from naon.engine import Engine
from naon.errors import NaonError, UsageError
from naon.options import Unit
from naon.training.recipes import resolve_settings
from naon_cli import options


def command(
    systems: Annotated[
        str,
        Option(metavar="A,B=BASE,...", help="See docs/systems.md. =BASE gives one its own base."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where models, results and results.md go.")],
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="The settings and data that all systems share.")
    ] = None,
    corpora: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that holds the recipe's data.")
    ] = None,
    train: Annotated[list[str] | None, Option(metavar="F...", help="Files to train on.")] = None,
    val: Annotated[list[str] | None, Option(metavar="F...", help="Files to validate on.")] = None,
    test: Annotated[
        str | None, Option(metavar="F", help="The file to measure on. Default: beside --val.")
    ] = None,
    field: options.Field = None,
    unit: Annotated[Unit | None, Option(help="What text is split into.")] = None,
    format: options.Format = None,
    max_record_mib: options.MaxRecordMib = MAX_RECORD_MIB,
    base: Annotated[
        str | None, Option(metavar="B", help="Takes BERT's place in the systems that use one.")
    ] = None,
    epochs: Annotated[float | None, Option(metavar="N", help="As in naon train.")] = None,
    width: Annotated[int | None, Option(metavar="N", help="As in naon train.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="As in naon train.")] = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Cores to measure on. Default: all.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Train these systems again from the start.")
    ] = False,
) -> None:
    """Train and measure several systems, and print their table. A rerun continues the work."""
    entries = [entry.strip() for entry in systems.split(",") if entry.strip()]
    if not entries:
        raise UsageError("--systems is empty; name some, such as naon,naon-ne")
    shared = resolve_settings(locals() | {"base": None})
    engine = Engine(device=device, precision=precision, workers=workers)
    try:
        from naon.evaluation.comparing import compare, settings_for, split_beside
        from naon.evaluation.plan import Evaluation
        from naon_cli.measures import progress_bar

        chosen = [settings_for(entry, shared, base) for entry in entries]
        test = test or split_beside(shared.val)
        plan = Evaluation(test, engine, reading=shared.reading, overwrite=overwrite)
        with progress_bar() as progress:
            table = compare(chosen, plan, out, progress)
    except KeyboardInterrupt:
        raise NaonError("stopped; the same command, without --overwrite, continues") from None
    print(table, end="")
