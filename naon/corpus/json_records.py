"""JSON input: a value a line, one array of records, or pretty-printed records."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson

from naon.corpus.records import BOM, LENIENT, DamagedFile, Origin, Record, decoded, is_blank
from naon.corpus.streams import Chunks, split_lines

MAX_DEPTH = 200
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_ARRAY = re.compile(r'[\s\ufeff]*+\[\s*+(?:\{|\[\s*["\]])')
_OPENS_ARRAY = re.compile(r'\[\s*+(?:\{|\[\s*+(?:["\]]|$)|$)')
_SEVERAL = re.compile(rb'\}\s*+\{\s*+"|\A(?!\{\s*").*?\},\s*+\{', re.DOTALL)
_BETWEEN = re.compile(r"(?:[ \t\r\n,]|\xef\xbb\xbf)*+")
_PADDING = b" \t\r\n" + BOM.encode()


def read_json(head: str, chunks: Chunks, origin: Origin) -> Iterator[Record]:
    return _values(chunks, 1, origin) if _ARRAY.match(head) else _lines(chunks, origin)


def _lines(chunks: Chunks, origin: Origin) -> Iterator[Record]:
    """A line that is no whole value is held, with the lines that are indented under it."""
    held, first, indent, lined = bytearray(), 0, 0, False
    for number, line in enumerate(split_lines(chunks, origin.limit), 1):
        if held:
            depth = len(line) - len(body := line.lstrip(b" \t"))
            if depth > indent or body[:1] in b'"],\r\n':
                held += line if len(held) <= origin.limit else b""
                continue
            # The next record may start straight after the brace.
            end = depth + 1 if body.startswith(b"}") else 0
            yield from _held(bytes(held + line[:end]), first, origin, lined)
            held, line = bytearray(), line[end:].lstrip(b",")
        record = _parse(line.strip(), number, origin)
        if record.unparsed is None:
            lined = True
            yield record
        elif line.lstrip(_PADDING).startswith((b"{", b"[")):
            first, indent = number, len(line) - len(line.lstrip(b" \t"))
            held += line if len(line) > origin.limit else line.lstrip(_PADDING)
        elif len(line) > origin.limit or not is_blank(decoded(line)):
            yield from _held(line, number, origin, lined)
    if held:
        yield from _held(bytes(held), first, origin, lined)


def _held(text: bytes, line: int, origin: Origin, lined: bool) -> Iterable[Record]:
    """The values in `text`, or one error. Outside JSON Lines, no error may stand for several."""
    several = not lined and _SEVERAL.search(text)
    if len(text) > origin.limit:
        if several:
            raise DamagedFile(f"{origin.file}:{line}: this line is {origin.over_limit}")
        return [origin.too_big(line, text)]
    if several:
        return _values(iter([text]), line, origin)
    with suppress(DamagedFile):
        return list(_values(iter([text]), line, origin))
    return [_parse(text.strip(), line, origin)]


def _values(chunks: Chunks, line: int, origin: Origin) -> Iterator[Record]:
    """Values one after another, and those in an array. After a broken one, none can be told apart.

    The parser only finds where each ends, so that a record keeps its own bytes and its line.
    """
    text, wanted, in_array = "", 0, False
    for chunk in chain(chunks, [None]):
        text += (chunk or b"").decode("latin-1")
        # Trying a long value again after each chunk would be quadratic.
        if chunk is not None and len(text) < wanted:
            continue
        done, problem = 0, "the array never ends"
        while (start := _BETWEEN.match(text, done).end()) < len(text):  # type: ignore[union-attr]
            bracket = text[start] == "]" if in_array else _OPENS_ARRAY.match(text, start)
            try:
                end = start + 1 if bracket else LENIENT.raw_decode(text, start)[1]
            except (json.JSONDecodeError, RecursionError) as error:
                problem = getattr(error, "msg", _TOO_DEEP).lower().removesuffix(" starting at")
                break
            if end == len(text) and chunk is not None:
                break
            line += _line_ends(text[done:start])
            if bracket:
                in_array = not in_array
            else:
                yield _parse(text[start:end].encode("latin-1"), line, origin)
            line, done = line + _line_ends(text[start:end]), end
        if len(text) - done > 2 * origin.limit or (chunk is None and (in_array or text[start:])):
            large = f", or a record {origin.over_limit}" if chunk is not None else ""
            raise DamagedFile(
                f"{origin.file}:{line + _line_ends(text[done:start])}: not valid JSON "
                f"({problem.removesuffix(' at')}){large}. What follows can't be told apart; "
                "mend it, or write one record a line"
            )
        text = text[done:]
        wanted = min(2 * len(text), 2 * origin.limit)


def _line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _parse(text: bytes, line: int, origin: Origin) -> Record:
    if len(text) > origin.limit:
        return origin.too_big(line, text)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        if fault := origin.fault(line, text):
            return fault
        try:
            value = LENIENT.decode(text.decode())
        except json.JSONDecodeError as error:
            what = error.msg.lower().removesuffix(" at").removesuffix(" starting")
            place = f"line {line + error.lineno - 1}, " if error.lineno > 1 else ""
            return origin.broken(
                line, f"not valid JSON: {what} at {place}column {error.colno}", text
            )
        except RecursionError:
            return origin.broken(line, _TOO_DEEP, text)
    if not isinstance(value, (dict, list)):
        return origin.broken(line, "a record is a JSON object or a list of strings", text)
    # Several times as quick as `count`.
    brackets = len(text) - len(text.replace(b"[", b"").replace(b"{", b""))
    if brackets > MAX_DEPTH and _is_too_deep(value):
        return origin.broken(line, _TOO_DEEP, text)
    if ord("\n") in text or ord("\r") in text:
        text = b" ".join(part.strip() for part in text.splitlines())
    if isinstance(value, list):
        return origin.record(line, {"sentences": value}, b'{"sentences":%b}' % text)
    return origin.record(line, value, text)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in members for item in items if isinstance(item, dict | list)]
    return bool(level)
