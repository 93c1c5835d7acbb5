"""Corpus documents set in two columns, with hyphens, headings, headers, captions and footnotes."""

import io
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import pyphen
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

FONT, SIZE, SMALL, LEADING = "Times-Roman", 10, 8, 12
WIDTH, GUTTER, MARGIN, INDENT = 220, 16, 50, 12
ROWS = 24
_HYPHENS = pyphen.Pyphen(lang="en_US", left=2, right=3)


@dataclass
class Line:
    text: str
    first: bool = False
    """Of its paragraph."""
    last: bool = False
    goes_on: bool = False
    """Whether its sentence goes on in the next line."""
    heading: bool = False
    size: int = SIZE


def wrap(sentences: list[str], size: int = SIZE) -> list[Line]:
    lines = [Line("", first=True, size=size)]
    for sentence in sentences:
        for count, word in enumerate(sentence.split()):
            line = lines[-1]
            room = WIDTH - INDENT * line.first - stringWidth(f"{line.text} ", FONT, size)
            if stringWidth(word, FONT, size) > room and line.text:
                fitting = (cut for cut in _cuts(word) if stringWidth(cut[0], FONT, size) <= room)
                start, word = next(fitting, ("", word))
                line.text, line.goes_on = f"{line.text} {start}".strip(), bool(start or count)
                lines.append(line := Line("", size=size))
            line.text = f"{line.text} {word}".strip()
    lines[-1].last = True
    return lines


def _cuts(word: str) -> Iterator[tuple[str, str]]:
    if found := re.fullmatch(r"(.+\w-)(\w.+)", word):
        yield found[1], found[2]
    elif found := re.fullmatch(r"([A-Za-z]+)(\W*)", word):
        yield from ((f"{start}-", rest + found[2]) for start, rest in _HYPHENS.iterate(found[1]))


def body_lines(sentences: list[str], paragraphs: list[int], chance: random.Random) -> list[Line]:
    """One paragraph in four gets a heading, made of two of its words."""
    lines = []
    for start, end in pairwise([*paragraphs, len(sentences)]):
        words = re.findall(r"\b[a-z]{6,}\b", " ".join(sentences[start:end]))
        if len(words) > 1 and chance.random() < 0.25:
            title = " and ".join(chance.sample(words, 2)).capitalize()
            lines.append(Line(title, last=True, heading=True))
        lines += wrap(sentences[start:end])
    return lines


def columns_of(lines: list[Line], others: list[str], chance: random.Random) -> list[list[Line]]:
    """One column in five starts with a caption, and one in five ends with a footnote."""
    columns: list[list[Line]] = []
    while lines:
        number = len(columns) + 1
        above, below = (
            wrap([mark + chance.choice(others)], SMALL) if chance.random() < 0.2 else []
            for mark in (f"Figure {number}: ", f"{number}")
        )
        room = ROWS - len(above) - len(below)
        columns.append(above + lines[:room] + below)
        lines = lines[room:]
    return columns


def pdf_of(columns: list[list[Line]], across: bool) -> bytes:
    """With `across`, the file draws each row of the page in turn, and not each column."""
    height = 2 * MARGIN + (ROWS + 3) * LEADING
    canvas = Canvas(file := io.BytesIO(), (2 * (MARGIN + WIDTH) + GUTTER, height))
    for page in range(0, len(columns), 2):
        canvas.setFont(FONT, SMALL)
        canvas.drawString(MARGIN, height - 25, "Readings in Two Columns")
        drawn = []
        for side, column in enumerate(columns[page : page + 2]):
            y = height - MARGIN
            for before, line in pairwise([column[0], *column]):
                y -= LEADING + 6 * (line.heading or line.size != before.size)
                drawn.append((y, MARGIN + side * (WIDTH + GUTTER), line))
        for y, x, line in sorted(drawn, key=lambda one: -one[0]) if across else drawn:
            spare = WIDTH - INDENT * line.first - stringWidth(line.text, FONT, line.size)
            stretch = 0 if line.last else min(spare / max(line.text.count(" "), 1), 6)
            canvas.setFont(FONT, line.size)
            canvas.drawString(x + INDENT * line.first, y, line.text, wordSpace=stretch)
        canvas.setFont(FONT, SMALL)
        canvas.drawString(MARGIN + WIDTH, 20, str(page // 2 + 1))
        canvas.showPage()
    canvas.save()
    return file.getvalue()
