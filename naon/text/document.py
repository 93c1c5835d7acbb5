"""The value that a document travels as."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from naon.errors import DocumentError, TooLongError
from naon.options import Unit
from naon.text.splitting import Span, split

Content = str | Sequence[str]
"""A document as a caller gives it: text, or its sentences."""
Tag = TypeVar("Tag", covariant=True)


@dataclass(frozen=True)
class Constraints:
    """What is known of the true order."""

    keep_first: bool = False
    keep_last: bool = False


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
    constraints: Constraints = Constraints()
    error: DocumentError | None = None
    """Why there are no sentences. Such a document only keeps its place in the stream."""

    def gap_after(self, index: int) -> str:
        """What lay between this sentence and the next in the text."""
        return (self.text or "")[self.spans[index][1] : self.spans[index + 1][0]]


def split_content(
    content: object, unit: Unit, limit: int | None = None, language: str | None = None
) -> tuple[list[str], list[Span]]:
    """Its sentences and, for a text, their spans. Raises `DocumentError` for anything else."""
    if isinstance(content, str):
        spans = split(content, unit, limit, language)
        sentences = [content[start:end] for start, end in spans]
    elif _is_list(content):
        sentences, spans = list(content), []  # type: ignore[call-overload]
    else:
        raise DocumentError(f"a document is a string or a list of strings, not {_kind(content)}")
    if limit is not None and len(sentences) > limit:
        raise TooLongError(limit)
    for index, sentence in enumerate(sentences):
        if not isinstance(sentence, str):
            raise DocumentError(f"sentence {index} is {_kind(sentence)}, not a string")
    return sentences, spans


def _is_list(content: object) -> bool:
    if isinstance(content, np.ndarray):
        return content.ndim > 0
    return isinstance(content, Sequence) and not isinstance(content, bytes)


def _kind(value: object) -> str:
    return "null" if value is None else type(value).__name__
