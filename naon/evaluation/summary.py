"""Predictions → the object that `naon eval --json` prints, from which every display is made."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from naon.evaluation import metrics
from naon.evaluation.metrics import ANALYSIS, LABELS, Estimate, estimate_ratios, tabulate
from naon.evaluation.trials import Run
from naon.matching import Floats

Summary = dict[str, Any]
Tables = dict[str, list[list[str]]]
"""A summary as text, by title. Each table's first row is its header."""
LENGTH_BOUNDS = (1, 3, 5, 7, 10, 16, 32, 64, 128, 256)


def summarise(run: Run, skipped: int = 0, rival: Run | None = None) -> Summary:
    """docs/evaluation.md describes the keys. `rival` must have answered the same documents."""
    table = tabulate(run.predictions)
    lengths = np.array([len(prediction.order) for prediction in run.predictions])
    estimates = estimate_ratios(table) | metrics.estimate_confidence(run.predictions)
    summary = figures(len(lengths), estimates)
    summary["over_ten"] = _part(table, lengths > 10)
    summary["by_length"] = [
        {"sentences": [low + 1, high], **part}
        for low, high in pairwise([*LENGTH_BOUNDS, int(lengths.max())])
        if (part := _part({"tau": table["tau"]}, (low < lengths) & (lengths <= high)))
    ]
    summary["run"] = {
        "source": run.source,
        **run.details,
        "sentences": int(lengths.sum()),
        "skipped": skipped,
        "seconds": run.seconds,
        "documents_per_second": len(lengths) / run.seconds if run.seconds else None,
    }
    if rival:
        tests = metrics.paired_test(table, tabulate(rival.predictions))
        differences = {
            name: {"difference": gap.value, "interval": list(gap.interval), "p_value": p}
            for name, (gap, p) in tests.items()
        }
        summary["against"] = {"source": rival.source, "differences": differences}
    return summary


def figures(documents: int, estimates: dict[str, Estimate]) -> Summary:
    headline = {name: found.value for name, found in estimates.items() if name not in ANALYSIS}
    analysis = {name: found.value for name, found in estimates.items() if name in ANALYSIS}
    intervals = {name: list(found.interval) for name, found in estimates.items()}
    more = {"analysis": analysis} if analysis else {}
    return {"documents": documents, **headline, **more, "intervals": intervals}


def _part(table: dict[str, Floats], chosen: Any) -> Summary | None:
    if not chosen.any():
        return None
    return figures(int(chosen.sum()), estimate_ratios({k: v[chosen] for k, v in table.items()}))


def with_interval(name: str, value: float, interval: Sequence[float], sign: str = "") -> str:
    low, high = (metrics.shown(name, bound, sign).removesuffix("%") for bound in interval)
    return f"{metrics.shown(name, value, sign)} [{low}, {high}]"


def cell(part: Summary, name: str) -> str:
    """One figure as text, or a dash if it wasn't measured."""
    if name not in part["intervals"]:
        return "–"
    value = part["analysis"][name] if name in ANALYSIS else part[name]
    return with_interval(name, value, part["intervals"][name])


def tables(summary: Summary) -> Tables:
    parts = {f"All ({summary['documents']:,})": summary}
    if long := summary["over_ten"]:
        parts[f"Over ten sentences ({long['documents']:,})"] = long
    measured, by_length = [["Documents", *parts]], [["Sentences", "Documents", "τ"]]
    for name in summary["intervals"]:
        measured.append([LABELS[name], *(cell(part, name) for part in parts.values())])
    for part in summary["by_length"]:
        fewest, most = part["sentences"]
        by_length.append([f"{fewest}–{most}", f"{part['documents']:,}", cell(part, "tau")])
    found = {"Metrics": measured, "τ by length": by_length}
    if against := summary.get("against"):
        found[f"Against {against['source']}"] = tests = [["Metric", "This less that", "p"]]
        for name, test in against["differences"].items():
            gap = with_interval(name, test["difference"], test["interval"], "+")
            tests.append([LABELS[name], gap, f"{test['p_value']:.4f}"])
    return found


def caption(summary: Summary) -> str:
    run = summary["run"]
    noun = "document" if summary["documents"] == 1 else "documents"
    text = f"{summary['documents']:,} {noun}, {run['sentences']:,} sentences"
    if run["seconds"]:
        text += f", in {run['seconds']:,.1f} s ({run['documents_per_second']:,.2f} a second)"
    return f"{text}. Brackets hold 95% bootstrap intervals."


def warnings(summary: Summary) -> list[str]:
    """What a reader of the headline figures must also know."""
    skipped, documents = summary["run"]["skipped"], summary["documents"]
    mismatches = round(summary["analysis"]["mismatch_rate"] * documents)
    cut = summary["run"].get("cut_short", 0)
    notes = {
        f"left out {skipped:,} of {skipped + documents:,} documents, for being under "
        "--min-sentences or over --max-sentences": skipped,
        f"{mismatches:,} of {documents:,} answers were no permutation; none counts as perfect, "
        "and the sentences that they left out follow in shuffled order": mismatches,
        f"{cut:,} of {documents:,} replies were cut short; --llm-max-tokens gives more room": cut,
    }
    return [note for note, count in notes.items() if count]
