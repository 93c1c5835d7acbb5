"""Weighted training files → a reproducible stream of optimiser steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from random import Random

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch, group_by_length, pad
from naon.corpus.passages import Passage
from naon.text.language import language_of
from naon.text.tokenizing import SentenceTokenizer, normalise
from naon.training.augment import Example, augment, is_long, restyled, some_paragraphs
from naon.training.settings import TrainingSettings
from naon.training.strays import Strays

# Documents are sorted by length within a pool of this many.
POOL = 2048
_LANGUAGE_SAMPLE = 200
_LEAST_LANGUAGE_SHARE = 0.005


@dataclass(frozen=True)
class MicroBatch:
    """As much of a step as goes through the model at once. `parts` is the losses' argument."""

    batch: Batch
    parts: NDArray[np.int64]
    texts: list[list[str]]


@lru_cache(maxsize=64)
def _permutation(size: int, *seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).permutation(size)


class Mixture:
    """Draws from each corpus in proportion to its weight, every passage once before any twice.

    The stream depends only on the corpora and the settings, so a run can resume at any document.
    """

    def __init__(self, corpora: Sequence[Sequence[Passage]], settings: TrainingSettings) -> None:
        self.corpora, self._settings = corpora, settings
        self.weights = settings.weights or tuple(map(len, corpora))
        self.epoch = sum(map(len, corpora))
        self._strays = list(map(Strays, corpora))

    def languages(self) -> set[str]:
        """Those that make up a part of the mixture that a model can learn from."""
        shares: dict[str | None, float] = defaultdict(float)
        for passages, weight in zip(self.corpora, self.weights, strict=True):
            sample = Random(0).sample(passages, min(_LANGUAGE_SAMPLE, len(passages)))
            for passage in sample:
                shares[language_of(passage.sentences)] += weight / len(sample)
        least = _LEAST_LANGUAGE_SHARE * sum(shares.values())
        return {language for language, share in shares.items() if language and share >= least}

    def steps(
        self, start: int, tokenizer: SentenceTokenizer, piece_tokens: int
    ) -> Iterator[list[MicroBatch]]:
        """Endless steps of at least `batch_size` documents, after the first `start` documents."""
        first = next(pool for pool in count() if self._drawn(pool + 1).sum() > start)
        passed, step = self._drawn(first).sum(), []
        for pool in count(first):
            for piece in self._pieces(pool, tokenizer, piece_tokens):
                if passed >= start:
                    step.append(piece)
                passed += len(piece.batch)
                if sum(len(piece.batch) for piece in step) >= self._settings.batch_size:
                    yield step
                    step = []

    def _drawn(self, pools: int) -> NDArray[np.int64]:
        """How many passages each corpus has given after this many pools."""
        shares = np.divide(self.weights, np.sum(self.weights))
        return np.rint(shares * min(POOL, self.epoch) * pools).astype(np.int64)

    def _example(self, corpus: int, draw: int, rng: Random) -> Example:
        settings, passages = self._settings, self.corpora[corpus]
        lap, place = divmod(draw, len(passages))
        index = int(_permutation(len(passages), settings.seed, corpus, lap)[place])
        # With no share, nothing is drawn, so that older runs resume on the same stream.
        if settings.stray_share and rng.random() < settings.stray_share:
            example = self._strays[corpus].example(index, rng)
            return restyled(example, rng) if settings.augment else example
        passage = passages[index]
        able = settings.paragraph_share and is_long(passage) and len(passage.paragraphs) > 2
        if able and rng.random() < settings.paragraph_share:
            return some_paragraphs(passage, rng)
        return augment(passages, index, rng) if settings.augment else Example(passage.sentences)

    def _pieces(
        self, pool: int, tokenizer: SentenceTokenizer, piece_tokens: int
    ) -> Iterator[MicroBatch]:
        rng = Random(f"{self._settings.seed}/{pool}")
        draws = enumerate(map(range, self._drawn(pool), self._drawn(pool + 1)))
        examples = [self._example(corpus, draw, rng) for corpus, own in draws for draw in own]
        rng.shuffle(examples)
        texts = [[normalise(sentence) for sentence in example.sentences] for example in examples]
        tokens = tokenizer.encode(texts)
        # Half a step at most, so that each step mixes lengths, and with them kinds of text.
        most = max(1, self._settings.batch_size // 2)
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
