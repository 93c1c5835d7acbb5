"""Parquet output. Importing this module needs the `parquet` extra.

A Parquet file has one schema, and a later record may bring a new field. So the parts are Arrow
streams with schemas of their own, which are unified when they are joined.
"""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from types import UnionType
from typing import Any, BinaryIO, get_args, get_origin, get_type_hints, is_typeddict

from naon.corpus import files
from naon.corpus.parquet import pa, pq
from naon.corpus.records import LENIENT, MIB
from naon.corpus.sources import Source
from naon.errors import NaonError
from naon.jobs.annotating import Outcome
from naon.jobs.arrow_types import cast, to_array, unify, without_empty_objects
from naon.jobs.formats import Format
from naon.jobs.job import Job

_ROW_GROUP_BYTES = 32 * MIB
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SCALARS = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}


def _arrow_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if is_typeddict(hint):
        return pa.struct({name: _arrow_type(kind) for name, kind in get_type_hints(hint).items()})
    inner = _arrow_type(get_args(hint)[0])
    return inner if get_origin(hint) is UnionType else pa.list_(inner)


class Parquet(Format):
    def __init__(self, path: str, job: Job, sources: Sequence[Source]) -> None:
        super().__init__(path, job)
        self._types = {key: _arrow_type(hint) for key, hint in job.result_types.items()}
        self._sources = sources
        self._schema: Any = None

    def storable(self, outcome: Outcome) -> Outcome:
        record = outcome.record
        if not _SURROGATE_ESCAPE.search(record.raw):
            return outcome
        kept = {name: value for name, value in record.fields.items() if self._keeps(name)}
        if (escape := _lone_surrogate([kept, _result(outcome, self._key)])) is None:
            return outcome
        error = f"{escape} is half a character, which Parquet can't hold; remove it, or write JSONL"
        return Outcome(record, {"error": error, "line": record.line}, error)

    def breaks_off(self, file: BinaryIO) -> bool:
        file.seek(max(0, file.seek(0, 2) - 4))
        return file.read() != b"PAR1"

    @contextmanager
    def _fitting(self, what: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError) as error:
            raise NaonError(
                f"{self.path}: {what} can't be held in one Parquet schema ({error}); "
                "write JSONL, or start again with --overwrite and a --keep-fields without the field"
            ) from error

    def encode(self, outcomes: list[Outcome]) -> bytes:
        runs = groupby(outcomes, lambda each: each.record.row and id(each.record.row[0]))
        tables = [self._table(list(run)) for _, run in runs]
        if not tables:
            return b""
        # Checked with every part, so that a clash stops the run now and not at its end.
        earlier = [self._schema] if self._schema else []
        self._schema = self._unify([*earlier, *(table.schema for table in tables)])
        part = io.BytesIO()
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pa.ipc.new_stream(part, self._schema, options=options) as writer:
            for table in tables:
                writer.write_table(self._conform(table, self._schema))
        return part.getvalue()

    def join(self, parts: list[str], file: BinaryIO) -> None:
        schemas = [reader.schema for reader in _readers(parts)]
        schema = self._unify(schemas) if schemas else self._table([]).schema
        schema = without_empty_objects(schema)
        with (
            self._fitting("the records"),
            pq.ParquetWriter(file, schema, compression="zstd") as out,
        ):
            group: list[Any] = []
            size = 0
            for reader in _readers(parts):
                group.append(self._conform(reader.read_all(), schema))
                size += group[-1].nbytes
                if size >= _ROW_GROUP_BYTES:
                    out.write_table(pa.concat_tables(group))
                    group, size = [], 0
            if group:
                out.write_table(pa.concat_tables(group))

    def _keeps(self, name: str) -> bool:
        return name != self._key and (self._keep is None or name in self._keep)

    def _table(self, outcomes: list[Outcome]) -> Any:
        """For outcomes from one Arrow batch, or from none."""
        results, types = [_result(each, self._key) for each in outcomes], self._types
        if outcomes and outcomes[0].record.row is None:
            rows = map(_fields, outcomes, results)
            kept = [{name: row[name] for name in filter(self._keeps, row)} for row in rows]
            table = pa.table(self._columns(kept, {}))
        else:
            table = _rows(outcomes) if outcomes else self._no_rows()
            names = table.column_names
            if self._key in names and pa.types.is_struct(table[self._key].type):
                types = {field.name: field.type for field in table[self._key].type} | types
            table = table.select([i for i, name in enumerate(names) if self._keeps(name)])
        added = self._columns(results, types)
        column = pa.StructArray.from_arrays(list(added.values()), list(added))
        if not table.num_columns:
            return pa.table({self._key: column})
        return table.append_column(self._key, column)

    def _no_rows(self) -> Any:
        """The input's columns, for an output that gets no record."""
        for source in self._sources[:1]:
            if source.size is not None:
                with files.open_bytes(source.path) as file, suppress(pa.ArrowException, OSError):
                    return pq.read_schema(file).empty_table()
        return pa.table({})

    def _columns(self, rows: list[dict[str, Any]], types: dict[str, Any]) -> dict[str, Any]:
        columns = {}
        for name in dict.fromkeys([*types, *(name for row in rows for name in row)]):
            values = [row.get(name) for row in rows]
            with self._fitting(f'the field "{name}"'):
                # Arrow would make numbers of these booleans.
                if {bool, float} <= set(map(type, values)):
                    raise TypeError("it holds both numbers and booleans")
                columns[name] = to_array(values, types.get(name))
        return columns

    def _unify(self, schemas: list[Any]) -> Any:
        with self._fitting("the records"):
            schema = unify(schemas)
        shared = set.intersection(*(set(each.names) for each in schemas))
        fields = [field if field.name in shared else field.with_nullable(True) for field in schema]
        return pa.schema(sorted(fields, key=lambda field: field.name == self._key), schema.metadata)

    def _conform(self, table: Any, schema: Any) -> Any:
        columns = []
        for field in schema:
            with self._fitting(f'the field "{field.name}"'):
                if field.name in table.column_names:
                    columns.append(cast(table[field.name], field.type))
                else:
                    columns.append(pa.nulls(len(table), field.type))
        return pa.Table.from_arrays(columns, schema=schema)


def _rows(outcomes: list[Outcome]) -> Any:
    rows = [each.record.row for each in outcomes if each.record.row]
    # Slices work for every type, and `take` doesn't.
    runs = groupby(enumerate(index for _, index in rows), lambda pair: pair[1] - pair[0])
    spans = [[index for _, index in run] for _, run in runs]
    slices = [rows[0][0].slice(span[0], len(span)) for span in spans]
    return pa.Table.from_batches(slices).combine_chunks()


def _lone_surrogate(value: object) -> str | None:
    """The first in a JSON value, as an escape. UTF-8 can't spell one."""
    found = _SURROGATE.search(json.dumps(value, ensure_ascii=False))
    return f"\\u{ord(found[0]):x}" if found else None


def _result(outcome: Outcome, key: str) -> dict[str, Any]:
    earlier = outcome.record.fields.get(key, {})
    result = {k: v for k, v in earlier.items() if k not in outcome.outdated} | outcome.added
    if outcome.error is None:
        return result
    # A message may quote a lone surrogate, and so may the name of a file.
    return {
        name: value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
        for name, value in result.items()
        if not _lone_surrogate([name, None if isinstance(value, str) else value])
    }


def _fields(outcome: Outcome, result: dict[str, Any]) -> dict[str, Any]:
    """A record's exact values. If an error's can't all be held, `result` gets it as text."""
    record = outcome.record
    fields = LENIENT.decode(record.raw.decode())
    if outcome.error is None:
        return fields
    unfit: set[str | None] = set()
    if _SURROGATE_ESCAPE.search(record.raw):
        unfit = {name for name, value in fields.items() if _lone_surrogate([name, value])}
    document = record.document
    usable = isinstance(document, str | None) or (
        isinstance(document, list) and all(isinstance(item, str) for item in document)
    )
    if not usable:
        unfit.add(record.key)
    if unfit:
        result["raw"] = record.raw.decode()
    return {name: value for name, value in fields.items() if name not in unfit}


def _readers(parts: list[str]) -> Iterator[Any]:
    for part in parts:
        with files.open_bytes(part) as file:
            if file.read(1):
                file.seek(0)
                yield pa.ipc.open_stream(file)
