"""Pieces cut into parts: a paragraph, or what a piece has of one, a heading, a running header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from naon.text.blocks import Box
from naon.text.sentence_ends import LIST_MARKER

STOP = re.compile(r"([.!?…。！？][\"'”’»)\]]*)(?:(?<!\d\.)\d{1,2}|\[[\d, –-]+\]|[*∗†‡¹²³⁴-⁹]+)?$")
"""A sentence's last mark, and any note mark after it."""
WORD = re.compile(r"[^\W\d_]+")
HEADING = re.compile(r"(?:\d{1,2}(?:\.\d{1,2})*\.?|[A-Z](?:\.\d)*\.|[IVX]+\.)\s+[A-Z]")
CAPTION = re.compile(
    r"(?i:fig(?:ure|\.)?|tab(?:le|\.)|listing|algorithm|scheme|plate|chart|exhibit) ?"
    r"(?:[A-Z]?\d+(?:[.-]\d+)?[a-z]?|[IVX]+)(?:\s*[:|—]|\.?\s+(?:[–-] )?[A-Z]|\.\s+\(a\)|$)"
)
NOTE_MARK = re.compile(r"\d{1,2}(?:[A-Z][a-z ]|\s?https?:)|[∗†‡¹²³⁴-⁹]\s?\w|\*[A-Z][^*]*$")
UNFINISHED = re.compile(r"(?:[a-z]{2}-| (?:the|an|of|in|to|and|or|by|for|with|that|as|on|from))$")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬆ": "st"})
_SURROGATE = re.compile("[\ud800-\udfff]")
# Fewer characters in a line than this don't tell how wide its column is.
_NARROWEST = 20


@dataclass(eq=False)
class Part:
    piece: int
    lines: list[str]
    box: Box | None
    indented: bool
    full: bool | None
    """Whether its last line reaches the margin; None where the lines don't tell."""
    role: Literal["body", "note", "furniture"] = "body"
    """A note is a caption, a footnote or a float. Furniture is a header or a page number."""
    folio: int | None = None
    """The page number that it holds."""

    @cached_property
    def text(self) -> str:
        return " ".join(self.lines)

    @cached_property
    def stopped(self) -> bool:
        return STOP.search(self.text[-40:]) is not None

    @cached_property
    def lower(self) -> bool:
        """Whether it starts as no sentence does."""
        text = self.text.lstrip("(“‘\"'")
        return (text[:1].islower() or text[:1] in ",;)") and not LIST_MARKER.match(self.text)

    @cached_property
    def prose(self) -> bool:
        """Whether it is running text, unlike a heading, a formula or a table's cell."""
        words = self.text.split()
        plain = sum(word.strip(",.;:").isalpha() and word.islower() for word in words)
        if self.stopped:
            return plain >= 0.25 * len(words) or len(words) > 20
        wordy = plain >= max(5, 0.3 * len(words)) and not (self.heading and len(words) < 14)
        return wordy or bool(UNFINISHED.search(self.text[-8:]))

    @property
    def scrap(self) -> bool:
        """Whether it has no words to go by, as a bit of a formula hasn't."""
        return not self.prose and all(len(word) < 4 for word in WORD.findall(self.text))

    @property
    def heading(self) -> bool:
        """Whether it is a numbered one."""
        return len(self.text) < 100 and not self.stopped and bool(HEADING.match(self.text))

    @property
    def size(self) -> float | None:
        return self.box and self.box.size


def read_parts(pieces: Sequence[str], boxes: Sequence[Box | None]) -> list[Part]:
    texts = [_SURROGATE.sub("\ufffd", piece).translate(_LIGATURES) for piece in pieces]
    usual = _width([line for text in texts for line in text.strip().splitlines()[:-1]])
    parts = []
    for index, (text, box) in enumerate(zip(texts, boxes, strict=True)):
        lines = text.splitlines()
        width = _width(lines) if len(lines) > 3 else usual
        # A PDF's blocks were already cut at their paragraphs, by better evidence.
        for group in [lines] if box and box.size is not None else _paragraphs(lines, width):
            if tidy := [" ".join(line.split()) for line in group if line.strip()]:
                full = len(tidy[-1]) > 0.8 * width if width else None
                parts.append(Part(index, tidy, box, _indent(group[0]) > 1, full))
    return parts


def _width(lines: list[str]) -> float:
    """The characters in a full line, or 0 if the text isn't wrapped."""
    lengths = [length for line in lines if (length := len(line.strip())) >= _NARROWEST]
    width = float(np.percentile(lengths, 70)) if lengths else 0
    return width if width < 150 else 0


def _indent(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())


def _paragraphs(lines: list[str], width: float) -> Iterator[list[str]]:
    group: list[str] = []
    for line in lines:
        if group and (not line.strip() or _starts_anew(group, line, width)):
            yield group
            group = []
        if line.strip():
            group.append(line)
    yield group


def _starts_anew(group: list[str], line: str, width: float) -> bool:
    last, text = group[-1].strip(), line.strip()
    stopped = STOP.search(last[-40:]) is not None
    if NOTE_MARK.match(text) or (CAPTION.match(text) and (stopped or ":" in text[:12])):
        return True
    if stopped and (_indent(line) > _indent(group[-1]) + 1 or LIST_MARKER.match(text)):
        return True
    if stopped and text[0].islower() and CAPTION.match(group[0].strip()):
        return True
    if stopped and text[0].isupper() and len(text) < width / 2 and text[-1].isalpha():
        return True
    short = not width or len(last) + len(text.split()[0]) < 0.85 * width
    return short and (stopped or not (text[0].islower() or last[-1] in "-,"))


def turns(before: Part, after: Part) -> bool:
    """Whether the boxes show a new column or page."""
    a, b = before.box, after.box
    return bool(a and b and (a.page != b.page or b.top < a.top))
