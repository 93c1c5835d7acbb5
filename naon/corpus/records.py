"""A record, as every reader gives it, and how its bytes become text and JSON."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from naon.corpus.fields import find_document
from naon.errors import NaonError

MIB = 1 << 20
BOM = "\ufeff"
EOS = "<eos>"
# It takes what orjson refuses: NaN, 1e400, lone surrogates. `int` has a limit on digits.
LENIENT = json.JSONDecoder(parse_int=lambda digits: (int if len(digits) < 99 else float)(digits))
is_blank = re.compile(r"[\s\ufeff\u200b-\u200d\u2060\x1a]*").fullmatch
_EXCERPT_BYTES = 200

Kind = Literal["record", "line", "paragraph", "markdown"]


class DamagedFile(NaonError):
    """A file can't be read past some point, however often that is tried."""


class Record(NamedTuple):
    file: str
    line: int
    raw: bytes
    """A JSON object on one line. For JSON input these are the bytes that came."""
    fields: dict[str, Any]
    """`raw`, parsed. Numbers in it may be rounded, so output is never made from it."""
    document: Any = None
    key: str | None = None
    """The top-level field that holds the document; None if none was found."""
    error: str | None = None
    unparsed: str | None = None
    """The text that came, if it gave no fields."""
    kind: Kind = "record"
    source: str | None = None
    """For a text file, the document's lines as they came, with the blank ones around them."""
    row: tuple[Any, int] | None = None
    """For Parquet input, the Arrow batch and the index in it."""

    @property
    def markdown(self) -> bool:
        return self.kind == "markdown"

    @property
    def size(self) -> int:
        return len(self.raw) + len(self.unparsed or "") + len(self.source or "")


@dataclass(frozen=True)
class Origin:
    """Makes the records of one file."""

    file: str
    limit: int
    """The most bytes that a record may have."""
    field: str | None
    tell: Callable[[str], None]
    """Hears each warning."""

    @property
    def name(self) -> str:
        return "standard input" if self.file == "-" else self.file

    @property
    def over_limit(self) -> str:
        return f"over the limit of {self.limit / MIB:g} MiB a record; --max-record-mib raises it"

    def record(self, line: int, fields: dict[str, Any], raw: bytes = b"") -> Record:
        document, key, error = find_document(fields, self.field)
        return Record(self.file, line, raw or dumps(fields), fields, document, key, error)

    def broken(self, line: int, error: str, text: bytes) -> Record:
        unparsed = text.decode(errors="backslashreplace")
        return Record(self.file, line, b"{}", {}, error=error, unparsed=unparsed)

    def too_big(self, line: int, start: bytes) -> Record:
        return self.broken(line, self.over_limit, start[:_EXCERPT_BYTES] + b"...")

    def fault(self, line: int, text: bytes) -> Record | None:
        """The error record for text that is too big or can't be decoded."""
        if len(text) > self.limit:
            return self.too_big(line, text)
        try:
            text.decode()
        except UnicodeDecodeError as error:
            problem = f"not valid UTF-8 at byte {error.start + 1}; convert the file, as with iconv"
            return self.broken(line, problem, text)
        return None

    def warn(self, message: str) -> None:
        self.tell(f"{self.file}: {message}")


def decoded(data: bytes) -> str:
    """Text that `encoded` turns back into the same bytes, even if they aren't UTF-8."""
    return data.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def dumps(value: Any) -> bytes:
    """JSON on one line, even for a reader that splits lines as `str.splitlines` does."""
    try:
        data = orjson.dumps(value)
    except orjson.JSONEncodeError:
        # A lone surrogate exists only as an escape.
        return json.dumps(value).encode()
    if not data.isascii():
        for end in "\x85\u2028\u2029":
            data = data.replace(end.encode(), b"\\u%04x" % ord(end))
    return data
