"""How likely each proposed move is to be right, given that most documents have no fault.

A move's odds against leaving the text alone are log-linear in the model's evidence, the kind of
move and the document's length. benchmarks/fit_edits.py fits the weights. They serve every model,
since a model's own calibration has already made its evidence a log-likelihood ratio.
"""

from collections.abc import Callable, Sequence
from math import log
from typing import Any

import numpy as np

from naon.matching import Floats
from naon.tasks.proposing import Proposal
from naon.tasks.verifying import Version, around, paragraph_of
from naon.text.document import Document
from naon.text.layout import Exchange

# One for each of `features`. Both constants are below their fits, to spare sound text.
WEIGHTS = (-2.85, 0.74, 0.26, 1.02, -0.23, 0.42, -3.03, -0.47, 0.01, -2.15)
# For a verified move: a constant, its log odds so far, and the verifier's gain.
VERIFIED_WEIGHTS = (-0.8, 1.05, 0.22)
# The verifier reads no move with less chance than this, and so many of those that overlap.
_LEAST_CHANCE, _MOST_RIVALS = 0.0025, 3
# A document with one fault is this many times as likely to have another.
_SECOND_FAULT = 3

Likelihoods = Callable[[list[Version]], Floats]


def features(document: Document[Any], proposal: Proposal) -> list[float]:
    move, run = proposal.move, proposal.move.run
    home = document.paragraph_at(run.start)
    inside = home.start <= move.a and move.c <= home.end
    whole = run == range(home.start, home.end)
    return [
        1,
        inside * proposal.near,
        inside * proposal.wide,
        (not inside) * proposal.wide,
        # How many places it could have come from. Either of two neighbours may have moved.
        log(home.end - home.start if inside else move.c - move.a),
        move.c - move.a == 2,
        len(run) > 1 and not whole,
        not (inside or whole),
        whole,
        home.kind == "bullets",
    ]


def log_odds(document: Document[Any], proposals: list[Proposal]) -> Floats:
    found = np.array([features(document, proposal) for proposal in proposals])
    return found @ WEIGHTS - log(size(document))


def size(document: Document[Any]) -> float:
    """The sentences that share a document's one or two faults. A list's item seldom has one."""
    return sum((one.end - one.start) / (4 if one.is_list else 1) for one in document.paragraphs)


def likely_moves(
    document: Document[Any], proposals: list[Proposal], likelihoods: Likelihoods | None
) -> list[tuple[float, Exchange]]:
    """Moves that don't overlap, each after its probability, likeliest first."""
    if not proposals:
        return []
    moves = [proposal.move for proposal in proposals]
    logits = log_odds(document, proposals)
    eligible = shortlist(moves, logits, len(document.sentences))
    if likelihoods and eligible:
        found = likelihoods([text for k in eligible for text in versions(document, moves[k])])
        constant, own, second = VERIFIED_WEIGHTS
        logits[eligible] = constant + own * logits[eligible] + second * (found[1::2] - found[::2])
    odds, bounds = np.exp(logits.clip(max=60)), np.array([(move.a, move.c) for move in moves])
    chosen: list[tuple[float, Exchange]] = []
    for k in sorted(eligible, key=lambda k: -logits[k]):
        if not any(_overlap(moves[k], other) for _, other in chosen):
            # At most one of the moves that touch these sentences is right.
            rivals = (bounds[:, 0] < moves[k].c) & (moves[k].a < bounds[:, 1])
            none = 1 / (1 + (_SECOND_FAULT - 1) * chosen[0][0]) if chosen else 1
            chosen.append((round(float(odds[k] / (none + odds @ rivals)), 4), moves[k]))
    return sorted(chosen, key=lambda found: -found[0])


def shortlist(moves: Sequence[Exchange], logits: Floats, sentences: int) -> list[int]:
    """The few that have a chance. A longer document may have more of them."""
    chosen: list[int] = []
    for k in np.argsort(-logits, kind="stable").tolist():
        if logits[k] < log(_LEAST_CHANCE) or len(chosen) >= 4 + sentences // 20:
            break
        if sum(_overlap(moves[k], moves[other]) for other in chosen) < _MOST_RIVALS:
            chosen.append(k)
    return chosen


def versions(document: Document[Any], move: Exchange) -> tuple[Version, Version]:
    """The text near a move's three cuts, as it is and as it would be."""
    kept = around((move.a, move.b, move.c), 0, len(document.sentences))
    section = document.paragraph_at(move.a).section
    kept = [index for index in kept if document.paragraph_at(index).section == section]
    old = {index: (paragraph_of(document, index), document.sentences[index]) for index in kept}
    new, home = dict(old), document.paragraph_at(move.run.start)
    if move.run != range(home.start, home.end) and not home.is_list and document.unit == "sentence":
        beside = min(max(move.place - move.joins_earlier, kept[0]), kept[-1])
        new |= {index: (old[beside][0], old[index][1]) for index in move.run if index in old}
    order = sorted(
        kept, key=lambda k: k + (move.c - move.a) * (move.a <= k < move.b or k >= move.c)
    )
    return tuple(old.values()), tuple(new[index] for index in order)


def _overlap(one: Exchange, other: Exchange) -> bool:
    return one.a < other.c and other.a < one.c
