"""Documents to fit the score on: validation text as it is, and damaged in known ways."""

from collections.abc import Iterator, Sequence
from random import Random

from naon.corpus.passages import Passage
from naon.text import damage
from naon.text.damage import Draft
from naon.text.lookalikes import Lookalikes
from naon.training.validating import ValidationFile

Case = tuple[str, Draft]
"""The kind of damage, and the document."""

_LENGTHS = (2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 15, 22, 36)
_SEARCHED_PASSAGES = 2000


def make_cases(files: Sequence[ValidationFile]) -> Iterator[Case]:
    rng = Random(0)
    for file in files:
        searched = rng.sample(file.passages, min(_SEARCHED_PASSAGES, len(file.passages)))
        lookalikes = Lookalikes([(found.text_name, found.sentences[:12]) for found in searched])
        for passage in file.sample:
            source = file if rng.random() < 0.6 else rng.choice(files)
            lenders = rng.choices(source.passages, k=max(_LENGTHS))
            others = [found.sentences for found in lenders if found.text_name != passage.text_name]
            # Some text has lost the capitals of its names, which the judges would lean on.
            style = str.capitalize if rng.random() < 0.06 else str
            for kind, draft in _versions(passage, others, lookalikes, rng):
                yield kind, Draft(list(map(style, draft.sentences)), draft.origins)


def _versions(
    passage: Passage, others: list[list[str]], lookalikes: Lookalikes, rng: Random
) -> Iterator[Case]:
    whole = Draft.of(passage.sentences)
    n = min(len(whole), rng.choice(_LENGTHS))
    start = 0 if rng.random() < 0.7 else rng.randint(0, len(whole) - n)
    own, other = whole.take(range(start, start + n)), rng.choice(rng.choice(others or [[""]]))

    def page(draft: Draft) -> Draft:
        """Damaged text has headings too, or they would be taken for a sign of sound text."""
        return damage.furnished(draft, other, rng) if n > 4 and rng.random() < 0.5 else draft

    yield "sound", own
    yield "shuffled", page(damage.shuffled(own, rng))
    if n > 4:
        yield "furnished", damage.furnished(own, other, rng)
    if n > 5:
        yield "blocks", page(damage.shuffled(own, rng, rng.choice([2, 3])))
    if others:
        longest = min(n - 1, rng.choice([2, 3, 4, 6]))
        yield "spliced", page(damage.spliced([own.sentences, *others], longest, n, rng))
    # In a long text, one small fault is for `repair` to find.
    if not 2 < n <= 15:
        return
    yield "moved", damage.moved(own, rng)
    if len(whole) > n:
        kept = rng.sample(range(1, min(len(whole), 2 * n)), n - 1)
        yield "gaps", whole.take([0, *sorted(kept)])
    place = rng.randrange(n)
    lookalike = lookalikes.nearest(own.sentences[place], passage.text_name)
    # With lookalikes alone, the judge would take a lack of shared words for innocence.
    for intruder in filter(None, [lookalike, other]):
        yield "intruder", damage.with_intruder(own, place, intruder)
