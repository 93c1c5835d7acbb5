"""Any input file → its records."""

import codecs
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from naon.corpus import files
from naon.corpus.choices import MAX_RECORD_MIB, Reading
from naon.corpus.compression import decompressed, format_suffix
from naon.corpus.cursor import CHUNK, Cursor, DamagedFile
from naon.corpus.fields import find_document, no_such_field
from naon.corpus.json_records import BOM, read_json
from naon.corpus.plain import has_eos, read_lines, read_plain, sample_lines
from naon.corpus.records import MIB, Origin, Record
from naon.corpus.sources import FORMATS, Source
from naon.corpus.tables import find_header, guess_header, read_table
from naon.errors import NaonError

# So many records without the field mean a wrong name, and not a few bad records.
_FIRST_RECORDS = 100
_WIDE_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_PARQUET = b"PAR1"
_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|\xd0\xcf\x11\xe0|.{257}ustar[ \0]", re.DOTALL)
_JSON = re.compile(rb'\s*(?:\{\s*["}]|\[\s*["{\[])')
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
        if raw.peek(len(_PARQUET)) == _PARQUET and source.size is not None:
            advance(-len(raw.buffer))
            records = _read_parquet(file, origin, lambda share: advance(share * (source.size or 0)))
        else:
            records = _read_stream(Cursor(decompressed(raw, source.path)), origin, reading)
        for record in records:
            if record.key is None and record.error is None:
                find_document(record, reading.field)
            yield record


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
    if head.startswith(_PARQUET):
        # Parquet is read from its end, which a pipe doesn't allow.
        with tempfile.TemporaryFile() as copy:
            copy.writelines(iter(content.chunk, b""))
            yield from _read_parquet(copy, origin)
    else:
        yield from _read_text(Cursor(_newlines(Cursor(_utf8(content)))), origin, reading)


def _read_text(text: Cursor, origin: Origin, reading: Reading) -> Iterator[Record]:
    suffix = format_suffix(origin.file)
    kind = reading.format or FORMATS.get(suffix)
    head = text.peek(_SNIFFED_BYTES).removeprefix(BOM)
    if suffix == ".json" and re.fullmatch(rb"\s*\[\s*\]\s*", head):
        return iter(())
    if kind == "json" or (not reading.format and _JSON.match(head)):
        return read_json(text, origin)
    if kind == "parquet":
        raise DamagedFile(f"{origin.file} is cut short or not Parquet; fetch it again")
    lines = sample_lines(text)
    header = find_header(lines, reading.field)
    if header and (kind in ("csv", "tsv") or (header.certain and not reading.format)):
        return read_table(text, origin, header, reading.field)
    if kind == "text" or has_eos(lines):
        return read_plain(text, origin, reading.unit)
    if kind is None:
        return read_json(text, origin)
    if header := guess_header(lines, tabbed=kind == "tsv"):
        return read_table(text, origin, header, reading.field)
    return read_lines(text, origin, "\t")


def _utf8(content: Cursor) -> Iterator[bytes]:
    head = content.peek(4)
    encoding = next((name for bom, name in _WIDE_ENCODINGS.items() if head.startswith(bom)), None)
    if encoding is None:
        yield from iter(content.chunk, b"")
        return
    decoder = codecs.getincrementaldecoder(encoding)(_MARK_UNDECODABLE)
    for chunk in chain(iter(content.chunk, b""), [b""]):
        yield decoder.decode(chunk, final=not chunk).encode(errors="surrogatepass")


# A lone surrogate is invalid in UTF-8 too, so the record that holds it becomes an error.
_MARK_UNDECODABLE = "naon.mark"
codecs.register_error(_MARK_UNDECODABLE, lambda error: ("\udcff", error.end))


def _newlines(text: Cursor) -> Iterator[bytes]:
    """Spreadsheets on a Mac can still end lines with a carriage return alone."""
    head = text.peek(_SNIFFED_BYTES)
    head = head if b"\n" in head else text.peek(CHUNK)
    bare = b"\r" in head[:-1] and b"\n" not in head
    for chunk in iter(text.chunk, b""):
        yield chunk.replace(b"\r", b"\n") if bare else chunk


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
