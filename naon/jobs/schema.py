"""The keys that each command may add to a record, in the order of Parquet's columns."""

_SHARED = ("truncated", "error", "file", "line", "raw")

FIRST_RESULT_KEYS = {
    "order": ("order", "sentences", "confidence", "text", *_SHARED),
    "score": ("score", "weakest", "weakest_span", *_SHARED),
}
"""Those of a job whose state lists none. This never changes."""

RESULT_KEYS = dict(FIRST_RESULT_KEYS)
"""Those of a job that begins now."""
