"""The metrics, and how sure each is. Most are a ratio of two sums over documents."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from naon.evaluation.trials import Prediction
from naon.matching import Floats

ANALYSIS = {
    "within_1": "Within 1 position",
    "within_2": "Within 2 positions",
    "within_3": "Within 3 positions",
    "mismatch_rate": "Answers that were no permutation",
    "truncation_rate": "Sentences truncated",
    "calibration_error": "Confidence: calibration error",
    "confidence_auroc": "Confidence: AUROC",
}
LABELS = {
    "accuracy": "Accuracy, over sentences",
    "accuracy_macro": "Accuracy, over documents",
    "pmr": "Perfect match ratio (PMR)",
    "tau": "Kendall's τ",
    "rouge_s": "Rouge-S",
    "lcs": "Longest common subsequence",
    "head": "First sentence right",
    "tail": "Last sentence right",
    "prr": "Documents with a repeat (PRR)",
    "msrr": "Repeated sentences (mSRR)",
} | ANALYSIS
RESAMPLES = 2000
CONFIDENCE_BINS = 10


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float]
    """The 95% percentile interval."""


def shown(name: str, value: float, sign: str = "") -> str:
    """As papers print it: τ and AUROC as they are, and the rest as percentages."""
    plain = name.startswith("tau") or name == "confidence_auroc"
    return f"{value:{sign}.3f}" if plain else f"{value:{sign}.1%}"


def kendall_tau(order: Sequence[int]) -> float:
    inversions = sum(earlier > later for earlier, later in combinations(order, 2))
    return 1 - 4 * inversions / (len(order) * (len(order) - 1))


def longest_common_subsequence(order: Sequence[int]) -> int:
    """Against the true order, that is the longest increasing subsequence."""
    lowest_ends: list[int] = []
    for position in order:
        length = bisect_left(lowest_ends, position)
        lowest_ends[length : length + 1] = [position]
    return len(lowest_ends)


def is_perfect(prediction: Prediction) -> bool:
    return not prediction.mismatch and prediction.order == sorted(prediction.order)


def _terms(prediction: Prediction) -> dict[str, tuple[float, float]]:
    """What one document adds to each metric's numerator and denominator."""
    order, n = prediction.order, len(prediction.order)
    moves = [abs(place - position) for place, position in enumerate(order)]
    tau = kendall_tau(order)
    terms: dict[str, tuple[float, float]] = {
        "accuracy": (moves.count(0), n),
        "accuracy_macro": (moves.count(0) / n, 1),
        "pmr": (is_perfect(prediction), 1),
        "tau": (tau, 1),
        # The share of pairs in the right order.
        "rouge_s": ((1 + tau) / 2, 1),
        "lcs": (longest_common_subsequence(order), n),
        "head": (moves[0] == 0, 1),
        "tail": (moves[-1] == 0, 1),
    }
    if prediction.repeats is not None:
        terms |= {"prr": (prediction.repeats > 0, 1), "msrr": (prediction.repeats / n, 1)}
    terms |= {f"within_{k}": (sum(move <= k for move in moves), n) for k in (1, 2, 3)}
    terms["mismatch_rate"] = (prediction.mismatch, 1)
    if prediction.truncated is not None:
        terms["truncation_rate"] = (prediction.truncated, n)
    return terms


def tabulate(predictions: Sequence[Prediction]) -> dict[str, Floats]:
    """[documents, 2] for each metric that all these predictions have."""
    rows = list(map(_terms, predictions))
    names = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: np.array([row[name] for row in rows], np.float64) for name in names}


def bootstrap(
    names: list[str], statistic: Callable[[Floats], Floats], documents: int
) -> dict[str, Estimate]:
    """`statistic` takes how often each document was drawn. NaNs are left out."""
    # SciPy refuses a sample of one, and warns of figures that never vary.
    indices = np.arange(documents) if documents > 1 else np.zeros(2, int)
    with warnings.catch_warnings(action="ignore"):
        drawn = stats.bootstrap(
            (indices,),
            lambda draw: statistic(np.bincount(draw.astype(int), minlength=documents) * 1.0),
            n_resamples=RESAMPLES,
            batch=100,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
    return {
        name: Estimate(float(value), tuple(np.nanpercentile(row, [2.5, 97.5]).tolist()))
        for name, value, row in zip(names, statistic(np.ones(documents)), drawn, strict=True)
        if not np.isnan(value)
    }


def estimate_ratios(table: dict[str, Floats]) -> dict[str, Estimate]:
    """`table` is as `tabulate` gives it."""
    above, below = np.stack(list(table.values())).T.copy()
    return bootstrap(list(table), lambda weights: weights @ above / (weights @ below), len(above))


def paired_test(
    ours: dict[str, Floats], theirs: dict[str, Floats]
) -> dict[str, tuple[Estimate, float]]:
    """Ours less theirs on the same documents, with a two-sided p-value, for each shared metric."""
    gaps: dict[str, Floats] = {k: ours[k] - theirs[k] * [1, 0] for k in ours if k in theirs}
    return {k: (found, _p_value(gaps[k][:, 0])) for k, found in estimate_ratios(gaps).items()}


def _p_value(gaps: Floats) -> float:
    """If the systems were alike, each gap's sign would be a coin toss. Equal gaps go together."""
    sizes, kind, counts = np.unique(np.abs(gaps), return_inverse=True, return_counts=True)
    rng = np.random.default_rng(0)
    test = stats.monte_carlo_test(
        np.bincount(kind, np.sign(gaps)),
        lambda size: 2.0 * rng.binomial(counts, 0.5, size) - counts,
        lambda signs, axis: np.abs(signs @ sizes).round(9),
        alternative="greater",
        batch=100,
    )
    return float(test.pvalue)


def estimate_confidence(predictions: Sequence[Prediction]) -> dict[str, Estimate]:
    """Expected calibration error, and AUROC.

    Short documents are easier, so length alone would earn a good AUROC. This one counts only pairs
    of a right and a wrong order of the same length, and is absent if there is no such pair.
    """
    if any(prediction.confidence is None for prediction in predictions):
        return {}
    confidence = np.array([prediction.confidence for prediction in predictions], np.float64)
    right = np.array(list(map(is_perfect, predictions)), np.float64)
    lengths = np.array([len(prediction.order) for prediction in predictions])
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    # A level is the documents of one length and confidence. Levels ascend by both.
    levels, level = np.unique(np.column_stack([lengths, confidence]), axis=0, return_inverse=True)
    first, past = (np.searchsorted(levels[:, 0], levels[:, 0], side) for side in ("left", "right"))

    def statistic(weights: Floats) -> Floats:
        error = np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum()
        hits, misses = (np.bincount(level.ravel(), weights * kind) for kind in (right, 1 - right))
        below = np.concatenate([[0], misses.cumsum()])
        pairs = hits @ (below[past] - below[first])
        wins = hits @ (below[:-1] - below[first] + misses / 2)
        return np.array([error, wins / pairs if pairs else np.nan])

    return bootstrap(["calibration_error", "confidence_auroc"], statistic, len(predictions))
