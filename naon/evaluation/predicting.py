"""A model's predictions, with what its score matrices show before matching."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from naon.engine import Engine
from naon.errors import DocumentError, NaonError
from naon.evaluation.trials import Prediction, Progress, Run, Trial, answered, twins
from naon.manifest import Manifest
from naon.matching import POSITION, Floats
from naon.options import Decoder
from naon.tasks.order import decode_orders
from naon.tasks.task import Excerpt, WholeDocumentTask
from naon.text.document import Document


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
        for trial, result in pipeline.run(task, (Document(one.shown, one) for one in trials)):
            if isinstance(result, DocumentError):
                raise NaonError(f"document {trial.id or len(answers) + 1}: {result}")
            answers.append(result)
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
