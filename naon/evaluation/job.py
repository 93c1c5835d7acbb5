"""`naon eval`: read, shuffle, order, measure, write."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from random import Random

from naon.corpus.choices import DEFAULT_READING, Reading
from naon.corpus.compression import format_suffix
from naon.corpus.files import identity
from naon.corpus.passages import read_documents
from naon.corpus.sources import FORMATS, find_sources
from naon.engine import Engine
from naon.errors import NaonError, UsageError
from naon.evaluation.editing import measure_edits
from naon.evaluation.judgements import Judgements, read_study
from naon.evaluation.llm import Llm, run_llm
from naon.evaluation.predicting import run_model
from naon.evaluation.predictions import align, read_predictions, write_predictions
from naon.evaluation.scoring import measure_score
from naon.evaluation.summary import Summary, summarise
from naon.evaluation.trials import Prediction, Progress, Run, Trial
from naon.options import MAX_SENTENCES, MIN_CONFIDENCE, Decoder, Measured
from naon.storage.locate import local_folder
from naon.tasks.insert import InsertTask
from naon.tasks.repair import RepairTask

_DEFAULT_ENGINE = Engine()
_NO_JUDGEMENTS = Judgements()
_MODEL_FILES = ("config.json", "tokenizer.json", "*.safetensors")


@dataclass(frozen=True)
class Evaluation:
    """`naon eval`'s options; docs/evaluation.md describes each."""

    file: str | None = None
    engine: Engine = _DEFAULT_ENGINE
    predictions: str | None = None
    llm: Llm | None = None
    against: str | None = None
    decoder: Decoder | None = None
    reading: Reading = DEFAULT_READING
    seed: int = 0
    limit: int | None = None
    max_sentences: int = MAX_SENTENCES
    save_predictions: Path | None = None
    report: Path | None = None
    overwrite: bool = False
    benchmark: str | None = None
    task: Measured = "order"
    min_sentences: int = 2
    min_confidence: float | None = None
    verify: bool | None = None
    judgements: Judgements = _NO_JUDGEMENTS

    def __post_init__(self) -> None:
        systems = (self.engine.model or self.engine.server, self.predictions, self.llm)
        for_order = (*systems[1:], self.against, self.decoder, self.save_predictions, self.report)
        faults = {
            "give one of --model, --server, --predictions and --llm": sum(map(bool, systems)) > 1,
            "give a FILE of documents in their true order, or --predictions": not (
                self.file or self.predictions
            ),
            "--against a model needs a FILE": not self.file and self.rival_is_model,
            "--decoder needs --model or --server": self.decoder
            and (self.predictions or self.llm)
            and not self.rival_is_model,
            f"--task {self.task} measures one model or server, and writes no files": (
                self.task != "order" and any(for_order)
            ),
            "--min-confidence needs --task repair": self.min_confidence is not None
            and self.task != "repair",
            "--verify and --no-verify need --task repair or insert": self.verify is not None
            and self.task not in ("repair", "insert"),
            "the options for ratings, labels and --min-score need --task score": self.task
            != "score"
            and self.judgements != _NO_JUDGEMENTS,
            "--task score reads documents of any length": self.task == "score"
            and (self.min_sentences, self.max_sentences) != (2, MAX_SENTENCES),
            "--benchmark needs --report": self.benchmark and not self.report,
            "published figures are for a whole split; give --benchmark or --limit, not both": (
                self.benchmark and self.limit
            ),
        }
        for message, found in faults.items():
            if found:
                raise UsageError(message)

    @property
    def rival_is_model(self) -> bool:
        name = self.against
        if not name or os.path.isdir(name):
            return bool(name)
        return not (os.path.exists(name) or format_suffix(name) in FORMATS)


def evaluate(plan: Evaluation, progress: Progress = lambda *_: None) -> Summary:
    _check_outputs(plan)
    saved, report = plan.save_predictions, plan.report
    stored = list(read_predictions(plan.predictions)) if plan.predictions else []
    trials, skipped = read_trials(plan, stored)
    # The rival goes first, so that a mistake in naming it costs no long run.
    rival = _rival(plan, trials, progress)
    if plan.predictions:
        run = _stored(plan, plan.predictions, stored, trials)
    elif plan.llm:
        run = run_llm(plan.llm, trials, progress)
    else:
        run = run_model(plan.engine, trials, plan.decoder, progress, keep_positions=bool(report))
    if saved:
        write_predictions(run.predictions, saved.resolve())
    summary = summarise(run, skipped, rival)
    summary["run"] |= {"file": plan.file, "seed": plan.seed}
    if report:
        from naon.evaluation.report import write_report

        write_report(report.resolve(), summary, trials, run.predictions, plan.benchmark)
    return summary


def evaluate_edits(plan: Evaluation, progress: Progress = lambda *_: None) -> Summary:
    least = MIN_CONFIDENCE if plan.min_confidence is None else plan.min_confidence
    task = RepairTask(min_confidence=least) if plan.task == "repair" else InsertTask()
    trials, skipped = read_trials(plan)
    with plan.engine.open() as pipeline:
        remote = plan.engine.server is not None
        task = replace(task, verify=plan.verify).prepared(remote, plan.engine.device)
        summary = measure_edits(task, pipeline, trials, plan.seed, progress)
    run = {"file": plan.file, "seed": plan.seed, "skipped": skipped, "verifier": task.verifier}
    return summary | {"run": run | {"fingerprint": pipeline.manifest.fingerprint}}


def evaluate_score(plan: Evaluation, progress: Progress = lambda *_: None) -> Summary:
    study = read_study(str(plan.file), plan.reading, plan.judgements, plan.limit)
    with plan.engine.open() as pipeline:
        summary = measure_score(study, pipeline, plan.seed, progress)
    run = {"file": plan.file, "seed": plan.seed, "fingerprint": pipeline.manifest.fingerprint}
    return summary | {"run": run}


def read_trials(plan: Evaluation, stored: Iterable[Prediction] = ()) -> tuple[list[Trial], int]:
    """The documents to measure, each with its shuffle, and how many others were left out."""
    documents: Iterable[tuple[str, list[str], int]]
    if plan.file:
        found = read_documents(plan.file, plan.reading)
        documents = ((name, sentences, len(sentences)) for name, sentences in found)
    else:
        documents = ((p.id, [], len(p.order)) for p in stored)
    rng, trials, skipped = Random(plan.seed), [], 0
    for name, sentences, n in documents:
        if not _measurable(n, plan):
            skipped += 1
            continue
        trials.append(Trial(name, sentences, rng.sample(range(n), n)))
        if len(trials) == plan.limit:
            break
    if not trials:
        advice = "check --field, --unit and --max-sentences" if skipped else "it holds no records"
        raise NaonError(
            f"{plan.file or plan.predictions} has no document of {plan.min_sentences} to "
            f"{plan.max_sentences} sentences; {advice}"
        )
    return trials, skipped


def _check_outputs(plan: Evaluation) -> None:
    """Before the run, so that no work is lost."""
    if not (outputs := [path for path in (plan.save_predictions, plan.report) if path]):
        return
    records, models = [plan.file, plan.predictions], [plan.engine.model]
    (models if plan.rival_is_model else records).append(plan.against)
    needed = [plan.engine.ca_file, plan.llm.cache_file if plan.llm else None]
    for model, pattern in product(filter(None, models), _MODEL_FILES):
        needed += local_folder(model).glob(pattern)
    taken = {source.identity for source in find_sources([*filter(None, records)], lambda _: None)}
    taken |= {identity(str(path)) for path in needed if path}
    for path in outputs:
        if str(path) == "-":
            raise UsageError("standard output is for the figures; give a file instead of -")
        if (file := identity(str(path))) in taken:
            raise UsageError(f"{path} is an input or the other output; choose another path")
        taken.add(file)
        if not os.access(path.resolve().parent, os.W_OK) or (path.exists() and not path.is_file()):
            raise NaonError(f"can't write the file {path}; make its folder, or choose another path")
        if path.exists() and not plan.overwrite:
            raise NaonError(f"{path} exists; add --overwrite to replace it, or choose another path")


def _measurable(sentences: int, plan: Evaluation) -> bool:
    return plan.min_sentences <= sentences <= plan.max_sentences


def _stored(plan: Evaluation, path: str, stored: Iterable[Prediction], trials: list[Trial]) -> Run:
    usable = (p for p in stored if _measurable(len(p.order), plan))
    return Run(path, align(list(islice(usable, plan.limit)), trials, path))


def _rival(plan: Evaluation, trials: list[Trial], progress: Progress) -> Run | None:
    if not plan.against:
        return None
    if not plan.rival_is_model:
        return _stored(plan, plan.against, read_predictions(plan.against), trials)
    ours = plan.engine
    engine = Engine(
        plan.against, ours.device, ours.precision, None if ours.server else ours.workers
    )
    return run_model(engine, trials, plan.decoder, progress)
