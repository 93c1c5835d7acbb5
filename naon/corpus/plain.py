"""Text files: a document is a paragraph, a line, or the whole file."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from naon.corpus.records import BOM, EOS, Kind, Origin, Record, decoded, encoded, is_blank
from naon.text.labels import upward_labels
from naon.text.markdown import switches

_FULL_STOP = re.compile(r"""[.!?…]["'”’)\]]*\s*$""")
_INNER_STOP = re.compile(r"""[.!?]["'”’)]*[^\S\t]+\S""")
_NUMBER = re.compile(r"^(?:(?:\w+ )?[\d.]+|[A-Za-z]|[ivx]+|[IVX]+)\.\s")
# What stands before a tab in a list or a transcript: 1. • (a) iv. Step 2 Ann:
_LABEL = re.compile(
    r"\s*+(?:[\W\d]{1,30}?|\(?\w{1,4}\)|[a-z]\.|[ivx]+\.|\w{1,9} ?\d+\.?|.{1,20}:)\t"
)


def ends_sentence(text: str) -> bool:
    return bool(_FULL_STOP.search(text[-20:]))


def share(items: Sequence[Any], test: Callable[[Any], object]) -> float:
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


def is_jumble(filled: list[str]) -> bool:
    """Labelled lines of one sentence each are one document, even with blank lines between."""
    labels = upward_labels(filled)
    return bool(labels) and not share([*map(str.removeprefix, filled, labels)], _INNER_STOP.search)


def read_plain(
    lines: Iterator[bytes], origin: Origin, kind: Kind, whole: bool = False, separator: str = ""
) -> Iterator[Record]:
    """A document a line, a paragraph or, with `whole`, the file. `separator` parts sentences."""
    first, source, ended, off = 0, bytearray(), False, False
    for number, line in enumerate(lines, 1):
        blank = len(line) <= origin.limit and is_blank(decoded(line))
        if first and ended and not blank:
            yield _record(origin, first, bytes(source), kind, separator)
            first, source = 0, bytearray()
        if len(source) <= origin.limit:
            source += line
        first = first or (0 if blank else number)
        if b"naon" in line.lower() and not separator:
            # All that a marker switches off stays in the marker's document.
            *_, off = off, *switches(decoded(line))
        ended = not (whole or off) and bool(blank or kind == "line")
    if first or kind == "markdown":
        yield _record(origin, 1 if kind == "markdown" else first, bytes(source), kind, separator)


def _record(origin: Origin, line: int, source: bytes, kind: Kind, separator: str) -> Record:
    if len(source) > origin.limit:
        return origin.too_big(line, source.lstrip())._replace(kind=kind)
    text = decoded(source)
    if kind != "markdown":
        lines = [decoded(each).lstrip(BOM) for each in source.splitlines()]
        filled = [index for index, each in enumerate(lines) if not is_blank(each)]
        text = "\n".join(lines[filled[0] : filled[-1] + 1])
    fields: dict[str, Any] = {"text": text}
    if separator:
        fields = {"sentences": [part.strip() for part in text.split(separator) if part.strip()]}
    record = origin.fault(line, encoded(text)) or origin.record(line, fields)
    return record._replace(kind=kind, source=decoded(source))
