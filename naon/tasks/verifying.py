"""A second opinion on a task's best few answers, from the verifier."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from naon.backends.verifier import DEFAULT, Verifier, load_verifier, verifier_name
from naon.errors import NaonError, UsageError, option
from naon.matching import Floats, Orders
from naon.tasks.task import Part, Result, Task
from naon.text.document import Document
from naon.text.language import language_of
from naon.text.tokenizing import normalise

# The verifier reads this many sentences on each side of a change, and so many characters in all.
_BEFORE, _AFTER, _READ_WHOLE = 3, 2, 8
_SENTENCE_CHARACTERS, _TEXT_CHARACTERS = 320, 3200
_MOST_SENTENCES = 32
# `order` reranks so many orders, if they have this share of the best one's chance.
RERANKED, _LEAST_SHARE = 8, 0.005
ORDER_WEIGHTS = (0.97, 0.21)
_LINK = re.compile(r"\[([^][]*)\](?:\([^()\s]*\)|\[[^][]*\])")

Version = tuple[tuple[int, str], ...]
"""A text's sentences, each after a number that it shares with the rest of its paragraph."""


@dataclass(frozen=True)
class VerifiedTask(Task[Part, Result]):
    verifies_by_default: ClassVar[bool] = True
    """In process. With a server the default is off, since the client may have no torch."""
    _device: ClassVar[str | None] = None

    verify: bool | None = field(default=None, kw_only=True)
    verifier: str | None = field(default=None, kw_only=True)
    """A hub id or a folder. Naming one asks for it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.verify not in (None, True, False):
            raise UsageError(f"verify is {self.verify!r}; it must be True, False or None")

    def resumed(self, began: Mapping[str, Any]) -> Self:
        verify = began.get("verify", False) if self.verify is None else self.verify
        return replace(self, verify=verify, verifier=self.verifier or began.get("verifier"))

    def prepared(self, remote: bool, device: str | None) -> Self:
        name, verify = verifier_name(self.verifier and os.fspath(self.verifier)), self.verify
        name = os.path.abspath(name) if os.path.isdir(name) else name
        if verify or (verify is None and self.verifier):
            verify = bool(load_verifier(name, device))
        elif verify is None:
            wanted = self.verifies_by_default and not remote and self.language in (None, "en")
            verify = wanted and _at_hand(name, device)
        task = replace(self, verify=verify, verifier=name if verify else None)
        # It is no field, since a job may resume on another device.
        object.__setattr__(task, "_device", device)
        return task

    def verifier_for(self, sentences: Sequence[str]) -> Verifier | None:
        """NAON's own choice of verifier knows only English."""
        if not self.verify:
            return None
        english_only = verifier_name(self.verifier) == DEFAULT
        if english_only and (self.language or language_of(sentences)) not in (None, "en"):
            return None
        return load_verifier(self.verifier, self._device)


@cache
def _at_hand(name: str, device: str | None) -> bool:
    try:
        return bool(load_verifier(name, device))
    except NaonError as error:
        skip = option("verify=False", flag="--no-verify")
        logging.getLogger("naon").warning("%s; going on without it, as %s does", error, skip)
        return False


def around(cuts: Iterable[int], start: int, end: int) -> list[int]:
    """The sentences to read, from `start` to `end`, if the text is cut before each of these."""
    if end - start <= _READ_WHOLE:
        return list(range(start, end))
    near = {index for cut in cuts for index in range(cut - _BEFORE, cut + _AFTER)}
    return sorted(index for index in near if start <= index < end)


def paragraph_of(document: Document[Any], index: int) -> int:
    """For a `Version`. A list's item is a paragraph of its own, as is a piece of another unit."""
    group = document.paragraph_at(index)
    return index if group.is_list or document.unit != "sentence" else group.start


def likelihoods(verifier: Verifier, versions: Iterable[Version]) -> Floats:
    return verifier.log_likelihoods(list(map(_written, versions)))


def reweighed(chances: Floats, found: Floats, weights: tuple[float, float]) -> Floats:
    """The same total probability, shared anew by NAON's `chances` and the likelihoods `found`."""
    logits = weights[0] * np.log(chances + 1e-12) + weights[1] * found
    return chances.sum() * np.exp(logits - np.logaddexp.reduce(logits))


def reranked(verifier: Verifier, texts: list[str], orders: Orders, chances: Floats) -> Floats:
    """New chances for the orders of a paragraph, which come best first."""
    count = int((chances[:RERANKED] > _LEAST_SHARE * chances[0]).sum())
    differ = (orders[:count] != orders[0]).any(axis=0).nonzero()[0].tolist()
    kept = around([*differ, *(place + 1 for place in differ)], 0, len(texts))
    if not 0 < len(kept) <= _MOST_SENTENCES:
        return chances
    versions = (tuple((0, texts[index]) for index in order[kept]) for order in orders[:count])
    best = reweighed(chances[:count], likelihoods(verifier, versions), ORDER_WEIGHTS)
    return np.concatenate([best, chances[count:]])


def _written(version: Version) -> str:
    """Links lose their addresses, and a long sentence its middle."""
    half, parts = min(_SENTENCE_CHARACTERS, _TEXT_CHARACTERS // len(version)) // 2, []
    for place, (paragraph, sentence) in enumerate(version):
        sentence = _LINK.sub(r"\1", normalise(sentence))
        if len(sentence) > 2 * half:
            sentence = f"{sentence[:half].rpartition(' ')[0]} {sentence[-half:].partition(' ')[2]}"
        gap = " " if version[place - 1][0] == paragraph else "\n\n"
        parts += [gap * (place > 0), sentence]
    return "".join(parts)
