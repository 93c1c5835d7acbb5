"""The value that a document travels as."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, TypeGuard, TypeVar

import numpy as np

from naon.errors import DocumentError, TooLongError
from naon.options import Unit
from naon.text.labels import upward_labels
from naon.text.markdown import split_markdown, switches
from naon.text.paragraphs import Group, Structure, plain_structure
from naon.text.splitting import Span, split

Content = str | Sequence[str]
"""A document as a caller gives it: text, or its sentences."""
Tag = TypeVar("Tag", covariant=True)
_Tag = TypeVar("_Tag")


@dataclass(frozen=True)
class Constraints:
    """What is known of the true order."""

    keep_first: bool = False
    keep_last: bool = False
    pins: tuple[tuple[int, int], ...] = ()
    """Sentences, each with its position."""
    chains: tuple[tuple[int, ...], ...] = ()
    candidates: tuple[tuple[int, ...], ...] | None = None

    @property
    def only_ends(self) -> bool:
        return not (self.pins or self.chains or self.candidates)


@dataclass(frozen=True)
class Document(Generic[Tag]):
    sentences: list[str]
    tag: Tag
    """Whatever the caller wants back beside the result, such as the record."""
    tag_bytes: int = 0
    text: str | None = None
    """The text, if the document was one string."""
    spans: Sequence[Span] = ()
    """Where each sentence lies in it."""
    markdown: Structure | None = None
    """If the text was read as Markdown."""
    unit: Unit = "sentence"
    labels: Sequence[str] = ()
    """Each sentence's label, if they only count upward and are to be hidden from the model."""
    constraints: Constraints = Constraints()
    error: DocumentError | None = None
    """Why there are no sentences. Such a document only keeps its place in the stream."""

    @cached_property
    def _structure(self) -> Structure:
        if self.text is not None:
            return self.markdown or plain_structure(self.text, self.spans, self.unit)
        whole = Group(
            0, len(self.sentences), "labels" if upward_labels(self.sentences) else "prose"
        )
        return Structure(groups=[whole])

    @property
    def paragraphs(self) -> Sequence[Group]:
        """Lists too. A list of sentences is one paragraph."""
        return self._structure.groups

    @property
    def held(self) -> set[int]:
        """The sentences that stay where they are, such as one that introduces code."""
        return self._structure.held

    def paragraph_at(self, index: int) -> Group:
        return (own := self.paragraphs)[bisect_right(own, index, key=lambda one: one.start) - 1]

    def shown(self, start: int, end: int) -> list[str]:
        """These sentences as the model is to read them."""
        sentences = self.sentences[start:end]
        if self.markdown or not self.labels:
            return sentences
        return list(map(str.removeprefix, sentences, self.labels[start:end]))

    def gap_after(self, index: int) -> str:
        """What lay between this sentence and the next in the text."""
        return (self.text or "")[self.spans[index][1] : self.spans[index + 1][0]]


def read_content(
    content: object,
    tag: _Tag,
    unit: Unit,
    limit: int | None = None,
    language: str | None = None,
    markdown: bool = False,
    tag_bytes: int = 0,
) -> Document[_Tag]:
    """Raises `DocumentError` for anything but text or a list of strings.

    `limit` is the most sentences that it may have, or in Markdown, that each group may.
    """
    if isinstance(content, str):
        cut = partial(split, unit=unit, limit=limit, language=language)
        read = split_markdown(content, unit, cut) if markdown or any(switches(content)) else None
        spans = read.spans if read else cut(content)
        found = Document(
            [content[a:b] for a, b in spans], tag, tag_bytes, content, spans, read, unit
        )
    elif is_list(content):
        found = Document(list(content), tag, tag_bytes)
    else:
        raise DocumentError(f"a document is a string or a list of strings, not {kind_of(content)}")
    parts = found.paragraphs if found.markdown else [Group(0, len(found.sentences))]
    if limit is not None and any(part.end - part.start > limit for part in parts):
        raise TooLongError(limit)
    for index, sentence in enumerate(found.sentences):
        if not isinstance(sentence, str):
            raise DocumentError(f"sentence {index} is {kind_of(sentence)}, not a string")
    return found


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def kind_of(value: object) -> str:
    return "null" if value is None else type(value).__name__
