"""Measure the score with `naon eval --task score`, on web pages, ratings and damaged text.

    python benchmarks/scoring.py CORPORA [--model fast] [--only crawl summeval]

`crawl` and `summeval` are each halved, by page or article. `--split val` takes the half that
choices are made on, and `test` the other.
"""

import argparse
import json
import lzma
import tempfile
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tables import table
from texts import corpora_folder, documents, openings

from naon import Orderer
from naon.engine import Engine
from naon.evaluation.job import Evaluation, evaluate_score
from naon.evaluation.scoring import score_table

Record = dict[str, Any]


def show(title: str, chosen: argparse.Namespace, file: Path, limit: int | None = None) -> None:
    found = evaluate_score(Evaluation(str(file), Engine(chosen.model), task="score", limit=limit))
    ((header, *rows),) = score_table(found).values()
    table(title, header, rows)


def show_records(title: str, chosen: argparse.Namespace, records: list[Record]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "in.jsonl")).write_text("\n".join(map(json.dumps, records)))
        show(title, chosen, file)


def show_half(name: str, chosen: argparse.Namespace, source: Callable[[Record], str]) -> None:
    with lzma.open(chosen.corpora / "benchmarks" / name / "val.jsonl.xz") as file:
        records = list(map(json.loads, file))
    half = set(sorted(set(map(source, records)))[chosen.split == "test" :: 2])
    show_records(name, chosen, [record for record in records if source(record) in half])


def crawl(chosen: argparse.Namespace) -> None:
    show_half("crawl", chosen, lambda record: record["id"].rpartition("-")[0])


def summeval(chosen: argparse.Namespace) -> None:
    show_half("summeval", chosen, lambda record: record["group"])


def paragraphs(chosen: argparse.Namespace) -> None:
    file = chosen.corpora / f"open/wikipedia/{chosen.split}.jsonl.xz"
    show("Wikipedia's paragraphs", chosen, file, limit=250)


def texts(chosen: argparse.Namespace) -> None:
    found = openings(chosen.corpora, chosen.split, 12, 150)
    show_records("Texts of 12 sentences", chosen, [{"sentences": text} for text in found])


def lengths(chosen: argparse.Namespace) -> None:
    names = ("long_wikipedia_core", "long_memoir_fiction")
    found = (documents(chosen.corpora, f"open/{name}", chosen.split) for name in names)
    books = list(chain(*([d[:40] for d in texts if len(d) >= 40][:8] for texts in found)))
    rows = []
    with Orderer.from_pretrained(chosen.model) as orderer:
        for n in (2, 5, 10, 40):
            parts = (book[k : k + n] for book in books for k in range(0, 40, n))
            scores = np.array([result.score for result in orderer.score_many(parts)])
            figures = f"{np.median(scores):.2f}", f"{np.mean(scores >= 0.5):.0%}"
            rows.append([str(n), str(len(scores)), *figures])
    table("The same texts, cut to length", ["Sentences", "Documents", "Median", "Kept"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (crawl, summeval, paragraphs, texts, lengths)}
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
