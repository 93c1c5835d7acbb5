"""Fit the weights of `repair`, `insert` and `order --verify` on validation text, and print them.

python benchmarks/fit_edits.py CORPORA MARKDOWN [--model fast]

MARKDOWN is a folder of published Markdown files. Each fit starts from the weights in the code, and
the verifier's build on the others, so put those in place and run it again.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from math import log
from pathlib import Path

import faulty
import numpy as np
from faulty import Case
from scipy.special import log_softmax
from texts import corpora_folder

from naon.backends.verifier import load_verifier
from naon.engine import Engine
from naon.matching import Read
from naon.matching.calibration import Calibration, renumber
from naon.matching.edits import place_features
from naon.matching.ranking import best_orders
from naon.tasks import faults, insert, verifying
from naon.tasks.constraints import bounds_of
from naon.tasks.faults import Likelihoods
from naon.tasks.proposing import Proposal, propose
from naon.text.document import Constraints, Document
from naon.training.calibrating import Choice, fit_choices

# The prior: so many documents are sound for each one with a fault inside a paragraph.
SOUND = 4
# `fit_choices` draws a weight towards its start, and so holds that of a feature this small there.
_FIXED = 1e-4

Proposed = list[tuple[Document[Case], list[Proposal]]]


def _chosen(case: Case, proposals: list[Proposal], options: np.ndarray) -> list[Choice]:
    """The first option is to move nothing, which is right if no other is."""
    bounds = [(one.move.a, one.move.b, one.move.c) for one in proposals]
    right = 1 + bounds.index(case.mend) if case.mend in bounds else 0
    return [(np.vstack([0 * options[:1], options]), right)] * (1 if case.mend else SOUND)


def fit_faults(proposed: Proposed) -> tuple[float, ...]:
    def choices() -> Iterator[Choice]:
        for document, proposals in proposed:
            share = -log(faults.size(document)) * _FIXED
            options = np.array([[*faults.features(document, one), share] for one in proposals])
            yield from _chosen(document.tag, proposals, options)

    return fit_choices(choices(), (*faults.WEIGHTS, 1 / _FIXED))[:-1]


def fit_verified(proposed: Proposed, likelihoods: Likelihoods) -> tuple[float, ...]:
    def choices() -> Iterator[Choice]:
        for document, proposals in proposed:
            moves, logits = [one.move for one in proposals], faults.log_odds(document, proposals)
            if best := faults.shortlist(moves, logits, len(document.sentences)):
                found = likelihoods([t for k in best for t in faults.versions(document, moves[k])])
                options = [np.ones(len(best)), logits[best], found[1::2] - found[::2]]
                yield from _chosen(document.tag, [proposals[k] for k in best], np.array(options).T)

    return fit_choices(choices(), faults.VERIFIED_WEIGHTS)


def best_places(scores: np.ndarray, own: Calibration, taken: int) -> tuple[np.ndarray, np.ndarray]:
    """The orders that `insert` has verified for sentence `taken`, and their log-probabilities."""
    rest = np.delete(np.arange(scores.shape[-1]), taken)
    given = np.append(rest, taken)
    logits = log_softmax(place_features(renumber(scores[None], given[None]))[0] @ own.place)
    best = insert.best_places(np.exp(logits))
    return np.array([np.insert(rest, place, taken) for place in best]), logits[best]


def fit_reranking(
    paragraphs: list[list[str]], read: Read, own: Calibration, likelihoods: Likelihoods, task: str
) -> tuple[float, ...]:
    def choices() -> Iterator[Choice]:
        for sentences, scores in zip(paragraphs, read(paragraphs), strict=True):
            n = len(sentences)
            if task == "insert":
                orders, logits = best_places(scores, own, sum(map(len, sentences)) % n)
            else:
                bounds = bounds_of(Constraints(), n)
                orders, chances = best_orders(scores, bounds, verifying.RERANKED, *own.sharpness)
                logits = np.log(chances)
            if len(orders) > 1 and (right := (orders == np.arange(n)).all(axis=1)).any():
                found = likelihoods([tuple((0, sentences[k]) for k in order) for order in orders])
                yield np.column_stack([logits, found - found.max()]), int(right.argmax())

    start = insert.VERIFIED_WEIGHTS if task == "insert" else verifying.ORDER_WEIGHTS
    return fit_choices(choices(), start)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("markdown", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--share", type=float, default=1.0, help="of the corpora's cases")
    chosen = parser.parse_args()
    given = chosen.corpora, chosen.markdown, "val", chosen.share
    cases = [*faulty.paragraphs(*given), *faulty.files(*given)]
    lists = [list(c.content) for c in cases if not (c.mend or isinstance(c.content, str))]
    paragraphs = [sentences for sentences in lists if 3 <= len(sentences) <= 7]
    likelihoods = partial(verifying.likelihoods, load_verifier())
    with Engine(chosen.model).open() as pipeline:
        own, read = pipeline.manifest.calibration, pipeline.read
        found = ((one, propose(one, read, np.array(own.move))) for one in map(Case.read, cases))
        proposed = [(document, proposals) for document, proposals in found if proposals]
        print("faults.WEIGHTS", fit_faults(proposed))
        print("faults.VERIFIED_WEIGHTS", fit_verified(proposed, likelihoods))
        for task in ("insert", "order"):
            print(task, fit_reranking(paragraphs, read, own, likelihoods, task))


if __name__ == "__main__":
    main()
