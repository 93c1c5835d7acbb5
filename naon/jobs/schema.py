"""The keys that a command may add to a record, in the order of Parquet's columns."""

from typing import Any, get_type_hints

_ERROR_TYPES = {"error": str, "file": str, "line": int, "raw": str, "limit": int}
ERROR_KEYS = tuple(_ERROR_TYPES)
ON_REQUEST = {
    "alternatives": "alternatives",
    "candidates": "candidates",
    "transitions": "transitions",
    "outlier": "transitions",
}
"""Keys that are there only with an option, and that option."""

_SHARED = ("truncated", "error", "file", "line", "raw")
FIRST_RESULT_KEYS = {
    "order": ("order", "sentences", "confidence", "text", *_SHARED),
    "score": ("score", "weakest", "weakest_span", *_SHARED),
}
"""Those of a job whose state lists none. This never changes."""


def result_types(result_type: type) -> dict[str, Any]:
    """The keys of a job that begins now, each with its Python type."""
    return get_type_hints(result_type) | _ERROR_TYPES
