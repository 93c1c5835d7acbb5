"""Two JSON values that Arrow's own typing fails on, at any depth: 64-bit hashes and `{}`."""

from collections.abc import Iterator
from typing import Any

from naon.corpus.parquet import pa

_EMPTY_OBJECT = pa.struct([])

_Path = tuple[str | None, ...]
"""The names on the way to a nested value. None steps into a list."""


def to_array(values: list[Any], kind: Any = None) -> Any:
    try:
        return pa.array(values, kind)
    except OverflowError:
        paths = {path for value in values for path in _unsigned_paths(value)}
        return pa.array(values, _retyped(pa.infer_type(values), paths, pa.uint64()))


def unify(schemas: list[Any]) -> Any:
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    # Arrow makes int64 of int64 and uint64, which a hash overflows.
    unsigned = _paths_of(pa.uint64(), schemas) & _paths_of(pa.int64(), [schema])
    return _retyped_schema(schema, unsigned, pa.uint64())


def without_empty_objects(schema: Any) -> Any:
    """Parquet has no type for an object that never has a member, so it becomes null."""
    return _retyped_schema(schema, _paths_of(_EMPTY_OBJECT, [schema]), pa.null())


def cast(column: Any, kind: Any) -> Any:
    """Arrow can't cast an empty object to null, and makes an invalid array of a list of nulls."""
    if column.type == kind:
        return column
    nulls = {path for path, leaf in _leaves(kind) if leaf == pa.null()}
    if any(
        path in nulls and (None in path or leaf != pa.null()) for path, leaf in _leaves(column.type)
    ):
        return pa.array([_blanked(value, nulls) for value in column.to_pylist()], kind)
    return column.cast(kind)


def _leaves(kind: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    if pa.types.is_list(kind):
        yield from _leaves(kind.value_type, (*path, None))
    elif pa.types.is_struct(kind) and kind.num_fields:
        for field in kind:
            yield from _leaves(field.type, (*path, field.name))
    else:
        yield path, kind


def _paths_of(wanted: Any, schemas: list[Any]) -> set[_Path]:
    leaves = (leaf for schema in schemas for leaf in _leaves(pa.struct(schema)))
    return {path for path, kind in leaves if kind == wanted}


def _unsigned_paths(value: Any, path: _Path = ()) -> Iterator[_Path]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _unsigned_paths(member, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _unsigned_paths(item, (*path, None))
    elif isinstance(value, int) and value >= 2**63:
        yield path


def _retyped(kind: Any, paths: set[_Path], new: Any, path: _Path = ()) -> Any:
    """The type with `new` at each of `paths`."""

    def inside(field: Any, step: str | None) -> Any:
        return field.with_type(_retyped(field.type, paths, new, (*path, step)))

    if path in paths:
        return new
    if pa.types.is_list(kind):
        return pa.list_(inside(kind.value_field, None))
    if pa.types.is_struct(kind):
        return pa.struct([inside(field, field.name) for field in kind])
    return kind


def _retyped_schema(schema: Any, paths: set[_Path], new: Any) -> Any:
    return pa.schema(_retyped(pa.struct(schema), paths, new), schema.metadata)


def _blanked(value: Any, paths: set[_Path], path: _Path = ()) -> Any:
    if path in paths:
        return None
    if isinstance(value, dict):
        return {name: _blanked(member, paths, (*path, name)) for name, member in value.items()}
    if isinstance(value, list):
        return [_blanked(item, paths, (*path, None)) for item in value]
    return value
