"""What `--resume` needs: a JSONL file with a header, then checkpoints from old to new."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import filelock
import jsonlines

from naon.corpus import files
from naon.corpus.records import MIB
from naon.corpus.sources import Source
from naon.errors import NaonError
from naon.jobs.sinks import Place
from naon.jobs.tally import Tally

FORMAT_VERSION = 1
# Up to this much input is known by its content, so that a copy or a `touch` is no change.
_HASHED_BYTES = 256 * MIB
_NAMED_INPUTS = 200
_RECENT_CHECKPOINTS = 16
_START_AGAIN = "start again with --overwrite"
FIRST_RESULT_KEYS = (
    *("order", "sentences", "confidence", "text", "score", "weakest", "weakest_span"),
    *("truncated", "error", "file", "line", "raw"),
)
"""A job whose state lists no keys writes those of these that its task has. This never changes."""


@dataclass(frozen=True)
class Checkpoint:
    """A moment at which every output held just the results of the documents in `tally`."""

    places: list[Place]
    tally: Tally = field(default_factory=Tally)
    checksum: int = 0
    """Of those records, as they were read."""
    done: bool = False


@dataclass
class State:
    """The fields between the first and the last are the header. A piece in a folder has none."""

    path: str | None
    """None where the output can't be resumed."""
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: list[list[str]] = field(default_factory=list)
    """The name and stamp of each."""
    model: str = ""
    outputs: dict[str, list[str]] = field(default_factory=dict)
    """In a folder, the files that each input gives."""
    result_keys: list[str] = field(default_factory=list)
    """Empty in a state from before they were listed."""
    checkpoints: list[Checkpoint] = field(default_factory=list)

    def save(self, checkpoint: Checkpoint | None = None) -> None:
        """Older checkpoints are thinned, not dropped: they serve an output that lost its tail."""
        self.checkpoints += [checkpoint] if checkpoint else []
        if len(self.checkpoints) > 2 * _RECENT_CHECKPOINTS:
            del self.checkpoints[1:-_RECENT_CHECKPOINTS:2]
        # Samples are large, and a report can do without those of a lost tail's checkpoint.
        for old in self.checkpoints[:-1]:
            old.tally.samples = []
        if self.path:
            header = {"version": FORMAT_VERSION} | vars(self)
            del header["path"], header["checkpoints"]
            rest = [vars(each) | {"tally": each.tally.to_dict()} for each in self.checkpoints]
            with files.committing(self.path) as file:
                jsonlines.Writer(file, dumps=json.dumps).write_all([header, *rest])


def load_state(path: str | None) -> State | None:
    if path is None or not files.exists(path):
        return None
    try:
        with files.open_bytes(path) as file:
            header, *rest = jsonlines.Reader(file, loads=json.loads).iter(type=dict)
        if (version := header.pop("version")) != FORMAT_VERSION:
            raise NaonError(
                f"{path} has format version {version}, and this release reads {FORMAT_VERSION}; "
                f"resume with the release that wrote it, or {_START_AGAIN}"
            )
        return State(path, **header, checkpoints=[_checkpoint(**line) for line in rest])
    except (ValueError, TypeError, KeyError) as error:
        raise NaonError(f"{path} is damaged, so the run can't resume; {_START_AGAIN}") from error


def _checkpoint(places: list[list[int]], tally: dict[str, Any], **rest: Any) -> Checkpoint:
    return Checkpoint([(size, mark) for size, mark in places], Tally.from_dict(tally), **rest)


def stamp_inputs(sources: Sequence[Source]) -> list[list[str]]:
    small = sum(source.size or 0 for source in sources) <= _HASHED_BYTES
    stamps = [[source.name, _stamp(source, small)] for source in sources]
    if len(stamps) <= _NAMED_INPUTS:
        return stamps
    return [["one of the input files", hashlib.sha256(json.dumps(stamps).encode()).hexdigest()]]


def _stamp(source: Source, small: bool) -> str:
    if source.size is None:
        return "stream"
    if not small or files.is_remote(source.path):
        return f"{source.size} {source.version}"
    with files.open_bytes(source.path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


@contextmanager
def locked(state: str | None, output: str, wait: bool = False) -> Iterator[None]:
    """Keep other runs from a local output. The system frees the lock when its process dies."""
    if state is None or files.is_remote(state):
        yield
        return
    lock = filelock.FileLock(files.hidden_beside(state, ".lock"))
    with files.explained(output):
        files.make_parent(state)
        try:
            lock.acquire(blocking=wait)
        except filelock.Timeout:
            raise NaonError(
                f"another run is writing {output}; wait for it, stop it, or name another file"
            ) from None
    try:
        yield
    finally:
        lock.release()
