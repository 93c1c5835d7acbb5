"""`naon eval`."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from naon.corpus.choices import MAX_RECORD_MIB, Reading
from naon.evaluation.prompts import Prompt, Style
from naon.evaluation.published import Benchmark
from naon.options import MAX_SENTENCES, Measured
from naon_cli import options
from naon_cli.terminal import say


def command(
    context: Context,
    file: Annotated[
        str | None, Argument(metavar="FILE", help="Documents in their true order.")
    ] = None,
    task: Annotated[Measured, Option(help="The command to measure.")] = "order",
    predictions: Annotated[
        str | None,
        Option(metavar="F", help="Measure JSONL whose `order` lists true positions as predicted."),
    ] = None,
    llm: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="Ask an OpenAI-compatible endpoint. Key: $NAON_LLM_API_KEY, or for OpenAI itself, "
            "$OPENAI_API_KEY.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="M|F", help="A second model, or its predictions, for a paired test."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[
        Path | None, Option(metavar="F", help="Write a self-contained HTML page.")
    ] = None,
    benchmark: Annotated[
        Benchmark | None,
        Option(help="FILE is this benchmark's test split: show published figures in the report."),
    ] = None,
    save_predictions: Annotated[
        Path | None, Option(metavar="F", help="Write the predictions, for --predictions.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace those two files.")] = False,
    field: options.Field = None,
    unit: options.Unit = "sentence",
    format: options.Format = None,
    max_record_mib: options.MaxRecordMib = MAX_RECORD_MIB,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Measure only the first N documents.")
    ] = None,
    max_sentences: Annotated[
        int, Option(min=2, metavar="N", help="Longer documents are left out, and counted.")
    ] = MAX_SENTENCES,
    min_sentences: Annotated[
        int, Option(min=2, metavar="N", help="Shorter documents are left out, and counted.")
    ] = 2,
    min_confidence: Annotated[
        float | None, Option(metavar="X", help="For --task repair, as in `naon repair`.")
    ] = None,
    verify: options.Verify = None,
    rating_field: Annotated[
        str | None,
        Option(metavar="NAME", help="For --task score. Default: rating, if it is there."),
    ] = None,
    group_field: Annotated[
        str | None, Option(metavar="NAME", help="Compare ratings within these. Default: group.")
    ] = None,
    label_field: Annotated[
        str | None, Option(metavar="NAME", help="For --task score. Default: label or kind.")
    ] = None,
    good_label: Annotated[
        str | None, Option(metavar="VALUE", help="The label of documents that should be kept.")
    ] = None,
    min_score: Annotated[
        float, Option(metavar="X", help="For --task score, the threshold to try.")
    ] = 0.5,
    seed: Annotated[int, Option(metavar="N", help="Decides the shuffles.")] = 0,
    decoder: options.Decoder = None,
    llm_model: Annotated[
        str | None, Option(metavar="NAME", help="Default: the endpoint's only model.")
    ] = None,
    llm_prompt: Annotated[
        Prompt,
        Option(help="P0, P1: the order alone. P2: the paragraph first. P3: also the count."),
    ] = "P3",
    llm_input: Annotated[Style, Option(help="A bare list, or keys s1, s2, ...")] = "dict",
    llm_max_tokens: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The longest reply. Default: about twice the document."),
    ] = None,
    llm_cache: Annotated[
        Path | None,
        Option(metavar="F", help="Where replies are kept. Default: ~/.cache/naon/llm.sqlite."),
    ] = None,
) -> None:
    """Measure a model on documents in their true order."""
    given = locals() | context.obj | {"reading": Reading(field, unit, format, max_record_mib)}
    from naon.evaluation.editing import edit_table, evaluate_edits
    from naon.evaluation.job import evaluate
    from naon.evaluation.plan import Evaluation
    from naon.evaluation.scoring import evaluate_score, score_caption, score_table
    from naon.evaluation.summary import caption, tables, warnings
    from naon_cli.measures import progress_bar, show_tables

    plan = Evaluation(**{option.name: given[option.name] for option in fields(Evaluation)})
    measure = {"order": evaluate, "score": evaluate_score}.get(task, evaluate_edits)
    with progress_bar() as progress:
        summary = measure(plan, progress)
    for warning in warnings(summary) if task == "order" else ():
        say(f"warning: {warning}")
    if as_json:
        print(json.dumps(summary))
    elif task == "order":
        show_tables(tables(summary), caption(summary))
    elif task == "score":
        show_tables(score_table(summary), score_caption(summary))
    else:
        show_tables(edit_table(summary), f"Documents: {summary['documents']:,}.")
