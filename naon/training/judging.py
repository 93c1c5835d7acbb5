"""Fitting the score's judges to a model, on validation text that is damaged on purpose."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import torch
from torch.nn import functional as F

from naon.backends.protocol import Backend
from naon.corpus.passages import Passage
from naon.matching import Floats
from naon.matching.calibration import Calibration, renumber, sigmoid
from naon.matching.judges import FOLLOWS, LINKS, STRAY, Judge
from naon.storage.locate import PACKAGED
from naon.tasks.score import WINDOW_SENTENCES, link_inputs, prose_probabilities, windows
from naon.text import damage
from naon.text.cues import words_of
from naon.text.damage import Draft
from naon.text.lookalikes import Lookalikes
from naon.text.tokenizing import normalise
from naon.training.validating import ValidationFile, observe

# Of undamaged windows, the share that must score 0.5 or more, and that must have no outlier.
KEPT_SHARE = 0.9
QUIET_SHARE = 0.95
# Text that the prose judge doubts more than this on average is of a kind that it doesn't know.
_LEAST_PROSE = 0.8
_SEARCHED_PASSAGES = 2000
_STIFFNESS = 150.0
# Sentences in their right order with some left out, as in a summary, still read fairly well.
_ACROSS_A_GAP = 0.7


@dataclass(frozen=True)
class _Case:
    draft: Draft
    opens: bool
    weight: float = 1.0
    clean: bool = False
    stray: int | None = None
    least: float = 0.0
    """What its broken links count as."""
    mixed: bool = False
    """Whether it has no one text for a sentence to stray from."""


def fit_judges(
    backend: Backend, files: Sequence[ValidationFile], prior: Calibration
) -> Calibration:
    """`prior` with judges. Those of `default` are the start, where `prior` has none."""
    shipped = json.loads((PACKAGED / "default/config.json").read_bytes())["calibration"]
    rng = Random(0)
    cases = [case for file in files for case in _cases(file, rng)]
    inputs = list(_inputs(backend, cases))
    targets, weights = (np.concatenate(rows) for rows in zip(*map(_targets, cases), strict=True))
    start = prior.links or shipped.get("links")
    links = fit_judge(LINKS, np.concatenate(inputs), targets, weights, start, _STIFFNESS)

    clean = [(case.draft, rows) for case, rows in zip(cases, inputs, strict=True) if case.clean]
    prose = tuple(shipped["prose"])
    gates = [_gate(prose, draft.sentences) for draft, _ in clean]
    if np.concatenate(gates).mean() < _LEAST_PROSE:
        prose, gates = (), [np.ones_like(gate) for gate in gates]
    logits = [LINKS.logits(links, rows) for _, rows in clean]
    biases = LINKS.layers(links)[1][0]
    biases[FOLLOWS] += _lenience([found[1:, FOLLOWS] for found in logits], gates)
    alarms = [found[:, STRAY].max() for found in logits]
    biases[STRAY] -= max(-2.0, np.quantile(alarms, QUIET_SHARE, method="higher") + 1e-2)
    return replace(prior, links=rounded(links), prose=prose)


def _cases(file: ValidationFile, rng: Random) -> Iterator[_Case]:
    searched = rng.sample(file.passages, min(_SEARCHED_PASSAGES, len(file.passages)))
    lookalikes = Lookalikes([(found.text_name, found.sentences[:12]) for found in searched])
    for passage in file.sample:
        start, end = rng.choice(windows(len(passage.sentences)))
        own, opens = Draft.of(passage.sentences[start:end]), start == 0
        yield _Case(own, opens, weight=2.0, clean=True)
        yield _Case(damage.shuffled(own, rng), opens)
        yield _Case(damage.moved(own, rng), opens, weight=0.5)
        if len(own) > 2:
            place = rng.randrange(len(own))
            intruders = [lookalikes.nearest(own.sentences[place], passage.text_name)]
            # With lookalikes alone, the judge would take a lack of shared words for innocence.
            if (other := rng.choice(searched)).text_name != passage.text_name:
                intruders.append(rng.choice(other.sentences))
            for intruder in filter(None, intruders):
                yield _Case(damage.with_intruder(own, place, intruder), opens, stray=place)
        if len(passage.sentences) > 3:
            yield _Case(_with_gaps(passage, rng), True, weight=0.5, least=_ACROSS_A_GAP)
        others = [found.sentences for found in rng.choices(file.passages, k=rng.randint(1, 4))]
        parts = damage.spliced([passage.sentences, *others], max(2, 6 - len(others)), rng)
        whole = damage.joined(parts)
        whole = whole.take(range(min(len(whole), WINDOW_SENTENCES)))
        yield _Case(whole, rng.random() < 0.5, mixed=True)
        if len(parts) == 2 and len(whole) == sum(map(len, parts)):
            yield _Case(damage.interleaved(parts), opens, mixed=True)


def _with_gaps(passage: Passage, rng: Random) -> Draft:
    whole = Draft.of(passage.sentences[:16])
    size = rng.randint(3, min(6, len(whole) - 1))
    return whole.take(sorted(rng.sample(range(len(whole)), size)))


def _inputs(backend: Backend, cases: Sequence[_Case]) -> Iterator[Floats]:
    """The model is blind to order, so it reads each set of sentences once."""
    observed = observe(backend, [sorted(case.draft.sentences) for case in cases])
    for case, (scores, ranks) in zip(cases, observed, strict=True):
        sentences = case.draft.sentences
        places = np.argsort(sorted(range(len(sentences)), key=sentences.__getitem__))
        words = words_of(list(map(normalise, sentences)))
        yield link_inputs(renumber(scores, ranks[:, places]), [words], np.array([case.opens]))[0]


def _targets(case: _Case) -> tuple[Floats, Floats]:
    """The right outputs, and how much each counts: both [sentences, 2]."""
    targets, weights = np.zeros((2, len(case.draft), LINKS.outputs))
    targets[1:, FOLLOWS] = np.maximum(case.draft.links, case.least)
    weights[1:, FOLLOWS] = case.weight
    if case.stray is not None:
        targets[case.stray, STRAY], weights[:, STRAY] = 1, 3 * case.weight
    elif not case.mixed:
        weights[:, STRAY] = case.weight if case.clean else case.weight / 4
        if case.opens and case.draft.origins[0] != (0, 0):
            # A text that starts in its middle has no transition to show that, but the first.
            targets[1, FOLLOWS] = 0
    return targets, weights


def _gate(weights: Sequence[float], sentences: list[str]) -> Floats:
    texts = list(map(normalise, sentences))
    return prose_probabilities(weights, [texts], [words_of(texts)])[0, 1:]


def _lenience(logits: list[Floats], gates: list[Floats]) -> float:
    """The least that must be added to the log-odds, for 0.5 to keep undamaged text."""
    for shift in np.arange(0, 1.5, 0.05):
        scores = [(sigmoid(x + shift) * gate).mean() for x, gate in zip(logits, gates, strict=True)]
        if np.mean(np.array(scores) >= 0.5) >= KEPT_SHARE:
            break
    return float(shift)


def fit_judge(
    judge: Judge,
    inputs: Floats,
    targets: Floats,
    weights: Floats,
    prior: Sequence[float] | None,
    stiffness: float,
) -> Floats:
    """Its weights, drawn towards `prior`, or without one towards 0."""
    x, y, counts = (torch.tensor(a, dtype=torch.float32) for a in (inputs, targets, weights))
    centre = torch.tensor(prior) if prior else torch.zeros(judge.size)
    noise = torch.randn(judge.size, generator=torch.Generator().manual_seed(0))
    fitted = (centre.clone() if prior else 0.1 * noise).requires_grad_()
    optimizer = torch.optim.LBFGS(
        [fitted], max_iter=60 if prior else 400, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        misses = F.binary_cross_entropy_with_logits(
            judge.logits(fitted, x), y, counts, reduction="sum"
        )
        total = (misses + stiffness * (fitted - centre).square().sum()) / counts.sum()
        total.backward()
        return total

    optimizer.step(loss)
    return fitted.detach().double().numpy()


def rounded(weights: Floats) -> tuple[float, ...]:
    return tuple(round(float(weight), 4) for weight in weights)
