"""A result as a person reads it. Whoever prints it chooses the colours."""

from typing import Literal, NamedTuple

Tone = Literal["plain", "added", "removed", "notable", "quiet", "heading"]


class Row(NamedTuple):
    place: int | None
    """The sentence's index, from 0."""
    mark: str
    text: str
    tone: Tone = "plain"


class View(NamedTuple):
    verdict: str
    rows: list[Row]
