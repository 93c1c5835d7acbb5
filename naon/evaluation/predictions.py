"""Files of predictions: JSONL whose `order` lists true positions in predicted order."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from naon.corpus.choices import Reading
from naon.corpus.compression import codec_for
from naon.corpus.reading import read_records
from naon.corpus.records import Record
from naon.corpus.sources import find_sources
from naon.errors import NaonError
from naon.evaluation.plan import Evaluation
from naon.evaluation.trials import Prediction, Run, Trial, answered
from naon.storage.atomic import replacing
from naon.storage.locate import FORMAT_KEY, check_format

FORMAT = 1
_STORED = ("id", "order", "mismatch", "confidence", "repeats", "truncated")


def write_predictions(predictions: Sequence[Prediction], path: Path) -> None:
    codec = codec_for(path.name)
    records = ({k: v for k in _STORED if (v := getattr(p, k)) is not None} for p in predictions)
    data = "".join(json.dumps(fields | {FORMAT_KEY: FORMAT}) + "\n" for fields in records).encode()
    with replacing(path) as partial:
        partial.write_bytes(codec.compress(data) if codec else data)


def read_predictions(path: str) -> Iterator[Prediction]:
    """As they are stored: an order may not yet be a permutation."""
    for source in find_sources([path], logging.getLogger("naon").warning):
        yield from map(_prediction, read_records(source, Reading("order", format="json")))


def _prediction(record: Record) -> Prediction:
    where, fields = f"{record.file}:{record.line}", record.fields
    if record.unparsed is not None:
        raise NaonError(f"{where}: {record.error}")
    order = fields.get("order")
    if not isinstance(order, list) or not all(type(index) is int for index in order):
        raise NaonError(f'{where}: no "order" that lists true positions, such as [1, 0, 2]')
    check_format(fields.get(FORMAT_KEY, FORMAT), FORMAT, where)
    numbers: dict[str, Any] = {}
    for name, most in {"confidence": 1, "repeats": len(order), "truncated": len(order)}.items():
        numbers[name] = value = fields.get(name)
        if value is not None and not (type(value) in (int, float) and 0 <= value <= most):
            raise NaonError(
                f'{where}: "{name}" must be a number from 0 to {most}; mend or remove it'
            )
    return Prediction(str(fields.get("id", "")), order, fields.get("mismatch") is True, **numbers)


def align(plan: Evaluation, path: str, found: Iterable[Prediction], trials: list[Trial]) -> Run:
    """Take stored predictions as the answers to `trials`, in order, or say why they can't be."""
    usable = (p for p in found if plan.min_sentences <= len(p.order) <= plan.max_sentences)
    stored = list(islice(usable, plan.limit))
    if len(stored) != len(trials):
        raise NaonError(
            f"{path} has {len(stored):,} orders for {len(trials):,} documents; "
            "give the same documents, --min-sentences, --max-sentences and --limit"
        )
    predictions = []
    for number, (prediction, trial) in enumerate(zip(stored, trials, strict=True), 1):
        if prediction.id and trial.id:
            same = prediction.id == trial.id
        else:
            whole = sorted(prediction.order) == list(range(len(prediction.order)))
            same = not whole or len(prediction.order) == len(trial.shuffle)
        if not same:
            raise NaonError(
                f"{path}: order {number} differs in id or length from document {number}; "
                "give the same documents, in the same order"
            )
        fair = answered(trial, prediction.order)
        mismatch = prediction.mismatch or fair.mismatch
        predictions.append(replace(prediction, id=fair.id, order=fair.order, mismatch=mismatch))
    if all(new.mismatch and not old.mismatch for new, old in zip(predictions, stored, strict=True)):
        raise NaonError(f"{path}: no order is a permutation; list each position once, from 0")
    return Run(path, predictions)
