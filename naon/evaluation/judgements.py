"""Reading a file of documents with their ratings or labels, for `naon eval --task score`."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from math import isfinite

from naon.corpus.choices import Reading
from naon.corpus.fields import descend
from naon.corpus.passages import Passage, passage_records
from naon.corpus.records import Record
from naon.errors import NaonError, UsageError

_GOOD_LABELS = ("article", "good", "keep", "clean", "true", "yes", "1")
_MOST_LABELS = 50
_MOST_OTHERS = 5000


@dataclass(frozen=True)
class Judgements:
    """Where a file keeps what is known of each document. None takes the usual name."""

    rating_field: str | None = None
    group_field: str | None = None
    label_field: str | None = None
    good_label: str | None = None
    min_score: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise UsageError("--min-score runs from 0 to 1")
        if (self.rating_field or self.group_field) and (self.label_field or self.good_label):
            raise UsageError("give the options for ratings or those for labels, not both")


@dataclass(frozen=True)
class Study:
    """A file, read and checked before any model loads."""

    passages: list[Passage]
    min_score: float
    ratings: list[float] | None = None
    groups: list[str] | None = None
    labels: list[str] | None = None
    good: str = ""
    others: tuple[Passage, ...] = ()
    """Some of those past the limit, which intruders may come from too."""


def read_study(file: str, reading: Reading, chosen: Judgements, limit: int | None) -> Study:
    records = passage_records(file, reading)
    items = list(islice(records, limit))
    passages = [passage for _, passage in items]
    if not any(len(passage.sentences) > 1 for passage in passages):
        raise NaonError(
            f"{file} has no document of two sentences or more; check --field and --unit"
        )

    def present(*names: str) -> str | None:
        fields = {key.strip().lower(): key for record, _ in items for key in record.fields}
        return next((fields[name] for name in names if name in fields), None)

    labelled = chosen.label_field or chosen.good_label
    if not labelled and (chosen.rating_field or chosen.group_field or present("rating")):
        name, group = (
            chosen.rating_field or present("rating") or "rating",
            chosen.group_field or present("group"),
        )
        ratings = [_number(record, name) for record, _ in items]
        groups = [_text(record, group, "--group-field") for record, _ in items] if group else None
        return Study(passages, chosen.min_score, ratings, groups)
    if labelled or present("label", "kind"):
        name = chosen.label_field or present("label", "kind") or "label"
        labels = [_text(record, name, "--label-field").lower() for record, _ in items]
        if labelled or len(set(labels)) > 1:
            return Study(
                passages, chosen.min_score, labels=labels, good=_good(labels, chosen, name)
            )
    others = tuple(passage for _, passage in islice(records, _MOST_OTHERS))
    return Study(passages, chosen.min_score, others=others)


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
    try:
        if isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise NaonError(
        f'{record.file}:{record.line}: "{name}" is {text[:40]}; write a number, such as 3.5'
    )


def _good(labels: list[str], chosen: Judgements, name: str) -> str:
    known = list(dict.fromkeys(labels))
    if len(known) > _MOST_LABELS:
        raise NaonError(f'"{name}" has over {_MOST_LABELS} values; check --label-field')
    wanted = [chosen.good_label.lower()] if chosen.good_label else _GOOD_LABELS
    found = [label for label in known if label in wanted]
    if len(found) != 1:
        raise UsageError(f"give --good-label, the one to keep, from: {', '.join(known)}")
    return found[0]
