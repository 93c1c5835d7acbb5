"""JSON input: a value a line, one array of records, or pretty-printed records."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from naon.corpus.cursor import Cursor, DamagedFile
from naon.corpus.lines import Lines, encoded, is_blank
from naon.corpus.records import Origin, Record

MAX_DEPTH = 200
_OPENERS = (b"{", b"[")
_LOOKAHEAD = 256
_ARRAY = re.compile(rb'\[\s*(?:\{|\[\s*["\]])')
_BLANK = re.compile(rb"(?:\s+|\xef\xbb\xbf)++")
_BLANK_OR_COMMA = re.compile(rb"(?:[\s,]+|\xef\xbb\xbf)++")
_GAP = re.compile(rb"(?:[ \t\r,]|\xef\xbb\xbf)*")
_SCALAR = re.compile(rb".[^,\]\n]*")
_IN_STRING = re.compile(rb'(?:[^"\\\n]++|\\[^\n])*+')
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}\n]++|"(?:[^"\\\n]++|\\[^\n])*+")*+')
# Where another record may start: in a line of them, which may be an array with a broken start,
_NEXT_IN_LINE = re.compile(rb'\}\s*+\{\s*+"|\A(?=\[|\W{1,8}\{|[^{].*\]$).*?\},\s*+\{\s*+"')
# and in an array or among pretty-printed records.
_NEXT_IN_ARRAY = re.compile(rb'[^\s:\[]\s*+[{\[]\s*+"')
# It takes what orjson refuses: NaN, 1e400, lone surrogates. `int` has a limit on digits.
LENIENT = json.JSONDecoder(parse_int=lambda digits: (int if len(digits) < 99 else float)(digits))


def read_json(lines: Lines, origin: Origin) -> Iterator[Record]:
    # An array may be one line of any length, so it is read in pieces.
    pieces = (encoded(piece) for piece in iter(lines.piece, ""))
    cursor = Cursor(piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for piece in pieces)
    # Once a record has taken one line, a broken line can't swallow the next.
    lined = False
    # Once a whole line has been a sound record, the file is JSONL and a broken line is one error.
    jsonl = False
    while True:
        if not lined:
            _skip(cursor, _BLANK)
            if _ARRAY.match(cursor.peek(_LOOKAHEAD)):
                yield from _array(cursor, origin)
                _skip(cursor, _BLANK_OR_COMMA)
                continue
        number = cursor.line
        line = cursor.take_line(origin.limit)
        if line is None:
            return
        if len(line) <= origin.limit:
            line = line[blank.end() if (blank := _BLANK.match(line)) else 0 :].rstrip()
            if not line.startswith(_OPENERS) and is_blank(line.decode(errors="replace")):
                continue
        record = _parse(line, number, origin)
        jsonl = jsonl or record.error is None
        if record.error is None or len(line) > origin.limit or not line.startswith(_OPENERS):
            yield record if jsonl else _alone(record, line, _NEXT_IN_LINE)
        else:
            cursor.unread(line + b"\n")
            yield from _loose(cursor, origin, spread=not lined or line in _OPENERS, jsonl=jsonl)
        lined = cursor.line == number + 1


def _alone(
    record: Record, text: bytes, neighbour: re.Pattern[bytes], closed: bool = False
) -> Record:
    """The record, unless it is an error that may stand for several."""
    doubtful = record.error and (not closed or record.error.startswith("not valid JSON"))
    if doubtful and neighbour.search(text):
        raise DamagedFile(
            f"{record.file}:{record.line}: {record.error}. Where this record ends can't be told; "
            "mend it, or write one record a line"
        )
    return record


def _parse(text: bytes, line: int, origin: Origin) -> Record:
    too_deep = f"nested more than {MAX_DEPTH} levels deep"
    if len(text) > origin.limit:
        return origin.too_big(line, text)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        fault = origin.fault(line, text)
        try:
            value = LENIENT.decode(text.decode(errors="replace"))
        except json.JSONDecodeError as error:
            what = error.msg.lower().removesuffix(" at").removesuffix(" starting")
            place = f"line {line + error.lineno - 1}, " if error.lineno > 1 else ""
            problem = f"not valid JSON: {what} at {place}column {error.colno}"
            opened, closed = (sum(map(text.count, marks)) for marks in (b"[{", b"]}"))
            if opened - closed > MAX_DEPTH:
                # How deep `json` goes before a RecursionError depends on the Python.
                problem = too_deep
            elif fault:
                problem = f"not valid JSON, and {fault.error}"
            elif line == 1 and not text.startswith(b"{"):
                problem += "; for prose, use --format text or markdown"
            return origin.broken(line, problem, text)
        except RecursionError:
            return origin.broken(line, too_deep, text)
        if fault:
            return fault
    if not isinstance(value, dict | list):
        return origin.broken(line, "a record is a JSON object or a list of strings", text)
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH and _is_too_deep(value):
        return origin.broken(line, too_deep, text)
    if b"\n" in text or b"\r" in text:
        text = b" ".join(part.strip() for part in text.splitlines())
    if isinstance(value, list):
        return Record(origin.file, line, b'{"sentences":%b}' % text, {"sentences": value})
    return Record(origin.file, line, text, value)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in members for item in items if isinstance(item, dict | list)]
    return bool(level)


def _skip(cursor: Cursor, pattern: re.Pattern[bytes]) -> int | None:
    """Pass over blanks. If they end a line, gives the next line's indent."""
    indent = None
    while cursor.peek(_LOOKAHEAD) and (blank := cursor.take(cursor.match(pattern))):
        _, newline, last = blank.rpartition(b"\n")
        if newline:
            indent = len(last)
        elif indent is not None:
            indent += len(last)
    return indent


def _array(cursor: Cursor, origin: Origin) -> Iterator[Record]:
    cursor.take(1)
    indent = 0
    while True:
        found = _skip(cursor, _BLANK_OR_COMMA)
        indent = indent if found is None else found
        number = cursor.line
        if not cursor.more():
            yield origin.broken(number, "not valid JSON: the array never ends", b"")
            return
        first = cursor.peek(_LOOKAHEAD)[:1]
        if first == b"]":
            cursor.take(1)
            return
        if first in (*_OPENERS, b'"'):
            text, closed = _take_value(cursor, origin.limit, indent)
        else:
            text, closed = cursor.take(cursor.match(_SCALAR)), False
        yield _alone(_parse(text, number, origin), text, _NEXT_IN_ARRAY, closed)


def _loose(cursor: Cursor, origin: Origin, spread: bool, jsonl: bool) -> Iterator[Record]:
    """Reads a line that isn't one value: it may start a long one, hold several, or be broken."""
    while True:
        number = cursor.line
        text, closed = _take_value(cursor, origin.limit, 0 if spread else None)
        record = _parse(text, number, origin)
        if cursor.line > number:
            _alone(record, text, _NEXT_IN_ARRAY, closed)
        cursor.peek(_LOOKAHEAD)
        gap = cursor.take(cursor.match(_GAP))
        if record.error is None and cursor.peek(1) in _OPENERS:
            yield record
            continue
        rest = cursor.take_line(origin.limit)
        if rest:
            text += gap + rest
            record = _parse(text, number, origin)
        yield record if jsonl else _alone(record, text, _NEXT_IN_LINE)
        return


def _take_value(cursor: Cursor, limit: int, indent: int | None) -> tuple[bytes, bool]:
    """Up to the matching bracket, or to where the value has plainly broken off; and which it was.

    It starts on a line indented by `indent`; with None, it must end on that line. A value over
    `limit` is cut a little past it.
    """
    kept, depth, quoted, first_line = bytearray(), 0, False, cursor.line
    while cursor.more():
        # An escape takes two bytes, which must be seen together.
        mark = cursor.peek(2)[:1]
        size = cursor.match(_IN_STRING if quoted else _TO_BRACKET) if kept else 0
        if not size:
            size = 1
            if mark == b"\n":
                torn = quoted and cursor.line == first_line
                if indent is None or torn or not _continues(cursor.peek(_LOOKAHEAD)[1:], indent):
                    break
                quoted = False
            elif mark == b'"':
                quoted = not quoted
            elif not quoted:
                depth += 1 if mark in _OPENERS else -1
        piece = cursor.take(size)
        if len(kept) <= limit:
            kept += piece
        if not depth and not quoted:
            break
    return bytes(kept if len(kept) > limit else kept.rstrip()), not depth and not quoted


def _continues(line: bytes, indent: int) -> bool:
    """Whether a line can belong to a record that started on one indented by `indent`."""
    body = line.lstrip(b" \t")
    return len(line) - len(body) > indent or body[:1] in b'"}],\r\n'
