"""Finding the document among a record's fields."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

DEFAULT_FIELDS = ("sentences", "text")
_MOST_NAMED = 12
_EACH = "[]"
_LETTER = re.compile(r"[^\W\d_]")
_TOKEN = re.compile(r"[\w/#]*", re.ASCII)
_PANDAS_ADVICE = 'if pandas wrote this, save it with orient="records"'


def find_name(names: Collection[str], wanted: str) -> str | None:
    """`wanted`, or the only name that differs from it just in case or padding."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name.strip().casefold() == wanted.casefold()]
    return alike[0] if len(alike) == 1 else None


def is_document(value: Any) -> bool:
    """Whether it is text or sentences, and not a count, offsets, a mark such as NA, or empty."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], str)
    return isinstance(value, str) and not _TOKEN.fullmatch(value) and bool(_LETTER.search(value))


def find_document(fields: dict[str, Any], field: str | None) -> tuple[Any, str | None, str | None]:
    """The document, the top-level field that holds it, and the error if there is no document."""
    names = (field,) if field else DEFAULT_FIELDS
    for name in names:
        if name in fields and is_document(document := fields[name]):
            return document, name, None
    found = [each for name in names if (each := descend(fields, name))]
    if not found:
        return None, None, no_such_field(field, [fields])
    # A name spelled exactly comes before one that differs in case.
    key, document = max(found, key=lambda f: (is_document(f[1]), f[1] is not None, f[0] in names))
    if isinstance(document, dict) and _is_data_frame(fields):
        return document, key, f'"{key}" is an object, not a document; {_PANDAS_ADVICE}'
    return document, key, None


def listed(record: Any, path: str) -> Any:
    """A record's list of numbers. A table's cell spells one, and an empty cell is None."""
    value = (descend(record.fields, path) or ("", None))[1]
    if not isinstance(value, str):
        return value
    text = re.sub("None|nan|NA", "null", value.strip())
    with suppress(ValueError, RecursionError):
        return json.loads(text if text.startswith("[") else f"[{text}]") if text else None
    return value


def _is_data_frame(fields: dict[str, Any]) -> bool:
    """Whether it is a whole table, as `DataFrame.to_json` writes one by column, index or split."""
    keys = [set(each) if isinstance(each, dict) else None for each in fields.values()]
    return {"columns", "data"} <= fields.keys() or (any(keys) and keys.count(keys[0]) == len(keys))


def descend(value: Any, path: str) -> tuple[str, Any] | None:
    """The first step of a dotted path, and the value at its end. * is each item of a list."""
    if isinstance(value, list) and path.partition(".")[0] == "*":
        rest = path.partition(".")[2]
        inner = (descend(item, rest) if rest else ("", item) for item in value)
        return "*", [found and found[1] for found in inner]
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if (name := find_name(value, path)) is not None:
        return name, value[name]
    first, _, rest = path.partition(".")
    if rest and (name := find_name(value, first)) is not None:
        found = descend(value[name], rest)
        return (name, found[1]) if found else None
    return None


def no_such_field(field: str | None, records: list[dict[str, Any]], flag: str = "") -> str:
    """`flag` names a field other than the document's."""
    names = list(dict.fromkeys(name for record in records for name in record))
    seen = ", ".join(name[:40] for name in names[:_MOST_NAMED]) or "none"
    more = ", ..." if len(names) > _MOST_NAMED else ""
    _, path = max(map(_longest_text, records))
    close = get_close_matches(field or "", _dotted(records[0]), n=1, cutoff=0.8)
    advice = f"use --field {(close[0] if close else '.'.join(path))[:80] or 'NAME'}"
    if _EACH in path and not close:
        steps = (s if s.isidentifier() else json.dumps(s) for s in path[: path.index(_EACH)])
        where = ".".join(steps)[:80]
        advice = f"the records seem to be in a list; take them out with jq -c '.{where}[]'"
    if _is_data_frame(records[0]) and (_EACH not in path or path[0] == "data"):
        advice += f", or, {_PANDAS_ADVICE}"
    wanted = " or ".join(f'"{name}"' for name in ((field,) if field else DEFAULT_FIELDS))
    return f"no {wanted} field (found: {seen}{more}); {f'use {flag}' if flag else advice}"


def _dotted(fields: dict[str, Any]) -> list[str]:
    """The name of each field that isn't an object itself."""
    return [
        dotted
        for name, value in fields.items()
        for dotted in (
            [f"{name}.{n}" for n in _dotted(value)] if isinstance(value, dict) else [name]
        )
    ]


def _longest_text(value: Any) -> tuple[int, tuple[str, ...]]:
    """The size and path of what looks most like a document. `_EACH` steps into a list of them."""
    if isinstance(value, dict):
        inner = ((name, *_longest_text(member)) for name, member in value.items())
        paths = [(size, (name, *path)) for name, size, path in inner if size]
        return max(paths, key=lambda found: found[0], default=(0, ()))
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        size, path = _longest_text(value[0])
        return size * len(value), (_EACH, *path)
    texts = value if isinstance(value, list) else [value]
    return sum(len(text) for text in texts if isinstance(text, str)), ()
