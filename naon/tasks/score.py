"""How well does a document read in the order given? `naon.scoring` says how that is judged."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import repeat
from typing import Any, ClassVar

import numpy as np

from naon.errors import UsageError, option
from naon.manifest import Manifest
from naon.matching import Floats
from naon.matching.calibration import renumber
from naon.options import check_positive
from naon.results import Score
from naon.scoring.judges import Window, judge, windows
from naon.scoring.verdict import outlier, verdict, without_repeats
from naon.tasks.task import Excerpt, Task, count_truncated, given_orders
from naon.tasks.view import Row, View
from naon.text.document import Document
from naon.text.splitting import Span

BANDS = 10
_Part = tuple[Excerpt, Window, tuple[float, ...]]
"""With the verdict's weights, which are those of the model that read it."""


@dataclass(frozen=True)
class ScoreTask(Task[_Part, Score]):
    name = "score"
    result_type = Score
    abstains = True
    on_request: ClassVar = {"transitions": "transitions", "outlier": "transitions"}
    rewrites = False

    max_windows: int | None = None
    transitions: bool = False
    min_score: float | None = None
    drop_unscored: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(option("max_windows"), self.max_windows)
        if (least := self.min_score) is not None and not (
            isinstance(least, int | float) and 0 <= least <= 1
        ):
            raise UsageError(f"{option('min_score')} is {least!r}; it runs from 0 to 1")

    def view(self, result: Score, given: list[str]) -> View:
        if result.score is None or (weakest := result.weakest) is None:
            return View("no score" if len(given) > 1 else "no score: fewer than two sentences", [])
        rows = []
        listed = [None, *(result.transitions or ())] if self.transitions else []
        for index, chance in enumerate(listed):
            mark = "" if chance is None else f"{chance:.2f}"
            mark += " outlier" if index == result.outlier else ""
            weak = chance is not None and chance < 0.5
            rows.append(Row(index, mark, given[index], "notable" if weak else "quiet"))
        around = [
            Row(weakest - 1, "", given[weakest - 1]),
            Row(weakest, "weakest", given[weakest], "notable"),
        ]
        why = f": {result.reason.replace('_', ' ')}" if result.reason else ""
        return View(f"score {result.score:.2f}{why}", rows or around)

    def outdated(self, result: Score, earlier: Mapping[str, Any]) -> set[str]:
        return {each.name for each in fields(Score)} - {"truncated"}

    def drops(self, result: Score) -> str | None:
        if result.score is None:
            return "unscored" if self.drop_unscored else None
        return (result.reason or "out_of_order") if result.score < (self.min_score or 0) else None

    def counted(self, result: Score) -> list[str]:
        band = "unscored" if result.score is None else f"histogram {band_of(result.score)}"
        return [band, result.reason] if result.reason else [band]

    def summary(self, counts: Counter[str]) -> list[str]:
        unscored, least = counts["unscored"], self.min_score
        if least is None:
            return [f"{unscored:,} unscored"] if unscored else []
        low = counts["dropped"] - unscored * self.drop_unscored
        phrases = [f"{low:,} dropped below {least:g}"]
        if unscored or self.drop_unscored:
            fate = "dropped" if self.drop_unscored else "kept"
            phrases.append(f"{unscored:,} unscored and {fate}")
        return phrases

    def histogram(self, counts: Counter[str]) -> dict[str, int]:
        return {
            f"{band / BANDS:.1f}-{(band + 1) / BANDS:.1f}": counts[f"histogram {band}"]
            for band in range(BANDS)
        }

    def requests(self, document: Document[Any]) -> list[Span]:
        return windows(len(document.sentences), self.max_windows)

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterator[_Part]:
        judged = judge(
            manifest.calibration,
            renumber(scores, given_orders(excerpts)),
            [excerpt.texts for excerpt in excerpts],
            np.array([excerpt.start == 0 for excerpt in excerpts]),
        )
        return zip(excerpts, judged, repeat(manifest.calibration.verdict))

    def result(self, document: Document[Any], parts: list[_Part]) -> Score:
        if not parts:
            return Score(None, None, transitions=[] if self.transitions else None)
        excerpts, judged, (weights, *_) = zip(*parts, strict=True)
        texts, starts = [each.texts for each in excerpts], [each.start for each in excerpts]
        read = list(without_repeats(texts, judged))
        score, reason = verdict(weights, texts, read)
        transitions = {
            index: chance
            for start, window in zip(starts, read, strict=True)
            for index, chance in enumerate((window.follows * window.prose).tolist(), start + 1)
        }
        weakest = min(transitions, key=transitions.__getitem__)
        span = document.spans[weakest] if document.spans else None
        found = Score(score, weakest, span, count_truncated(excerpts), reason=reason)
        if not self.transitions:
            return found
        places = range(1, len(document.sentences))
        listed = [round(transitions[k], 4) if k in transitions else None for k in places]
        return replace(found, transitions=listed, outlier=outlier(starts, read))


def band_of(score: float | None) -> int:
    return -1 if score is None else min(int(score * BANDS), BANDS - 1)
