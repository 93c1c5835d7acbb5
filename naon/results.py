"""What each task gives back."""

from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, NotRequired, TypedDict

Move = TypedDict("Move", {"from": int, "to": int, "confidence": float, "length": NotRequired[int]})
"""The input's sentence `from` is now at `to`. With `length`, so many sentences moved together."""


class Suggestion(Move):
    starts_paragraph: NotRequired[bool]
    """Whether it would open a paragraph, as against closing the one before."""


class Alternative(TypedDict):
    order: list[int]
    probability: float


class _Result:
    def to_dict(self) -> dict[str, Any]:
        """The object that the command adds to a record."""
        return _present(**vars(self))


@dataclass(frozen=True)
class Ordering(_Result):
    """A document's sentences, put in order."""

    order: list[int]
    """`order[k]` is the input index of the sentence that belongs at position k."""
    sentences: list[str]
    """The sentences exactly as given, in that order."""
    confidence: float
    """The estimated probability that the whole order is right."""
    text: str | None = None
    """The reordered text, if the document was one string."""
    truncated: int = 0
    """How many sentences were too long for the model to read whole."""
    alternatives: list[Alternative] | None = None
    """If asked for, the next best orders that meet the constraints."""
    candidates: list[float] | None = None
    """The probability of each candidate, if some were given."""
    foreign: bool = False
    """Whether the document is in a language that the model wasn't trained on."""
    labels: list[str] | None = None
    """The pieces' labels in the new order, if as given they only counted upward."""


@dataclass(frozen=True)
class Repair(_Result):
    """A document with only those sentences moved that are very likely out of place."""

    order: list[int]
    """As in `Ordering`."""
    sentences: list[str]
    moves: list[Move]
    text: str | None = None
    """The text with its layout kept, if the document was one string."""
    truncated: int = 0
    foreign: bool = False
    suggestions: list[Suggestion] = field(default_factory=list)
    """Moves that weren't sure enough to make, likeliest first. `to` is a place in `sentences`."""


@dataclass(frozen=True)
class Insertion(_Result):
    """A document with a new sentence in its place."""

    index: int
    """The new sentence's index in `sentences`."""
    probabilities: list[float]
    """One for each place that it could have taken."""
    sentences: list[str]
    text: str | None = None
    """The text with its layout kept, if the document was one string."""
    truncated: int = 0
    foreign: bool = False


@dataclass(frozen=True)
class Score:
    """How well a document reads in the order given."""

    score: float | None
    """The probability that it is sound; None below two sentences, or if it is foreign."""
    weakest: int | None
    """The index of the sentence that follows its predecessor worst."""
    weakest_span: tuple[int, int] | None = None
    """That sentence's character offsets, if the document was one string."""
    truncated: int = 0
    """How many sentences were too long for the model to read whole."""
    transitions: list[float | None] | None = None
    """If asked for, the probability that sentence k + 1 rightly follows k; None where unread."""
    outlier: int | None = None
    """With `transitions`, the index of a sentence that seems to be from another text."""
    foreign: bool = False
    """Whether the document is in a language that the model wasn't trained on."""
    reason: str | None = None
    """For a score under 0.5: "not_prose", "repetition", "out_of_order" or "spliced"."""

    def to_dict(self) -> dict[str, Any]:
        """The object that `naon score` adds to a record."""
        span = list(self.weakest_span) if self.weakest_span else None
        fields: dict[str, Any] = {"score": self.score, "weakest": self.weakest}
        fields |= _present(
            weakest_span=span, truncated=self.truncated, foreign=self.foreign, reason=self.reason
        )
        if self.transitions is not None:
            fields |= {"transitions": self.transitions, "outlier": self.outlier}
        return fields


@cache
def result_keys() -> set[str]:
    """Those of every kind of result."""
    return {each.name for kind in globals().values() if is_dataclass(kind) for each in fields(kind)}


@dataclass(frozen=True)
class Stitching(_Result):
    """Pieces of a PDF's or a scan's text, put in reading order and joined into prose."""

    order: list[int]
    """As in `Ordering`: every piece, once."""
    sentences: list[str]
    joins: list[float]
    """`joins[k]` is the probability that `sentences[k + 1]` goes on with a sentence of the last."""
    aside: list[int]
    """The input indices of running headers, page numbers, captions and footnotes."""
    text: str
    foreign: bool = False


def _present(**fields: Any) -> dict[str, Any]:
    fields |= {name: fields.get(name) or None for name in ("truncated", "foreign")}
    return {name: value for name, value in fields.items() if value is not None}
