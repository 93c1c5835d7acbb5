"""Where outcomes go. A sink keeps no state: a `Place` says how far its output has come."""

import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, Protocol

from naon.corpus import files
from naon.errors import NaonError
from naon.jobs.annotating import Outcome
from naon.jobs.formats import OutputFormat

Place = tuple[int, int]
"""Bytes and a checksum of the last of them, or a count of parts and the size of their join.

That size is 0 until they are joined, and always in a state of release 0.1.0.
"""
START: Place = (0, 0)
Show = Callable[[list[Outcome]], None]

_CHECKED_BYTES = 4096


class Sink(Protocol):
    def holds(self, place: Place, done: bool) -> bool:
        """Whether all that was written up to `place` is still there."""
        ...

    def rewind(self, place: Place, done: bool) -> None:
        """Forget whatever was written after `place`."""
        ...

    def append(self, outcomes: list[Outcome], place: Place) -> Place:
        """Write at `place`, durably."""
        ...

    def finish(self, place: Place) -> Place:
        """Make the output whole, if it isn't."""
        ...


@dataclass(frozen=True)
class Stream:
    """Standard output, a pipe or a device, which can't be resumed."""

    show: Show

    @classmethod
    def to(cls, path: str | None, format: OutputFormat) -> "Stream":
        with files.explained(path or "standard output"):
            file = open(path, "wb", buffering=0) if path else sys.stdout.buffer  # noqa: SIM115

        def write(outcomes: list[Outcome]) -> None:
            with files.explained(path or "standard output"):
                _write_all(file, format.encode(outcomes))

        return cls(write)

    def holds(self, place: Place, done: bool) -> bool:
        return place == START

    def rewind(self, place: Place, done: bool) -> None:
        pass

    def append(self, outcomes: list[Outcome], place: Place) -> Place:
        self.show(outcomes)
        return place

    def finish(self, place: Place) -> Place:
        return place


@dataclass(frozen=True)
class GrowingFile:
    """Local JSONL. After each append it is a valid file, compressed or not."""

    path: str
    format: OutputFormat

    def holds(self, place: Place, done: bool) -> bool:
        if not os.path.exists(self.path) or os.path.getsize(self.path) < place[0]:
            return place == START and not done
        with files.open_bytes(self.path) as file:
            if _place(file, place[0]) != place:
                raise NaonError(
                    f"{self.path} was changed since the last run wrote it; "
                    "start again with --overwrite"
                )
        return True

    def rewind(self, place: Place, done: bool) -> None:
        files.make_parent(self.path)
        with files.explained(self.path), open(self.path, "ab") as file:
            if file.tell() != place[0]:
                file.truncate(place[0])

    def append(self, outcomes: list[Outcome], place: Place) -> Place:
        # An empty file isn't valid gzip, so the first append writes a member in any case.
        if not outcomes and place != START:
            return place
        data = self.format.encode(outcomes)
        with files.explained(self.path), open(self.path, "r+b", buffering=0) as file:
            file.seek(place[0])
            try:
                _write_all(file, data)
                os.fsync(file.fileno())
            except BaseException:
                with suppress(OSError):
                    file.truncate(place[0])
                raise
            return _place(file, place[0] + len(data))

    def finish(self, place: Place) -> Place:
        return place


@dataclass(frozen=True)
class Parts:
    """An output that appears whole, at the end. Until then its parts lie in a folder."""

    path: str
    format: OutputFormat
    prefix: str
    """A part's path, less its number."""

    def _parts(self, count: int) -> list[str]:
        return [f"{self.prefix}{number:08}" for number in range(count)]

    def holds(self, place: Place, done: bool) -> bool:
        count, joined = place
        if done and (size := files.size(self.path)) is not None:
            if joined in (0, size):
                return True
            if size > joined:
                raise NaonError(
                    f"{self.path} was changed since the last run wrote it; "
                    "delete it, and --resume writes it again"
                )
        return all(map(files.exists, self._parts(count)))

    def rewind(self, place: Place, done: bool) -> None:
        if not done:
            files.remove(self.path)

    def append(self, outcomes: list[Outcome], place: Place) -> Place:
        if not outcomes and place != START:
            return place
        data = self.format.encode(outcomes)
        with files.committing(f"{self.prefix}{place[0]:08}") as file:
            file.write(data)
        return place[0] + 1, 0

    def finish(self, place: Place) -> Place:
        count, joined = place
        parts = self._parts(count)
        size = files.size(self.path)
        # With no size recorded, the output is trusted only if it can't be joined again.
        if size is not None and (size == joined if joined else not all(map(files.exists, parts))):
            return place
        with files.committing(self.path) as file:
            self.format.join(parts, file)
        return count, files.size(self.path) or 0


def _write_all(file: BinaryIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.flush()


def _place(file: BinaryIO, size: int) -> Place:
    file.seek(max(0, size - _CHECKED_BYTES))
    return size, zlib.crc32(file.read(min(size, _CHECKED_BYTES)))
