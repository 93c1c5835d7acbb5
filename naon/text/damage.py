"""The ways in which real text breaks, done on purpose, to fit the score and to measure it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from random import Random

_Place = tuple[int, int]
INTRUDER: _Place = (-1, 0)
FURNITURE: _Place = (-2, 0)
_ASIDES = (
    "{}", "Read more: {}", "Related: {}", "Photo: {}", "Advertisement", "Share this article",
    "Sign up for our newsletter.", "Follow us for more on this story.", "Updated 4 March, 10:15",
)  # fmt: skip


@dataclass(frozen=True)
class Draft:
    """Sentences that remember where they came from."""

    sentences: list[str]
    origins: list[_Place]
    """For each, the number of its text, and its index there."""

    @classmethod
    def of(cls, sentences: Sequence[str], text: int = 0) -> "Draft":
        return cls(list(sentences), [(text, index) for index in range(len(sentences))])

    def __len__(self) -> int:
        return len(self.sentences)

    def __add__(self, other: "Draft") -> "Draft":
        return Draft(self.sentences + other.sentences, self.origins + other.origins)

    def take(self, indices: Iterable[int]) -> "Draft":
        chosen = list(indices)
        return Draft([self.sentences[i] for i in chosen], [self.origins[i] for i in chosen])

    @property
    def links(self) -> list[bool]:
        """Whether each sentence but the first followed the one before it in their text."""
        return [(text, index + 1) == later for (text, index), later in pairwise(self.origins)]


def shuffled(draft: Draft, rng: Random, block: int = 1) -> Draft:
    """Blocks of so many sentences, in any order but their own. One block stays as it is."""
    starts = list(range(0, len(draft), block))
    while len(starts) > 1 and starts == sorted(starts):
        rng.shuffle(starts)
    return draft.take(i for start in starts for i in range(start, min(start + block, len(draft))))


def moved(draft: Draft, rng: Random) -> Draft:
    """Two neighbouring runs of sentences change places."""
    a, b, c = sorted(rng.sample(range(len(draft) + 1), 3))
    return draft.take(chain(range(a), range(b, c), range(a, b), range(c, len(draft))))


def with_intruder(draft: Draft, place: int, sentence: str) -> Draft:
    """`sentence` takes the place of another."""
    intruder = Draft([sentence], [INTRUDER])
    return draft.take(range(place)) + intruder + draft.take(range(place + 1, len(draft)))


def spliced(texts: Sequence[Sequence[str]], longest: int, size: int, rng: Random) -> Draft:
    """A run of up to `longest` sentences from each text, cut off at `size` sentences."""
    whole = Draft([], [])
    for number, sentences in enumerate(texts):
        run = min(len(sentences), rng.randint(1, longest))
        start = rng.randint(0, len(sentences) - run)
        whole += Draft.of(sentences[start : start + run], number)
    return whole.take(range(min(size, len(whole))))


def furnished(draft: Draft, other: str, rng: Random) -> Draft:
    """With what a sound web page holds besides its text: headings, and asides made of `other`."""
    for _ in range(rng.randint(1, 1 + len(draft) // 6)):
        place, form = rng.randrange(len(draft)), "{}"
        words = rng.choice(draft.sentences[place : place + 3]).split()
        words = words[rng.randint(0, len(words) // 2) :]
        if rng.random() < 0.4:
            place, form, words = rng.choice([place, len(draft)]), rng.choice(_ASIDES), other.split()
        style = rng.choice([str.capitalize, str.title])
        line = form.format(style(" ".join(words[: rng.randint(2, 9)]).strip(".,;:")))
        before, after = draft.take(range(place)), draft.take(range(place, len(draft)))
        draft = before + Draft([line], [FURNITURE]) + after
    return draft
