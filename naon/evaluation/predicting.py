"""A model's predictions, with what its score matrices show before matching."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from naon.engine import Engine
from naon.errors import DocumentError, NaonError
from naon.evaluation.trials import Prediction, Progress, Run, Trial, answered, twins
from naon.matching import POSITION, Floats
from naon.options import Decoder
from naon.tasks.order import decode_orders
from naon.tasks.pipeline import Pipeline, Request


def run_model(
    engine: Engine,
    trials: Sequence[Trial],
    decoder: Decoder | None,
    progress: Progress,
    keep_positions: bool = False,
) -> Run:
    """The time covers tokenizing, the model and matching, after one document to warm up."""
    source = f"{engine.server_model} on Triton" if engine.server else engine.model or "default"
    with engine.open() as orderer:
        pipeline, manifest = orderer._pipeline, orderer._pipeline.backend.manifest
        chosen = decoder or manifest.decoder
        list(_answers(pipeline, trials[:1], chosen, False))
        answers: list[Prediction] = []
        start = time.perf_counter()
        for request in _answers(pipeline, trials, chosen, keep_positions):
            answers.append(_prediction(request, len(answers)))
            progress(source, len(answers), len(trials))
        seconds = time.perf_counter() - start
    details = {"system": manifest.system, "fingerprint": manifest.fingerprint, "decoder": chosen}
    return Run(source, answers, seconds, details)


def repeats(choices: Sequence[int], sentences: Sequence[str]) -> int:
    """How many of the positions' choices find no copy of their sentence left."""
    kind = np.array(twins(sentences))
    chosen, copies = (np.bincount(k, minlength=len(kind)) for k in (kind[list(choices)], kind))
    return int((chosen - copies).clip(min=0).sum())


def _answers(
    pipeline: Pipeline, trials: Sequence[Trial], decoder: str, keep_positions: bool
) -> Iterator[Request[Trial]]:
    manifest = pipeline.backend.manifest

    def decode(scores: Floats, requests: list[Request[Trial]]) -> Iterator[Prediction]:
        orders, confidences = decode_orders(manifest, scores, decoder)
        for request, position, order, confidence in zip(
            requests, scores[:, POSITION], orders, confidences.tolist(), strict=True
        ):
            trial = request.tag
            truth = np.array(trial.shuffle)[request.ranks]
            repeated, heat = None, None
            if manifest.positions:
                repeated = repeats(truth[position.argmax(axis=1)].tolist(), trial.sentences)
                if keep_positions:
                    heat = np.exp(position[:, truth.argsort()]).astype(np.float16)
            yield replace(
                answered(trial, truth[order].tolist()),
                confidence=confidence,
                repeats=repeated,
                truncated=len(request.truncated),
                positions=heat,
            )

    return pipeline.run((Request(trial, trial.shown) for trial in trials), decode)


def _prediction(request: Request[Trial], index: int) -> Prediction:
    if isinstance(request.answer, DocumentError):
        raise NaonError(f"document {request.tag.id or index + 1}: {request.answer}")
    return request.answer
