"""Which parts stand outside the running text. Only furniture is left out of the prose."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from statistics import median

from naon.stitching.parts import CAPTION, NOTE_MARK, STOP, WORD, Part
from naon.text.blocks import Box

_PAGE_NUMBER = re.compile(
    r"[-–—\s]*(?:(?i:page|p\.) ?)?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:of|/) ?\d{1,4})?[-–—\s]*"
)
_EDGE_NUMBER = re.compile(r"^\d+\W*|\W*\d+(?: of \d+)?\W*$")
_FOOTNOTE = re.compile(r"\d{1,2} (?:[A-Z][a-z]*,? [a-z(]|(?:See|Cf\.|Ibid|E\.g\.))|\* ?Corresp")
_MARKED = re.compile(r"(?:\d{1,3}|[^\w\s\[(•]{1,2}|[a-z]\))\s?\w")
_UNLIKE_HEADER = re.compile(rf"[=#\\{{}}]|^[/(.]|^{CAPTION.pattern}")
_LONGEST_HEADER = 160
_LONGEST_FOOTNOTE = 400
# How many parts of a table or a figure may lie inside one sentence.
_LARGEST_FLOAT = 300


def set_aside(parts: list[Part], paged: bool) -> list[Part]:
    """With furniture cut off and every role set. `paged`: each piece is known to be a page."""
    if parts and parts[0].box:
        _mark_by_place([(part, part.box) for part in parts if part.box])
    else:
        parts = _mark_by_repeats(parts, paged)
    for part in parts:
        marked = NOTE_MARK.match(part.text) or (_FOOTNOTE.match(part.text) and part.stopped)
        footnote = marked and part.size is None and len(part.text) < _LONGEST_FOOTNOTE
        if part.role == "body" and (footnote or CAPTION.match(part.text) or part.size == 0):
            part.role = "note"
    return parts


def _mark_by_place(placed: list[tuple[Part, Box]]) -> None:
    line = median((box.bottom - box.top) / len(part.lines) for part, box in placed)
    usual = median(box.size or 0 for part, box in placed for _ in part.text.split())
    pages, edges = defaultdict(list), []
    for part, box in placed:
        if box.size != 0:
            pages[box.page].append((part, box))
    for page in pages.values():
        top, bottom = min(box.top for _, box in page), max(box.bottom for _, box in page)
        edges += [(p, box) for p, box in page if min(box.top - top, bottom - box.bottom) < line]
        _mark_footnotes(page, usual)
    seen = Counter(key for key, _ in {(_wording(part.text), box.page) for part, box in edges})
    # Furniture has rows of its own, so a header that names each section is known by its company.
    edges.sort(key=lambda edge: edge[1].top)
    rows: list[list[Part]] = []
    for index, (part, box) in enumerate(edges):
        if not index or box.top - edges[index - 1][1].top > line / 3:
            rows.append([])
        rows[-1].append(part)
    for row in rows:
        short = [part for part in row if len(part.text) < _LONGEST_HEADER]
        sure = {
            part
            for part in short
            if _PAGE_NUMBER.fullmatch(part.text)
            or ((key := _wording(part.text)) and seen[key] > 1 and not CAPTION.match(part.text))
        }
        sizes = {part.size for part in sure}
        if len(sure) >= 0.4 * len(row) and len(short) >= 0.9 * len(row):
            for part in short:
                alike = len(sure) > 1 and len(part.lines) == 1 and part.size in sizes
                if part in sure or (alike and not (part.stopped or part.heading)):
                    part.role = "furniture"


def _wording(text: str) -> str:
    """What a running header has in common from page to page."""
    return " ".join(_EDGE_NUMBER.sub("", text[:_LONGEST_HEADER]).split())


def _mark_footnotes(page: list[tuple[Part, Box]], usual: float) -> None:
    """Small type at the foot of a column, from the first block with a note's mark."""
    small = [(part, box) for part, box in page if box.size and box.size < 0.95 * usual]
    body = [box for part, box in page if part.prose and box.size and box.size >= 0.95 * usual]
    notes: list[Box] = []
    for part, box in sorted(small, key=lambda placed: placed[1].top):
        marked = _MARKED.match(part.text) or any(_over(note, box) for note in notes)
        last = any(_over(b, box) for b in body) and not any(_over(box, b) for b in body)
        if marked and last and not part.text.startswith("1. "):
            part.role = "note"
            notes.append(box)


def _over(upper: Box, lower: Box) -> bool:
    return upper.top < lower.top and upper.left < lower.right and lower.left < upper.right


def _mark_by_repeats(parts: list[Part], paged: bool) -> list[Part]:
    """Without boxes, furniture is a number or a repeated line at the top or foot of a piece."""
    pieces = [list(own) for _, own in groupby(parts, lambda part: part.piece)]
    lines = [tuple(line for part in own for line in part.lines) for own in pieces]
    # A page or a paragraph that was given twice doesn't make its lines a header.
    distinct = [own for own in lines if len(own) < 3] + [own for own in set(lines) if len(own) > 2]
    edges = [own[:2] + own[-2:] for own in distinct]
    seen = Counter(key for own in edges for key in set(map(_wording, own)))
    numbers = {_number(line) for own in edges for line in own if _PAGE_NUMBER.fullmatch(line)}
    alone = {part.text for part in parts if len(part.text) < 20}

    def running(line: str) -> bool:
        if _PAGE_NUMBER.fullmatch(line):
            if (number := _number(line)) is None:
                return paged
            series = numbers & {number - 2, number - 1, number + 1, number + 2}
            return bool(series) or (len(numbers) == 1 and line in alone)
        words = WORD.findall(key := _wording(line))
        named = len(line) < _LONGEST_HEADER and (len(words) > 1 or (paged and line in words))
        prose = line[0].islower() or line[-1] in ",:;-" or _UNLIKE_HEADER.search(line)
        wordy = sum(map(str.islower, words)) > 3
        least = max(2, len(pieces) / 2) if STOP.search(line[-40:]) else 1 + wordy
        return named and not prose and seen[key] > least

    parts = [part for own in pieces for part in _peeled(own, running)]
    if not paged:
        _spare_doubtful(parts)
    return parts


def _spare_doubtful(parts: list[Part]) -> None:
    """Headings and code recur too. A header mostly stands by a page number or cuts a sentence."""
    runs = [list(run) for _, run in groupby(parts, lambda part: part.role)]
    votes: Counter[str] = Counter()
    copies = Counter(part.text for part in parts)
    for index, run in enumerate(runs):
        numbers = [part for part in run if _PAGE_NUMBER.fullmatch(part.text)]
        cut = 0 < index < len(runs) - 1 and runs[index + 1][0].lower and runs[index - 1][-1].prose
        cut = cut and not runs[index - 1][-1].stopped and runs[index - 1][-1].text[-1] != ":"
        for part in run if run[0].role == "furniture" else []:
            votes[_wording(part.text)] += 3 if cut else 2 if not index else 1 if numbers else -1
        for part in numbers:
            part.role = "body" if len(numbers) > 2 or copies[part.text] > 1 else part.role
    for part in parts:
        if part.role == "furniture" and (key := _wording(part.text)) and votes[key] < 3:
            part.role = "body"


def _number(line: str) -> int | None:
    return int(found[0]) if (found := re.search(r"\d+", line)) else None


def _peeled(own: list[Part], running: Callable[[str], bool]) -> Iterator[Part]:
    """A piece's parts, with up to two running lines at either end as parts of their own."""
    lines = [(index, line) for index, part in enumerate(own) for line in part.lines]
    start, end = 0, len(lines)
    while start < min(2, end) and running(lines[start][1]):
        start += 1
    while end > max(start, len(lines) - 2) and running(lines[end - 1][1]):
        end -= 1
    yield from (replace(own[i], lines=[line], role="furniture") for i, line in lines[:start])
    for index, kept in groupby(lines[start:end], lambda line: line[0]):
        part, rest = own[index], [line for _, line in kept]
        yield replace(part, lines=rest, full=part.full if rest[-1] == part.lines[-1] else None)
    yield from (replace(own[i], lines=[line], role="furniture") for i, line in lines[end:])


def mark_floats(parts: list[Part]) -> None:
    """Sets aside whatever lies inside a sentence that the layout cut, such as a table's cells."""
    for index, cut in enumerate(parts):
        if cut.role != "body" or not cut.prose or cut.stopped or cut.full is False:
            continue
        between: list[Part] = []
        for part in parts[index + 1 : index + _LARGEST_FLOAT]:
            alike = abs((part.size or 0) - (cut.size or 0)) <= 0.04 * (cut.size or 0)
            running = part.prose or part.heading or (part.lower and not between)
            if part.role == "body" and alike and running:
                # A formula or an example that the sentence leads up to stays where it is.
                broken = any(other.role != "body" for other in between) or turns(cut, part)
                plain = not cut.box and not any("=" in other.text for other in between)
                goes_on = part.lower or (broken and cut.box and not (part.indented or part.heading))
                if goes_on and cut.text[-1] != ":" and (broken or plain):
                    for other in between:
                        other.role = "note" if other.role == "body" else other.role
                break
            between.append(part)


def turns(before: Part, after: Part) -> bool:
    """Whether the boxes show a new column or page."""
    a, b = before.box, after.box
    return bool(a and b and (a.page != b.page or b.top < a.top))
