"""A text's paragraphs and lists, and the pieces in them that have to stay where they are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from naon.options import Unit
from naon.text.labels import label_of, upward_labels
from naon.text.sentence_ends import LIST_MARKER, is_stopped
from naon.text.splitting import BLANK_LINE, Span, starts_line

Kind = Literal["prose", "sealed", "labels", "bullets", "numbers"]
"""Sentences may enter and leave only prose. The last two are Markdown's lists."""

QUOTED = re.compile(r"(?<![^\r\n])[ \t]*>")


@dataclass(frozen=True)
class Group:
    """Pieces `start` to `end`, which may move among themselves."""

    start: int
    end: int
    kind: Kind = "prose"
    section: int = 0

    @property
    def is_list(self) -> bool:
        return self.kind in ("bullets", "numbers")

    @property
    def numbered(self) -> bool:
        return self.kind in ("labels", "numbers")


@dataclass
class Structure:
    spans: list[Span] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    held: set[int] = field(default_factory=set)
    """The pieces that stay where they are."""

    def add(self, spans: Sequence[Span], held: Sequence[bool], kind: Kind, section: int) -> None:
        if spans:
            start = len(self.spans)
            self.groups.append(Group(start, start + len(spans), kind, section))
            self.held.update(index for index, stays in enumerate(held, start) if stays)
            self.spans += spans


def ends_open(text: str, spans: Sequence[Span]) -> bool:
    """Whether this is running text whose last sentence leads on to something, or has no stop."""
    if len(spans) < 2 or is_stopped(last := text[slice(*spans[-1])]):
        return False
    lines = all(starts_line(text, start) for start, _ in spans[1:])
    item = LIST_MARKER.match(text[text.rfind("\n", 0, spans[-1][0]) + 1 :].lstrip())
    return last.endswith((":", "：")) or not (lines or item)


def plain_structure(text: str, spans: Sequence[Span], unit: Unit) -> Structure:
    """Blank lines part the paragraphs. Of a list, only items that are one piece may move."""
    found = Structure()
    if unit != "sentence":
        kind: Kind = "labels" if upward_labels([text[a:b] for a, b in spans]) else "prose"
        found.add(spans, [], kind, 0)
        return found
    gaps = enumerate(pairwise(spans), 1)
    breaks = [k for k, (above, below) in gaps if BLANK_LINE.search(text, above[1], below[0])]
    paragraphs = [spans[start:end] for start, end in pairwise([0, *breaks, len(spans)]) if end]
    for own in paragraphs:
        pieces = [text[start:end] for start, end in own]
        marked = [LIST_MARKER.match(piece) is not None for piece in pieces]
        items = [text[a:b] for a, b in own if LIST_MARKER.match(text, a) and starts_line(text, a)]
        if QUOTED.search(text, own[0][0], own[-1][1]):
            found.add(own, [True] * len(own), "sealed", 0)
        elif items or upward_labels(pieces):
            held = [not (this and following) for this, following in pairwise([*marked, True])]
            found.add(own, held, "labels" if any(map(label_of, items or pieces)) else "sealed", 0)
        elif len(own) == 1:
            # A heading, unless every piece stands alone.
            found.add(own, [len(paragraphs) < len(spans) and not is_stopped(pieces[0])], "prose", 0)
        else:
            running = not all(starts_line(text, start) for start, _ in own[1:])
            held = [running and not is_stopped(piece) for piece in pieces[:-1]]
            found.add(own, [*held, ends_open(text, own)], "prose", 0)
    return found
