"""`naon eval --task order`: read, shuffle, order, measure, write."""

import os
from itertools import product

from naon.corpus.files import identity
from naon.corpus.sources import find_sources
from naon.engine import Engine
from naon.errors import NaonError, UsageError
from naon.evaluation.llm import run_llm
from naon.evaluation.plan import Evaluation
from naon.evaluation.predicting import run_model
from naon.evaluation.predictions import align, read_predictions, write_predictions
from naon.evaluation.summary import Summary, summarise
from naon.evaluation.trials import Progress, Run, Trial, read_trials
from naon.storage.locate import local_folder

_MODEL_FILES = ("config.json", "tokenizer.json", "*.safetensors")


def evaluate(plan: Evaluation, progress: Progress = lambda *_: None) -> Summary:
    _check_outputs(plan)
    stored = list(read_predictions(plan.predictions)) if plan.predictions else []
    trials, skipped = read_trials(plan, stored)
    # The rival goes first, so that a mistake in naming it costs no long run.
    rival = _rival(plan, plan.against, trials, progress) if plan.against else None
    if plan.predictions:
        run = align(plan, plan.predictions, stored, trials)
    elif plan.llm:
        run = run_llm(plan, trials, progress)
    else:
        run = run_model(plan.engine, trials, plan.decoder, progress, bool(plan.report))
    if plan.save_predictions:
        write_predictions(run.predictions, plan.save_predictions.resolve())
    summary = summarise(run, skipped, rival)
    summary["run"] |= {"file": plan.file, "seed": plan.seed}
    if plan.report:
        from naon.evaluation.report import write_report

        write_report(plan.report.resolve(), summary, trials, run.predictions, plan.benchmark)
    return summary


def _rival(plan: Evaluation, name: str, trials: list[Trial], progress: Progress) -> Run:
    if not plan.rival_is_model:
        return align(plan, name, read_predictions(name), trials)
    ours = plan.engine
    engine = Engine(name, ours.device, ours.precision, None if ours.server else ours.workers)
    return run_model(engine, trials, plan.decoder, progress)


def _check_outputs(plan: Evaluation) -> None:
    """Before the run, so that no work is lost."""
    if not (outputs := [path for path in (plan.save_predictions, plan.report) if path]):
        return
    records, models = [plan.file, plan.predictions], [plan.engine.model]
    (models if plan.rival_is_model else records).append(plan.against)
    needed = [plan.engine.ca_file, plan.replies_file if plan.llm else None]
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
