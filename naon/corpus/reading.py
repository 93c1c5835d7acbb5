"""Any input file → its records."""

import logging
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from naon.corpus import files
from naon.corpus.choices import MAX_RECORD_MIB, Reading
from naon.corpus.compression import decompressed
from naon.corpus.fields import descend, no_such_field
from naon.corpus.formats import read_text
from naon.corpus.records import MIB, DamagedFile, Origin, Record
from naon.corpus.sources import Source
from naon.corpus.streams import CHUNK, Chunks, as_utf8, peek
from naon.errors import DocumentError, NaonError

# So many records without the field mean a wrong name, and not a few bad records.
_FIRST_RECORDS = 100
_PARQUET = re.compile(rb"PAR1[\0-\x08\x0e-\x1f]")
_PDF = rb"\s*%PDF-\d"
_NOT_TEXT = {
    _PDF: "a PDF; use `naon stitch`, which reads it and gives its text as prose",
    rb"PK\x03\x04|7z\xbc\xaf|\xd0\xcf\x11\xe0|(?s:.){257}ustar {0,2}\0": "an archive or a workbook "
    "or other office file; unpack it, or save it as CSV or plain text",
    rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*": "a picture; run OCR on it, and then `naon stitch`",
}
_SNIFFED_BYTES = 512
_REQUEST_BYTES = 16 * MIB
_LOG = logging.getLogger("naon")


def read_records(
    source: Source,
    reading: Reading,
    advance: Callable[[float], None] = lambda _: None,
    warn: Callable[[str], None] = _LOG.warning,
) -> Iterator[Record]:
    """Each has a document or an error. `advance` hears how many of the file's bytes were read.

    Raises `DamagedFile` after the last record that can be read.
    """
    origin = Origin(source.path, int(reading.max_record_mib * MIB), reading.field, warn)
    # Parquet is read here and there, so what is fetched ahead is wasted.
    with files.open_bytes(source.path, read_ahead=CHUNK) as file, files.explained(source.path):
        head, chunks = peek(_chunks(file, files.is_remote(source.path), advance), 5)
        if _PARQUET.match(head) and (size := source.size) is not None:
            from naon.corpus.parquet import read_parquet

            advance(-len(head))
            records = read_parquet(file, origin, lambda share: advance(share * size))
        else:
            records = _read_stream(decompressed(chunks, source.path), origin, reading)
        record = None
        try:
            for record in records:
                yield record
        except DamagedFile as damage:
            if record is None:
                raise
            raise DamagedFile(f"{damage} (last read: line {record.line})") from damage


def _chunks(file: BinaryIO, remote: bool, advance: Callable[[float], None]) -> Chunks:
    # On a pipe, `read` would wait for a whole chunk.
    read = getattr(file, "read1", file.read) if not file.seekable() else file.read
    size = CHUNK
    while block := read(size):
        for start in range(0, len(block), CHUNK):
            advance(len(chunk := block[start : start + CHUNK]))
            yield chunk
        size = min(4 * size, _REQUEST_BYTES) if remote else size


def _read_stream(chunks: Chunks, origin: Origin, reading: Reading) -> Iterator[Record]:
    head, chunks = peek(chunks, _SNIFFED_BYTES)
    if reading.pdf and re.match(_PDF, head):
        return iter([_read_pdf(chunks, origin)])
    for pattern, what in _NOT_TEXT.items():
        if re.match(pattern, head):
            raise DamagedFile(f"{origin.name} is {what}")
    if _PARQUET.match(head):
        return _read_copy(chunks, origin)
    return read_text(as_utf8(chunks, origin.file), origin, reading)


def _read_pdf(chunks: Chunks, origin: Origin) -> Record:
    from naon.corpus.pdf import text_blocks

    data = bytearray()
    while len(data) <= origin.limit and (chunk := next(chunks, None)) is not None:
        data += chunk
    try:
        if len(data) > origin.limit:
            raise DocumentError(origin.over_limit)
        return origin.record(1, {origin.field or "sentences": text_blocks(bytes(data))})
    except DocumentError as error:
        return origin.broken(1, str(error), b"")


def _read_copy(chunks: Chunks, origin: Origin) -> Iterator[Record]:
    """Parquet is read from its end, which a pipe doesn't allow."""
    from naon.corpus.parquet import read_parquet

    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks)
        yield from read_parquet(copy, origin, lambda _: None)


def require_field(
    records: Iterable[Record],
    field: str | None,
    excused: Callable[[Record], object] = lambda _: False,
    flag: str = "",
) -> Iterator[Record]:
    """The same records, once one of the first has shown the field. It reads those at once.

    The field is the document's, unless `flag` is the option that names it.
    """
    rest, first, size = iter(records), [], 0
    for record in rest:
        first.append(record)
        if (descend(record.fields, str(field)) if flag else record.key) is not None:
            return chain(first, rest)
        size += record.size
        if len(first) == _FIRST_RECORDS or size > MAX_RECORD_MIB * MIB:
            break
    if lacking := [record for record in first if record.unparsed is None and not excused(record)]:
        problem = no_such_field(field, [record.fields for record in lacking], flag)
        raise NaonError(f"{lacking[0].file}:{lacking[0].line}: {problem}")
    return chain(first, rest)
