"""Plain text: a paragraph a document, or a line a document."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

from naon.corpus.cursor import DamagedFile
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


def _blocks(
    lines: Lines, limit: int, parted_by: Literal["line", "blank", "nothing"]
) -> Iterator[tuple[int, str, str]]:
    """Each document's first line number, its text with LF for line ends, and its source.

    Both stop growing a little past `limit`.
    """
    first, text, source, ended = 0, io.StringIO(), io.StringIO(), False
    try:
        for line in lines:
            bare = _bare(line, limit)
            if first and ended and bare is not None:
                yield first, text.getvalue(), source.getvalue()
                first, text, source = 0, io.StringIO(), io.StringIO()
            if source.tell() <= 3 * limit:
                source.write(line)
            if bare is not None or (first and parted_by == "nothing"):
                if text.tell() <= limit:
                    text.write("\n" * bool(first) + (bare or line.lstrip(BOM).rstrip("\r\n")))
                first = first or lines.number
            ended = parted_by == "line" or (parted_by == "blank" and bare is None)
    except DamagedFile:
        if first and ended:
            yield first, text.getvalue(), source.getvalue()
        raise
    if first:
        yield first, text.getvalue(), source.getvalue()


def _record(origin: Origin, line: int, text: str, source: str, fields: dict[str, object]) -> Record:
    record = origin.fault(line, encoded(text)) or origin.record(line, fields)
    record.source = source if len(text) <= origin.limit else None
    return record


def read_lines(lines: Lines, origin: Origin, separator: str | None) -> Iterator[Record]:
    """A line a document: its sentences between separators or, with None, its text."""
    for line, text, source in _blocks(lines, origin.limit, "line"):
        fields: dict[str, object] = {"text": text}
        if separator is not None:
            fields = {"sentences": [part.strip() for part in text.split(separator) if part.strip()]}
        record = _record(origin, line, text, source, fields)
        record.line_ends = 1
        yield record


def read_paragraphs(lines: Lines, origin: Origin, whole: bool) -> Iterator[Record]:
    """With `whole`, the file is one document, since its paragraphs are what is to be ordered."""
    for line, text, source in _blocks(lines, origin.limit, "nothing" if whole else "blank"):
        text = text if len(text) > origin.limit else text.rstrip("\n")
        yield _record(origin, line, text, source, {"text": text})


def read_markdown(lines: Lines, origin: Origin) -> Iterator[Record]:
    """The file is one document, with every character as it came."""
    held = io.StringIO()
    for line in lines:
        held.write(line)
        if held.tell() > origin.limit:
            break
    record = _record(origin, 1, text := held.getvalue(), text, {"text": text})
    record.markdown = True
    yield record
