"""`naon eval`'s options, and which of them go together. docs/evaluation.md describes each."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from naon.corpus.choices import DEFAULT_READING, Reading
from naon.corpus.compression import format_suffix
from naon.corpus.sources import FORMATS
from naon.engine import Engine
from naon.errors import UsageError
from naon.evaluation.prompts import Prompt, Style
from naon.options import MAX_SENTENCES, Decoder, Measured, check_positive
from naon.storage.cache import cache_folder


@dataclass(frozen=True)
class Evaluation:
    file: str | None = None
    engine: Engine = field(default_factory=Engine)
    task: Measured = "order"
    reading: Reading = DEFAULT_READING
    seed: int = 0
    limit: int | None = None
    min_sentences: int = 2
    max_sentences: int = MAX_SENTENCES

    predictions: str | None = None
    against: str | None = None
    decoder: Decoder | None = None
    save_predictions: Path | None = None
    report: Path | None = None
    benchmark: str | None = None
    overwrite: bool = False

    llm: str | None = None
    llm_model: str | None = None
    llm_prompt: Prompt = "P3"
    llm_input: Style = "dict"
    llm_cache: Path | None = None
    llm_max_tokens: int | None = None

    min_confidence: float | None = None
    verify: bool | None = None

    rating_field: str | None = None
    group_field: str | None = None
    label_field: str | None = None
    good_label: str | None = None
    min_score: float = 0.5

    def __post_init__(self) -> None:
        others = (self.predictions, self.llm)
        for_order = (*others, self.against, self.decoder, self.save_predictions, self.report)
        rated = self._given("rating_field", "group_field")
        labelled = self._given("label_field", "good_label")
        asks = self._given("llm_model", "llm_prompt", "llm_input", "llm_cache", "llm_max_tokens")
        if sum(map(bool, (self.engine.model or self.engine.server, *others))) > 1:
            raise UsageError("give one of --model, --server, --predictions and --llm")
        if not (self.file or self.predictions):
            raise UsageError("give a FILE of documents in their true order, or --predictions")
        if self.rival_is_model and not self.file:
            raise UsageError("--against a model needs a FILE")
        if self.decoder and any(others) and not self.rival_is_model:
            raise UsageError("--decoder needs --model or --server")
        if self.llm:
            check_positive("--timeout", self.engine.timeout)
        elif asks:
            raise UsageError("the --llm-... options need --llm URL")
        if self.task != "order" and any(for_order):
            raise UsageError(
                f"--task {self.task} measures one model or server, and writes no files"
            )
        if self.task != "repair" and self._given("min_confidence"):
            raise UsageError("--min-confidence needs --task repair")
        if self.task not in ("repair", "insert") and self._given("verify"):
            raise UsageError("--verify and --no-verify need --task repair or insert")
        if self.task != "score" and (rated or labelled or self._given("min_score")):
            raise UsageError("the options for ratings, labels and --min-score need --task score")
        if self.task == "score" and self._given("min_sentences", "max_sentences"):
            raise UsageError("--task score reads documents of any length")
        if rated and labelled:
            raise UsageError("give the options for ratings or those for labels, not both")
        if not 0 <= self.min_score <= 1:
            raise UsageError("--min-score runs from 0 to 1")
        if self.benchmark and not self.report:
            raise UsageError("--benchmark needs --report")
        if self.benchmark and self.limit:
            raise UsageError(
                "published figures are for a whole split; give --benchmark or --limit, not both"
            )

    def _given(self, *options: str) -> bool:
        return any(getattr(self, name) not in (getattr(Evaluation, name), "") for name in options)

    @property
    def rival_is_model(self) -> bool:
        name = self.against
        if not name or os.path.isdir(name):
            return bool(name)
        return not (os.path.exists(name) or format_suffix(name) in FORMATS)

    @property
    def replies_file(self) -> Path:
        return self.llm_cache or cache_folder() / "llm.sqlite"
