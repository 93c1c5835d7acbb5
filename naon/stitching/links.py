"""How well one piece's start follows another's end, by cheap cues and by the language model."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from naon.matching import Floats
from naon.stitching.parts import WORD, Part
from naon.stitching.prose import HYPHENATED, Ask, head, tail

# Log odds of a link. Rows: a piece ends with a stop, in a sentence, in a word, or in a heading.
# Columns: the next starts with a small letter, with a heading, or otherwise.
CUES = np.array([[-2.0, 0.0, -0.4], [0.9, -1.3, -0.4], [1.0, -2.5, -2.5], [-0.5, -0.3, 0.0]])
IMPLAUSIBLE = -1.5
WORDS_WEIGHT = 0.9
MODEL_WEIGHT = 0.45
TAIL_WORDS, HEAD_WORDS = 32, 6
# The words that two pieces share count for less the further they lie from the break.
_REACH_WORDS = 60


class Links:
    """Among some pieces, each given as its parts. The model is asked about a link only once."""

    def __init__(self, pieces: Sequence[Sequence[Part]], ask: Ask) -> None:
        self._pieces, self._ask = pieces, ask
        self._ends = [_ending(own[-1]) for own in pieces]
        self._starts = [0 if own[0].lower else 1 if _label(own[0]) else 2 for own in pieces]
        self._texts = [" ".join(part.text for part in own) for own in pieces]
        self.cues = CUES[np.ix_(self._ends, self._starts)]
        np.fill_diagonal(self.cues, 2 * IMPLAUSIBLE)
        self.shared = _shared_words(self._texts)
        self.heard = np.full(self.cues.shape, np.nan)

    def weigh(self, links: Iterable[tuple[int, int]]) -> None:
        new = sorted(
            {at for at in links if np.isnan(self.heard[at]) and self.cues[at] > IMPLAUSIBLE}
        )
        for at, found in zip(new, self._ask([self._question(*at) for at in new]), strict=True):
            self.heard[at] = found

    def _question(self, i: int, j: int) -> tuple[str, str]:
        end, start = tail(self._texts[i], TAIL_WORDS), head(self._texts[j], HEAD_WORDS)
        if self._ends[i] == 2:
            return end[:-1], start
        return end, ("\n" if self._ends[i] == 3 or self._starts[j] == 1 else " ") + start

    @property
    def odds(self) -> Floats:
        """[n, n]. The model's say on a link is relative to the other ends that it heard."""
        asked = ~np.isnan(self.heard)
        usual = np.nansum(self.heard, axis=0) / np.maximum(asked.sum(axis=0), 1)
        model = np.where(asked, np.clip(self.heard - usual, -20, 20), 0)
        return self.cues + WORDS_WEIGHT * self.shared + MODEL_WEIGHT * model


def _label(part: Part) -> bool:
    return part.heading or not (part.prose or part.stopped or part.full or len(part.text) > 60)


def _ending(part: Part) -> int:
    if HYPHENATED.search(part.text[-2:]):
        return 2
    if part.stopped:
        return 0
    return 3 if _label(part) or part.text[-1] == ":" else 1


def _shared_words(texts: list[str]) -> Floats:
    """[n, n]: the likeness of one's end and another's start, in standard deviations."""
    numbers: dict[str, int] = {}
    cells = [
        (row, numbers.setdefault(word[:6], len(numbers)), place, len(words) - 1 - place)
        for row, words in enumerate(WORD.findall(text.lower()) for text in texts)
        for place, word in enumerate(words)
    ]
    n = len(texts)
    if n < 3 or not cells:
        return np.zeros((n, n))
    rows, columns, *distances = np.array(cells).T
    starts, ends = (
        csr_array((1 / (1 + far / _REACH_WORDS) ** 2, (rows, columns)), (n, len(numbers))).sqrt()
        for far in distances
    )
    rarity = np.log((n + 0.5) / (starts > 0).sum(axis=0))
    starts, ends = (
        side * rarity / (np.sqrt((side * side) @ rarity**2)[:, None] + 1e-9)
        for side in (starts, ends)
    )
    likeness = np.sqrt((ends @ starts.T).toarray())
    others = likeness[~np.eye(n, dtype=bool)]
    # Between short pieces, a word in common is mostly chance.
    trust = min(1, len(cells) / n / 100)
    return trust * np.clip((likeness - others.mean()) / (others.std() + 0.02), -3, 3)
