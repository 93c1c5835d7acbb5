"""Outcomes → the bytes of an output, in the format that its name gives."""

import shutil
from collections.abc import Sequence
from typing import BinaryIO, Protocol

from naon.corpus import files
from naon.corpus.compression import codec_for, format_suffix
from naon.corpus.sources import FORMATS, Source
from naon.corpus.splicing import splice
from naon.jobs.annotating import Outcome
from naon.jobs.job import Job
from naon.jobs.text_output import text_bytes


class OutputFormat(Protocol):
    def encode(self, outcomes: list[Outcome]) -> bytes:
        """One part of the output."""
        ...

    def join(self, parts: list[str], file: BinaryIO) -> None:
        """Write the whole output, from the files that hold its parts."""
        ...


class Appended:
    """JSONL, or with `--to text` the documents themselves. Its parts join end to end."""

    def __init__(self, path: str, job: Job) -> None:
        self._codec = codec_for(path)
        self._key, self._keep = job.output_field, job.keep_fields
        self._write = text_bytes if job.to == "text" else self._line

    def _line(self, outcome: Outcome) -> bytes:
        outdated = outcome.outdated(self._key)
        return splice(outcome.record, self._key, outcome.added, self._keep, outdated) + b"\n"

    def encode(self, outcomes: list[Outcome]) -> bytes:
        data = b"".join(map(self._write, outcomes))
        return self._codec.compress(data) if self._codec else data

    def join(self, parts: list[str], file: BinaryIO) -> None:
        for part in parts:
            with files.open_bytes(part) as source:
                shutil.copyfileobj(source, file)


def is_parquet(path: str) -> bool:
    return FORMATS.get(format_suffix(path)) == "parquet"


def format_for(path: str, job: Job, sources: Sequence[Source]) -> OutputFormat:
    if not is_parquet(path):
        return Appended(path, job)
    from naon.jobs.parquet_format import Parquet

    return Parquet(path, job, sources)
