"""CSV and TSV with a header, ROCStories' among them."""

import ast
import csv
import json
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from naon.corpus.fields import is_document
from naon.corpus.headers import NUMBERED, Header
from naon.corpus.plain import share
from naon.corpus.records import BOM, DamagedFile, Origin, Record, decoded, encoded, is_blank

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_PYTHON_LIST = re.compile(rf"\[(?:[\s,]|{_QUOTED.pattern})*+\]")
# Quoted as a whole, unlike speech: "No," she said. "Go."
_WRAPPED = re.compile(r'"[^"]*"(?:\S.*")?')
# Each reader keeps to its own limit; this one is shared by the whole process.
csv.field_size_limit(2**31 - 1)


def read_table(
    lines: Iterator[bytes], origin: Origin, header: Header, format: str
) -> Iterator[Record]:
    numbered = enumerate(map(decoded, lines), 1)
    if above := list(islice((n for n, line in numbered if not is_blank(line)), header.skipped)):
        origin.warn(f"passing over what stands above the header, up to line {above[-1]}")
    titles: list[str] = []
    for number, cells in _rows(numbered, origin, header, format):
        if isinstance(cells, Record):
            yield cells
            if titles:
                continue
            # The rows below a bad header are still rows.
            cells = [cell.strip('"') for cell in str(cells.unparsed).split(header.delimiter)]
        if not titles:
            titles, names = cells, _distinct([""] * header.row_names + cells)
            steps = {int(m[1]): name for name in names if (m := NUMBERED.fullmatch(name))}
            columns = [] if origin.field else [steps[k] for k in sorted(steps)]
        elif any(cells[len(names) :]):
            problem = f"{len(cells)} cells under a header of {len(names)}; quote the text"
            if not any(cell.startswith(" ") for cell in cells):
                problem += ", or add a title for each column, and for row names"
            yield origin.broken(number, problem, encoded(header.delimiter.join(cells)))
        # Files joined with `cat` repeat their header.
        elif cells != titles:
            record = origin.record(number, dict(zip(names, cells, strict=False)))
            if columns and not is_document(record.document):
                story = _story(record.fields, columns)
                yield record._replace(document=story, key=columns[0], error=None)
            else:
                yield record._replace(document=_as_list(record.document))


def _rows(
    lines: Iterator[tuple[int, str]], origin: Origin, header: Header, format: str
) -> Iterator[tuple[int, list[str] | Record]]:
    """Each row's first line, and its cells or its error. A wrong quote hides no later row."""
    dialect: dict[str, Any] = {
        "delimiter": header.delimiter,
        "skipinitialspace": header.padded,
        "quoting": csv.QUOTE_NONE if format.endswith("unquoted") else csv.QUOTE_MINIMAL,
        "escapechar": "\\" if format.endswith("backslash") else None,
    }
    unquoted = f"--format {'tsv' if header.delimiter == chr(9) else 'csv'}-unquoted"
    # In prose a space follows the comma.
    partings = re.compile(re.escape(header.delimiter) + ("" if header.padded else "(?! )")).findall
    again: deque[str] = deque()
    width = open_until = 0
    warned = False

    def is_row(line: str) -> bool:
        return len(partings(line)) >= width - 1

    def row_lines() -> Iterator[str]:
        yield taken[0]
        size = len(taken[0])
        # A quote that opens here fails where the last one did. Trying each would be quadratic.
        while number >= open_until and size <= origin.limit and (line := next(lines, (0, ""))[1]):
            taken.append(line)
            size += len(line)
            yield line

    while first := (open_until - len(again) + 1, again.popleft()) if again else next(lines, None):
        number, taken = first[0], [first[1].lstrip(BOM)]
        try:
            cells = next(csv.reader(row_lines(), strict=True, **dialect), [])
        except csv.Error:
            cells = None
        if sum(map(len, taken)) > origin.limit + 2:
            rest = chain(taken, (line for _, line in lines))
            if cells is None and not _passes_cell(rest, len(taken), is_row):
                raise DamagedFile(
                    f"{origin.file}:{number}: a quote opens a cell that is {origin.over_limit}. "
                    f"If it is a stray quote, mend it or use {unquoted}"
                )
            yield number, origin.too_big(number, encoded(taken[0]))
            continue
        if cells is None:
            open_until = max(open_until, number + len(taken) - 1)
            again += taken[1:]
            del taken[1:]
        text = "".join(taken).rstrip("\r\n")
        # A line with a stray quote is a row by itself, and the quote is part of its text.
        row = text.split(header.delimiter) if cells is None else cells
        misquoted = cells is None and ('\\"' in text or any(map(_WRAPPED.fullmatch, row)))
        if fault := origin.fault(number, encoded(text)):
            yield number, fault
        # A short line may be what is left of a cell whose quotes are wrong.
        elif misquoted or (number <= open_until and 0 < len(row) < width):
            problem = f"a quote isn't closed or doubled; mend it, or use {unquoted}"
            if '\\"' in text and not dialect["escapechar"]:
                problem = "a quote is escaped with a backslash; use --format csv-backslash"
            yield number, origin.broken(number, problem, encoded(text))
        elif not all(map(is_blank, row)):
            later = [line for line in taken[1:] if not is_blank(line)]
            if not warned and width > 1 and share(later, is_row) >= 0.5 and is_row(taken[0]):
                warned = True
                origin.warn(
                    f"lines {number} to {number + len(taken) - 1} are read as one row, since "
                    f"quotes enclose them, as they may others; if each is a row, use {unquoted}"
                )
            width = width or len(row)
            yield number, row


def _passes_cell(lines: Iterator[str], read: int, is_row: Callable[[str], bool]) -> bool:
    """Reads on to the end of an oversized row. False if other rows may lie inside it."""
    quotes = 0
    for count, line in enumerate(lines, 1):
        if count > 1 and is_row(line.partition('"')[0]):
            break
        quotes += line.count('"')
        if quotes % 2 == 0 and count >= read:
            return True
    return False


def _distinct(titles: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for index, title in enumerate(titles, 1):
        names[f"{title}_{index}" if title in names else title] = None
    return list(names)


def _story(fields: dict[str, str], columns: list[str]) -> list[str]:
    # The Story Cloze test offers two endings and says which is right.
    ending = f"RandomFifthSentenceQuiz{fields.get('AnswerRightEnding', '').strip()}"
    return [fields[name] for name in [*columns, ending] if fields.get(name)]


def _as_list(cell: str | None) -> str | list[str] | None:
    """A cell's sentences, if it spells a list of them as JSON or pandas does; else the cell."""
    if cell and re.match(r"""\s*\[\s*["'\]]""", cell):
        for parse in (json.loads, _python_list):
            with (
                suppress(ValueError, SyntaxError, RecursionError),
                warnings.catch_warnings(action="ignore"),
            ):
                value = parse(cell.strip())
                if isinstance(value, list) and all(isinstance(item, str) for item in value):
                    return value
    return cell


def _python_list(text: str) -> list[str]:
    # NumPy prints no commas, and Python would join the neighbouring strings.
    if not _PYTHON_LIST.fullmatch(text):
        raise ValueError("not a list of strings")
    return [ast.literal_eval(item) for item in _QUOTED.findall(text)]
