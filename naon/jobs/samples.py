"""A few documents from each band of scores, for `--report`.

Each band keeps those whose places have the lowest hashes. That is a fair sample, and the same
however the work was divided or resumed.
"""

import hashlib
from collections.abc import Sequence
from itertools import groupby, islice
from typing import TypedDict

from naon.results import Score
from naon.text.tokenizing import normalise

BINS = 10
SAMPLES_A_BAND = 5
_SHOWN_SENTENCES = 12
_SHOWN_CHARACTERS = 400


class Sample(TypedDict):
    """JSON, since a checkpoint holds it."""

    band: int
    """-1 for a document without a score."""
    key: str
    name: str
    score: float | None
    length: int
    start: int
    """The index of the first of `sentences`, which lie around the weakest."""
    sentences: list[str]
    transitions: list[float | None]
    """For each of them, the probability of the transition that leads to it."""
    outlier: int | None
    foreign: bool


def band_of(score: float | None) -> int:
    return -1 if score is None else min(int(score * BINS), BINS - 1)


def key_of(file: str, line: int, raw: bytes) -> str:
    place = f"{file.rpartition('/')[2]}:{line}:".encode(errors="replace")
    return hashlib.blake2b(place + raw[:200], digest_size=8).hexdigest()


def has_room(samples: Sequence[Sample], band: int, key: str) -> bool:
    return sum(kept["band"] == band and kept["key"] <= key for kept in samples) < SAMPLES_A_BAND


def merged(*groups: Sequence[Sample]) -> list[Sample]:
    ranked = sorted((one for group in groups for one in group), key=lambda s: (s["band"], s["key"]))
    bands = groupby(ranked, key=lambda sample: sample["band"])
    return [sample for _, band in bands for sample in islice(band, SAMPLES_A_BAND)]


def sample_of(key: str, name: str, sentences: Sequence[str], result: Score) -> Sample:
    last_start = len(sentences) - _SHOWN_SENTENCES
    start = max(0, min((result.weakest or 0) - _SHOWN_SENTENCES // 2, last_start))
    shown = slice(start, start + _SHOWN_SENTENCES)
    return Sample(
        band=band_of(result.score),
        key=key,
        name=_clipped(name),
        score=result.score,
        length=len(sentences),
        start=start,
        sentences=list(map(_clipped, sentences[shown])),
        transitions=[None, *(result.transitions or ())][shown],
        outlier=result.outlier,
        foreign=result.foreign,
    )


def _clipped(text: str) -> str:
    return normalise(text[:_SHOWN_CHARACTERS]) + ("…" if len(text) > _SHOWN_CHARACTERS else "")
