"""The value that a document travels as."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeGuard, TypeVar

import numpy as np

from naon.errors import DocumentError, TooLongError
from naon.options import Unit
from naon.text.markdown import Group, split_markdown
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
    groups: Sequence[Group] | None = None
    """In Markdown, the paragraphs and lists, which no sentence may leave."""
    constraints: Constraints = Constraints()
    error: DocumentError | None = None
    """Why there are no sentences. Such a document only keeps its place in the stream."""

    @property
    def parts(self) -> Sequence[Group]:
        """Its groups, or else all of it as one."""
        return [Group(0, len(self.sentences))] if self.groups is None else self.groups

    def part_at(self, index: int) -> Group:
        return (parts := self.parts)[bisect_right(parts, index, key=lambda part: part.start) - 1]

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
) -> Document[_Tag]:
    """Raises `DocumentError` for anything but text or a list of strings.

    `limit` is the most sentences that it may have, or in Markdown, that each group may.
    """
    if isinstance(content, str):
        cut, groups = partial(split, unit=unit, limit=limit, language=language), None
        if markdown:
            spans, groups = split_markdown(content, unit, cut)
        else:
            spans = cut(content)
        found = Document([content[slice(*span)] for span in spans], tag, 0, content, spans, groups)
    elif is_list(content):
        found = Document(list(content), tag)
    else:
        raise DocumentError(f"a document is a string or a list of strings, not {kind_of(content)}")
    if limit is not None and any(part.end - part.start > limit for part in found.parts):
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
