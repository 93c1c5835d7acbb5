"""Plain text: a paragraph a document, or a line a document."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from naon.corpus.lines import BOM, Lines, encoded, is_blank
from naon.corpus.records import Origin, Record

EOS = "<eos>"
_FULL_STOP = re.compile(r"""[.!?…]["'”’)\]]*\s*$""")
_INNER_STOP = re.compile(r"""[.!?]["'”’)]*[^\S\t]+\S""")
_NUMBER = re.compile(r"^(?:(?:\w+ )?[\d.]+|[A-Za-z]|[ivx]+|[IVX]+)\.\s")
# What stands before a tab in a list or a transcript: 1. • (a) iv. Step 2 Ann:
_LABEL = re.compile(
    r"\s*+(?:[\W\d]{1,30}?|\(?\w{1,4}\)|[a-z]\.|[ivx]+\.|\w{1,9} ?\d+\.?|.{1,20}:)\t"
)

_Item = TypeVar("_Item")


def ends_sentence(text: str) -> bool:
    return bool(_FULL_STOP.search(text[-20:]))


def share(items: Sequence[_Item], test: Callable[[_Item], object]) -> float:
    return sum(bool(test(item)) for item in items) / max(1, len(items))


def has_eos(filled: list[str]) -> bool:
    return share(filled, lambda line: EOS in line) >= 0.5


def has_labels(filled: list[str]) -> bool:
    return share(filled, _LABEL.match) >= 0.5


def has_tabs(filled: list[str]) -> bool:
    return share(filled, lambda line: "\t" in line.strip()) > 0.5 and not has_labels(filled)


def is_unwrapped(sample: list[str]) -> bool:
    """No one wraps a paragraph so that nearly every line ends where a sentence does."""
    filled = [_NUMBER.sub("", line.strip()) for line in sample if not is_blank(line)]
    return (
        len(filled) > 1
        and not any(map(is_blank, "".join(sample).strip().splitlines()))
        and share(filled, ends_sentence) >= 0.9
        and share(filled, _INNER_STOP.search) > 0.5
    )


def _bare(line: str, limit: int) -> str | None:
    """The line without its end; None if it is blank. What is over `limit` stays so."""
    if len(line) > limit + 2:
        return line
    return None if is_blank(line) else line.lstrip(BOM).rstrip("\r\n")


def read_lines(lines: Lines, origin: Origin, separator: str | None) -> Iterator[Record]:
    """A line a document: its sentences between separators or, with None, its text."""
    for line in lines:
        if (text := _bare(line, origin.limit)) is None:
            continue
        if fault := origin.fault(lines.number, encoded(text)):
            yield fault
        elif separator is None:
            yield origin.record(lines.number, {"text": text})
        else:
            sentences = [piece.strip() for piece in text.split(separator) if piece.strip()]
            yield origin.record(lines.number, {"sentences": sentences})


def read_paragraphs(lines: Lines, origin: Origin, whole: bool) -> Iterator[Record]:
    """With `whole`, the file is one document, since its paragraphs are what is to be ordered."""
    for line in lines:
        if (text := _bare(line, origin.limit)) is None:
            continue
        first, held = lines.number, io.StringIO()
        size = held.write(text)
        for line in lines:
            text = _bare(line, origin.limit)
            if text is None and not whole:
                break
            if size <= origin.limit:
                size += held.write("\n" + (text or line.lstrip(BOM).rstrip("\r\n")))
        text = held.getvalue() if size > origin.limit else held.getvalue().rstrip("\n")
        yield origin.fault(first, encoded(text)) or origin.record(first, {"text": text})
