"""Fitting the score's judges and its verdict to a model, on the documents of `cases`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from naon.backends.protocol import Backend
from naon.matching import Floats
from naon.matching.calibration import Calibration, renumber
from naon.scoring import judges
from naon.scoring.cues import cohesion, stems_of, words_of
from naon.scoring.judges import FOLLOWS, LINKS, STRAY, Judge
from naon.scoring.verdict import LENGTHS, SOUND, VERDICT, verdict_inputs
from naon.storage.locate import PACKAGED
from naon.text.damage import FURNITURE, INTRUDER
from naon.text.tokenizing import normalise
from naon.training.cases import Case
from naon.training.validating import observe

# Of sound documents, the share at each length that must score 0.5 or more, and the share of their
# windows that must have no outlier.
KEPT_SHARE = 0.94
QUIET_SHARE = 0.95
# Text that the prose judge doubts more than this on average is of a kind that it doesn't know.
_LEAST_PROSE = 0.8
_MOST_LENIENCE = 3.0
_FOLDS = 3


class _Kind(NamedTuple):
    """What is taught by the cases of one kind, and how much they count."""

    sound: float
    weight: float
    spliced: bool = False
    stray_weight: float = 0.25
    least_link: float = 0.0


_KINDS = {
    "sound": _Kind(1, 2, stray_weight=1.5),
    "furnished": _Kind(1, 2, stray_weight=1),
    # Sentences in their right order with some left out, as in a summary, still read fairly well.
    "gaps": _Kind(0.6, 0.3, least_link=0.7),
    "shuffled": _Kind(0, 1.5),
    "blocks": _Kind(0, 0.2),
    "moved": _Kind(0, 0.15),
    "intruder": _Kind(0, 0.3, spliced=True, stray_weight=2),
    # There is no one text here for a sentence to stray from.
    "spliced": _Kind(0, 1.2, spliced=True, stray_weight=0),
}


def fit_judges(backend: Backend, cases: Sequence[Case], prior: Calibration) -> Calibration:
    """`prior` with judges and a verdict. Those of `fast` are the start, where it has none."""
    shipped = json.loads((PACKAGED / "fast/config.json").read_bytes())["calibration"]
    spans = [judges.windows(len(draft)) for _, draft in cases]
    owners = np.repeat(range(len(cases)), list(map(len, spans)))
    cuts = [(case, slice(*span)) for case, own in zip(cases, spans, strict=True) for span in own]
    texts = [list(map(normalise, draft.sentences[cut])) for (_, draft), cut in cuts]
    words = list(map(words_of, texts))
    stems = list(map(stems_of, words))
    inputs = [
        judges.link_inputs(renumber(*seen), [words[k]], [stems[k]], np.array([cut.start == 0]))
        for k, (seen, (_, cut)) in enumerate(zip(observe(backend, texts), cuts, strict=True))
    ]
    targets, weights = np.concatenate([_link_targets(case, cut) for case, cut in cuts], axis=1)
    start = prior.links or shipped["links"]
    links = fit_judge(LINKS, np.concatenate(inputs, axis=1)[0], targets, weights, start, 50.0)

    sound = [index for index, ((kind, _), _) in enumerate(cuts) if kind == "sound"]
    alarms = [LINKS.logits(links, inputs[index])[..., STRAY].max() for index in sound]
    loud = np.quantile(alarms, QUIET_SHARE, method="higher")
    LINKS.layers(links)[1][0, STRAY] -= max(-2.0, loud + 1e-2)

    found = np.concatenate([judges.evidence(rows, LINKS.logits(links, rows)) for rows in inputs])
    firsts = owners.searchsorted(range(len(cases)))
    shared = np.array([cohesion(stems[a:b]) for a, b in pairwise([*firsts, len(stems)])])
    transitions = np.array([len(draft) - 1 for _, draft in cases])
    whole = verdict_inputs(np.add.reduceat(found, firsts), shared, transitions)
    verdict = _fit_verdict(cases, whole, prior.verdict or shipped.get("verdict"))

    prose = tuple(shipped["prose"])
    gates = [judges.prose_probabilities(prose, [texts[k]], [words[k]]) for k in sound]
    prose = prose if np.mean([gate[0].mean() for gate in gates]) >= _LEAST_PROSE else ()
    return replace(prior, links=rounded(links), prose=prose, verdict=rounded(verdict))


def _link_targets(case: Case, cut: slice) -> Floats:
    """The right outputs in a window, and how much each counts: [2, sentences, outputs]."""
    kind, draft = _KINDS[case[0]], case[1].take(range(cut.start, cut.stop))
    targets, weights = taught = np.zeros((2, len(draft), LINKS.outputs))
    text = np.array([origin != FURNITURE for origin in draft.origins])
    targets[1:, FOLLOWS] = np.maximum(draft.links, kind.least_link)
    weights[1:, FOLLOWS] = np.sqrt(kind.weight) * (text[1:] & text[:-1])
    targets[:, STRAY] = [origin == INTRUDER for origin in draft.origins]
    weights[:, STRAY] = kind.stray_weight * text
    return taught


def _fit_verdict(cases: Sequence[Case], inputs: Floats, prior: Sequence[float] | None) -> Floats:
    kinds = [_KINDS[kind] for kind, _ in cases]
    targets = np.array([(kind.sound, kind.spliced) for kind in kinds])
    weights = np.array([(kind.weight, kind.weight * (kind.sound == 0)) for kind in kinds])
    folds = np.cumsum([kind == "sound" for kind, _ in cases]) % _FOLDS
    fitted, *others = (
        fit_judge(VERDICT, inputs, targets, weights * (folds != left_out)[:, None], prior, 20.0)
        for left_out in (None, *range(_FOLDS))
    )
    # A fit flatters the passages that it saw, so each is judged by one that didn't see it.
    odds = np.choose(folds, [VERDICT.logits(other, inputs)[:, SOUND] for other in others])
    # A short text holds too little evidence to tell, so it gets the benefit of the doubt.
    biases = VERDICT.layers(fitted)[1][:, SOUND]
    for length in range(len(LENGTHS)):
        if len(sound := odds[(targets[:, SOUND] == 1) & (inputs[:, length] == 1)]):
            biases[length] += np.clip(-np.quantile(sound, 1 - KEPT_SHARE), 0, _MOST_LENIENCE)
    return fitted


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
        [fitted], max_iter=100 if prior else 400, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        misses = F.binary_cross_entropy_with_logits(
            judge.logits(fitted, x), y, counts, reduction="sum"
        )
        total = (misses + stiffness * (fitted - centre).square().sum()) / (1 + counts.sum())
        total.backward()
        return total

    optimizer.step(loss)
    return fitted.detach().double().numpy()


def rounded(weights: Floats) -> tuple[float, ...]:
    return tuple(round(float(weight), 4) for weight in weights)
