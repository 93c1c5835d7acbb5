"""`naon eval --task repair|insert`: damage documents in a known way, and count what is mended."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from naon.evaluation.metrics import estimate_ratios, kendall_tau, shown
from naon.evaluation.plan import Evaluation
from naon.evaluation.predicting import results_of
from naon.evaluation.summary import Summary, Tables, figures
from naon.evaluation.trials import Progress, Trial, credit_twins, read_trials
from naon.options import MIN_CONFIDENCE
from naon.results import Repair
from naon.tasks.insert import InsertTask
from naon.tasks.pipeline import Pipeline
from naon.tasks.repair import RepairTask
from naon.tasks.task import Task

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

_Task = Task[Any, Any]
_Row = dict[str, float]


def evaluate_edits(plan: Evaluation, progress: Progress) -> Summary:
    """Each figure is a mean over documents."""
    least = MIN_CONFIDENCE if plan.min_confidence is None else plan.min_confidence
    task = RepairTask(min_confidence=least) if plan.task == "repair" else InsertTask()
    measure = _repairs if plan.task == "repair" else _insertions
    trials, skipped = read_trials(plan)
    rows = []
    with plan.engine.open() as pipeline:
        remote = plan.engine.server is not None
        task = replace(task, verify=plan.verify).prepared(remote, plan.engine.device)
        for row in measure(pipeline, task, trials, Random(plan.seed)):
            rows.append(row)
            progress(task.name, len(rows), len(trials))
    estimates = estimate_ratios({k: np.array([(row[k], 1.0) for row in rows]) for k in rows[0]})
    run = {"file": plan.file, "seed": plan.seed, "skipped": skipped, "verifier": task.verifier}
    run["fingerprint"] = pipeline.manifest.fingerprint
    return {"task": task.name, **figures(len(rows), estimates), "run": run}


def _repairs(pipeline: Pipeline, task: _Task, trials: list[Trial], rng: Random) -> Iterator[_Row]:
    damages = []
    for trial in trials:
        order = list(range(len(trial.sentences)))
        source, target = rng.sample(order, 2)
        order.insert(target, order.pop(source))
        damages.append(order)
    documents = (
        (trial, sentences)
        for trial, order in zip(trials, damages, strict=True)
        for sentences in (trial.sentences, [trial.sentences[index] for index in order])
    )
    results = results_of(pipeline, task, documents)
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
    pipeline: Pipeline, task: _Task, trials: list[Trial], rng: Random
) -> Iterator[_Row]:
    def with_one_last(trial: Trial) -> list[str]:
        others = list(trial.sentences)
        taken = others.pop(rng.randrange(len(others)))
        return [*others, taken]

    results = results_of(pipeline, task, ((trial, with_one_last(trial)) for trial in trials))
    for trial, result in zip(trials, results, strict=True):
        yield {"accuracy": result.sentences == trial.sentences, "chance": 1 / len(trial.sentences)}


def edit_table(summary: Summary) -> Tables:
    rows = [["Measure", "Value", "95% interval"]]
    for name, interval in summary["intervals"].items():
        value, low, high = (shown(name, number) for number in (summary[name], *interval))
        rows.append([LABELS[name], value, f"{low} to {high}"])
    return {f"naon {summary['task']}": rows}
