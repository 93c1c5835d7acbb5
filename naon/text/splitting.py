"""Text → the character spans of its sentences, lines or paragraphs.

Every step yields only offsets to cut at, so no step can lose or change a character.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from naon.options import Unit
from naon.text.language import guess_language
from naon.text.sentence_ends import LIST_MARKER, is_stopped, sentence_ends

Span = tuple[int, int]
SEPARATORS = {"sentence": " ", "line": "\n", "paragraph": "\n\n"}

# sentencex takes quadratic time on unmatched quotes, so it is shown this much at once.
_WINDOW = 2048
# A cut this near a window's end is left to the next window, which sees what follows it.
_LOOKAHEAD = 64
# Text is wrapped at a width in this range.
_NARROWEST, _WIDEST = 30, 160

_BREAKS = "\n\r\v\f\x85\u2028\u2029"
_LINE = re.compile(rf"\S(?:[^{_BREAKS}]*\S)?")
LINE_END = re.compile(r"\r\n?|\n")
BLANK_LINE = re.compile(rf"\u2029|(?>\r\n|[{_BREAKS}])[^\S{_BREAKS}]*+[{_BREAKS}]")
_PROSE = re.compile(rf"[.!?][\"'”’)]*(?:\s|$)|[{_BREAKS}][^\S{_BREAKS}]*+[a-z]")
_WORD = re.compile(r"\S+")


def split(
    text: str, unit: Unit = "sentence", limit: int | None = None, language: str | None = None
) -> list[Span]:
    """Trimmed, non-empty spans, in order, that cover every character but whitespace.

    With `limit`, it stops once it has more spans than that. Without `language`, the rules for
    sentences are those of the text's language, or of English when that is unclear.
    """
    spans: Iterator[Span]
    if unit == "line":
        spans = (line.span() for line in _LINE.finditer(text))
    elif unit == "paragraph":
        gaps = (gap.span() for gap in re.finditer(rf"[{_BREAKS}]\s*", text))
        spans = _between(text, (start for start, end in gaps if _is_break(text, start, end)))
    else:
        spans = _between(text, _sentence_cuts(text, language or guess_language(text) or "en"))
    return list(islice(spans, None if limit is None else limit + 1))


def begin_mid_sentence(pieces: Sequence[str]) -> bool:
    """Whether many of these are cut from prose at any point, as a PDF's lines and blocks are."""
    many = max(1, len(pieces) / 3)
    if sum(piece[:1].islower() for piece in pieces) < many:
        return False
    unstopped = sum(not is_stopped(piece) for piece in pieces)
    return unstopped >= many and any(re.search(r"\w[.!?] ", f"{piece} ") for piece in pieces)


def line_start(text: str, at: int) -> int:
    while at and text[at - 1] not in "\r\n\ufeff":
        at -= 1
    return at


def starts_line(text: str, at: int) -> bool:
    while at and text[at - 1] in " \t":
        at -= 1
    return not at or text[at - 1] in f"{_BREAKS}\ufeff"


def _is_break(text: str, start: int, end: int) -> bool:
    """Whether this whitespace ends a paragraph. A page may end in the middle of a sentence."""
    if not BLANK_LINE.search(text, start, end):
        return False
    return "\f" not in text[start:end] or is_stopped(text[max(0, start - _WIDEST) : start])


def _between(text: str, cuts: Iterator[int]) -> Iterator[Span]:
    for start, end in pairwise(chain([0], cuts, [len(text)])):
        piece = text[start:end].lstrip()
        if piece:
            yield end - len(piece), end - len(piece) + len(piece.rstrip())


def _sentence_cuts(text: str, language: str) -> Iterator[int]:
    start = 0
    for end, closed in _line_ends(text):
        while end - start > _WINDOW:
            last = start + _WINDOW - _LOOKAHEAD
            cuts = [cut for cut in _cuts(text, start, start + _WINDOW, language) if cut <= last]
            yield from cuts
            start = max([start + _WINDOW // 2, *cuts])
        if closed:
            yield from _cuts(text, start, end, language)
            yield (start := end)


def _line_ends(text: str) -> Iterator[tuple[int, bool]]:
    """Where each line ends, and whether that ends a sentence, as a heading's end does."""
    lines = (line.span() for line in _LINE.finditer(text))
    line, below, width, item = next(lines, None), next(lines, None), 0, ""
    while line and below:
        further = next(lines, None)
        item = item if width else _marker(text, line)
        closed = _is_break(text, line[1], below[0]) or _starts_item(
            text, item, line, below, further
        )
        closed = closed or not _runs_on(text, line, below, (further or below)[1], width)
        yield line[1], closed
        line, below, width = below, further, 0 if closed else line[1] - line[0]
    yield len(text), True


def _marker(text: str, line: Span) -> str:
    """The kind of list marker that it starts with, if any."""
    found = LIST_MARKER.match(text, *line)
    return re.sub(r"\d+|[^\W\d]+", lambda name: "1a"[name[0].isalpha()], found[0]) if found else ""


def _starts_item(text: str, item: str, line: Span, below: Span, further: Span | None) -> bool:
    """Wrapping too can bring a dash or a "2)" to the start of a line, but it leaves it alone."""
    if not (marker := _marker(text, below)):
        return False
    if marker == item or text[line[1] - 1] in ".!?:;" or below[1] - below[0] < len(marker) + 2:
        return True
    hangs = further and text[further[0] - 1] in " \t" and text[below[0] - 1] not in " \t"
    unfilled = line[1] - line[0] < 0.8 * (below[1] - below[0]) or line[1] - line[0] < _NARROWEST
    return bool(hangs or unfilled or (further and _marker(text, further) == marker))


def _runs_on(text: str, line: Span, below: Span, horizon: int, width_above: int) -> bool:
    """Whether the break after `line` is only wrapping."""
    (start, end), (next_start, next_end) = line, below
    if LIST_MARKER.fullmatch(text, start, end):
        return LIST_MARKER.match(text, next_start, next_end) is None
    clause = text[end - 1] == "," or text.count(" ", start, end) >= 2
    if clause and text[end - 1] not in ".!?" and text[next_start].islower():
        return True
    width = max(width_above, end - start, next_end - next_start)
    if not _NARROWEST <= width <= _WIDEST:
        return False
    # A wrapped line had no room for the next word. Proportional type leaves some slack.
    word = _WORD.match(text, next_start)
    full = word is not None and end - start + 1 + len(word[0]) > 0.8 * width
    # A list of headlines has full lines too, but nothing that ends or continues a sentence.
    return full and _PROSE.search(text, next_start, horizon) is not None


def _cuts(text: str, start: int, end: int, language: str) -> Iterator[int]:
    return (start + cut for cut in sentence_ends(text[start:end], language))
