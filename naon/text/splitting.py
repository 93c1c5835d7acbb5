"""Text → the character spans of its sentences, lines or paragraphs.

Every step yields only offsets to cut at, so no step can lose or change a character.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from naon.options import Unit
from naon.text.language import guess_language
from naon.text.sentence_ends import LIST_MARKER, sentence_ends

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
_BLANK_LINE = re.compile(rf"\u2029|(?>\r\n|[{_BREAKS}])[^\S{_BREAKS}]*+[{_BREAKS}]")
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
        spans = _between(text, (blank.start() for blank in _BLANK_LINE.finditer(text)))
    else:
        spans = _between(text, _sentence_cuts(text, language or guess_language(text) or "en"))
    return list(islice(spans, None if limit is None else limit + 1))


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
    line, below, width = next(lines, None), next(lines, None), 0
    while line and below:
        further = next(lines, None)
        closed = not _runs_on(text, line, below, (further or below)[1], width)
        yield line[1], closed
        line, below, width = below, further, 0 if closed else line[1] - line[0]
    yield len(text), True


def _runs_on(text: str, line: Span, below: Span, horizon: int, width_above: int) -> bool:
    """Whether the break after `line` is only wrapping."""
    (start, end), (next_start, next_end) = line, below
    if _BLANK_LINE.search(text, end, next_start) or LIST_MARKER.match(text, next_start, next_end):
        return False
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
