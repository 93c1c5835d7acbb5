"""Finding a table's header and delimiter in a file's first lines."""

import csv
import re
from dataclasses import dataclass
from itertools import islice

from naon.corpus.fields import DEFAULT_FIELDS, find_name
from naon.corpus.plain import ends_sentence, share

NUMBERED = re.compile(r"\s*(?:input)?sentence[ _]?(\d{1,4})\s*", re.IGNORECASE)
_DELIMITERS = ",\t;|"
# In a table of one column, no character parts the cells.
_NO_DELIMITER = "\x1f"
# Reports and spreadsheets put a title above the header.
_TITLE_LINES = 10
_SAMPLED_ROWS = 20


@dataclass(frozen=True)
class Header:
    delimiter: str
    skipped: int = 0
    """How many lines that aren't blank lie above it."""
    padded: bool = False
    """Whether a space follows each delimiter."""
    row_names: bool = False
    """Whether each row starts with a cell that has no title, as R writes them."""
    certain: bool = False
    """Whether it shows a table even in a file that isn't named as one."""


def find_header(filled: list[str], field: str | None, tabbed: bool) -> Header | None:
    """The first row that names the document's column, among lines that aren't blank."""
    headers = [
        header
        for index in range(min(len(filled), _TITLE_LINES))
        for delimiter in ("\t,;|" if tabbed else _DELIMITERS)
        if (header := _header_at(filled, index, delimiter, field))
    ]
    # A title such as "Text" or "Sound, images, text" gives way to a plainer header below it.
    return min(headers, key=lambda h: h.padded or h.delimiter == _NO_DELIMITER, default=None)


def _header_at(filled: list[str], index: int, delimiter: str, field: str | None) -> Header | None:
    line = filled[index]
    reader = csv.reader(filled[index:], delimiter=delimiter, skipinitialspace=True)
    cells = next(reader)
    named = any(find_name(cells, name) for name in ((field,) if field else DEFAULT_FIELDS))
    if not named and not any(map(NUMBERED.fullmatch, cells)):
        return None
    width, rows = len(cells), list(islice(reader, _SAMPLED_ROWS))
    if index and not _are_names(cells):
        above = csv.reader(filled[:index], delimiter=delimiter)
        # Under a full row, this is a row of data that happens to hold the word.
        if any(sum(map(bool, row)) >= width for row in above):
            return None
    if width == 1:
        return Header(_NO_DELIMITER, index)
    padded = line.count(f"{delimiter} ") == width - 1
    row_names = (
        line.startswith('"')
        and all(len(row) == width + 1 for row in rows)
        and any(row[-1] for row in rows)
        and filled[index + 1].startswith('"')
    )
    fitting = share(rows, lambda row: len(row) == width if padded else len(row) > 1)
    certain = index == 0 and _are_names(cells) and (fitting >= 0.5 or not (rows or padded))
    return Header(delimiter, index, padded, row_names, certain)


def guess_header(first: str, tabbed: bool) -> Header | None:
    """The first row, unless it is a document in a TSV file."""
    if not tabbed:
        return Header(max(_DELIMITERS, key=first.count))
    return Header("\t") if _are_names(first.split("\t")) else None


def _are_names(cells: list[str]) -> bool:
    prose = any(ends_sentence(cell) or len(cell.split()) > 4 for cell in cells)
    return not prose and not cells[0].isdecimal()
