"""Which parts stand outside the running text. Only furniture is left out of the prose."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from statistics import median

from naon.stitching.folios import BARE, Folio, folios
from naon.stitching.parts import CAPTION, NOTE_MARK, STOP, WORD, Part
from naon.text.blocks import Box

_FOOTNOTE = re.compile(r"\d{1,2} (?:[A-Z][a-z]*,? [a-z(]|(?:See|Cf\.|Ibid|E\.g\.))|\* ?Corresp")
_MARKED = re.compile(r"(?:\d{1,3}|[^\w\s\[(•]{1,2}|[a-z]\))\s?\w")
_UNLIKE_HEADER = re.compile(rf"[=#\\{{}}]|^[/(.]|^{CAPTION.pattern}")
_LONGEST_HEADER = 160
_LONGEST_FOOTNOTE = 400
# Numbers with fewer characters than this to each are a list's or a table's.
_SHORTEST_PAGE = 100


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
    lines: dict[float, list[str]] = {page: [] for page in pages}
    for part, box in edges:
        lines[box.page] += [part.text] if len(part.text) < _LONGEST_HEADER else []
    numbered = dict(zip(lines, folios(list(lines.values())), strict=True))
    keys = {part: _wording(part.text, numbered[box.page]) for part, box in edges}
    seen = Counter(key for key, _ in {(keys[part], box.page) for part, box in edges})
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
            if not keys[part]
            or (len(pages) == 1 and BARE.fullmatch(part.text))
            or (seen[keys[part]] > 1 and not CAPTION.match(part.text))
        }
        sizes = {part.size for part in sure}
        if len(sure) >= 0.4 * len(row) and len(short) >= 0.9 * len(row):
            for part in short:
                alike = len(sure) > 1 and len(part.lines) == 1 and part.size in sizes
                if part in sure or (alike and not (part.stopped or part.heading)):
                    part.role = "furniture"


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
    """Without boxes, furniture is a page number or a repeated line at a piece's top or foot."""
    pieces = [list(own) for _, own in groupby(parts, lambda part: part.piece)]
    lines = [tuple(line for part in own for line in part.lines) for own in pieces]
    edges = [[line for line in own[:2] + own[-2:] if len(line) < _LONGEST_HEADER] for own in lines]
    numbered = folios(edges)
    if not paged and sum(len(p.text) for p in parts) < _SHORTEST_PAGE * sum(map(bool, numbered)):
        numbered = [{} for _ in pieces]
    # A page or a paragraph that was given twice doesn't make its lines a header.
    distinct = {own if len(own) > 2 else index: index for index, own in enumerate(lines)}.values()
    seen = Counter(
        key for k in distinct for key in {_wording(line, numbered[k]) for line in edges[k]}
    )

    def running(numbers: dict[str, Folio], line: str) -> bool:
        if not (key := _wording(line, numbers)):
            return True
        words = WORD.findall(key)
        named = len(words) > 1 or (paged and line in words and not line.islower())
        prose = (line[0].islower() and not paged) or line[-1] in ",:;-"
        wordy = line[0].islower() or sum(map(str.islower, words)) > 3
        least = max(2, len(pieces) / 2) if STOP.search(line[-40:]) else 1 + wordy
        return named and not prose and not _UNLIKE_HEADER.search(line) and seen[key] > least

    parts = []
    for own, numbers in zip(pieces, numbered, strict=True):
        for part in _peeled(own, partial(running, numbers)):
            if part.role == "furniture" and part.text in numbers:
                part.folio = numbers[part.text][0]
            parts.append(part)
    if not paged:
        _spare_doubtful(parts, {k: title for own in numbered for k, (_, title) in own.items()})
    return parts


def _wording(line: str, numbers: dict[str, Folio]) -> str:
    """What a running header has in common from page to page. A page number alone has nothing."""
    return numbers[line][1] if line in numbers else line


def _spare_doubtful(parts: list[Part], wordings: dict[str, str]) -> None:
    """Headings and code recur too. A header mostly stands by a page number or cuts a sentence."""
    copies = Counter(part.text for part in parts)
    bare = {part for part in parts if BARE.fullmatch(part.text)}
    runs = [list(run) for _, run in groupby(parts, lambda p: p in bare or p.role == "furniture")]
    votes: Counter[str] = Counter()
    for index, run in enumerate(runs):
        cut = 0 < index < len(runs) - 1 and runs[index + 1][0].lower and runs[index - 1][-1].prose
        cut = cut and not runs[index - 1][-1].stopped and runs[index - 1][-1].text[-1] != ":"
        vote = 3 if cut else 2 if not index else -1 if bare.isdisjoint(run) else 1
        for part in run:
            if part.role == "furniture" and part not in bare:
                votes[wordings.get(part.text, part.text)] += vote
    for run in runs:
        headers = {part for part in run if votes[wordings.get(part.text, part.text)] >= 3}
        numbers = bare.intersection(run)
        for part in run:
            # A number that counts with no others is a page's only beside a header.
            counts = part in numbers and (part.folio is not None or headers)
            if counts and len(numbers) <= 2 and copies[part.text] == 1:
                part.role = "furniture"
            elif part not in headers:
                part.role, part.folio = "body", None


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
