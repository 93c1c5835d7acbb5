"""Measure the score with `naon eval --task score`, on web pages, ratings and damaged text.

    python benchmarks/scoring.py CORPORA [--model fast] [--only crawl summeval]

Make choices with `--split val`, which takes one half of SummEval's articles and the validation
text of the open corpora. `crawl` has no such half: it is only for measuring.
"""

import argparse
import json
import lzma
import tempfile
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

from tables import table
from texts import corpora_folder, documents

from naon.engine import Engine
from naon.evaluation.plan import Evaluation
from naon.evaluation.scoring import evaluate_score, score_table
from naon.text.damage import Draft, shuffled
from naon.text.splitting import split

Record = dict[str, Any]
PAGE_SENTENCES = 8
LONG = (
    "web_digitalgov", "web_engineering", "long_blog_18f", "long_wikipedia_core",
    "long_memoir_fiction",
)  # fmt: skip


def measured(chosen: argparse.Namespace, records: list[Record], limit: int | None = None) -> Record:
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "in.jsonl")).write_text("\n".join(map(json.dumps, records)))
        return evaluate_score(
            Evaluation(str(file), Engine(chosen.model), task="score", limit=limit)
        )


def show(title: str, found: Record) -> None:
    ((header, *rows),) = score_table(found).values()
    table(title, header, rows)


def read(chosen: argparse.Namespace, name: str, split: str) -> list[Record]:
    with lzma.open(chosen.corpora / name / f"{split}.jsonl.xz") as file:
        return list(map(json.loads, file))


def crawl(chosen: argparse.Namespace) -> None:
    rng, pages = Random(0), []
    for record in read(chosen, "benchmarks/crawl", "val"):
        sentences = [record["text"][start:end] for start, end in split(record["text"])]
        pages.append({"sentences": sentences, "kind": record["kind"]})
        if record["kind"] == "article":
            draft = shuffled(Draft.of(sentences), rng)
            pages.append({"sentences": draft.sentences, "kind": "shuffled"})
    long = [page for page in pages if len(page["sentences"]) >= PAGE_SENTENCES]
    show(f"Web pages of {PAGE_SENTENCES} sentences or more", measured(chosen, long))


def summeval(chosen: argparse.Namespace) -> None:
    records = read(chosen, "benchmarks/summeval", "val")
    half = sorted({record["group"] for record in records})[chosen.split == "test" :: 2]
    show("SummEval", measured(chosen, [record for record in records if record["group"] in half]))


def paragraphs(chosen: argparse.Namespace) -> None:
    records = read(chosen, "open/wikipedia", chosen.split)
    show("Wikipedia's paragraphs", measured(chosen, records, limit=250))


def lengths(chosen: argparse.Namespace) -> None:
    corpora = [documents(chosen.corpora, f"open/{name}", chosen.split) for name in LONG]
    kinds, rows = ["clean", "shuffled", "spliced"], []
    for n in (2, 3, 5, 8, 16, 32):
        texts = chain(*([d[:n] for d in own if len(d) >= n][: chosen.texts] for own in corpora))
        found = measured(chosen, [{"sentences": text} for text in texts])
        kept = (f"{found['damage'][kind]['kept']:.0%}" for kind in kinds)
        rows.append([str(n), str(found["documents"]), *kept])
    table("Open texts cut to length: the share kept", ["Sentences", "Documents", *kinds], rows)


def main() -> None:
    parts = {part.__name__: part for part in (crawl, summeval, paragraphs, lengths)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--texts", type=int, default=40, help="from each corpus, for `lengths`")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args()
    for name in chosen.only:
        parts[name](chosen)


if __name__ == "__main__":
    main()
