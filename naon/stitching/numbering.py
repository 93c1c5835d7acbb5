"""What a document's own numbers say of its pieces' order: pages, sections, figures, equations."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from naon.matching import Floats
from naon.stitching.parts import CAPTION, Part
from naon.text.labels import ROMAN

# Log odds that of two neighbours in a series, the lower comes first.
PAGE_WEIGHT, OTHER_WEIGHT = 9.0, 4.5
_SECTION = re.compile(r"(\d{1,2}|[IVX]+(?=\.))((?:\.\d{1,2})*)\.?\s+[A-Z][A-Za-z]")
_TITLE = re.compile(r"[\w ,:’'-]{3,60}(?<![\d,:])")
# One that follows a word only refers to an equation.
_EQUATION = re.compile(r"(?:^|(?<![a-z]{2})\s)\((\d{1,2}(?:\.\d{1,2})?)\)$")

Number = tuple[int, ...]


def precedence(pieces: Sequence[Sequence[Part]]) -> Floats:
    """[n, n]: what an order gains if piece i comes anywhere before piece j."""
    series: dict[str, set[tuple[Number, int]]] = defaultdict(set)
    for index, parts in enumerate(pieces):
        for part in parts:
            for name, number in _numbers(part):
                series[name].add((number, index))
    gains = np.zeros((len(pieces), len(pieces)))
    for name, found in series.items():
        # A number that comes twice is from a table of contents, a list, or another document.
        copies = Counter(number for number, _ in found)
        rising = sorted(one for one in found if copies[one[0]] == 1)
        steps = {(i, j) for (a, i), (b, j) in pairwise(rising) if i != j and b[0] - a[0] <= 2}
        # A countdown or a changelog falls all the way.
        if name == "page" or len(steps) < 2 or any(i < j for i, j in steps):
            for step in steps:
                gains[step] += PAGE_WEIGHT if name == "page" else OTHER_WEIGHT
    return gains


def _numbers(part: Part) -> Iterator[tuple[str, Number]]:
    """Each after the name of its series."""
    if part.folio is not None:
        yield "page", (part.folio,)
    elif (found := CAPTION.match(part.text)) and (number := _digits(found[0])):
        yield part.text[:3].lower(), number
    elif part.role == "body":
        found, title = _SECTION.match(part.text), part.text.partition(" ")[2]
        if found and (found[2] or (_TITLE.fullmatch(title) and not _digits(title))):
            roman = () if found[1].isdigit() else (ROMAN.get(found[1].lower(), 0),)
            yield "section", roman + _digits(found[0])
        for line in part.lines:
            if found := _EQUATION.search(line):
                yield "equation", _digits(found[1])


def _digits(text: str) -> Number:
    return tuple(map(int, re.findall(r"\d{1,9}", text)))
