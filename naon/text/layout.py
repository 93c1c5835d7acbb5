"""Editing a text so that its paragraph breaks, indents and line ends stay."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from naon.options import Unit
from naon.text.document import Document
from naon.text.language import space_between
from naon.text.markdown import as_prose, insert_item
from naon.text.splitting import SEPARATORS

_LINE_END = re.compile(r"\r\n?|[\n\v\f\x85\u2028\u2029]")


@dataclass(frozen=True)
class Exchange:
    """Sentences `a` to `b` change places with `b` to `c`. The shorter run is the one that moves."""

    a: int
    b: int
    c: int
    joins_earlier: bool = True
    """Whether it belongs with the sentence before its new place, as against the one after."""

    @property
    def goes_up(self) -> bool:
        return self.c - self.b <= self.b - self.a


def _breaks(gap: str) -> int:
    return len(_LINE_END.findall(gap)) + ("\u2029" in gap)


def with_exchanges(
    document: Document[Any], order: Sequence[int], exchanges: Sequence[Exchange]
) -> str:
    """The plain text in `order`, which these exchanges make. No two of them overlap.

    A run takes the lesser of its two gaps along, so a paragraph break stays where it was.
    """
    text, spans, n = document.text or "", document.spans, len(order)
    if not exchanges:
        return text
    # Gap k lies before sentence k.
    gaps = [text[: spans[0][0]], *map(document.gap_after, range(n - 1)), text[spans[-1][1] :]]
    for move in exchanges:
        a, b, c = move.a, move.b, move.c
        left, arrival = (c, a) if move.goes_up else (a, c)
        carried = gaps[b]
        if 0 < left < n and _breaks(gaps[left]) < _breaks(carried):
            carried, gaps[left] = gaps[left], carried
        if 0 < arrival < n and move.joins_earlier == move.goes_up:
            carried, gaps[arrival] = gaps[arrival], carried
        gaps[a + 1 : c] = [*gaps[b + 1 : c], carried, *gaps[a + 1 : b]]
    sentences = [document.sentences[index] for index in order]
    for k in range(1, n):
        gaps[k] = gaps[k] or space_between(sentences[k - 1], sentences[k])
    return "".join(gap + one for gap, one in zip(gaps, [*sentences, ""], strict=True))


def with_sentence(
    document: Document[Any], place: int, sentence: str, joins_earlier: bool, unit: Unit
) -> str:
    """The text with `sentence` before unit `place`, set apart as its neighbours are."""
    text, spans, sentence = document.text or "", document.spans, sentence.strip()
    if document.groups is not None:
        sentence = as_prose(sentence)
    line_end = found[0] if (found := _LINE_END.search(text)) else "\n"
    if not spans:
        body = text.rstrip()
        return body + 2 * line_end * bool(body) + sentence + text[len(body) :]
    after = place == len(spans) or (joins_earlier and place > 0)
    beside = place - after
    first, end = 0, len(spans)
    for group in document.groups or ():
        if group.start <= beside < group.end:
            if group.is_list:
                return insert_item(text, spans, group, place, sentence)
            first, end = group.start, group.end
    gaps = [document.gap_after(index) for index in range(first, end - 1)]
    pair = (document.sentences[beside], sentence)[:: 1 if after else -1]
    if document.groups and unit == "paragraph":
        # Between two paragraphs there may be code, or a table.
        gaps = []
    usual = Counter([gap for gap in gaps if unit != "paragraph" and _breaks(gap) < 2] or gaps)
    gap = usual.most_common(1)[0][0] if usual else line_end * SEPARATORS[unit].count("\n")
    gap = gap or space_between(*pair)
    at = spans[beside][after]
    return text[:at] + (gap + sentence if after else sentence + gap) + text[at:]
