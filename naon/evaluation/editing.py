"""`naon eval --task repair|insert`: damage documents in a known way, and count what is mended."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import numpy as np

from naon.errors import DocumentError, NaonError
from naon.evaluation.metrics import estimate_ratios, kendall_tau
from naon.evaluation.trials import Progress, Trial, credit_twins
from naon.results import Repair
from naon.tasks.insert import InsertTask
from naon.tasks.pipeline import Pipeline
from naon.tasks.repair import RepairTask
from naon.tasks.task import Task
from naon.text.document import Document

LABELS = {
    "unchanged": "Correct documents left as they are",
    "restored": "Restored, after one sentence was moved",
    "found": "Restored, or rightly suggested",
    "made_worse": "Made worse, after one sentence was moved",
    "tau_before": "Kendall's τ with the sentence moved",
    "tau_after": "Kendall's τ after repair",
    "accuracy": "Sentences put in their place",
    "chance": "The same, by chance",
}

_Row = dict[str, float]


def measure_edits(
    task: RepairTask | InsertTask,
    pipeline: Pipeline,
    trials: Sequence[Trial],
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    """Each figure is a mean over documents, with its 95% interval under "intervals"."""
    rng, rows = Random(seed), []
    found = (
        _repairs(task, pipeline, trials, rng)
        if isinstance(task, RepairTask)
        else _insertions(task, pipeline, trials, rng)
    )
    for row in found:
        rows.append(row)
        progress(task.name, len(rows), len(trials))
    estimates = estimate_ratios({k: np.array([(row[k], 1.0) for row in rows]) for k in rows[0]})
    figures = {name: estimate.value for name, estimate in estimates.items()}
    intervals = {name: list(estimate.interval) for name, estimate in estimates.items()}
    return {"task": task.name, "documents": len(rows), **figures, "intervals": intervals}


def _results(
    task: Task[Any, Any], pipeline: Pipeline, documents: Iterator[Document[Trial]]
) -> Iterator[Any]:
    for trial, result in pipeline.run(task, documents):
        if isinstance(result, DocumentError):
            raise NaonError(f"document {trial.id}: {result}")
        yield result


def _repairs(
    task: RepairTask, pipeline: Pipeline, trials: Sequence[Trial], rng: Random
) -> Iterator[_Row]:
    damages = []
    for trial in trials:
        order = list(range(len(trial.sentences)))
        source, target = rng.sample(order, 2)
        order.insert(target, order.pop(source))
        damages.append(order)
    documents = (
        Document(sentences, trial)
        for trial, order in zip(trials, damages, strict=True)
        for sentences in (trial.sentences, [trial.sentences[index] for index in order])
    )
    results = _results(task, pipeline, documents)
    for trial, given, clean, repaired in zip(trials, damages, results, results, strict=True):
        mended = credit_twins([given[index] for index in repaired.order], trial.sentences)
        before, after = kendall_tau(credit_twins(given, trial.sentences)), kendall_tau(mended)
        yield {
            "unchanged": clean.sentences == trial.sentences,
            "restored": repaired.sentences == trial.sentences,
            "found": trial.sentences in offered(repaired),
            "made_worse": after < before,
            "tau_before": before,
            "tau_after": after,
        }


def offered(result: Repair) -> Iterator[list[str]]:
    """The repaired sentences, and what each suggestion would make of them."""
    yield result.sentences
    for move in result.suggestions:
        start, sentences = result.order.index(move["from"]), list(result.sentences)
        run = slice(start, start + move.get("length", 1))
        block, sentences[run] = sentences[run], []
        sentences[move["to"] : move["to"]] = block
        yield sentences


def _insertions(
    task: InsertTask, pipeline: Pipeline, trials: Sequence[Trial], rng: Random
) -> Iterator[_Row]:
    def without_one(trial: Trial) -> Document[Trial]:
        others = list(trial.sentences)
        taken = others.pop(rng.randrange(len(others)))
        return Document([*others, taken], trial)

    results = _results(task, pipeline, map(without_one, trials))
    for trial, result in zip(trials, results, strict=True):
        yield {"accuracy": result.sentences == trial.sentences, "chance": 1 / len(trial.sentences)}


def edit_table(summary: dict[str, Any]) -> dict[str, list[list[str]]]:
    rows = [["Measure", "Value", "95% interval"]]
    for name, interval in summary["intervals"].items():
        value, low, high = (
            f"{number:.3f}" if name.startswith("tau") else f"{number:.1%}"
            for number in (summary[name], *interval)
        )
        rows.append([LABELS[name], value, f"{low} to {high}"])
    return {f"naon {summary['task']}": rows}
