"""`--stray-share`: short texts that hold sentences of other texts, so that a model notices them.

A stray sentence follows none of the others and leads to none, which the successor and predecessor
matrices say on their diagonals.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from random import Random

from naon.corpus.passages import Passage
from naon.text.lookalikes import Lookalikes
from naon.training.augment import Example

# The more there are to search, the closer a lookalike is, and the longer the index takes.
_SEARCHED_PASSAGES = 2000


class Strays:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        size = min(_SEARCHED_PASSAGES, len(self._passages))
        sample = Random(0).sample(self._passages, size)
        return Lookalikes([(passage.text_name, passage.sentences[:12]) for passage in sample])

    def example(self, index: int, rng: Random) -> Example:
        """Part of the passage at `index`, with one intruder or with parts of other passages."""
        passage = self._passages[index]
        if rng.random() < 0.6:
            own = excerpt(passage, rng.randint(4, 8), rng)
            place = rng.randrange(len(own))
            if intruder := self._lookalikes.nearest(own[place], passage.text_name):
                if rng.random() < 0.7:
                    del own[place]
                return Example([*own, intruder], (len(own),))
        others = rng.choices(self._passages, k=rng.choice([1, 1, 2, 3]))
        longest = 8 // (1 + len(others))
        parts = [excerpt(found, rng.randint(1, longest), rng) for found in (passage, *others)]
        cuts = tuple(accumulate(map(len, parts[:-1])))
        return Example([sentence for part in parts for sentence in part], cuts)


def excerpt(passage: Passage, size: int, rng: Random) -> list[str]:
    start = rng.randint(0, max(0, len(passage.sentences) - size))
    return passage.sentences[start : start + size]
