"""Measure `repair`, `insert` and `order --verify`, without the verifier and with it.

python benchmarks/editing.py CORPORA MARKDOWN [--model fast] [--only paragraphs files insert order]

MARKDOWN is a folder of published Markdown files, from other projects than fit_edits.py was given.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import faulty
import numpy as np
from faulty import Case
from tables import table
from texts import corpora_folder

from naon import Orderer
from naon.evaluation.editing import offered
from naon.evaluation.metrics import kendall_tau

Figures = Iterator[tuple[str, dict[str, float]]]
"""For each document, the name of its row and what was measured on it."""


def _kind(case: Case) -> str:
    return "Markdown" if case.source == "markdown" else "Corpora"


def repair(orderer: Orderer, cases: list[Case], verify: bool) -> Figures:
    for case in cases:
        result = orderer.repair(case.content, markdown=case.is_markdown, verify=verify)
        right = [
            sentence for _, sentence in sorted(zip(result.order, result.sentences, strict=True))
        ]
        if case.mend is None:
            figures = {"unchanged": not result.moves, "no suggestion": not result.suggestions}
        else:
            a, b, c = case.mend
            right[a:c] = right[b:c] + right[a:b]
            mended = result.sentences == right
            figures = {"mended": mended, "or suggested": right in offered(result)}
            figures["changed wrongly"] = bool(result.moves) and not mended
        yield f"{_kind(case)}, fault: {case.fault}", figures


def insert(orderer: Orderer, cases: list[Case], verify: bool) -> Figures:
    for case in cases:
        if case.mend is None and 3 <= (n := len(rest := list(case.content))) <= 8:
            place = sum(map(len, rest)) % n
            result = orderer.insert(rest, rest.pop(place), verify=verify)
            for row in ("All", case.source):
                yield row, {"right": result.index == place, "by chance": 1 / n}


def order(orderer: Orderer, cases: list[Case], verify: bool) -> Figures:
    for case in cases:
        if case.mend is None and 3 <= (n := len(case.content)) <= 7:
            result = orderer.order(case.content, verify=verify)
            figures = {"tau": kendall_tau(result.order), "perfect": result.order == list(range(n))}
            for row in ("All", case.source):
                yield row, figures | {"confidence": result.confidence}


def report(title: str, measure: Callable[[bool], Figures], settings: Iterable[bool]) -> None:
    rows = []
    for verify in settings:
        found, start = defaultdict(list), time.process_time()
        for row, figures in measure(verify):
            found[row].append(figures)
        for row, own in found.items():
            means = (f"{name} {np.mean([one[name] for one in own]):.3f}" for name in own[0])
            rows.append([row, str(verify), str(len(own)), ", ".join(means)])
        rows.append(["~CPU seconds", str(verify), "", f"{time.process_time() - start:.0f}"])
    table(title, ["Text", "Verifier", "Documents", "Means"], sorted(rows))


def main() -> None:
    parts = {
        "paragraphs": (repair, faulty.paragraphs),
        "files": (repair, faulty.files),
        "insert": (insert, faulty.paragraphs),
        "order": (order, faulty.paragraphs),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("markdown", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--no-verify", action="store_true", help="Measure only without it.")
    parser.add_argument("--share", type=float, default=1.0, help="of the corpora's cases")
    chosen = parser.parse_args()
    with Orderer.from_pretrained(chosen.model) as orderer:
        for name in chosen.only:
            measure, source = parts[name]
            cases = list(source(chosen.corpora, chosen.markdown, chosen.split, chosen.share))
            settings = [False] if chosen.no_verify else [False, True]
            report(name, partial(measure, orderer, cases), settings)


if __name__ == "__main__":
    main()
