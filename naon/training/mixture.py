"""Weighted training files → a reproducible stream of optimiser steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch, group_by_length, pad
from naon.corpus.passages import Passage
from naon.text.language import language_of
from naon.text.tokenizing import SentenceTokenizer, normalise
from naon.training.augment import Example, augment, is_long, restyled, some_paragraphs
from naon.training.strays import Strays

# Documents are sorted by length within a pool of this many.
POOL = 2048
_LANGUAGE_SAMPLE = 200
_LEAST_LANGUAGE_SHARE = 0.005


@dataclass(frozen=True)
class WeightedPassages:
    passages: Sequence[Passage]
    weight: float


@dataclass(frozen=True)
class MicroBatch:
    """As much of a step as goes through the model at once. `parts` is the losses' argument."""

    batch: Batch
    parts: NDArray[np.int64]
    texts: list[list[str]]


@lru_cache(maxsize=64)
def _permutation(size: int, *seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).permutation(size)


@dataclass
class Mixture:
    """Draws from each source in proportion to its weight, every passage once before any twice.

    The stream depends only on the sources and the seed, so a run can resume at any document.
    """

    sources: Sequence[WeightedPassages]
    tokenizer: SentenceTokenizer
    seed: int
    augmented: bool
    stray_share: float = 0.0
    paragraph_share: float = 0.0

    def __post_init__(self) -> None:
        self._strays = [Strays(source.passages) for source in self.sources]
        self.epoch = sum(len(source.passages) for source in self.sources)
        self._pool = min(POOL, self.epoch)
        weights = np.array([source.weight for source in self.sources])
        self._shares = weights / weights.sum()

    def steps(self, start: int, documents: int, piece_tokens: int) -> Iterator[list[MicroBatch]]:
        """Endless steps of at least `documents` documents, after the first `start` documents."""
        step: list[MicroBatch] = []
        for piece in self._pieces(start, documents, piece_tokens):
            step.append(piece)
            if sum(len(piece.batch) for piece in step) >= documents:
                yield step
                step = []

    def _pieces(self, start: int, documents: int, piece_tokens: int) -> Iterator[MicroBatch]:
        number = 0
        while True:
            drawn = int(self._drawn(number + 1).sum() - self._drawn(number).sum())
            if start >= drawn:
                start -= drawn
            else:
                for piece in self._pool_pieces(number, documents, piece_tokens):
                    if start > 0:
                        start -= len(piece.batch)
                    else:
                        yield piece
            number += 1

    def _drawn(self, pools: int) -> NDArray[np.int64]:
        """How many passages each source has given after this many pools."""
        return np.rint(self._shares * self._pool * pools).astype(np.int64)

    def _examples(self, number: int, rng: Random) -> Iterator[Example]:
        spans = zip(self.sources, self._drawn(number), self._drawn(number + 1), strict=True)
        for which, (source, first, end) in enumerate(spans):
            passages = source.passages
            for draw in range(first, end):
                lap, place = divmod(draw, len(passages))
                index = int(_permutation(len(passages), self.seed, which, lap)[place])
                if self.stray_share and rng.random() < self.stray_share:
                    example = self._strays[which].example(index, rng)
                    yield restyled(example, rng) if self.augmented else example
                elif self._as_paragraphs(passages[index], rng):
                    yield some_paragraphs(passages[index], rng)
                elif self.augmented:
                    yield augment(passages, index, rng)
                else:
                    yield Example(passages[index].sentences)

    def _as_paragraphs(self, passage: Passage, rng: Random) -> bool:
        # With no share, nothing is drawn, so that older runs resume on the same stream.
        able = self.paragraph_share > 0 and is_long(passage) and len(passage.paragraphs) > 2
        return able and rng.random() < self.paragraph_share

    def _pool_pieces(self, number: int, documents: int, piece_tokens: int) -> Iterator[MicroBatch]:
        rng = Random(f"{self.seed}/{number}")
        examples = list(self._examples(number, rng))
        rng.shuffle(examples)
        texts = [[normalise(sentence) for sentence in example.sentences] for example in examples]
        tokens = self.tokenizer.encode(texts)
        # Half a step at most, so that each step mixes lengths, and with them kinds of text.
        most = max(1, documents // 2)
        groups = [
            group[first : first + most]
            for group in group_by_length(tokens, piece_tokens)
            for first in range(0, len(group), most)
        ]
        rng.shuffle(groups)
        for group in groups:
            batch = pad([tokens[index] for index in group])
            parts = (batch.sentence_lengths > 0).astype(np.int64)
            for row, index in enumerate(group):
                for cut in examples[index].cuts:
                    parts[row, cut : len(texts[index])] += 1
            yield MicroBatch(batch, parts, [texts[index] for index in group])


def languages_in(sources: Sequence[WeightedPassages]) -> set[str]:
    """Those that make up a part of the mixture that a model can learn from."""
    shares: dict[str | None, float] = defaultdict(float)
    for source in sources:
        sample = Random(0).sample(source.passages, min(_LANGUAGE_SAMPLE, len(source.passages)))
        for passage in sample:
            shares[language_of(passage.sentences)] += source.weight / len(sample)
    least = _LEAST_LANGUAGE_SHARE * sum(shares.values())
    return {language for language, share in shares.items() if language and share >= least}
