"""Bytes → numbered lines of text."""

import codecs
import io
import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from naon.corpus.cursor import CHUNK, Cursor, DamagedFile

BOM = "\ufeff"
_BLANK = re.compile(r"[\s\ufeff\u200b-\u200d\u2060\x1a]*")
_MOST_SAMPLED = 1 << 21


def _escape(error: UnicodeError) -> tuple[str | bytes, int]:
    """Undecodable bytes become surrogates, which make an error of the record that holds them."""
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding == "utf-8":
        return codecs.lookup_error("surrogateescape")(error)
    return "\udcff", error.end


codecs.register_error("naon.escape", _escape)


def is_blank(text: str) -> bool:
    """Whether nothing of it can be seen."""
    return bool(_BLANK.fullmatch(text))


def encoded(text: str) -> bytes:
    """UTF-8, which is invalid where the file was."""
    return text.encode(errors="surrogateescape")


class Lines(Iterator[str]):
    """Each keeps its end, which is LF, CRLF or CR. `number` is that of the last one given.

    A line of over `limit` characters is cut a little past it. Its count of quotes stays odd or
    even, which is what shows where a table's row ends.
    """

    def __init__(self, content: Cursor, limit: int) -> None:
        encoding = json.detect_encoding(content.peek(4))
        # Other names are guesses from zeros, which a damaged UTF-8 file may start with too.
        encoding = encoding if encoding in ("utf-16", "utf-32") else "utf-8"
        self._text = io.TextIOWrapper(content, encoding, "naon.escape", newline="")  # type: ignore[type-var]
        self._ahead: deque[str] = deque()
        self._limit = limit
        self.number = 0

    def _fill(self) -> bool:
        piece = self._text.readline(CHUNK)
        if piece == "\n" and self._ahead and self._ahead[-1].endswith("\r"):
            self._ahead[-1] += piece
        elif piece:
            self._ahead.append(piece)
        return bool(piece)

    def piece(self) -> str:
        """The next line, or the next part of a long one; "" at the end. It isn't counted."""
        if not self._ahead:
            self._fill()
        # The limit on a piece's size may have fallen between CR and LF.
        if len(self._ahead) == 1 and self._ahead[0].endswith("\r"):
            self._fill()
        return self._ahead.popleft() if self._ahead else ""

    def __next__(self) -> str:
        parts, size, quotes = [], 0, 0
        while piece := self.piece():
            if size <= self._limit:
                parts.append(piece)
                size += len(piece)
            else:
                quotes += piece.count('"')
            if piece[-1] in "\r\n":
                break
        if not parts:
            raise StopIteration
        self.number += 1
        return "".join(parts) + '"' * (quotes % 2)

    def unread(self, lines: list[str]) -> None:
        self._ahead.extendleft(reversed(lines))
        self.number -= len(lines)

    def sample(self, size: int) -> list[str]:
        """The first lines, to tell a format by: those with the first `size` visible characters."""
        seen = held = 0
        # The cursor raises it again when the lines before it have been read.
        with suppress(DamagedFile):
            while seen < size and held < _MOST_SAMPLED and self._fill():
                held += len(self._ahead[-1])
                seen += 0 if is_blank(self._ahead[-1]) else len(self._ahead[-1])
        return [line for piece in self._ahead if (line := piece.lstrip(BOM))]
