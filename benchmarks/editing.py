"""Measure `repair` and `insert` on several kinds of text, and how `repair`'s time grows.

python benchmarks/editing.py CORPORA [--model fast] [--only repair insert discoeval scaling]
"""

import argparse
import json
import lzma
import time
from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np
from tables import table
from texts import corpora_folder, documents

from naon import Orderer
from naon.engine import Engine
from naon.evaluation.job import Evaluation, evaluate_edits

PARAGRAPHS = ("wikinews", "recipes_wikibooks", "advice_stackexchange", "wikipedia")
LONG = ("long_wikipedia_core", "long_memoir_fiction")
MOST_PARAGRAPHS, MOST_LONG = 400, 40


def _row(chosen: argparse.Namespace, name: str, figures: list[str], **options: Any) -> list[str]:
    file = str(chosen.corpora / "open" / name / f"{chosen.split}.jsonl.xz")
    found = evaluate_edits(Evaluation(file, Engine(chosen.model), **options))
    cells = (
        "{:.2f} [{:.2f}, {:.2f}]".format(found[figure], *found["intervals"][figure])
        for figure in figures
    )
    return [name, str(found["documents"]), *cells]


def repair(chosen: argparse.Namespace) -> None:
    figures = ["unchanged", "restored", "made_worse", "tau_before", "tau_after"]
    long = {"min_sentences": 25, "max_sentences": 60, "limit": MOST_LONG}
    rows = [_row(chosen, n, figures, task="repair", limit=MOST_PARAGRAPHS) for n in PARAGRAPHS]
    rows += [_row(chosen, name, figures, task="repair", **long) for name in LONG]
    table("repair", ["Text", "Documents", *figures], rows)


def insert(chosen: argparse.Namespace) -> None:
    options = {"task": "insert", "min_sentences": 4, "max_sentences": 8, "limit": MOST_PARAGRAPHS}
    rows = [_row(chosen, name, ["accuracy", "chance"], **options) for name in PARAGRAPHS]
    table(
        "insert, in paragraphs of 4 to 8 sentences", ["Text", "Documents", "Right", "Chance"], rows
    )


def discoeval(chosen: argparse.Namespace) -> None:
    with lzma.open(chosen.corpora / "benchmarks/discoeval_sp/val.jsonl.xz") as file:
        items = list(map(json.loads, file))
    taken = [item["sentences"].pop(item["moved"]) for item in items]
    right = defaultdict(list)
    with Orderer.from_pretrained(chosen.model) as orderer:
        results = orderer.insert_many((item["sentences"] for item in items), taken)
        for item, result in zip(items, results, strict=True):
            for group in ("all", item["group"]):
                right[group].append(result.index == item["moved"])
    rows = [[group, str(len(found)), f"{np.mean(found):.3f}"] for group, found in right.items()]
    table("DiscoEval's sentence positions", ["Domain", "Items", "Right"], rows)


def scaling(chosen: argparse.Namespace) -> None:
    sentences = list(chain(*documents(chosen.corpora, "benchmarks/roc_cased", "val")))
    with Orderer.from_pretrained(chosen.model) as orderer:

        def seconds(start: int, count: int) -> float:
            before = time.process_time()
            orderer.repair(" ".join(sentences[start : start + count]))
            return time.process_time() - before

        seconds(0, 100)
        first, long, again = seconds(0, 1000), seconds(0, 10_000), seconds(9000, 1000)
    print(f"10,000 sentences take {2 * long / (first + again):.1f} times the CPU time of 1,000.")


def main() -> None:
    parts = {part.__name__: part for part in (repair, insert, discoeval, scaling)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args()
    for name in chosen.only:
        parts[name](chosen)


if __name__ == "__main__":
    main()
