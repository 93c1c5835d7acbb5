"""Which lines hold page numbers. A number is content unless it counts along with other pages'."""

import re
from collections import Counter
from collections.abc import Sequence

from naon.text.labels import ROMAN

BARE = re.compile(r"[-–—\s]*((?i:page|p\.) ?)?(\d{1,4}|[ivx]{1,5})(?: ?(?:of|/) ?\d{1,4})?[-–—\s]*")
"""A line that is nothing but what may be a page number."""
_BESIDE_TITLE = re.compile(r"(\d{1,4})\W* (\S+ .*\S)|(\S+ .*[^\s:#=]) \W*(\d{1,4})(?: of \d+)?\W*")
_YEARS = range(1900, 2100)
# Front matter comes before page 1.
_ROMAN_OFFSET = -100

Folio = tuple[int, str]
"""A page number, and the title that shares its line, if any."""


def folios(pages: Sequence[Sequence[str]]) -> list[dict[str, Folio]]:
    """For each page, given as the lines at its edges, those of them that hold its number."""
    read = [{line: found for line in lines if (found := _folio(line))} for lines in pages]
    titles = Counter(title for page in read for title in {title for _, title in page.values()})
    read = [{k: (n, t) for k, (n, t) in page.items() if not t or titles[t] > 1} for page in read]
    numbers = [{number for number, _ in page.values()} for page in read]
    seen = Counter(number for own in numbers for number in own)

    def neighbours(number: int, own: set[int], far: int) -> int:
        near = (number + step for step in range(-far, far + 1) if step)
        return sum(seen[other] > (other in own) for other in near)

    # Some pages have no number, but somewhere two in a row have.
    series = any(neighbours(number, own, 1) for own in numbers for number in own)
    chosen = []
    for page, own in zip(read, numbers, strict=True):
        named = {n for line, (n, _) in page.items() if (bare := BARE.fullmatch(line)) and bare[1]}
        counted = [number for number in sorted(own) if series and neighbours(number, own, 2)]
        best = max(named or counted, key=lambda number: neighbours(number, own, 5), default=None)
        chosen.append({line: folio for line, folio in page.items() if folio[0] == best})
    return chosen


def _folio(line: str) -> Folio | None:
    if found := BARE.fullmatch(line):
        digits, title = found[2], ""
    elif found := _BESIDE_TITLE.fullmatch(line):
        digits, title = found[1] or found[4], found[2] or found[3]
    else:
        return None
    if not digits.isdigit():
        return (ROMAN[digits] + _ROMAN_OFFSET, "") if digits in ROMAN else None
    return None if int(digits) in _YEARS else (int(digits), title)
