"""Editing a text so that all but its moved sentences stays: breaks, indents, markers and width.

Inside a paragraph or list each piece takes another's slot, and what lies between the slots stays.
Markdown is parsed again afterwards, and an edit that changed its blocks isn't made.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from typing import Any

from naon.options import Unit
from naon.text.document import Document, read_content
from naon.text.language import space_between
from naon.text.markdown import HARD_BREAK, outline, split_markdown, starts_block
from naon.text.paragraphs import QUOTED, Group
from naon.text.sentence_ends import LIST_MARKER, is_stopped
from naon.text.splitting import BLANK_LINE, LINE_END, SEPARATORS, Span, line_start, split
from naon.text.wrapping import hanging_indent, measure, usual_width, wrapped

# The paragraphs whose new order changes the blocks are found by halving, in this many parses.
_MOST_CHECKS = 32
_INDENT = re.compile(r"(?<=[\r\n])[ \t>]*+(?=[^\r\n])")
_NAMED = re.compile(r"\W*[A-HJ-UWYZ][\W\d]")
_PUNCTUATION = r"(?=[!-/:-@\[-`{-~])"


@dataclass(frozen=True)
class Exchange:
    """Sentences `a` to `b` change places with `b` to `c`."""

    a: int
    b: int
    c: int
    joins_earlier: bool = True
    """Whether it belongs with the sentence before its new place, as against the one after."""
    up: bool | None = None
    """Whether the later run is the one that moves. By default it is the shorter that does."""

    @property
    def goes_up(self) -> bool:
        return self.c - self.b <= self.b - self.a if self.up is None else self.up

    @property
    def run(self) -> range:
        return range(self.b, self.c) if self.goes_up else range(self.a, self.b)

    @property
    def place(self) -> int:
        """The sentence that the run comes to stand before."""
        return self.a if self.goes_up else self.c


def _beside(document: Document[Any], place: int, joins_earlier: bool) -> int:
    """The piece that something new before piece `place` belongs with."""
    return place - (place == len(document.spans) or (joins_earlier and place > 0))


def _is_open(document: Document[Any], place: int, beside: int) -> bool:
    """Nothing goes before a held first piece, after a held last one, or between two held ones."""
    group = document.paragraph_at(beside)
    free = range(max(place - 1, group.start), min(place + 1, group.end))
    return not document.held.issuperset(free)


def _is_blank(document: Document[Any], place: int) -> bool:
    return 0 < place < len(document.spans) and not document.gap_after(place - 1).strip()


def _is_whole(document: Document[Any], run: range) -> bool:
    first, last = document.paragraph_at(run[0]), document.paragraph_at(run[-1])
    return (first.start, last.end) == (run.start, run.stop)


def can_move(document: Document[Any], move: Exchange) -> bool:
    """Whether it keeps to its section, and leaves what is held in its place."""
    run, place, home = move.run, move.place, document.paragraph_at(move.run.start)
    if document.text is None:
        return True
    beside = _beside(document, place, move.joins_earlier)
    if (there := document.paragraph_at(beside)) == home and run.stop <= home.end:
        return document.held.isdisjoint(range(move.a, move.c))
    groups = {there, *map(document.paragraph_at, run)}
    if any(group.kind != "prose" or group.section != home.section for group in groups):
        return False
    if beside in run or not (document.held.isdisjoint(run) and _is_open(document, place, beside)):
        return False
    if not _is_whole(document, run):
        return run.stop <= home.end
    if place not in (there.start, there.end):
        # It would cease to be a paragraph, and Markdown keeps its blocks.
        return not document.markdown and len(run) == 1
    # A paragraph takes a blank line along, but no code or heading.
    bare = _is_blank(document, run.start) or _is_blank(document, run.stop)
    return bare and all(_is_blank(document, k) for k in run[1:])


def with_exchanges(document: Document[Any], exchanges: Iterable[Exchange]) -> str | None:
    """The text after these, of which no two overlap. None if one of them can't be made."""
    draft = _Draft(document)
    for move in exchanges:
        if not can_move(document, move):
            return None
        draft.exchange(move)
    text = draft.text()
    return text if not document.markdown or outline(text) == outline(draft.old) else None


def rearrange(document: Document[Any], order: list[int]) -> tuple[list[int], str]:
    """For an order within each paragraph and list: what could be applied, and the new text."""
    applied, result = list(range(len(order))), document.text or ""
    moved = [g for g in document.paragraphs if order[g.start : g.end] != applied[g.start : g.end]]
    pending, blocks = [moved] if moved else [], outline(result) if moved else None
    for _ in range(_MOST_CHECKS):
        if not pending:
            break
        trying, draft = pending.pop(), _Draft(document)
        draft.order = applied.copy()
        for group in trying:
            draft.order[group.start : group.end] = order[group.start : group.end]
        if outline(text := draft.text()) == blocks:
            applied, result = draft.order, text
        elif half := len(trying) // 2:
            pending += [trying[half:], trying[:half]]
    return applied, result


def joined(document: Document[Any], order: Sequence[int]) -> str:
    """Plain text in a new order, in which its paragraph breaks have no place."""
    text, spans, sentences = document.text or "", document.spans, document.sentences
    if labels := document.labels:
        # Capital letters name an exam's sentences, and the answer is their new order.
        own = [labels[k] for k in order] if any(map(_NAMED.match, labels)) else labels
        bare, draft = document.shown(0, len(order)), _Draft(document)
        items = (
            _shifted(bare[k], len(new), len(labels[k])) for k, new in zip(order, own, strict=True)
        )
        return "".join(map("".join, zip(draft.gaps, [*own, ""], [*items, ""], strict=True)))
    line_end = found[0] if (found := LINE_END.search(text)) else "\n"
    runs, gaps = [[sentences[index]] for index in order[:1]], [""]
    for slot, (before, after) in enumerate(pairwise(order)):
        if gap := _break_between(document, slot, (before, after), line_end):
            runs.append([sentences[after]])
            gaps.append(gap)
        else:
            runs[-1] += [space_between(sentences[before], sentences[after]), sentences[after]]
    lines = list(map("".join, runs))
    wraps = found and spans and document.unit == "sentence" and not QUOTED.search(text)
    if wraps and (width := measure(text, spans).width(None)):
        line_break = line_end + hanging_indent(text, (spans[0][0], spans[-1][1]))
        gaps[0] = text[line_start(text, spans[0][0]) : spans[0][0]]
        lines = [wrapped(line, len(gaps[0]), width, line_break) for line in lines]
    return "".join(map(str.__add__, gaps, lines))


def _break_between(document: Document[Any], slot: int, pair: Span, line_end: str) -> str:
    """A held title or closing line keeps its break, and an item or a heading its own line."""
    held, last = document.constraints, len(document.spans) - 1
    kept = (held.keep_first and slot == 0) or (held.keep_last and slot == last - 1)
    if kept and (gap := document.gap_after(slot)).splitlines() not in ([], [gap]):
        return gap
    if document.unit != "sentence":
        return SEPARATORS[document.unit]
    for index in pair:
        piece = document.sentences[index]
        gaps = map(document.gap_after, range(max(0, index - 1), min(index + 1, last)))
        if (LIST_MARKER.match(piece) or not is_stopped(piece)) and any(map(LINE_END.search, gaps)):
            return line_end
    return "" if is_stopped(document.sentences[pair[0]]) else line_end


def can_insert(document: Document[Any], place: int) -> bool:
    return document.text is None or _side(document, place, True) is not None


def _side(document: Document[Any], place: int, joins_earlier: bool) -> int | None:
    """The piece that a new one goes beside, on the other side of a break if need be."""
    for earlier in (joins_earlier, not joins_earlier) if document.spans else ():
        beside = _beside(document, place, earlier)
        # In Markdown such labels lie between the pieces, and there would be none for the new one.
        labelled = document.markdown and document.paragraph_at(beside).kind == "labels"
        if not labelled and _is_open(document, place, beside):
            return beside
    return None


def with_sentence(
    document: Document[Any], place: int, sentence: str, joins_earlier: bool, unit: Unit
) -> str | None:
    """The text with `sentence` before piece `place`, or None if that would change its blocks.

    Where nothing can be inserted, it becomes a last paragraph.
    """
    old, sentence = document.text or "", sentence.strip()
    beside = _side(document, place, joins_earlier)
    if not document.markdown:
        if beside is not None and document.paragraph_at(beside).kind != "prose":
            # A plain list that is also Markdown gets an item with a marker, and counts on.
            listed = read_content(old, None, unit, markdown=True)
            if [end for _, end in listed.spans] == [end for _, end in document.spans]:
                return with_sentence(listed, place, sentence, joins_earlier, unit)
        return _Draft(document).inserted(place, beside, sentence, unit)
    sentence = " ".join(sentence.split())
    if starts_block(sentence):
        sentence = re.sub(_PUNCTUATION, r"\\", sentence, count=1)
    blocks, group = outline(old), None if beside is None else document.paragraph_at(beside)
    # The tokens of a new item, or of a new paragraph.
    added = 5 if group and group.is_list else 3 * (group is None or unit == "paragraph")
    # Its marks may pair up with the paragraph's, unless they are escaped.
    for written in dict.fromkeys([sentence, re.sub(r"(?<!\\)(?=[`*_~$<\[\]])", r"\\", sentence)]):
        new = outline(text := _Draft(document).inserted(place, beside, written, unit))
        markup = outline(written).total() - outline("a").total()
        if blocks <= new and (new - blocks).total() == added + markup:
            # The end of a text may lie in a stretch that is switched off.
            return text if group or _is_read_last(old) else None
    return None


def _is_read_last(text: str) -> bool:
    spans = split_markdown(f"{text}\n\nIt is.", "sentence", split).spans
    return bool(spans) and spans[-1][0] > len(text)


class _Draft:
    """A text as pieces in slots. Gap k lies before slot k."""

    def __init__(self, document: Document[Any]) -> None:
        self.document, self.old = document, document.text or ""
        self.spans = list(document.spans)
        self.pieces = [self.old[start:end] for start, end in self.spans]
        edges = [0, *chain.from_iterable(self.spans), len(self.old)]
        self.gaps = [self.old[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]
        self.order = list(range(len(self.spans)))
        self.homes = [group for group in document.paragraphs for _ in range(group.start, group.end)]
        """The paragraph that each slot is in."""
        self.line_end = found[0] if (found := LINE_END.search(self.old)) else "\n"
        prose = [self._own(group) for group in document.paragraphs if not group.is_list]
        self.width = usual_width([measure(self.old, spans) for spans in prose])

    def _own(self, group: Group) -> list[Span]:
        return self.spans[group.start : group.end]

    def _usual_gap(self, group: Group) -> str:
        """Between its sentences. A hard break isn't copied."""
        gaps = map(self.document.gap_after, range(group.start, group.end - 1))
        soft = Counter(gap for gap in gaps if not re.match(r" *[\\<]| {2,}[\r\n]", gap))
        return soft.most_common(1)[0][0] if soft else ""

    def exchange(self, move: Exchange) -> None:
        a, b, c, document, gaps = move.a, move.b, move.c, self.document, self.gaps
        self.order[a:c] = [*self.order[b:c], *self.order[a:b]]
        home = document.paragraph_at(move.run.start)
        there = document.paragraph_at(beside := _beside(document, move.place, move.joins_earlier))
        if there == home:
            return
        # The run takes the lesser of its two gaps along, so a paragraph break stays where it was.
        left, carried = c if move.goes_up else a, gaps[b]
        if 0 < left < len(self.order) and _weight(gaps[left]) < _weight(carried):
            carried, gaps[left] = gaps[left], carried
        if there.start < move.place < there.end or not _is_whole(document, move.run):
            carried = self._usual_gap(there) or carried
            self.homes[move.run.start : move.run.stop] = [there] * len(move.run)
        if (beside < move.place) == move.goes_up:
            carried, gaps[move.place] = gaps[move.place], carried
        gaps[a + 1 : c] = [*gaps[b + 1 : c], carried, *gaps[a + 1 : b]]
        self.homes[a:c] = [*self.homes[b:c], *self.homes[a:b]]

    def inserted(self, place: int, beside: int | None, sentence: str, unit: Unit) -> str:
        if beside is None:
            body = self.old.rstrip()
            sentence = wrapped(sentence, 0, self.width, self.line_end) if self.width else sentence
            return body + 2 * self.line_end * bool(body) + sentence + self.old[len(body) :]
        group = self.document.paragraph_at(beside)
        if group.is_list:
            # Numbers stay in their slots, so the new slot is the last.
            beside = group.end - 1 if group.numbered else beside
            gap, sentence = self._new_item(group, beside, sentence)
        else:
            # Between two paragraphs of Markdown there may be code, or a table.
            gap = "" if self.document.markdown and unit == "paragraph" else self._usual_gap(group)
            unstopped = place > beside and not is_stopped(self.pieces[beside])
            if not gap and (unstopped or unit != "sentence"):
                gap = self.line_end * (1 + (unit == "paragraph"))
                gap += hanging_indent(self.old, self.spans[beside]) * (unit == "line")
        self.gaps.insert(beside + 1, gap)
        self.order.insert(place, len(self.pieces))
        self.pieces.append(sentence)
        self.homes.insert(place, group)
        return self.text()

    def _new_item(self, group: Group, beside: int, item: str) -> tuple[str, str]:
        """The gap and marker for a slot after `beside`, and the item as it is written."""
        text, slots = self.old, self._own(group)
        markers = [text[line_start(text, start) : start] for start, _ in slots]
        marker = markers[beside - group.start]
        # A list may also give every item the same number.
        if len(markers) == 1 or markers[-2] != marker:
            marker = re.sub(r"\d+", lambda old: str(int(old[0]) + 1).zfill(len(old[0])), marker)
        gap = self.gaps[group.end - 1].removesuffix(markers[-1]) if len(slots) > 1 else "?"
        if re.match(r"\[[ xX]\] ", self.pieces[beside]) and not item.startswith("["):
            item = f"[ ] {item}"
        self.spans.append(self.spans[beside])
        if width := usual_width([measure(text, [slot]) for slot in slots]) or self.width:
            indent = hanging_indent(text, (self.spans[beside][0],) * 2)
            item = wrapped(item, len(marker) + 1, width, self.line_end + indent)
        return (self.line_end if gap.strip(" \t\r\n>") else gap) + marker, item

    def text(self) -> str:
        parts = []
        for group, found in groupby(range(len(self.order)), self.homes.__getitem__):
            slots = list(found)
            parts += [self.gaps[slots[0]], self._paragraph(group, slots)]
        return "".join([*parts, self.gaps[-1]])

    def _paragraph(self, group: Group, slots: list[int]) -> str:
        order, own = [self.order[slot] for slot in slots], self._own(group)
        if order == list(range(group.start, group.end)):
            return self.old[own[0][0] : own[-1][1]]
        pieces, gaps = [self.pieces[index] for index in order], [self.gaps[k] for k in slots]
        if group.is_list:
            here = [_column(self.old, own[0][0]), *(_column(gap, len(gap)) for gap in gaps[1:])]
            there = [_column(self.old, self.spans[index][0]) for index in order]
            pieces = [_shifted(*one) for one in zip(pieces, here, there, strict=True)]
        for k in range(1, len(slots)):
            pieces[k] = (gaps[k] or space_between(pieces[k - 1], pieces[k])) + pieces[k]
        return self._filled(group, "".join(pieces))

    def _filled(self, group: Group, prose: str) -> str:
        """Wrapped as the paragraph was, unless its breaks mean something."""
        own, document = self._own(group), self.document
        listed = group.kind != "prose" and not (document.markdown and group.kind == "sealed")
        if listed or document.unit != "sentence" or HARD_BREAK.search(prose):
            return prose
        if not (width := measure(self.old, own).width(self.width)):
            return prose
        line_break = self.line_end + hanging_indent(self.old, (own[0][0], own[-1][1]))
        return wrapped(prose, _column(self.old, own[0][0]), width, line_break)


def _weight(gap: str) -> tuple[bool, bool, int]:
    return bool(gap.strip()), BLANK_LINE.search(gap) is not None, len(LINE_END.findall(gap))


def _column(text: str, at: int) -> int:
    return len(text[line_start(text, at) : at].expandtabs(4))


def _shifted(item: str, here: int, there: int) -> str:
    """An item's later lines follow its marker's width, as from "9." to "10."."""

    def shift(indent: re.Match[str]) -> str:
        before, spaces = re.split(r"(?<![^>])(?= {2})|$", indent[0], maxsplit=1)
        return before + (" " * (here - there) + spaces if here > there else spaces[there - here :])

    return _INDENT.sub(shift, item) if here != there else item
