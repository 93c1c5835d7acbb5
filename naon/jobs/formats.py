"""Outcomes → the bytes of an output, in the format that its name gives."""

import json
import re
import shutil
from collections.abc import Sequence
from typing import BinaryIO, Protocol

from naon.corpus import files
from naon.corpus.compression import codec_for, format_suffix
from naon.corpus.records import Record
from naon.corpus.sources import FORMATS, Source
from naon.corpus.splicing import splice
from naon.jobs.annotating import Outcome
from naon.jobs.job import Job
from naon.jobs.text_output import text_bytes

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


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


def may_hold_surrogates(record: Record) -> bool:
    return _SURROGATE_ESCAPE.search(record.raw) is not None


def lone_surrogate(value: object) -> str | None:
    """The first lone surrogate in a JSON value, as an escape. UTF-8 can't spell one."""
    found = _SURROGATE.search(json.dumps(value, ensure_ascii=False))
    return f"\\u{ord(found[0]):x}" if found else None


def refuse_surrogates(outcome: Outcome, job: Job) -> Outcome:
    """An error in the outcome's place, if what would be written of it has a lone surrogate."""
    record, keep = outcome.record, job.keep_fields
    kept = {name: value for name, value in record.fields.items() if keep is None or name in keep}
    escape = lone_surrogate(kept | {job.output_field: outcome.merged(job.output_field)})
    if escape is None:
        return outcome
    error = f"{escape} is half of a character, which Parquet can't hold; remove it, or write JSONL"
    return Outcome(record, {"error": error, "line": record.line}, error)


def format_for(path: str, job: Job, sources: Sequence[Source]) -> OutputFormat:
    if not is_parquet(path):
        return Appended(path, job)
    from naon.jobs.parquet_format import Parquet

    return Parquet(path, job, sources)
