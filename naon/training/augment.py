"""Variations on a training document, so that a model learns order and not a corpus's habits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from naon.corpus.passages import Passage

_NUMBERED = re.compile(r"(.*)-(\d{1,4})")
_URL = re.compile(r"https?://|github\.com|this https? URL")
_PUNCTUATION = re.compile(r"""([,;:!?()"“”]|\.(?=\W*$)|['’](?:s|re|ve|ll|d|m)\b|n['’]t\b)""")


@dataclass(frozen=True)
class Example:
    sentences: list[str]
    cuts: tuple[int, ...] = ()
    """Each place where an unrelated text takes over."""


def _follows(earlier: Passage, later: Passage, most: int) -> bool:
    first, second = _NUMBERED.fullmatch(earlier.id), _NUMBERED.fullmatch(later.id)
    if not first or not second or first[1] != second[1]:
        return False
    return 0 < int(second[2]) - int(first[2]) <= most


def neighbours(passages: Sequence[Passage], index: int, step: int = 1) -> list[list[str]]:
    """The passage at `index` and those that follow it in its text, `step` ids apart at most."""
    end = index + 1
    while end < min(len(passages), index + 16) and _follows(passages[end - 1], passages[end], step):
        end += 1
    return [passage.sentences for passage in passages[index:end]]


def _joined(passages: Sequence[Passage], index: int, step: int = 1) -> list[str]:
    return [sentence for passage in neighbours(passages, index, step) for sentence in passage]


def _window(sentences: list[str], size: int, rng: Random) -> list[str]:
    start = 0 if rng.random() < 0.5 else rng.randint(0, max(0, min(8, len(sentences) - size)))
    return sentences[start : start + size]


def _thinned(sentences: list[str], rng: Random) -> Example:
    span = sentences[: rng.randint(7, 24)]
    size = min(rng.randint(4, 7), max(3, len(span) - 1), len(span))
    return Example([span[i] for i in sorted(rng.sample(range(len(span)), size))])


def _spliced(sentences: list[str], passages: Sequence[Passage], rng: Random) -> Example:
    first = sentences[-rng.randint(1, 5) :]
    second = _window(rng.choice(passages).sentences, rng.randint(2, 5), rng)
    return Example(first + second, (len(first),))


def _reshape(passages: Sequence[Passage], index: int, rng: Random) -> Example:
    own = passages[index].sentences
    if len(own) > 2 and _URL.search(own[-1]) and rng.random() < 0.8:
        own = own[:-1]
    shape = rng.choices(
        ["whole", "window", "long", "gaps", "passages", "splice"], [53, 25, 5, 10, 2, 5]
    )[0]
    if shape == "window":
        return Example(
            _window(_joined(passages, index), rng.choice([2, 3, 4, 5, 5, 5, 6, 7, 8, 10]), rng)
        )
    if shape == "long":
        return Example(_joined(passages, index, step=3)[: rng.choice([12, 16, 16, 20, 24, 32, 48])])
    if shape == "gaps":
        return _thinned(_joined(passages, index, step=3), rng)
    if shape == "passages" and len(run := neighbours(passages, index, step=3)) > 2:
        return Example([" ".join(passage) for passage in run[: rng.randint(3, 6)]])
    if shape == "splice":
        return _spliced(own, passages, rng)
    return Example(own)


def some_paragraphs(passage: Passage, rng: Random) -> Example:
    """Three to six consecutive paragraphs, each as one unit."""
    own = passage.sentences
    units = [" ".join(own[first:end]) for first, end in pairwise([*passage.paragraphs, len(own)])]
    size = rng.randint(3, 6)
    first = rng.randint(0, max(0, len(units) - size))
    return Example(units[first : first + size])


def is_long(passage: Passage) -> bool:
    return len(passage.sentences) > 16


def _reshape_document(passages: Sequence[Passage], index: int, rng: Random) -> Example:
    """A whole document has no neighbours to join, and a long one is mostly read in parts."""
    own, starts = passages[index].sentences, passages[index].paragraphs
    shares = [20, 48, 14, 14, 4] if is_long(passages[index]) else [72, 10, 7, 7, 4]
    shape = rng.choices(["whole", "window", "gaps", "paragraphs", "splice"], shares)[0]
    start = 0 if rng.random() < 0.25 else rng.choice([0, *(s for s in starts if s < len(own) - 3)])
    if shape == "window":
        return Example(own[start : start + rng.choice([3, 4, 5, 5, 5, 6, 7, 8, 10, 12, 16])])
    if shape == "gaps":
        return _thinned(own[start:], rng)
    if shape == "paragraphs" and len(starts) > 2:
        return some_paragraphs(passages[index], rng)
    if shape == "splice":
        return _spliced(own[: start + 5], passages, rng)
    return Example(own[: rng.choice([20, 24, 32, 48, 64])])


def augment(passages: Sequence[Passage], index: int, rng: Random) -> Example:
    """The passage at `index`, perhaps cut, joined, thinned or spliced, and perhaps restyled."""
    reshape = _reshape_document if passages[index].paragraphs else _reshape
    return restyled(reshape(passages, index, rng), rng)


def restyled(example: Example, rng: Random) -> Example:
    sentences, style = example.sentences, rng.random()
    if style < 0.3:
        sentences = [sentence.lower() for sentence in sentences]
    if style < 0.17:
        sentences = [_PUNCTUATION.sub(r" \1 ", sentence) for sentence in sentences]
    if style > 0.97:
        sentences = [sentence.rstrip(".") for sentence in sentences]
    return Example(sentences, example.cuts)
