"""A record, as every reader gives it."""

import json
import logging
from dataclasses import dataclass
from typing import Any

import orjson

MIB = 1 << 20
_EXCERPT_BYTES = 200


@dataclass(slots=True)
class Record:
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
    lacks_document: bool = False
    """Whether the error is that no field holds a document."""
    unparsed: str | None = None
    """The text that came, if it gave no fields."""
    row: tuple[Any, int] | None = None
    """For Parquet input, the Arrow batch and the index in it."""
    pinned: int = 0
    """Bytes of other rows that stay in memory, in that batch, for this one's sake."""
    markdown: bool = False
    source: str | None = None
    """For a text file, the document's lines as they came, with the blank ones around them."""
    line_ends: int = 2
    """In a text file, how many line ends part it from a next document."""
    gap: str | None = None
    """For a file's first record, what parts it from the file before, if both go to one text."""

    @property
    def size(self) -> int:
        return len(self.raw) + len(self.unparsed or "") + len(self.source or "") + self.pinned


@dataclass(frozen=True)
class Origin:
    """Makes the records of one file."""

    file: str
    limit: int
    """The most bytes that a record may have."""

    @property
    def over_limit(self) -> str:
        return f"over the limit of {self.limit / MIB:g} MiB a record; --max-record-mib raises it"

    def record(self, line: int, fields: dict[str, Any]) -> Record:
        return Record(self.file, line, dumps(fields), fields)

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
        logging.getLogger("naon").warning("%s: %s", self.file, message)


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
