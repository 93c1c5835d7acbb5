"""Test documents made from the corpora: long ones, joined from passages."""

from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

from naon.corpus.passages import read_documents

Document = list[str]
# The open corpora whose ids say which passages come from one text.
CONTINUOUS = ("wikipedia", "fiction_pd", "fairytaleqa", "openstax", "storybooks", "wikinews")


def corpora_folder(name: str) -> Path:
    """The type of a benchmark's CORPORA argument."""
    if not any((Path(name) / part).is_dir() for part in ("open", "benchmarks", "languages")):
        raise SystemExit(f"no corpora in {name}; they aren't published (see docs/corpora.md)")
    return Path(name)


def documents(corpora: Path, name: str, split: str) -> list[Document]:
    return [found for _, found in read_documents(str(corpora / name / f"{split}.jsonl.xz"))]


def texts(corpora: Path, name: str, split: str) -> Iterator[list[Document]]:
    """Each text's passages, in order. The corpora leave some passages out."""
    passages = read_documents(str(corpora / "open" / name / f"{split}.jsonl.xz"))
    for _, group in groupby(passages, key=lambda passage: passage[0].rpartition("-")[0]):
        yield [sentences for _, sentences in group]


def spread(corpora: Path, split: str, sentences: int, count: int) -> list[list[Document]]:
    """Up to `count` texts at least this long, with each corpus taking its turn."""
    long = [
        [text for text in texts(corpora, name, split) if sum(map(len, text)) >= sentences]
        for name in CONTINUOUS
    ]
    turns = ((turn, text) for found in long for turn, text in enumerate(found))
    return [text for _, text in sorted(turns, key=lambda pair: pair[0])][:count]


def openings(corpora: Path, split: str, sentences: int, count: int) -> list[Document]:
    return [list(chain(*text))[:sentences] for text in spread(corpora, split, sentences, count)]
