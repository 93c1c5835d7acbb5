"""Parquet input. Importing this module needs the `parquet` extra."""

import base64
import json
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from naon.corpus.records import MIB, DamagedFile, Origin, Record
from naon.extras import require

pa = require("pyarrow", "parquet")
pq = require("pyarrow.parquet", "parquet")

_BATCH_ROWS = 256
_BATCH_BYTES = 4 * MIB
# What one read may unpack to.
_WORST_READ_BYTES = 128 * MIB
# A row group that is no more compressed than text hides no value far larger than the file.
_USUAL_RATIO, _USUAL_ROWS = 10, 16
_ITEM_BYTES = len("0, ")


def _spell(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


# orjson would turn NaN into null.
_ENCODER = json.JSONEncoder(default=_spell)


def read_parquet(
    file: BinaryIO, origin: Origin, advance: Callable[[float], None]
) -> Iterator[Record]:
    """A record's line is its row, from 1. `advance` hears what share of the rows each batch is."""
    line = 0
    try:
        table = pq.ParquetFile(file, buffer_size=MIB, pre_buffer=False)
        for group in range(table.num_row_groups):
            for batch in _batches(table, group, origin, line):
                count = 1 if batch is None else len(batch)
                advance(count / max(1, table.metadata.num_rows))
                if batch is None:
                    yield origin.too_big(line + 1, b"")
                else:
                    yield from _records(batch, origin, line)
                line += count
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # Arrow reports bad pages as a plain OSError without a number; the storage's have one.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise DamagedFile(
            f"{origin.file} is cut short or not valid Parquet ({error}); fetch it again"
        ) from error


def _batches(table: Any, group: int, origin: Origin, before: int) -> Iterator[Any]:
    """A row group in batches of bounded size, with None for a row that is over the limit."""
    shape = table.metadata.row_group(group)
    columns = [shape.column(i) for i in range(shape.num_columns)]
    values = max((column.num_values for column in columns), default=0)
    if shape.num_rows == 1 and values * _ITEM_BYTES > origin.limit:
        yield None
        return
    if values > shape.num_rows * 2 * max(origin.limit, MIB):
        raise DamagedFile(
            f"{origin.file}:{before + 1}: the next {shape.num_rows} rows hold {values:,} values, "
            f"far {origin.over_limit}"
        )
    # Rows may share one value, so each may be as large as its whole row group.
    packed = sum(column.total_compressed_size for column in columns)
    whole = sum(column.total_uncompressed_size for column in columns) + 8 * values
    least = _USUAL_ROWS if whole <= _USUAL_RATIO * packed else 1
    rows = min(_BATCH_ROWS, max(least, _WORST_READ_BYTES // max(1, whole)))
    for batch in table.iter_batches(rows, row_groups=[group], use_threads=False):
        if _least_size(batch) <= min(origin.limit, _BATCH_BYTES):
            yield batch
            continue
        for index in range(len(batch)):
            # A copy, since a slice would keep its neighbours in memory.
            row = pa.concat_batches([batch.slice(index, 1)])
            yield row if _least_size(row) <= origin.limit else None


def _least_size(batch: Any) -> int:
    return sum(map(_least_bytes, batch.columns))


def _least_bytes(array: Any) -> int:
    """About the least that the values take as JSON, found without making objects of them."""
    if pa.types.is_struct(array.type):
        return sum(map(_least_bytes, array.flatten()))
    if pa.types.is_dictionary(array.type):
        return _least_bytes(array.dictionary_decode())
    if hasattr(array, "values"):
        return _least_bytes(array.values)
    if pa.types.is_primitive(array.type):
        return len(array) * _ITEM_BYTES
    return max(array.nbytes, len(array))


def _records(batch: Any, origin: Origin, before: int) -> Iterator[Record]:
    plain = pa.schema([field.with_type(_timeless(field.type)) for field in batch.schema])
    readable = batch if plain == batch.schema else batch.cast(plain)
    try:
        rows = readable.to_pylist()
    except UnicodeDecodeError:
        rows = None
    for index in range(len(batch)):
        line = before + index + 1
        try:
            fields = rows[index] if rows else readable.slice(index, 1).to_pylist()[0]
        except UnicodeDecodeError as error:
            record = origin.broken(line, "not valid UTF-8", error.object)
        else:
            record = origin.record(line, fields, _ENCODER.encode(fields).encode())
            if len(record.raw) > origin.limit:
                yield origin.too_big(line, record.raw)
                continue
        yield record._replace(row=(batch, index))


def _timeless(kind: Any) -> Any:
    """The type with strings for its times: Python's have no nanoseconds, and JSON has none."""
    if pa.types.is_temporal(kind):
        return pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_timeless(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_timeless(kind.key_type), _timeless(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        inner = _timeless(kind.value_type)
        return kind if inner == kind.value_type else pa.large_list(inner)
    return kind
