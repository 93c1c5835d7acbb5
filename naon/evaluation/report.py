"""`naon eval --report`: one HTML page that loads nothing and runs nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from naon.evaluation import published
from naon.evaluation.metrics import kendall_tau
from naon.evaluation.summary import Summary, caption, cell, tables, warnings
from naon.evaluation.trials import Prediction, Trial
from naon.storage.atomic import replacing
from naon.text.tokenizing import normalise

EXAMPLES = 3
FURTHEST = 8
"""Displacements from this one up share a bar."""


def write_report(
    path: Path,
    summary: Summary,
    trials: Sequence[Trial],
    predictions: Sequence[Prediction],
    benchmark: str | None,
) -> None:
    benchmark = benchmark or published.recognise(trial.sentences for trial in trials)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["normalise"] = normalise
    page = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8")).render(
        summary=summary,
        caption=caption(summary),
        warnings=warnings(summary),
        tables=tables(summary),
        cell=cell,
        benchmark=published.NAMES.get(benchmark or ""),
        published=published.published(benchmark) if benchmark else [],
        displacement=displacement(predictions),
        examples=_examples(trials, predictions),
    )
    with replacing(path) as partial:
        partial.write_text(page, "utf-8", errors="replace")


def displacement(predictions: Sequence[Prediction]) -> dict[str, float]:
    """The share of sentences at each distance from their true position."""
    moves = np.concatenate([np.abs(p.order - np.arange(len(p.order))) for p in predictions])
    shares = np.bincount(moves.clip(max=FURTHEST)) / len(moves)
    return {f"{k}+" if k == FURTHEST else str(k): share for k, share in enumerate(shares.tolist())}


class _Example(NamedTuple):
    trial: Trial
    prediction: Prediction
    tau: float

    @property
    def heat(self) -> list[tuple[int, int, float]] | None:
        """The cells that would be visible: position, sentence and probability."""
        if (matrix := self.prediction.positions) is None:
            return None
        return [(k, j, float(matrix[k, j])) for k, j in np.argwhere(matrix >= 0.005).tolist()]


def _examples(
    trials: Sequence[Trial], predictions: Sequence[Prediction]
) -> dict[str, list[_Example]]:
    """The documents of highest and lowest τ. Among equals the longest shows most."""
    taus = (kendall_tau(prediction.order) for prediction in predictions)
    found = sorted(map(_Example, trials, predictions, taus), key=lambda e: -len(e.trial.shuffle))
    found.sort(key=lambda example: -example.tau)
    count = min(EXAMPLES, (len(found) + 1) // 2)
    worst = sorted(found[count:], key=lambda example: example.tau)[:EXAMPLES]
    return {"Best": found[:count]} | ({"Worst": worst} if worst else {})
