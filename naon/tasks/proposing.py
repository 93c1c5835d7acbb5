"""The moves that the model has evidence for, in a document that is nearly right.

It reads each paragraph alone, and each section across its paragraphs, both in windows. Where a
section is longer than a window, the run that fits its place worst is read with every other window
too. So the work grows with the document's length, and no faster.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any

import numpy as np

from naon.matching import Floats, Orders, Read
from naon.matching.edits import (
    LONGEST_BLOCK,
    PRIORS,
    exchanges,
    leaning,
    move_features,
    removal_gains,
)
from naon.text.document import Document
from naon.text.layout import Exchange, can_move
from naon.text.splitting import Span

WINDOW_SENTENCES = 16
_STRIDE, _FAR_STRIDE = 10, 14
# A run is sought a place far away only if its removal gains this much.
_LEAST_STRAY = 2.0
# How much more a sentence must lean towards the next paragraph to leave its own for it.
_LOYALTY = 5.0


@dataclass(frozen=True)
class _Reading:
    indices: Orders
    scores: Floats
    within: Span
    """The paragraph or section that it is a window on."""


@dataclass(frozen=True)
class Proposal:
    move: Exchange
    near: float
    """The evidence for it, as a log-likelihood ratio, from its paragraph alone."""
    wide: float
    """The same from its section. Where only one of the two was read, both have that value."""


def windows(start: int, end: int, *, stride: int = _STRIDE) -> list[Span]:
    if (last := end - start - WINDOW_SENTENCES) <= 0:
        return [(start, end)] if end - start > 1 else []
    steps = -(-last // stride)
    return [(at := start + last * k // steps, at + WINDOW_SENTENCES) for k in range(steps + 1)]


def readings(document: Document[Any]) -> list[tuple[Span, Span]]:
    """Each window, with the paragraph or section that it is on."""
    paragraphs = [(group.start, group.end) for group in document.paragraphs]
    stretches = dict.fromkeys([*paragraphs, *_sections(document)])
    return [(window, within) for within in stretches for window in windows(*within)]


def _sections(document: Document[Any]) -> list[Span]:
    """Each from its first paragraph of prose to its last."""
    prose = (group for group in document.paragraphs if group.kind == "prose")
    found = (list(groups) for _, groups in groupby(prose, lambda group: group.section))
    return [(groups[0].start, groups[-1].end) for groups in found]


def propose(document: Document[Any], read: Read, weights: Floats) -> list[Proposal]:
    """The best supported moves that can be made, best first. `weights` is `Calibration.move`."""
    n, shown = len(document.sentences), document.shown(0, len(document.sentences))

    def readings_of(wanted: list[tuple[Orders, Span]]) -> list[_Reading]:
        found = read([[shown[index] for index in indices] for indices, _ in wanted])
        return [_Reading(one[0], scores, one[1]) for one, scores in zip(wanted, found, strict=True)]

    if not (first := readings_of([(np.arange(*w), within) for w, within in readings(document)])):
        return []
    bounds = np.array([(group.start, group.end) for group in document.paragraphs])
    # Each sentence's paragraph, and after the last sentence, an empty one.
    homes = np.vstack([bounds.repeat(bounds[:, 1] - bounds[:, 0], axis=0), (n, n)])
    every = first + readings_of(list(_far(document, first, homes)))
    rows = [_evidence(reading, homes, weights[PRIORS:]) for reading in every]
    source = np.arange(len(every)).repeat([len(evidence) for _, evidence in rows])
    moves, evidence = np.hstack([own for own, _ in rows]), np.hstack([own for _, own in rows])
    alone = np.array([tuple(homes[one.indices[0]]) == one.within for one in first])
    near = np.append(alone, np.zeros(len(every) - len(first), bool))[source]
    # Backwards, so that each move's source is its widest reading.
    keys = np.ravel_multi_index(tuple(moves), (n + 1,) * 3)
    _, last, same = np.unique(keys[::-1], return_index=True, return_inverse=True)
    last, same = len(keys) - 1 - last, same[::-1]
    counts = np.array([np.bincount(same, kind) for kind in (near, ~near)])
    sums = np.array([np.bincount(same, evidence * kind) for kind in (near, ~near)])
    means = sums / counts.clip(min=1)
    means = np.where(counts > 0, means, means[::-1])
    total = means.sum(axis=0)
    # Only a move that the model prefers to none is proposed, so no move is ever undone.
    best = [k for k in np.argsort(-total, kind="stable")[: 12 + n] if total[k] > 0]
    made = (_exchange(document, every[source[last[k]]], *moves[:, last[k]].tolist()) for k in best)
    return [Proposal(move, *means[:, k]) for k, move in zip(best, made, strict=True) if move]


def _open_cuts(reading: _Reading) -> Orders:
    """The document's index at each cut of a reading, or -1 where the other side wasn't read."""
    indices, (start, end) = reading.indices, reading.within
    after = np.append(indices, end)
    return np.where(np.append(start, indices + 1) == after, after, -1)


def _evidence(reading: _Reading, homes: Orders, weights: Floats) -> tuple[Orders, Floats]:
    """For one sentence, a block in its paragraph, or a paragraph: [3, moves] and [moves]."""
    n, cuts = len(reading.indices), _open_cuts(reading)
    a, b, c = moves = cuts[own := exchanges(n)]
    starts, ends = homes.T
    shorter = np.minimum(b - a, c - b)
    block = (shorter <= LONGEST_BLOCK) & (c <= ends[a])
    paragraph = (starts[moves] == moves).all(axis=0) & ((ends[a] == b) | (ends[b] == c))
    keep = (moves >= 0).all(axis=0) & ((shorter == 1) | block | paragraph)
    whole = n == reading.within[1] - reading.within[0]
    return moves[:, keep], move_features(reading.scores, own[:, keep], whole)[:, PRIORS:] @ weights


def _far(
    document: Document[Any], first: list[_Reading], homes: Orders
) -> Iterator[tuple[Orders, Span]]:
    """For each long section, its worst placed run and that run's neighbours, with each window."""
    long = {span for span in _sections(document) if span[1] - span[0] > WINDOW_SENTENCES}
    for within, own in groupby(first, lambda reading: reading.within):
        if within not in long:
            continue
        gain, start, end = max(run for reading in own for run in _runs(reading, homes))
        home = np.arange(max(within[0], start - 2), min(within[1], end + 2))
        for window in windows(*within, stride=_FAR_STRIDE) if gain > _LEAST_STRAY else ():
            yield np.union1d(home, np.arange(*window)), within


def _runs(reading: _Reading, homes: Orders) -> Iterator[tuple[float, int, int]]:
    """Each sentence and paragraph of a window, after what its removal gains."""
    cuts, first = _open_cuts(reading), reading.indices[0]
    runs = np.vstack([homes[reading.indices], reading.indices[:, None] + (0, 1)])
    starts, ends = runs[np.isin(runs, cuts).all(axis=1)].T
    gains = removal_gains(reading.scores, starts - first, ends - first)
    return zip(gains.tolist(), starts.tolist(), ends.tolist(), strict=True)


def _exchange(document: Document[Any], read: _Reading, a: int, b: int, c: int) -> Exchange | None:
    """Of the ways to get this order, the likeliest that the text allows."""
    plain, (i, j, k) = Exchange(a, b, c), read.indices.searchsorted([a, b, c])
    for up, prefers in product((plain.goes_up, not plain.goes_up), (True, False)):
        move = replace(plain, up=up)
        home, there = document.paragraph_at(move.run.start), move.place
        stays = home.start <= there <= home.end and move.run.stop <= home.end
        if not (stays or len(move.run) == 1 or move.run == range(home.start, home.end)):
            continue
        lean = leaning(read.scores, *((i - 1, j, k - 1, i) if up else (k - 1, i, j - 1, k)))
        lean += _LOYALTY * stays * (-1 if up else 1)
        if can_move(document, move := replace(move, joins_earlier=(lean >= 0) == prefers)):
            return move
    return None
