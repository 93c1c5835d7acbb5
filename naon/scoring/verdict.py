"""A document's windows → the probability that it is sound, and if it isn't, why not."""

from collections.abc import Iterator, Sequence
from math import log

import numpy as np

from naon.matching import Floats
from naon.matching.calibration import sigmoid
from naon.scoring.cues import cohesion
from naon.scoring.judges import Judge, Texts, Window

REASONS = {
    "not_prose": "a menu, a list, a table, code or a log",
    "repetition": "the same sentences or phrases, over and over",
    "out_of_order": "prose whose sentences seem to be in the wrong order",
    "spliced": "prose that seems to be joined from unrelated texts",
}
THRESHOLD = 0.5
LENGTHS = np.array([1, 2, 3, 5, 7, 15])
"""The fewest transitions in each class of length. Each class has a bias of its own."""
VERDICT = Judge(inputs=len(LENGTHS) + 1 + 61 + 4, hidden=16, outputs=2)
SOUND, SPLICED = range(2)
"""Its outputs: the document is one text, in order; if it isn't, several texts are in it."""
# Evidence grows with length up to here. Past that, an odd style would be taken for proof.
_ENOUGH_TRANSITIONS = 32
# Most short texts pass by the benefit of the doubt. Where the model itself would hardly give that
# order, they lose up to this share of their lead over the threshold.
_MOST_DOUBT, _FEW_TRANSITIONS = 0.4, 5
# A shorter sentence, such as "Yes.", may well come again, so it is a repeat only within a window.
_DISTINCTIVE_CHARACTERS = 40
_FULL_SENTENCE_CHARACTERS = 200


def verdict(
    weights: Sequence[float], texts: Texts, windows: Sequence[Window]
) -> tuple[float, str | None]:
    """The score, and for a low one, the fault that cost it most."""
    *per_sentence, _, evidence, firmness, stems = zip(*windows, strict=True)
    follows, prose, if_new = map(np.concatenate, per_sentence)
    # A heading or a short list counts for less than the paragraphs around it.
    sizes = np.array([len(text) for window in texts for text in window[1:]])
    shares = np.sqrt(sizes.clip(1, _FULL_SENTENCE_CHARACTERS))
    is_prose, is_new_prose = (_mostly(shares @ each / shares.sum()) for each in (if_new, prose))
    if weights:
        inputs = verdict_inputs(np.sum(evidence, axis=0), cohesion(stems), np.array(len(follows)))
        sound, spliced = sigmoid(VERDICT.logits(np.array(weights), inputs))
        score = sound * is_new_prose
        doubt = _MOST_DOUBT * min(1, _FEW_TRANSITIONS / len(follows)) * (1 - np.mean(firmness))
        score -= doubt * max(0, score - THRESHOLD)
    else:
        # A model without a verdict gives the mean of its transitions.
        sound, spliced, score = follows.mean(), 0.0, (follows * prose).mean()
    broken = is_new_prose * (1 - sound)
    costs = [1 - is_prose, is_prose - is_new_prose, broken * (1 - spliced), broken * spliced]
    score = round(float(score), 4)
    return score, list(REASONS)[np.argmax(costs)] if score < THRESHOLD else None


def verdict_inputs(evidence: Floats, shared: Floats, transitions: Floats) -> Floats:
    """For one document or many, from its windows' summed evidence, and its `cohesion`."""
    count = transitions[..., None]
    length = LENGTHS.searchsorted(transitions, side="right") - 1
    means = np.concatenate([1 / count, evidence / evidence[..., :1]], axis=-1)
    # The noise in a mean falls with the root of the count.
    sure = means * np.sqrt(count.clip(max=_ENOUGH_TRANSITIONS))
    return np.concatenate([np.eye(len(LENGTHS))[length], sure, shared], axis=-1)


def _mostly(share: float) -> float:
    """Squares the odds, so that a little of either kind is overlooked."""
    return share**2 / (share**2 + (1 - share) ** 2)


def without_repeats(texts: Texts, windows: Sequence[Window]) -> Iterator[Window]:
    """The model can't tell copies apart, and a sentence said twice adds nothing."""
    said: set[str] = set()
    for own, window in zip(texts, windows, strict=True):
        new = [
            text not in own[:place] and (len(text) < _DISTINCTIVE_CHARACTERS or text not in said)
            for place, text in enumerate(own[1:], 1)
        ]
        said.update(own)
        yield window._replace(prose=window.prose * new)


def outlier(starts: Sequence[int], windows: Sequence[Window]) -> int | None:
    """Of two sentences, neither is the odd one."""
    strays: dict[int, float] = {}
    for start, window in zip(starts, windows, strict=True):
        for index, odds in enumerate(window.strays.tolist(), start):
            strays[index] = (strays.get(index, odds) + odds) / 2
    likeliest = max(strays, key=strays.__getitem__)
    # Each window is a chance of a false alarm, so a longer text needs more evidence.
    return likeliest if len(strays) > 2 and strays[likeliest] > log(len(windows)) else None
