"""The metrics. Each is a ratio of two sums over documents, so one bootstrap serves them all."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from naon.evaluation.trials import Prediction
from naon.matching import Floats

HEADLINE = {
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
}
ANALYSIS = {
    "within_1": "Within 1 position",
    "within_2": "Within 2 positions",
    "within_3": "Within 3 positions",
    "mismatch_rate": "Answers that were no permutation",
    "truncation_rate": "Sentences truncated",
    "calibration_error": "Confidence: calibration error",
    "confidence_auroc": "Confidence: AUROC",
}
LABELS = HEADLINE | ANALYSIS


def shown(name: str, value: float, sign: str = "") -> str:
    """As papers print it: τ and AUROC as they are, and the rest as percentages."""
    return f"{value:{sign}.3f}" if name in ("tau", "confidence_auroc") else f"{value:{sign}.1%}"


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
