"""What the characters, the words and the score matrices say of a window's sentences.

Most functions give a row for each sentence, with values of about unit size. Model folders store
weights for these columns, so a column can't change or move.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from math import log, sqrt

import numpy as np

from naon.matching import BEFORE, POSITION, PREDECESSOR, SUCCESSOR, Floats

# A paragraph may be one unit, and this much of it is enough to judge by.
_READ_CHARACTERS = 600
# Where words have no spaces between them, two characters stand for one.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_GAPS = r"\s!-/:-@\[-`{-~\u00a1-\u00bf\u060c\u061f\u0964\u2010-\u2bff\u3000-\u303f\uff00-\uff20"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^{_GAPS}{_UNSPACED}]+")
_FULL_STOP = re.compile(r"[.!?…。！？؟।۔։።][\s\"'”’»«“)」』）]*(?:\[\w+\])*$")
_COMMA = re.compile("[,;，、；،]")
_DIGIT = re.compile(r"\d")
_SYMBOL = re.compile(r"[#$&*+/<=>@\[\\\]^_{|}~©·•\u2190-\u2bff]|\w[.:]\w")
_COMMON_WORDS = (
    "about after again also although among another because been before being between both could "
    "does during each even first from have here however into just later like made make many more "
    "most much must only other over said same should since some still such than that their them "
    "then there these they this those through time under until used very were what when where "
    "which while will with would your"
)
_COMMON = frozenset(_COMMON_WORDS.split())
# A word counts by its start, so that its inflections are one word.
_STEM = 5
# Every pair is compared among so many sentences.
_STRETCH = 40

Stems = list[set[str]]


def words_of(texts: Sequence[str]) -> list[list[str]]:
    return [_WORD.findall(text, 0, _READ_CHARACTERS) for text in texts]


def prose_cues(texts: Sequence[str], words: list[list[str]]) -> Floats:
    """What tells prose from menus, lists, logs and repetition: [sentences, 18]."""
    rows = []
    seen: tuple[set[object], ...] = set(), set(), set()
    for whole, found in zip(texts, words, strict=True):
        text = whole[:_READ_CHARACTERS]
        lower = [word.lower() for word in found]
        size, count = len(text) or 1, len(found) or 1
        pairs = list(pairwise(lower))
        # Runs of one, two and four words.
        runs: list[set[object]] = [set(lower), set(pairs), set(zip(pairs, pairs[2:], strict=False))]
        rows.append(
            (
                log(count) - 2.5,
                _FULL_STOP.search(whole[-24:]) is not None,
                whole.endswith((":", "：", ";", ",")),
                not text[:1].isalpha(),
                text.isupper(),
                text.islower(),
                text.lower() == text.upper(),
                2 * sum(map(str.istitle, found[1:])) / count,
                2 * sum(len(word) <= 3 and word.islower() for word in found) / count,
                min(3, 5 * len(_COMMA.findall(text)) / count),
                min(3, 8 * len(_DIGIT.findall(text)) / size),
                min(3, 20 * len(_SYMBOL.findall(text)) / size),
                min(3, 6 * text.count(" ") / size),
                3 * (len(lower) - len(runs[0])) / count,
                5 * (len(pairs) - len(runs[1])) / count,
                *(
                    2 * len(own & said) / (len(own) or 1)
                    for own, said in zip(runs, seen, strict=True)
                ),
            )
        )
        for said, own in zip(seen, runs, strict=True):
            said |= own
    return np.array(rows, np.float32)


def without_repetition(cues: Floats) -> Floats:
    """`prose_cues` as they would be if no more words came again than in ordinary prose."""
    return np.minimum(cues, np.array([np.inf] * 13 + [0.3, 0, 0.6, 0, 0], np.float32))


def stems_of(words: list[list[str]]) -> Stems:
    return [{word[:_STEM].lower() for word in found if _is_telling(word)} for found in words]


def cohesion(windows: Sequence[Stems]) -> Floats:
    """For a whole text: how much more its near sentences share than its distant ones, [4].

    A shuffle keeps a text's words, so this needs no idea of how alike its kind of prose is.
    """
    # Each window starts with the last sentence of the one before.
    stems = [windows[0][0], *(own for window in windows for own in window[1:])]
    starts = range(0, max(1, len(stems) - _STRETCH // 2), _STRETCH)
    return np.mean([_cohesion(stems[at : at + _STRETCH]) for at in starts], axis=0).clip(-3, 6)


def _cohesion(stems: Stems) -> list[float]:
    """In standard errors: at distances of one, two and three, and the trend over all."""
    n, counts = len(stems), Counter(chain.from_iterable(stems))
    shared = sorted(stem for stem, count in counts.items() if count > 1)
    has = np.array([[stem in own for stem in shared] for own in stems], float)
    has *= np.log([(n + 1) / counts[stem] for stem in shared])
    has /= np.sqrt([[len(own) + 2] for own in stems])
    i, j = np.triu_indices(n, 1)
    likeness, distance = np.sqrt(has @ has.T)[i, j], j - i
    likeness = (likeness - likeness.mean()) / (likeness.std() + 0.03)
    nearness = 1 / distance - (1 / distance).mean()
    near = [likeness[distance == k].sum() / sqrt(max(1, n - k)) for k in (1, 2, 3)]
    return [*near, likeness @ nearness / (np.linalg.norm(nearness) + 1e-9)]


def topic_cues(words: list[list[str]], stems: Stems) -> Floats:
    """Which words a sentence shares with those around it: [sentences, 9]."""
    rows = []
    for k, (own, found) in enumerate(zip(stems, words, strict=True)):
        before, after = set().union(*stems[:k]), set().union(*stems[k + 1 :])
        others = before | after
        names = {word[:_STEM].lower() for word in found[1:] if not word.islower()} & own
        rows.append(
            (
                log(len(found) or 1) - 2.5,
                4 * _cosine(own, stems[k - 1]) if k else 0,
                4 * _cosine(before, own | after),
                2 * len(own & before) / (len(own) or 1),
                2 * len(own & others) / (len(own) or 1),
                log(1 + len(own & others)),
                log(1 + len(names & before)),
                log(1 + len(names & after)),
                log(1 + len(names - others)),
            )
        )
    # Past these, more shared words mean repetition, and no closer a link.
    return np.array(rows, np.float32).clip(max=[3, 1, 1, 1, 1, 1.7, 1.1, 1.1, 3], dtype=np.float32)


def _is_telling(word: str) -> bool:
    return word.lower() not in _COMMON if len(word) > 3 else word.isupper() or word > "\u0e00"


def _cosine(one: set[str], other: set[str]) -> float:
    return len(one & other) / sqrt(len(one) * len(other) or 1)


def link_cues(scores: Floats, opens: Floats) -> Floats:
    """What the matrices say of each sentence where it stands: [windows, n, 18].

    `scores` has the sentences in their given order. `opens` is 1 where a window starts its text.
    """
    n = scores.shape[-1]
    k = np.arange(n)
    last, following, later = (k - 1).clip(min=0), (k + 1).clip(max=n - 1), k > 0
    logs = scores.clip(-10, 0) / 3
    successor, predecessor = np.exp(scores[:, SUCCESSOR]), np.exp(scores[:, PREDECESSOR])
    odds = (scores[:, BEFORE] - scores[:, BEFORE].transpose(0, 2, 1)).clip(-6, 6) / 3
    either = (logs[:, SUCCESSOR] + logs[:, PREDECESSOR]) / 2
    # For each cut, the pairs that it separates.
    across = ((k[None, :, None] < k[:, None, None]) & (k[None, None, :] >= k[:, None, None])) * 1.0
    joined = successor * predecessor
    joined = np.sqrt(joined + joined.transpose(0, 2, 1))

    def mass(total: Floats) -> Floats:
        return np.log(total.clip(min=1e-3)) / 2

    cues = [
        logs[:, SUCCESSOR, last, k] * later,
        logs[:, PREDECESSOR, last, k] * later,
        odds[:, last, k],
        either[:, k, last] * later,
        either[:, last, following] * later * (k < n - 1),
        np.einsum("cij,wij->wc", across, odds) / (k * (n - k)).clip(min=1),
        mass(np.einsum("cij,wij->wc", across, joined)) * later,
        logs[:, SUCCESSOR, k, k],
        logs[:, PREDECESSOR, k, k],
        logs[:, POSITION, k, k],
        mass(successor.sum(axis=1) - successor[:, k, k]),
        mass(predecessor.sum(axis=2) - predecessor[:, k, k]),
        np.abs(odds).sum(axis=2) / (n - 1),
        (odds * np.sign(k[None] - k[:, None])).sum(axis=2) / (n - 1),
        k == 0,
        k == n - 1,
        opens[:, None] * (k == 0) * (0.3 + logs[:, PREDECESSOR, k, k]),
        np.log(n / 5),
    ]
    return np.stack(np.broadcast_arrays(*cues), axis=2).astype(np.float32)


def transition_cues(scores: Floats) -> Floats:
    """All that a model without judges knows of each transition: [windows, n - 1, 6]."""
    n = scores.shape[-1]
    cuts = np.arange(1, n)
    odds = (scores[:, BEFORE] - scores[:, BEFORE].transpose(0, 2, 1)).clip(-6, 6)
    # Odds are antisymmetric, so pairs on one side of a cut cancel, leaving those that cross it.
    across = odds.sum(axis=2).cumsum(axis=1)[:, :-1] / (cuts * (n - cuts))
    successor, predecessor = (
        scores[:, matrix, cuts - 1, cuts].clip(min=-10) for matrix in (SUCCESSOR, PREDECESSOR)
    )
    constant = np.ones_like(across)
    features = [successor, predecessor, odds[:, cuts - 1, cuts], across, constant * np.log(n)]
    return np.stack([constant, *features], axis=2)
