"""Keeping hard-wrapped text wrapped at its width."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from naon.text.splitting import LINE_END, Span, line_start

_PREFIX = re.compile(r"[ \t>]*")
_BREAK = re.compile(r"[ \t]*+(?>\r\n?|\n)[ \t>]*+")
# No line starts with what Markdown could take for a marker, and short code or maths stays whole.
# A break after a hyphen stays too, as nothing tells whether the hyphen belongs to the word.
_WORD = re.compile(
    r"( *)((?:`[^`\n]{1,40}`|\[\[[^\]\n]{1,80}\]\]|\$[^\s$\d][^$\n]{0,40}\$|[^ \n]|(?<=\\) "
    r"| ++(?=[-+#>=:|~<%!;?@^/\\.]|[*_]++(?!\S)|\d+[.)]|\[[!^]|```))++|\n)"
)
_NARROWEST = 20


@dataclass(frozen=True)
class Wrapping:
    longest: int
    """Of the lines that could have been broken."""
    rooms: list[int]
    """For each line but the last, the width at which the next word would have fitted."""
    is_wrapped: bool
    """Whether its lines are full, and one ends inside a sentence."""

    def width(self, usual: int | None) -> int | None:
        """The document's usual width if that explains its lines, or else its own, if any."""
        if usual and self.longest <= usual < min(self.rooms, default=usual + 1):
            return usual
        return self.longest if self.is_wrapped else None


def measure(text: str, spans: Sequence[Span]) -> Wrapping:
    """The paragraph or list item that has these pieces."""
    lines = LINE_END.split(text[line_start(text, spans[0][0]) : spans[-1][1]])
    words = [line.lstrip(" \t>").split() for line in lines]
    lengths = [len(line.rstrip()) for line in lines]
    longest = max((n for n, own in zip(lengths, words, strict=True) if len(own) > 1), default=0)
    rooms = [n + 1 + len(own[0]) for n, own in zip(lengths, words[1:], strict=False) if own]
    inside = any(LINE_END.search(text, *span) for span in spans)
    full = bool(rooms) and longest >= _NARROWEST and median(rooms) > 0.8 * longest
    return Wrapping(longest, rooms, inside and full)


def usual_width(paragraphs: Sequence[Wrapping]) -> int | None:
    """Few paragraphs have a line that is quite full, and a few have one that is too long."""
    widths = sorted(found.longest for found in paragraphs if found.is_wrapped)
    unwrapped = sum(found.longest > widths[-1] for found in paragraphs) if widths else 0
    return widths[3 * len(widths) // 4] if len(widths) > unwrapped else None


def hanging_indent(text: str, span: Span) -> str:
    """What the later lines of the paragraph or item at `span` start with."""
    if (found := LINE_END.search(text, *span)) and (prefix := _PREFIX.match(text, found.end())):
        return prefix[0]
    return re.sub(r"[^>\t]", " ", text[line_start(text, span[0]) : span[0]])


def wrapped(prose: str, column: int, width: int, line_break: str) -> str:
    """`prose`, which starts at `column`. `line_break` includes the next line's indent."""

    def joined(found: re.Match[str]) -> str:
        hyphen = prose[found.start() - 1] == "-" and prose[found.start() - 2].isalnum()
        return "\n" if hyphen or prose.startswith("\f", found.end()) else " "

    pieces: list[str] = []
    indent = len(line_break.lstrip("\r\n"))
    for (_, before), (space, word) in pairwise(
        [("", "\n"), *_WORD.findall(_BREAK.sub(joined, prose))]
    ):
        if word == "\n" or (before != "\n" and column + len(space + word) > width):
            space, word, column = line_break, word.strip("\n"), indent - len(line_break)
        pieces += [space, word]
        column += len(space + word)
    return "".join(pieces)
