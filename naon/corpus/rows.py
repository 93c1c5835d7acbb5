"""A table's lines → its rows of cells. A wrong quote never hides the rows after it."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from naon.corpus.choices import Format
from naon.corpus.cursor import DamagedFile
from naon.corpus.headers import Header
from naon.corpus.lines import BOM, Lines, encoded, is_blank
from naon.corpus.plain import share
from naon.corpus.records import Origin, Record

_QUOTING: dict[str, dict[str, Any]] = {
    "csv-unquoted": {"quoting": csv.QUOTE_NONE},
    "tsv-unquoted": {"quoting": csv.QUOTE_NONE},
    "csv-backslash": {"escapechar": "\\"},
}
# Quoted as a whole, unlike speech: "No," she said. "Go."
_WRAPPED = re.compile(r'"[^"]*"(?:\S.*")?')
_MOST_WARNINGS = 10
# Each reader keeps to its own limit; this one is shared by the whole process.
csv.field_size_limit(2**31 - 1)


class Rows:
    """Gives each row's first line number, with its cells or the error that takes their place."""

    def __init__(self, lines: Lines, origin: Origin, header: Header, format: Format | None) -> None:
        self._lines, self._origin = lines, origin
        self._dialect: dict[str, Any] = {
            "delimiter": header.delimiter,
            "skipinitialspace": header.padded,
            "strict": True,
            **_QUOTING.get(format or "", {}),
        }
        self._unquoted = f"--format {'tsv' if header.delimiter == chr(9) else 'csv'}-unquoted"
        # In prose a space follows the comma.
        self._parting = re.compile(re.escape(header.delimiter) + ("" if header.padded else "(?! )"))
        self._width = self._warnings = self._open_until = 0

    def __iter__(self) -> Iterator[tuple[int, list[str] | Record]]:
        lines, origin = self._lines, self._origin
        for line in lines:
            number = lines.number
            taken = [line if len(line) > origin.limit else line.lstrip(BOM)]
            try:
                cells = next(csv.reader(chain(taken[:1], self._more(taken)), **self._dialect), [])
            except csv.Error:
                cells = None
            if sum(map(len, taken)) > origin.limit + 2:
                self._pass_row(number, taken)
                yield number, origin.too_big(number, encoded(taken[0]))
                continue
            if cells is None:
                self._open_until = max(self._open_until, lines.number)
                lines.unread(taken[1:])
                del taken[1:]
            text = "".join(taken).rstrip("\r\n")
            row = origin.fault(number, encoded(text)) or cells
            row = self._without_quoting(number, text) if row is None else row
            # These lines may be what is left of a cell whose quotes are wrong.
            if isinstance(row, list) and number <= self._open_until and len(row) < self._width:
                row = self._misquoted(number, text) if row else row
            self._warn_of_merged_rows(number, taken)
            if isinstance(row, Record):
                yield number, row
            elif not all(map(is_blank, row)):
                self._width = self._width or len(row)
                yield number, row

    def _more(self, taken: list[str]) -> Iterator[str]:
        """The further lines of a row, which are added to `taken`."""
        size = len(taken[0])
        # A quote that opens here fails where the last one did. Trying each would be quadratic.
        if self._lines.number < self._open_until:
            return
        while size <= self._origin.limit + 2 and (line := next(self._lines, "")):
            taken.append(line)
            size += len(line)
            yield line

    def _without_quoting(self, number: int, line: str) -> list[str] | Record:
        """A line with a stray quote is a row by itself, and the quote is part of its text."""
        cells = line.split(self._dialect["delimiter"])
        if '\\"' in line or any(map(_WRAPPED.fullmatch, cells)):
            return self._misquoted(number, line)
        return cells

    def _misquoted(self, number: int, line: str) -> Record:
        problem = f"a quote isn't closed or doubled; mend it, or use {self._unquoted}"
        if '\\"' in line and "escapechar" not in self._dialect:
            problem = "a quote is escaped with a backslash; use --format csv-backslash"
        return self._origin.broken(number, problem, encoded(line))

    def _is_row(self, line: str) -> bool:
        return len(self._parting.findall(line)) >= self._width - 1

    def _warn_of_merged_rows(self, number: int, taken: list[str]) -> None:
        if len(taken) > 1 and self._width > 1 and self._warnings < _MOST_WARNINGS:
            later = [line for line in taken[1:] if not is_blank(line)]
            if self._is_row(taken[0]) and share(later, self._is_row) >= 0.5:
                self._warnings += 1
                self._origin.warn(
                    f"lines {number} to {self._lines.number} are read as one row, since quotes "
                    f"enclose them; if each is a row, use {self._unquoted}"
                    + (" (further such lines aren't named)" * (self._warnings == _MOST_WARNINGS))
                )

    def _pass_row(self, number: int, taken: list[str]) -> None:
        """Find the end of an oversized row, or stop if other rows may lie inside it."""
        if "quoting" in self._dialect:
            return
        quotes = 0
        for index, line in enumerate(chain(taken, self._lines)):
            if index and self._is_row(line.partition('"')[0]):
                break
            quotes += line.count('"') - line.count('\\"') * ("escapechar" in self._dialect)
            if quotes % 2 == 0 and index + 1 >= len(taken):
                return
        raise DamagedFile(
            f"{self._origin.file}:{number}: a quote opens a cell that is "
            f"{self._origin.over_limit}. If it is a stray quote, mend it or use {self._unquoted}"
        )
