"""`naon compare`: train and measure several systems on equal terms, keeping what is finished.

The folder gets `results.md`, and for each system NAME a model folder, `NAME.predictions.jsonl`,
and last of all `NAME.json`, which marks it as finished.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from naon.corpus.passages import read_documents
from naon.errors import NaonError, UsageError
from naon.evaluation.job import evaluate
from naon.evaluation.plan import Evaluation
from naon.evaluation.published import digest
from naon.evaluation.summary import cell
from naon.evaluation.trials import Progress, read_trials
from naon.models.systems import BERT, SYSTEMS, find_system
from naon.storage.atomic import replacing
from naon.storage.locate import FORMAT_KEY, check_format
from naon.training.base import DEFAULT_SYSTEM, starting_model
from naon.training.run import train
from naon.training.settings import BEFORE_THEY_EXISTED, FROM_THE_BASE, TrainingSettings

FORMAT = 1
TABLE = "results.md"
_COLUMNS = {
    "accuracy": "Accuracy, over sentences",
    "accuracy_macro": "Accuracy, over documents",
    "pmr": "PMR",
    "tau": "τ",
    "prr": "PRR",
    "msrr": "mSRR",
}

Result = dict[str, Any]


def settings_for(entry: str, shared: TrainingSettings, bert: str | None) -> TrainingSettings:
    """`entry` is NAME or NAME=BASE. A shared base goes only to systems that would have its kind."""
    name, _, own = entry.partition("=")
    default = find_system(name).base
    same_kind = default == find_system(shared.system or DEFAULT_SYSTEM).base
    base = own or (default == BERT and bert) or (same_kind and shared.base) or default
    return replace(shared, system=name, base=base)


def split_beside(val: Sequence[str]) -> str:
    """The test split that lies beside a data set's one validation split."""
    path = Path(val[0])
    if len(val) > 1 or "val" not in path.name:
        raise UsageError("give --test, the file to measure on")
    return str(path.with_name(path.name.replace("val", "test", 1)))


def compare(
    chosen: Sequence[TrainingSettings], plan: Evaluation, out: Path, progress: Progress
) -> str:
    """Gives the table, which also lists earlier results in `out` for the same data.

    `chosen` differ only in system and base. With `plan.overwrite`, they train from the start.
    """
    if len({settings.system for settings in chosen}) < len(chosen):
        raise UsageError("a system is named twice; use another --out for its second base")
    data = _data(chosen[0], plan)
    pending = []
    for settings in chosen:
        earlier = None if plan.overwrite else _load(out / f"{settings.system}.json")
        if not (earlier and earlier["data"] == data and _same(earlier["settings"], settings)):
            _check(settings, earlier)
            pending.append(settings)
    for settings in chosen:
        if settings in pending:
            path = out / f"{settings.system}.json"
            if plan.overwrite:
                path.unlink(missing_ok=True)
            result = _measure(settings, plan, out, progress) | {"data": data}
            _write(path, json.dumps(result, indent=1) + "\n")
        results = filter(None, (_load(out / f"{system}.json") for system in SYSTEMS))
        table = markdown([result for result in results if result["data"] == data])
        _write(out / TABLE, table)
    return table


def _data(shared: TrainingSettings, plan: Evaluation) -> dict[str, list[str]]:
    """Names the data by content, so that files may move but not change."""
    data = {"test": [digest(trial.sentences for trial in read_trials(plan)[0])]}
    for split, paths in (("train", shared.train), ("val", shared.val)):
        files = (read_documents(path, shared.reading) for path in paths)
        data[split] = [digest(sentences for _, sentences in file) for file in files]
    return data


def _same(stored: dict[str, Any], settings: TrainingSettings) -> bool:
    now, then = settings.choices(), BEFORE_THEY_EXISTED | stored
    unset = {name for name in FROM_THE_BASE if getattr(settings, name) is None}
    return all(now.get(name) == value for name, value in then.items() if name not in unset)


def _check(settings: TrainingSettings, earlier: Result | None) -> None:
    """Find a system's mistakes before hours go to the others, and before anything is replaced."""
    name = settings.system
    if earlier and settings.epochs < (epochs := earlier["settings"]["epochs"]):
        raise NaonError(
            f"{name} has trained with --epochs {epochs:g}; "
            "for fewer, add --overwrite or change --out"
        )
    try:
        starting_model(settings)
    except NaonError as error:
        raise type(error)(f"{error}; in --systems, {name}=BASE sets its base") from error


def _measure(settings: TrainingSettings, plan: Evaluation, out: Path, progress: Progress) -> Result:
    name = str(settings.system)
    trained = train(
        settings,
        out / name,
        resume=not plan.overwrite,
        overwrite=plan.overwrite,
        device=plan.engine.device,
        report=lambda update: progress(f"training {name}", update.documents, update.total),
    )
    engine, saved = replace(plan.engine, model=str(out / name)), out / f"{name}.predictions.jsonl"
    summary = evaluate(
        replace(plan, engine=engine, save_predictions=saved, overwrite=True),
        lambda _, done, total: progress(f"measuring {name}", done, total),
    )
    about = {FORMAT_KEY: FORMAT, "system": name, "settings": settings.choices()}
    return about | {"training": asdict(trained), "test": summary}


def markdown(results: Sequence[Result]) -> str:
    header = ["System", "Base", "Documents trained", *_COLUMNS.values(), "Documents a second"]
    rows = [
        [
            f"`{result['system']}`",
            Path(result["settings"]["base"]).name.replace("|", "\\|"),
            f"{result['training']['documents']:,}",
            *(cell(result["test"], name) for name in _COLUMNS),
            f"{result['test']['run']['documents_per_second']:,.1f}",
        ]
        for result in results
    ]
    rule = ["---", "---", *["---:"] * (len(header) - 2)]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    count = results[0]["test"]["documents"]
    note = f"Measured on {count:,} test documents. Brackets hold 95% bootstrap intervals."
    return "\n".join([*lines, "", note, ""])


def _load(path: Path) -> Result | None:
    if not path.exists():
        return None
    try:
        result = json.loads(path.read_bytes())
        check_format(result[FORMAT_KEY], FORMAT, path)
    except (ValueError, KeyError, TypeError) as error:
        raise NaonError(f"{path} isn't a stored result; move it, or change --out") from error
    return result


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
