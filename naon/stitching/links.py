"""How well one piece's start follows another's end: by cheap cues, NAON and the language model."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from naon.matching import PREDECESSOR, SUCCESSOR, Floats, Read
from naon.stitching.parts import WORD, Part
from naon.stitching.prose import HYPHENATED, Ask, head, tail

# Log odds of a link. Rows: a piece ends with a stop, in a sentence, in a word, or in a heading.
# Columns: the next starts with a small letter, with a heading, or otherwise.
CUES = np.array([[-2.0, 0.0, -0.4], [0.9, -1.3, -0.4], [1.0, -2.5, -2.5], [-0.5, -0.3, 0.0]])
IMPLAUSIBLE = -1.5
# The language model knows most of what the cues say, so they count for little once it is heard.
CUES_WEIGHT, WORDS_WEIGHT, NAON_WEIGHT = 0.25, 0.75, 0.9
# For the likelihood of a piece's first words, by their count. The first says most of the break.
HEAD_WEIGHTS = {1: 0.1, 3: 0.12, 10: 0.1}
# The language model reads this many words of each end, or fewer where there are many ends.
_TAIL_WORDS, _FEWEST_TAIL_WORDS, _ALL_TAIL_WORDS = 64, 20, 800
# A text seldom starts or stops inside a sentence, so a piece that does gains this by any link.
_LOOSE_END = 0.25
# NAON reads so many pieces at once, and this many further on each time.
_READ, _STRIDE = 20, 15
# The words that two pieces share count for less the further they lie from the break.
_REACH_WORDS = 60


class Links:
    """Among some pieces, each given as its parts. The language model hears a link only once."""

    def __init__(self, pieces: Sequence[Sequence[Part]], ask: Ask) -> None:
        self._ask = ask
        self._ends = [_ending(own[-1]) for own in pieces]
        self._starts = [0 if own[0].lower else 1 if _label(own[0]) else 2 for own in pieces]
        self._texts = [" ".join(part.text for part in own) for own in pieces]
        self.cues = CUES[np.ix_(self._ends, self._starts)]
        np.fill_diagonal(self.cues, 2 * IMPLAUSIBLE)
        self.shared = _shared_words(self._texts)
        self.heard = np.full(self.cues.shape, np.nan)
        self.told = np.zeros(self.cues.shape)
        self.prose = [any(part.prose for part in own) for own in pieces]
        # Little can be told of a heading or a line of code.
        known = np.where(self.prose, 1, 0.4)
        self._trust = np.minimum.outer(known, known) * _trust(pieces, self._ends, self._starts)

    def consult(self, read: Read) -> None:
        """NAON's odds, among pieces that were given near each other. The others get the mean."""
        n = len(self._texts)
        spans = [slice(at, at + _READ) for at in range(0, max(1, n - _READ + _STRIDE), _STRIDE)]
        total, count = np.zeros((2, n, n))
        for span, scores in zip(spans, read([self._texts[span] for span in spans]), strict=True):
            own = scores[[SUCCESSOR, PREDECESSOR]].clip(min=-10).mean(axis=0)
            total[span, span] += own - own[~np.eye(len(own), dtype=bool)].mean()
            count[span, span] += 1
        self.told = total / count.clip(min=1)

    def weigh(self, links: Iterable[tuple[int, int]]) -> None:
        new = sorted(
            {at for at in links if np.isnan(self.heard[at]) and self.cues[at] > IMPLAUSIBLE}
        )
        found = self._ask([self._question(*at, words) for at in new for words in HEAD_WEIGHTS])
        for at, own in zip(new, found.reshape(-1, len(HEAD_WEIGHTS)), strict=True):
            self.heard[at] = own @ list(HEAD_WEIGHTS.values())

    def _question(self, i: int, j: int, words: int) -> tuple[str, str]:
        context = min(max(_ALL_TAIL_WORDS // len(self._texts), _FEWEST_TAIL_WORDS), _TAIL_WORDS)
        end, start = tail(self._texts[i], context), head(self._texts[j], words)
        if self._ends[i] == 2:
            return end[:-1], start
        return end, ("\n" if self._ends[i] == 3 or self._starts[j] == 1 else " ") + start

    @property
    def odds(self) -> Floats:
        """[n, n]. The language model's say on a link is relative to the other ends it heard."""
        asked = ~np.isnan(self.heard)
        usual = np.nansum(self.heard, axis=0) / np.maximum(asked.sum(axis=0), 1)
        model = np.where(asked, np.clip(self.heard - usual, -7, 7), 0)
        cues = self.cues * np.where(asked.sum(axis=0) > 1, CUES_WEIGHT, 1)
        loose = np.add.outer(np.isin(self._ends, (1, 2)), 1.0 * np.equal(self._starts, 0))
        cues += _LOOSE_END * loose
        return self._trust * (cues + WORDS_WEIGHT * self.shared + NAON_WEIGHT * self.told + model)


def _trust(pieces: Sequence[Sequence[Part]], ends: list[int], starts: list[int]) -> Floats:
    """[n, n]: the share of a link's odds that counts. All of them do for a sentence that is cut."""
    left_open = [end == 2 or (end and own[-1].prose) for end, own in zip(ends, pieces, strict=True)]
    cut = np.outer(left_open, np.equal(starts, 0)) > np.eye(len(pieces))
    if cut.any():
        # Among many pieces, some links between whole sentences look good by chance.
        whole = np.clip(6 / len(pieces), 0.7, 1)
    else:
        # Short pieces may be references or a log, which don't follow a story's order.
        characters = np.median([sum(len(part.text) for part in own) for own in pieces])
        whole = np.interp(characters, [250, 500], [0.3, 0.7])
    return np.where(cut, 1, whole)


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
