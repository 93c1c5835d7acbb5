"""The ratings or labels that a file's records carry, for `naon eval --task score`."""

import json
import re
from contextlib import suppress
from math import isfinite

from naon.corpus.fields import descend
from naon.corpus.records import Record
from naon.errors import NaonError, UsageError
from naon.evaluation.plan import Evaluation

_GOOD_LABELS = ("article", "good", "keep", "clean", "true", "yes", "1")
_MOST_LABELS = 50


def read_ratings(plan: Evaluation, records: list[Record]) -> list[tuple[float, str]]:
    """Each record's rating and group, or nothing if they aren't measured by ratings."""
    name = plan.rating_field or _present(records, "rating")
    if plan.label_field or plan.good_label or not (name or plan.group_field):
        return []
    group = plan.group_field or _present(records, "group")
    return [
        (_number(record, name or "rating"), _text(record, group, "--group-field") if group else "")
        for record in records
    ]


def read_labels(plan: Evaluation, records: list[Record]) -> tuple[list[str], str] | None:
    """Each record's label, and the good one, or None if they aren't measured by labels."""
    asked = plan.label_field or plan.good_label
    name = plan.label_field or _present(records, "label", "kind")
    if not (asked or name):
        return None
    labels = [_text(record, name or "label", "--label-field").lower() for record in records]
    known = list(dict.fromkeys(labels))
    if len(known) == 1 and not asked:
        return None
    if len(known) > _MOST_LABELS:
        raise NaonError(f'"{name}" has over {_MOST_LABELS} values; check --label-field')
    wanted = [plan.good_label.lower()] if plan.good_label else _GOOD_LABELS
    good = [label for label in known if label in wanted]
    if len(good) != 1:
        raise UsageError(f"give --good-label, the one to keep, from: {', '.join(known)}")
    return labels, good[0]


def _present(records: list[Record], *names: str) -> str | None:
    fields = {key.strip().lower(): key for record in records for key in record.fields}
    return next((fields[name] for name in names if name in fields), None)


def _text(record: Record, name: str, flag: str) -> str:
    found = descend(record.fields, name)
    if found is None or found[1] in (None, ""):
        raise NaonError(
            f'{record.file}:{record.line}: no value for "{name}"; fill it in, or name another '
            f"field with {flag}"
        )
    text = found[1].strip() if isinstance(found[1], str) else json.dumps(found[1])
    # pandas writes a column of whole numbers in this way, if it ever had a gap.
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _number(record: Record, name: str) -> float:
    text = _text(record, name, "--rating-field")
    with suppress(ValueError):
        if isfinite(number := float(text)):
            return number
    raise NaonError(
        f'{record.file}:{record.line}: "{name}" is {text[:40]}; write a number, such as 3.5'
    )
