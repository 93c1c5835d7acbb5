"""Fitting a model's `Calibration` to documents in their true order.

The model is blind to input order, so one pass scores any shuffle of a document, or any damage.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, permutations, repeat
from random import Random

import numpy as np
from scipy.optimize import minimize

from naon.backends.protocol import Backend
from naon.matching import Floats, Orders
from naon.matching.calibration import Calibration, confidence_features, renumber
from naon.matching.decoders import match, usable
from naon.matching.edits import LONGEST_BLOCK, exchanges, move_features, place_features
from naon.matching.search import Objective, exchanged
from naon.tasks.proposing import windows
from naon.text.splitting import Span
from naon.training.validating import Documents, observe

# The sharpness is fitted on every order of documents up to this long.
_ENUMERATED_SENTENCES = 6
_PLACED_SENTENCES = 32
# Each document is damaged in this many ways, and counts as often undamaged.
_DAMAGES = 4
_BLOCK_SHARE = 0.2

Choice = tuple[Floats, int]
"""The features of some options, [options, features], and the index of the right one."""


def calibrate(backend: Backend, documents: Documents, prior: Calibration) -> Calibration:
    picker = Random(0)
    spans = [picker.choice(windows(0, len(document))) for document in documents]
    parts = [document[start:end] for document, (start, end) in zip(documents, spans, strict=True)]
    observed, count = observe(backend, [*documents, *parts]), len(documents)
    in_order = [renumber(scores, truth) for scores, truth in observed]
    whole, rng = in_order[:count], np.random.default_rng(0)
    damages = map(_moves, in_order[count:], spans, map(len, documents), repeat(rng))
    decoder = backend.manifest.decoder
    return replace(
        prior,
        confidence=fit_choices(_outcomes(observed[:count], decoder), prior.confidence),
        sharpness=fit_choices(_orders(whole), prior.sharpness),
        place=fit_choices(_places(whole, rng), prior.place),
        move=fit_choices(chain.from_iterable(damages), prior.move),
    )


def _outcomes(observed: list[tuple[Floats, Orders]], decoder: str) -> Iterator[Choice]:
    """The options are that the decoder's order is wrong, and that it is right."""
    for scores, truth in observed:
        order = match(scores, decoder)
        features = confidence_features(scores, order)[0]
        yield np.stack([0 * features, features]), int((order == truth).all())


def _orders(documents: list[Floats]) -> Iterator[Choice]:
    for scores in documents:
        if (n := scores.shape[-1]) <= _ENUMERATED_SENTENCES:
            orders = np.array(list(permutations(range(n))))
            yield Objective.of(usable(scores).repeat(len(orders), axis=0)).value(orders)[:, None], 0


def _places(documents: list[Floats], rng: np.random.Generator) -> Iterator[Choice]:
    for scores in documents:
        if (n := scores.shape[-1]) <= _PLACED_SENTENCES:
            for place in rng.permutation(n)[:_DAMAGES]:
                given: Orders = np.append(np.delete(np.arange(n), place), place)
                yield place_features(renumber(scores, given[None]))[0], place


def _moves(scores: Floats, span: Span, length: int, rng: np.random.Generator) -> Iterator[Choice]:
    """The first option is to move nothing."""
    a, b, c = every = exchanges(n := scores.shape[-1])
    # Where the text goes on, the window's outer sentence is only there to be linked to.
    inside = (a >= (span[0] > 0)) & (c <= n - (span[1] < length))
    a, b, c = moves = every[:, inside & (np.minimum(b - a, c - b) <= LONGEST_BLOCK)]
    undone = exchanged(n, a, b, c).argsort(axis=1)
    block = np.minimum(b - a, c - b) > 1
    # Either of two neighbours may be the one that moved.
    chances = np.where(block, 0, 1 + (c - a == 2))
    chances = (1 - _BLOCK_SHARE) * chances / chances.sum() + _BLOCK_SHARE * block / max(
        1, block.sum()
    )

    def options(given: Orders) -> Floats:
        features = move_features(renumber(scores, given[None])[0], moves, n == length)
        return np.vstack([0 * features[:1], features])

    yield from [(options(np.arange(n)), 0)] * _DAMAGES
    for move in rng.choice(len(a), _DAMAGES, p=chances / chances.sum()):
        yield options(undone[move]), 1 + move


def fit_choices(choices: Iterable[Choice], prior: tuple[float, ...]) -> tuple[float, ...]:
    """A softmax's weights, drawn towards `prior` so that a handful of examples can't wreck them."""
    if not (found := list(choices)):
        return prior
    sizes = np.array([len(options) for options, _ in found])
    starts = sizes.cumsum() - sizes
    features = np.concatenate([options for options, _ in found]).astype(np.float64)
    right = features[starts + [index for _, index in found]].sum(axis=0)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, drift = features @ weights, weights - prior
        totals = np.logaddexp.reduceat(logits, starts)
        expected = np.exp(logits - totals.repeat(sizes)) @ features
        return float(totals.sum() - right @ weights + drift @ drift), expected - right + 2 * drift

    fitted = minimize(loss, np.array(prior), jac=True, method="L-BFGS-B").x
    return tuple(round(float(weight), 5) for weight in fitted)
