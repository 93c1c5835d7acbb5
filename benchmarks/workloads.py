"""The input files that the speed benchmark times, built from the corpora's training splits."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from naon.corpus.compression import zstd
from naon.corpus.passages import read_documents

# About 1,000 tokens.
PAGE_CHARACTERS = 4_500


@dataclass(frozen=True)
class Workload:
    name: str
    command: str
    file: Path
    documents: list[list[str]]


def _take(corpora: Path, file: str, count: int) -> list[list[str]]:
    return [sentences for _, sentences in islice(read_documents(str(corpora / file)), count)]


def _listed(name: str, documents: list[list[str]], folder: Path) -> Workload:
    file = folder / f"{name}-{len(documents)}.jsonl"
    records = ({"id": index, "sentences": found} for index, found in enumerate(documents))
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return Workload(name, "order", file, documents)


def abstracts(corpora: Path, count: int, folder: Path) -> Workload:
    return _listed("abstracts", _take(corpora, "open/arxiv_cs/train.jsonl.xz", count), folder)


def stories(corpora: Path, count: int, folder: Path) -> Workload:
    return _listed("stories", _take(corpora, "benchmarks/roc/train.jsonl.xz", 4 * count), folder)


def pages(corpora: Path, count: int, folder: Path) -> Workload:
    """Raw text in paragraphs, in a zstd file, for `naon score`."""
    paragraphs = iter(_take(corpora, "open/wikipedia/train.jsonl.xz", 8 * count))
    documents, lines = [], []
    for index in range(max(1, count // 4)):
        sentences: list[str] = []
        text = ""
        while len(text) < PAGE_CHARACTERS:
            paragraph = next(paragraphs)
            sentences += paragraph
            text += " ".join(paragraph) + "\n\n"
        documents.append(sentences)
        lines.append(json.dumps({"id": index, "text": text}) + "\n")
    file = folder / f"pages-{len(documents)}.jsonl.zst"
    file.write_bytes(zstd.compress("".join(lines).encode()))
    return Workload("pages", "score", file, documents)


WORKLOADS = {"abstracts": abstracts, "stories": stories, "pages": pages}
