"""Any input file → its records."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from naon.corpus import files
from naon.corpus.choices import MAX_RECORD_MIB, Reading
from naon.corpus.compression import decompressed
from naon.corpus.cursor import CHUNK, Cursor, DamagedFile
from naon.corpus.fields import find_document, no_such_field
from naon.corpus.formats import read_text
from naon.corpus.lines import Lines
from naon.corpus.records import MIB, Origin, Record
from naon.corpus.sources import Source
from naon.errors import NaonError

# So many records without the field mean a wrong name, and not a few bad records.
_FIRST_RECORDS = 100
_PARQUET = re.compile(rb"PAR1[\0-\x08\x0e-\x1f]")
_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|\xd0\xcf\x11\xe0|.{257}ustar {0,2}\0", re.DOTALL)
_SNIFFED_BYTES = 512


def read_records(
    source: Source, reading: Reading, advance: Callable[[float], None] = lambda _: None
) -> Iterator[Record]:
    """Each has a document or an error. `advance` hears how many of the file's bytes were read.

    Raises `DamagedFile` after the last record that can be read.
    """
    origin = Origin(source.path, int(reading.max_record_mib * MIB))
    with files.open_bytes(source.path) as file, files.explained(source.path):
        raw = Cursor(_chunks(file, advance))
        if _PARQUET.match(raw.peek(5)) and source.size is not None:
            advance(-len(raw.buffer))
            records = _read_parquet(file, origin, lambda share: advance(share * (source.size or 0)))
        else:
            records = _read_stream(Cursor(decompressed(raw, source.path)), origin, reading)
        record = None
        try:
            for record in records:
                if record.key is None and record.error is None:
                    find_document(record, reading.field)
                yield record
        except DamagedFile as damage:
            if record is None:
                raise
            raise DamagedFile(f"{damage} (last read: line {record.line})") from damage


def _chunks(file: BinaryIO, advance: Callable[[float], None]) -> Iterator[bytes]:
    # On a pipe, `read` would wait for a whole chunk.
    read = getattr(file, "read1", file.read) if not file.seekable() else file.read
    while chunk := read(CHUNK):
        advance(len(chunk))
        yield chunk


def _read_parquet(
    file: BinaryIO, origin: Origin, advance: Callable[[float], None] = lambda _: None
) -> Iterator[Record]:
    from naon.corpus.parquet import read_parquet

    return read_parquet(file, origin, advance)


def _read_stream(content: Cursor, origin: Origin, reading: Reading) -> Iterator[Record]:
    head = content.peek(_SNIFFED_BYTES)
    if _ARCHIVE.match(head):
        raise DamagedFile(
            f"{origin.file} is an archive or a workbook; unpack it, or save it as CSV"
        )
    if _PARQUET.match(head):
        # Parquet is read from its end, which a pipe doesn't allow.
        with tempfile.TemporaryFile() as copy:
            copy.writelines(iter(content.chunk, b""))
            yield from _read_parquet(copy, origin)
    else:
        yield from read_text(Lines(content, origin.limit + 2), origin, reading)


def require_field(
    records: Iterable[Record],
    field: str | None,
    excused: Callable[[Record], bool] = lambda _: False,
) -> Iterator[Record]:
    """The same records, once one of the first has shown a document. It reads those at once."""
    rest = iter(records)
    first: list[Record] = []
    size = 0
    for record in rest:
        first.append(record)
        size += record.size
        if record.key is not None or len(first) == _FIRST_RECORDS or size > MAX_RECORD_MIB * MIB:
            break
    lacking = [r for r in first if r.lacks_document and not excused(r)]
    if lacking and first[-1].key is None:
        raise NaonError(f"{lacking[0].file}:{lacking[0].line}: {no_such_field(field, lacking)}")
    return chain(first, rest)
