"""A step for datatrove's pipelines. It needs datatrove, which NAON doesn't install."""

from functools import cached_property
from math import nan
from typing import Any

from datatrove.data import Document
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.writers.disk_base import DiskWriter

from naon.errors import DocumentError, UsageError
from naon.options import check_positive
from naon.orderer import Orderer

__all__ = ["OrderFilter"]

_Verdict = bool | tuple[bool, str]


class OrderFilter(BaseFilter):
    """Writes each document's score to `metadata["order_score"]`, and drops the low ones.

    Args:
        min_score: The lowest score to keep.
        model: As for `Orderer.from_pretrained`. It is loaded in each worker.
        exclusion_writer: Takes the dropped documents.
        label_only: Keep every document, and only write its score.
        drop_unscored: Also drop documents of fewer than two sentences, whose score is NaN.
        server: A Triton server to use instead of `model`, as for `Orderer.connect`.
        max_windows: As for `Orderer.score`.
        batch_size: Documents that are scored together.
        workers: Cores for each of datatrove's tasks, or with `server`, requests in flight.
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
    ) -> None:
        if not isinstance(min_score, int | float) or not 0 <= min_score <= 1:
            raise UsageError(f"min_score is {min_score!r}; it runs from 0 to 1")
        check_positive("batch_size", batch_size)
        check_positive("max_windows", max_windows)
        super().__init__(exclusion_writer, batch_size=batch_size)
        self.min_score, self.model = min_score, model
        self._label_only, self._drop_unscored = label_only, drop_unscored
        self._server, self._max_windows, self._workers = server, max_windows, workers

    @cached_property
    def orderer(self) -> Orderer:
        if self._server:
            return Orderer.connect(self._server, workers=self._workers)
        return Orderer.from_pretrained(self.model, workers=self._workers)

    def __getstate__(self) -> dict[str, Any]:
        # datatrove copies a step for each task, and a copy loads its model only if it runs.
        return {name: value for name, value in vars(self).items() if name != "orderer"}

    def filter(self, doc: Document) -> _Verdict:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Document]) -> list[_Verdict]:
        texts = [doc.text for doc in batch]
        results = self.orderer.score_many(texts, on_error="keep", max_windows=self._max_windows)
        verdicts: list[_Verdict] = []
        for doc, result in zip(batch, results, strict=True):
            failed = isinstance(result, DocumentError)
            score = getattr(result, "score", None)
            # A Parquet writer takes its types from the first document, and None has no type.
            doc.metadata["order_score"] = nan if score is None else score
            doc.metadata["order_foreign"] = getattr(result, "foreign", False)
            doc.metadata["order_error"] = str(result) if failed else ""
            if failed or self._label_only:
                verdicts.append(True)
            elif score is None:
                verdicts.append(not self._drop_unscored or (False, "unscored"))
            else:
                verdicts.append(score >= self.min_score or (False, "out_of_order"))
        return verdicts
