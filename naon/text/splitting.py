"""Text → the character spans of its sentences, lines or paragraphs.

Every step yields only offsets to cut at, so no step can lose or change a character.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from sentencex import get_sentence_boundaries

from naon.options import Unit

Span = tuple[int, int]
SEPARATORS = {"sentence": " ", "line": "\n", "paragraph": "\n\n"}

# sentencex takes quadratic time on unmatched quotes, so it is shown this much at once.
_WINDOW = 2048
# A cut this near a window's end is left to the next window, which sees what follows it.
_LOOKAHEAD = 64
# Quotes and brackets hold sentences together up to this length; past it, one may be a stray.
_LONGEST_QUOTE = 200
# Text is wrapped at a width in this range.
_NARROWEST, _WIDEST = 30, 160

_BREAKS = "\n\r\v\f\x85\u2028\u2029"
_LINE = re.compile(rf"\S(?:[^{_BREAKS}]*\S)?")
_BLANK_LINE = re.compile(rf"\u2029|(?>\r\n|[{_BREAKS}])[^\S{_BREAKS}]*+[{_BREAKS}]")
_LIST_MARKER = re.compile(r"(?:[-*+–•◦▪●‣·]|#{1,6}|\(?\d{1,3}(?:\.\d{1,2})*[.)]|\(?[a-z]\))\s")
_PROSE = re.compile(rf"[.!?][\"'”’)]*(?:\s|$)|[{_BREAKS}]\s*+[a-z]")
_WORD = re.compile(r"\S+")
_UNFIT = re.compile("[^\\S ]|[\ud800-\udfff]")
_OPENER = re.compile(r"[(\[“‘«„「『]|(?<![^\s(\[“‘])[\"'`]")
_CLOSERS = re.compile(r"(?:[\"'”’»)\]」』）*_]|\[\d+\])*+(\s*)")


def split(text: str, unit: Unit = "sentence", limit: int | None = None) -> list[Span]:
    """Trimmed, non-empty spans, in order, that cover every character but whitespace.

    With `limit`, it stops once it has more spans than that.
    """
    spans: Iterator[Span]
    if unit == "line":
        spans = (line.span() for line in _LINE.finditer(text))
    elif unit == "paragraph":
        spans = _between(text, (blank.start() for blank in _BLANK_LINE.finditer(text)))
    else:
        spans = _between(text, _sentence_cuts(text))
    return list(islice(spans, None if limit is None else limit + 1))


def _between(text: str, cuts: Iterator[int]) -> Iterator[Span]:
    for start, end in pairwise(chain([0], cuts, [len(text)])):
        piece = text[start:end].lstrip()
        if piece:
            yield end - len(piece), end - len(piece) + len(piece.rstrip())


def _sentence_cuts(text: str) -> Iterator[int]:
    start = 0
    for end, closed in _line_ends(text):
        while end - start > _WINDOW:
            last = start + _WINDOW - _LOOKAHEAD
            cuts = [cut for cut in _cuts(text, start, start + _WINDOW) if cut <= last]
            yield from cuts
            start = max([start + _WINDOW // 2, *cuts])
        if closed:
            yield from _cuts(text, start, end)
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
    if _BLANK_LINE.search(text, end, next_start) or _LIST_MARKER.match(text, next_start, next_end):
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


def _cuts(text: str, start: int, end: int) -> Iterator[int]:
    """The cuts inside a stretch of running text."""
    window = text[start:end]
    if not window.isprintable():
        window = _UNFIT.sub(" ", window)
    for left, right in pairwise([0, *_boundaries(window), len(window)]):
        if right - left > _LONGEST_QUOTE:
            unquoted, opened = _OPENER.subn(" ", window[left:right])
            if opened:
                yield from (start + left + cut for cut in _boundaries(unquoted))
        if right < len(window):
            yield start + right


def _boundaries(window: str) -> Iterator[int]:
    """sentencex's cuts, less those inside a URL or a name, or in the middle of a clause."""
    cased = not window.islower()
    if not cased:
        # sentencex wants a capital after these, and such text has none.
        window = window.replace("?", ".").replace("!", ".")
    last = 0
    for found in get_sentence_boundaries("en", window)[:-1]:
        sentence = found["text"].rstrip()
        after = _CLOSERS.match(window, found["start_index"] + len(sentence))
        if not (sentence and after and last < after.end() < len(window)):
            continue
        mark, cut = sentence[-1], after.end()
        if mark.isalnum() or mark in ",:;([" or (mark.isascii() and not after[1]):
            continue
        if cased and window[cut].islower() and (mark != "." or after[0] != after[1]):
            continue
        if not _LIST_MARKER.fullmatch(window[last : after.start() + 1].lstrip()):
            yield (last := cut)
