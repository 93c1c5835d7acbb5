"""CSV and TSV with a header, ROCStories' among them."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse, islice

from naon.corpus.choices import Reading
from naon.corpus.fields import find_document, is_document
from naon.corpus.headers import NUMBERED, Header
from naon.corpus.lines import Lines, encoded, is_blank
from naon.corpus.records import Origin, Record
from naon.corpus.rows import Rows

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_PYTHON_LIST = re.compile(rf"\[(?:[\s,]|{_QUOTED.pattern})*+\]")


def read_table(lines: Lines, origin: Origin, header: Header, reading: Reading) -> Iterator[Record]:
    if list(islice(filterfalse(is_blank, lines), header.skipped)):
        origin.warn(f"passing over what stands above the header, up to line {lines.number}")
    titles: list[str] = []
    for number, cells in Rows(lines, origin, header, reading.format):
        if isinstance(cells, Record):
            yield cells
            if titles:
                continue
            # The rows below a bad header are still rows.
            cells = [cell.strip('"') for cell in str(cells.unparsed).split(header.delimiter)]
        if not titles:
            titles, names = cells, _distinct([""] * header.row_names + cells)
            numbered = {int(m[1]): name for name in names if (m := NUMBERED.fullmatch(name))}
            columns = [] if reading.field else [numbered[k] for k in sorted(numbered)]
        elif any(cells[len(names) :]):
            problem = f"{len(cells)} cells under a header of {len(names)}; quote the text"
            if not any(cell.startswith(" ") for cell in cells):
                problem += ", or add a title for each column, and for row names"
            yield origin.broken(number, problem, encoded(header.delimiter.join(cells)))
        # Files joined with `cat` repeat their header.
        elif cells != titles:
            record = origin.record(number, dict(zip(names, cells, strict=False)))
            find_document(record, reading.field)
            if columns and not is_document(record.document):
                record.key, record.error, record.lacks_document = columns[0], None, False
                record.document = _story(record.fields, columns)
            else:
                record.document = _as_list(record.document)
            yield record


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
