"""A PDF's text as blocks, about one to a paragraph, in the order that the file draws them."""

import ctypes
import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Any

from naon.errors import DocumentError
from naon.extras import require
from naon.text.blocks import Block, Box

# PDFium can't be used by two threads at once, even on different files.
_LOCK = threading.Lock()
# PDFium's code for a hyphen at the end of a line.
_HYPHEN = 2
# A file may draw a line of each column in turn, so a line can continue any of the last few blocks.
_OPEN_BLOCKS = 4


@dataclass
class _Line:
    """Measured along its own direction of writing, which is `turn` right angles from the page's."""

    turn: int
    left: float
    right: float
    base: float
    size: float
    text: str = ""
    glyphs: list[tuple[float, float]] = field(default_factory=list)
    """The size and the baseline of each."""

    def reaches(self, other: "_Line", ems: float) -> bool:
        """Whether the other stands beside it, after a gap of at most so many ems."""
        em = max(self.size, other.size)
        level = self.turn == other.turn and abs(self.base - other.base) < 0.7 * em
        return level and -2 * em < other.left - self.right < ems * em

    def take(self, other: "_Line", space: str) -> None:
        if other.size >= self.size:
            self.base, self.size = other.base, other.size
        self.text += space + other.text
        self.right = max(self.right, other.right)
        self.glyphs += other.glyphs


def text_blocks(data: bytes) -> list[str]:
    """Each is a `Block`. Raises `DocumentError` for a file that is damaged, locked or scanned."""
    pdfium = require("pypdfium2", "pdf")
    blocks: list[str] = []
    try:
        with _LOCK, pdfium.PdfDocument(data) as pages:
            for number, page in enumerate(pages, 1):
                with closing(page):
                    blocks += _blocks(number, _lines(_runs(pdfium.raw, page.get_textpage())))
    except pdfium.PdfiumError as error:
        raise DocumentError(f"this PDF can't be read: {error}") from None
    if not blocks:
        raise DocumentError("this PDF has no text; if it is a scan, run OCR first (ocrmypdf does)")
    return blocks


def _runs(raw: Any, page: Any) -> list[_Line]:
    """Stretches of a line, with no gap as wide as a gutter."""
    matrix, box, x, y = raw.FS_MATRIX(), raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    runs: list[_Line] = []
    space = ""
    for index in range(page.count_chars()):
        code = raw.FPDFText_GetUnicode(page, index)
        character = "-" if code == _HYPHEN else chr(min(code, 0x10FFFF))
        if character.isspace() or character < " ":
            space = " " if character in " \t\n\xa0" or character > "\xff" else space
            continue
        raw.FPDFText_GetMatrix(page, index, matrix)
        raw.FPDFText_GetLooseCharBox(page, index, box)
        raw.FPDFText_GetCharOrigin(page, index, x, y)
        size = abs(raw.FPDFText_GetFontSize(page, index)) * math.hypot(matrix.c, matrix.d)
        turn = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
        origin = complex(x.value, y.value) * (-1j) ** turn
        left, base = origin.real, -origin.imag
        width = abs(box.top - box.bottom if turn % 2 else box.right - box.left)
        glyph = _Line(turn, left, left + width, base, size, character, [(size, base)])
        if runs and runs[-1].reaches(glyph, 0.8):
            runs[-1].take(glyph, space)
        else:
            runs.append(glyph)
        space = ""
    return runs


def _lines(runs: list[_Line]) -> list[_Line]:
    """A gap is a gutter, and no wide space, if it ends at the same place in several rows."""
    beside = (
        b for a, b in pairwise(runs) if a.reaches(b, 6) and min(len(a.text), len(b.text)) > 15
    )
    gutters = [x for x, rows in Counter(round(run.left) for run in beside).items() if rows > 2]
    lines = runs[:1]
    for run in runs[1:]:
        last = lines[-1]
        if last.reaches(run, 6) and not any(last.right < x < run.left + 1 for x in gutters):
            last.take(run, " ")
        else:
            lines.append(run)
    for line in lines:
        # Neither an initial letter nor indices and small capitals set the line's size.
        line.size, line.base = sorted(line.glyphs)[len(line.glyphs) * 3 // 4]
        line.text = line.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return lines


def _blocks(page: int, lines: list[_Line]) -> Iterator[Block]:
    long = sorted(
        (line for line in lines if len(line.text) > 25), key=lambda line: round(line.left)
    )
    steps = [(b.base - a.base) / b.size for a, b in pairwise(long) if b.size]
    spacings = Counter(round(step, 1) for step in steps if 0.9 < step < 3)
    spacing = max(spacings, key=spacings.__getitem__, default=1.2)
    groups: list[list[_Line]] = []
    for line in lines:
        group = next((g for g in groups[: -_OPEN_BLOCKS - 1 : -1] if _fits(g, line, spacing)), [])
        if not group:
            groups.append(group)
        group.append(line)
    turns = Counter(line.turn for line in lines for _ in line.text)
    for group in groups:
        first, size = group[0], median(line.size for line in group)
        left, right = min(line.left for line in group), max(line.right for line in group)
        upright = turns[first.turn] == max(turns.values())
        box = Box(page, left, first.base - 0.8 * size, right, group[-1].base, size * upright)
        indent = "  " * (first.left - left > 0.6 * size)
        yield Block.at(box, indent + "\n".join(line.text for line in group))


def _fits(group: list[_Line], line: _Line, spacing: float) -> bool:
    """Whether the line is the next of this paragraph."""
    last, em = group[-1], line.size
    runs_on = line.text[0].islower() or last.text[-1] in "-,"
    leeway = 2 if runs_on and len(last.text) > 40 and last.text[-1] not in ".:" else 1
    below = 0.5 * em < line.base - last.base < (spacing + 0.25 * leeway) * em
    alike = line.turn == last.turn and abs(last.size - em) < 0.06 * leeway * em
    if not (below and alike and line.left < last.right and last.left < line.right):
        return False
    indented = len(group) > 1 and line.left - last.left > 0.6 * em
    short = max(line.right, group[0].right) - last.right > (len(line.text.split()[0]) + 3) * em / 2
    return runs_on or not (short or (indented and last.text[-1] in ".?!:”"))
