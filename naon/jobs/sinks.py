"""Where outcomes go. A sink keeps no state: a `Place` says how far its output has come."""

import os
import shutil
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from naon.corpus import files
from naon.errors import NaonError
from naon.jobs.annotating import Outcome
from naon.jobs.formats import Format

Place = tuple[int, int]
"""Bytes and a checksum of the last of them, or a count of parts and the size of their join.

That size is 0 until they are joined, and always in a state of release 0.1.0.
"""
START: Place = (0, 0)
Show = Callable[[list[Outcome]], None]
Discard = Callable[[str, int], None]
"""Hears that a file is about to lose its bytes from an offset on."""

_CHECKED_BYTES = 4096


class Sink:
    """Hands outcomes to a function, or writes them to a pipe or a device. It can't resume."""

    def __init__(self, format: Format, show: Show | None = None) -> None:
        self.format, self.path, self._show = format, format.path, show
        with files.explained(self.path):
            self._file = open(self.path, "wb", buffering=0) if self.path else None  # noqa: SIM115

    def holds(self, place: Place, done: bool) -> bool:
        """Whether all that was written up to `place` is still there."""
        return True

    def check_unedited(self, place: Place, reached: Place) -> None:
        """Refuse an output that is shorter than it was at `reached`, unless it was only cut."""

    def rewind(self, place: Place, discard: Discard) -> None:
        """Forget whatever was written after `place`."""

    def append(self, outcomes: list[Outcome], place: Place) -> Place:
        """Write at `place`, durably."""
        if self._show:
            self._show(outcomes)
        else:
            with files.explained(self.path or "standard output"):
                _write_all(self._file or sys.stdout.buffer, self.format.encode(outcomes))
        return place

    def finish(self, place: Place, discard: Discard) -> Place:
        """Make the output whole, if it isn't."""
        return place

    def _changed(self) -> NaonError:
        return NaonError(
            f"{self.path} was changed since the last run wrote it, and is left as it is; "
            "to write it again, move it away and rerun"
        )

    def _check_cut(self, sound: int, written: int) -> None:
        """A copy that was interrupted breaks off within a record, and an edit doesn't."""
        if sound < (files.size(self.path) or 0) < written:
            with files.open_bytes(self.path) as file:
                if not self.format.breaks_off(file):
                    raise self._changed()


class GrowingFile(Sink):
    """Local JSONL or text. After each append it is a valid file, compressed or not."""

    def __init__(self, format: Format) -> None:
        self.format, self.path = format, format.path

    def holds(self, place: Place, done: bool) -> bool:
        if (size := files.size(self.path)) is None or size < place[0]:
            return place == START and not done
        with files.open_bytes(self.path) as file:
            if _place(file, place[0]) != place:
                raise self._changed()
        return True

    def check_unedited(self, place: Place, reached: Place) -> None:
        self._check_cut(place[0], reached[0])

    def rewind(self, place: Place, discard: Discard) -> None:
        files.make_parent(self.path)
        discard(self.path, place[0])
        with files.explained(self.path), open(self.path, "ab") as file:
            file.truncate(place[0])

    def append(self, outcomes: list[Outcome], place: Place) -> Place:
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


class Parts(Sink):
    """An output that appears whole, at the end. Until then its parts lie in a folder."""

    def __init__(self, format: Format, prefix: str) -> None:
        """`prefix` is a part's path, less its number."""
        self.format, self.path, self._prefix = format, format.path, prefix

    def _parts(self, count: int) -> list[str]:
        return [f"{self._prefix}{number:08}" for number in range(count)]

    def holds(self, place: Place, done: bool) -> bool:
        count, joined = place
        if done and (size := files.size(self.path)) is not None:
            if joined in (0, size):
                return True
            if size > joined:
                raise self._changed()
        return all(map(files.exists, self._parts(count)))

    def check_unedited(self, place: Place, reached: Place) -> None:
        self._check_cut(0, reached[1])

    def rewind(self, place: Place, discard: Discard) -> None:
        discard(self.path, 0)
        files.remove(self.path)

    def append(self, outcomes: list[Outcome], place: Place) -> Place:
        data = self.format.encode(outcomes)
        with files.committing(f"{self._prefix}{place[0]:08}") as file:
            file.write(data)
        return place[0] + 1, 0

    def finish(self, place: Place, discard: Discard) -> Place:
        count, joined = place
        parts, size = self._parts(count), files.size(self.path)
        # With no size recorded, the output is trusted only if it can't be joined again.
        if size is not None and (size == joined if joined else not all(map(files.exists, parts))):
            return place
        discard(self.path, 0)
        with files.committing(self.path) as file:
            self.format.join(parts, file)
        return count, files.size(self.path) or 0


def set_aside(warn: Callable[[str], None], path: str, start: int) -> None:
    """A `Discard` for a resumed job, which can't prove that it wrote those bytes itself."""
    if (size := files.size(path) or 0) > start:
        kept = files.hidden_beside(path, f".aside-{time.time_ns()}")
        with files.open_bytes(path) as file, files.committing(kept) as copy:
            file.seek(start)
            shutil.copyfileobj(file, copy)
        warn(f"the last {size - start:,} bytes of {path} are replaced, and were kept in {kept}")


def _write_all(file: BinaryIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.flush()


def _place(file: BinaryIO, size: int) -> Place:
    file.seek(max(0, size - _CHECKED_BYTES))
    return size, zlib.crc32(file.read(min(size, _CHECKED_BYTES)))
