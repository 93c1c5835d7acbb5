"""A model's predictions, with what its score matrices show before matching."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from naon.engine import Engine
from naon.errors import DocumentError, NaonError
from naon.evaluation.trials import Prediction, Progress, Run, Trial, answered, twins
from naon.manifest import Manifest
from naon.matching import POSITION, Floats
from naon.options import Decoder
from naon.tasks.order import decode_orders
from naon.tasks.pipeline import Pipeline
from naon.tasks.task import Excerpt, Result, Task, WholeDocumentTask
from naon.text.document import Document


def results_of(
    pipeline: Pipeline, task: Task[Any, Result], documents: Iterable[tuple[object, list[str]]]
) -> Iterator[Result]:
    """Each document is a name and its sentences. One that fails stops the run."""
    for name, result in pipeline.run(task, (Document(own, name) for name, own in documents)):
        if isinstance(result, DocumentError):
            raise NaonError(f"document {name}: {result}")
        yield result


def run_model(
    engine: Engine,
    trials: Sequence[Trial],
    decoder: Decoder | None,
    progress: Progress,
    keep_positions: bool = False,
) -> Run:
    """The time covers tokenizing, the model and matching, after one document to warm up."""
    source = f"{engine.server_model} on Triton" if engine.server else engine.model or "default"
    with engine.open() as pipeline:
        manifest = pipeline.manifest
        task = _Predicting(decoder=decoder, keep_positions=keep_positions)
        list(pipeline.run(task, [Document(trials[0].shown, trials[0])]))
        answers: list[Prediction] = []
        start = time.perf_counter()
        for answer in results_of(pipeline, task, ((trial, trial.shown) for trial in trials)):
            answers.append(answer)
            progress(source, len(answers), len(trials))
        seconds = time.perf_counter() - start
    chosen = decoder or manifest.decoder
    details = {"system": manifest.system, "fingerprint": manifest.fingerprint, "decoder": chosen}
    return Run(source, answers, seconds, details)


def repeats(choices: Sequence[int], sentences: Sequence[str]) -> int:
    """How many of the positions' choices find no copy of their sentence left."""
    kind = np.array(twins(sentences))
    chosen, copies = (np.bincount(k, minlength=len(kind)) for k in (kind[list(choices)], kind))
    return int((chosen - copies).clip(min=0).sum())


@dataclass(frozen=True, kw_only=True)
class _Predicting(WholeDocumentTask[Prediction]):
    """For documents whose tag is their `Trial`."""

    decoder: str | None
    keep_positions: bool

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[Prediction]:
        orders, confidences = decode_orders(manifest, scores, self.decoder)
        for excerpt, position, order, confidence in zip(
            excerpts, scores[:, POSITION], orders, confidences.tolist(), strict=True
        ):
            trial: Trial = excerpt.document.tag
            truth = np.array(trial.shuffle)[excerpt.ranks]
            repeated, heat = None, None
            if manifest.positions:
                repeated = repeats(truth[position.argmax(axis=1)].tolist(), trial.sentences)
                if self.keep_positions:
                    heat = np.exp(position[:, truth.argsort()]).astype(np.float16)
            yield replace(
                answered(trial, truth[order].tolist()),
                confidence=confidence,
                repeats=repeated,
                truncated=len(excerpt.truncated),
                positions=heat,
            )
