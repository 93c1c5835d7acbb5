"""Looking ahead in a stream of bytes, while holding little of it."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

from naon.errors import NaonError

CHUNK = 1 << 16


class DamagedFile(NaonError):
    """A file can't be read past some point, however often that is tried."""


class Cursor(io.BufferedIOBase):
    """`buffer[at:]` is what comes next, and `line` is its line number."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._damage: DamagedFile | None = None
        self.buffer = b""
        self.at = 0
        self.line = 1

    def _fill(self) -> bool:
        if self._damage:
            raise self._damage
        try:
            chunk = next(self._chunks, None)
        except DamagedFile as damage:
            self._damage = damage
            raise
        if chunk is None:
            return False
        self.buffer, self.at = self.buffer[self.at :] + chunk, 0
        return True

    def more(self) -> bool:
        while self.at >= len(self.buffer):
            if not self._fill():
                return False
        return True

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or fewer at the end. Damage is raised only on reaching it."""
        with suppress(DamagedFile):
            while len(self.buffer) - self.at < size and self._fill():
                pass
        return self.buffer[self.at : self.at + size]

    def take(self, size: int) -> bytes:
        """Up to `size` bytes of those at hand."""
        taken = self.buffer[self.at : self.at + size]
        self.at += len(taken)
        self.line += taken.count(b"\n")
        return taken

    def match(self, pattern: re.Pattern[bytes]) -> int:
        """How many of the bytes at hand match."""
        found = pattern.match(self.buffer, self.at)
        return found.end() - self.at if found else 0

    def chunk(self) -> bytes:
        """The bytes at hand, which are none only at the end. Their lines are not counted."""
        self.more()
        chunk, self.buffer, self.at = self.buffer[self.at :], b"", 0
        return chunk

    def read1(self, size: int = -1) -> bytes:
        """For `io.TextIOWrapper`."""
        return self.take(size if size >= 0 else CHUNK) if self.more() else b""

    def readable(self) -> bool:
        return True

    def unread(self, data: bytes) -> None:
        self.buffer, self.at = data + self.buffer[self.at :], 0
        self.line -= data.count(b"\n")

    def take_line(self, limit: int) -> bytes | None:
        """The next line without its newline, or None. One over `limit` is cut a little past it."""
        pieces, size = [], 0
        while (end := self.buffer.find(b"\n", self.at)) < 0:
            piece = self.chunk() if self.at < len(self.buffer) else b""
            if size <= limit:
                pieces.append(piece)
                size += len(piece)
            if not self._fill():
                self.line += bool(size)
                return b"".join(pieces) or None
        last = self.buffer[self.at : end] if size <= limit else b""
        self.at = end + 1
        self.line += 1
        return b"".join([*pieces, last]) if size else last
