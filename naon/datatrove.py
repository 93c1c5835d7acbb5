"""A step for datatrove's pipelines. It needs datatrove, which NAON doesn't install."""

from dataclasses import replace
from functools import cached_property
from math import nan
from typing import Any

from datatrove.data import Document
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.writers.disk_base import DiskWriter

from naon.errors import DocumentError
from naon.options import check_positive
from naon.orderer import Orderer
from naon.tasks.score import ScoreTask

__all__ = ["OrderFilter"]

_Verdict = bool | tuple[bool, str]


class OrderFilter(BaseFilter):
    """Writes each document's score to `metadata["order_score"]`, and drops the low ones.

    Args:
        min_score: The lowest score to keep.
        model: As for `Orderer.from_pretrained`. It is loaded in each worker.
        exclusion_writer: Takes the dropped documents.
        label_only: Keep every document, and only write its score.
        drop_unscored: Also drop those whose score is NaN: too short, or in another language.
        server: A Triton server to use instead of `model`, as for `Orderer.connect`.
        max_windows: As for `Orderer.score`.
        batch_size: Documents that are scored together.
        workers: Cores for each of datatrove's tasks, or with `server`, requests in flight.
        device: As for `Orderer.from_pretrained`. Without it, the tasks take the GPUs in turn.
    """

    name = "Sentence order"

    def __init__(
        self,
        min_score: float = 0.5,
        model: str = "fast",
        exclusion_writer: DiskWriter | None = None,
        *,
        label_only: bool = False,
        drop_unscored: bool = False,
        server: str | None = None,
        max_windows: int | None = None,
        batch_size: int = 512,
        workers: int = 1,
        device: str | None = None,
    ) -> None:
        check_positive("batch_size", batch_size)
        super().__init__(exclusion_writer, batch_size=batch_size)
        self.min_score, self.model, self._label_only = min_score, model, label_only
        self._task = ScoreTask(
            max_windows=max_windows, min_score=min_score, drop_unscored=drop_unscored
        )
        self._server, self._workers, self._device, self._rank = server, workers, device, 0

    @cached_property
    def orderer(self) -> Orderer:
        if self._server:
            return Orderer.connect(self._server, workers=self._workers)
        import torch

        gpus = torch.cuda.device_count()
        device = self._device or (f"cuda:{self._rank % gpus}" if gpus else None)
        return Orderer.from_pretrained(self.model, device=device, workers=self._workers)

    def run(self, data: Any, rank: int = 0, world_size: int = 1) -> Any:
        self._rank = rank
        return super().run(data, rank, world_size)

    def __getstate__(self) -> dict[str, Any]:
        # datatrove copies a step for each task, and a copy loads its model only if it runs.
        return {name: value for name, value in vars(self).items() if name != "orderer"}

    def filter(self, doc: Document) -> _Verdict:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Document]) -> list[_Verdict]:
        texts, task = [doc.text for doc in batch], replace(self._task, min_score=self.min_score)
        results = self.orderer.score_many(texts, on_error="keep", max_windows=task.max_windows)
        verdicts: list[_Verdict] = []
        for doc, result in zip(batch, results, strict=True):
            failed = isinstance(result, DocumentError)
            score = getattr(result, "score", None)
            # A Parquet writer takes its types from the first document, and None has no type.
            doc.metadata["order_score"] = nan if score is None else score
            doc.metadata["order_foreign"] = getattr(result, "foreign", False)
            doc.metadata["order_error"] = str(result) if failed else ""
            reason = None if failed or self._label_only else task.drops(result)
            verdicts.append(reason is None or (False, reason))
        return verdicts
