"""Markdown: which parts may move, and moving them without disturbing the rest.

A paragraph's sentences may change places, and so may a list's items. Each takes another's slot,
and every character between the slots stays, list markers included.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from operator import itemgetter
from typing import TYPE_CHECKING

from naon.options import Unit
from naon.text.splitting import Span

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A move that would change the blocks around it is found by parsing again, this often at most.
_MOST_CHECKS = 32
_LINE_END = re.compile(r"\r\n?|\n")
_FRONT_MATTER = re.compile(
    r"\ufeff?(?:(---|\+\+\+)[ \t]*+(?>\r\n?|\n)(?=[^\r\n]|\s*+[\w-]++ ?[:=])"
    r".*?[\r\n](?:\1|\.\.\.)[ \t]*(?![^\r\n]))?",
    re.DOTALL,
)
_MARKER = re.compile(r"[ \t>]*(?:[-+*]|(\d{1,9})[.)])[ \t]*")
_INDENT = re.compile(r"(?<=[\r\n])[ \t>]*+(?=[^\r\n])")
# CommonMark reads these as prose: alerts, footnotes, admonitions, definitions, MDX, templates,
# attributes, block ids and rows of images.
_EXTENSION = re.compile(
    r"(?<![^\r\n])[ \t]*+(?:\[!\w+\]|\[\^[^\]\s]*+\]:|:::|!!!|\?\?\?|: |(?:import|export) \S++ "
    r"|\[?!\[)|\{[{%:]|\s\^[\w-]++\s*+$"
)
_DISPLAY_MATHS = re.compile(r"(?<![^\r\n])[ \t>]*+\$\$(?:[^$]|\$(?!\$))*+\$\$", re.DOTALL)
_INLINE_MATHS = re.compile(r"\$(?=\S)[^$]*(?<=\S)\$(?!\d)")
_CUT = re.compile("\ue000(\\d+)\ue001")
_HTML_TAG = re.compile(r"<(/?)(?!(?:br|img|hr|input|wbr)\b)[a-z][^>]*(?<!/)>", re.IGNORECASE)


@dataclass(frozen=True)
class Group:
    """Units `start` to `end`, which may move among themselves."""

    start: int
    end: int
    is_list: bool = False


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def _body_start(text: str) -> int:
    found = _FRONT_MATTER.match(text)
    return found.end() if found else 0


def split_markdown(
    text: str, unit: Unit, split: Callable[[str], list[Span]]
) -> tuple[list[Span], list[Group]]:
    """The units that may move, and their groups. `split` cuts a paragraph's text into units."""
    spans: list[Span] = []
    groups: list[Group] = []
    # Maths may hold what looks like prose, or like a list.
    maths = [found.span() for found in _DISPLAY_MATHS.finditer(text)]
    for is_list, found in _sections(text) if unit == "paragraph" else _blocks(text, unit, split):
        if found := [span for span in found if not _cuts_into(span, maths, is_list)]:
            groups.append(Group(len(spans), len(spans) + len(found), is_list))
            spans += found
    return spans, groups


def _cuts_into(span: Span, regions: list[Span], may_hold: bool) -> bool:
    """Whether it overlaps one of these regions, other than by holding it whole."""
    first = bisect_right(regions, span[0], key=itemgetter(1))
    near = regions[first : bisect_left(regions, span[1], key=itemgetter(0))]
    return any(not may_hold or start < span[0] or end > span[1] for start, end in near)


def _tokens(text: str, env: dict[str, object]) -> Iterator[tuple["Token", int, int]]:
    """Each token, with the offsets of its lines if it has any."""
    body = _body_start(text)
    lines = [body, *(end.end() for end in _LINE_END.finditer(text, body)), len(text)]
    for token in _parser().parse(text[body:], env):
        first, last = token.map or (0, 0)
        yield token, lines[first], lines[min(last, len(lines) - 1)]


def _trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def _sections(text: str) -> Iterator[tuple[bool, list[Span]]]:
    paragraphs: list[Span] = []
    for token, start, end in _tokens(text, {}):
        if token.level:
            continue
        prose = token.type == "paragraph_open"
        if token.type in ("heading_open", "hr", "html_block") or (
            prose and _EXTENSION.search(text[start:end])
        ):
            yield False, paragraphs
            paragraphs = []
        elif prose and text[start:end].strip():
            paragraphs.append(_trimmed(text, start, end))
    yield False, paragraphs


def _blocks(
    text: str, unit: Unit, split: Callable[[str], list[Span]]
) -> Iterator[tuple[bool, list[Span]]]:
    """What lies inside a list's item moves with it, and isn't itself reordered."""
    env: dict[str, object] = {}
    items: list[Span] = []
    quotes = lists = 0
    for token, start, end in _tokens(text, env):
        if token.type.startswith(("bullet_list", "ordered_list")):
            lists += token.nesting
            if not lists:
                yield True, items
                items = []
        elif token.type.startswith("blockquote"):
            quotes += token.nesting
        elif token.type == "list_item_open" and lists == 1:
            plain = _unquoted(text[start:end], quotes)
            first = marker.end() if (marker := _MARKER.match(plain)) else len(plain)
            if plain[first : first + 1].strip():
                items.append((start + first, start + len(plain.rstrip())))
        elif token.type == "paragraph_open" and not lists:
            plain = _unquoted(text[start:end], quotes)
            if _EXTENSION.search(plain):
                continue
            # In Markdown a line's end is only a space.
            found = split(plain if unit == "line" else re.sub("[\r\n]", " ", plain))
            yield False, [(start + a, start + b) for a, b in _outside_markup(plain, found, env)]


def _unquoted(lines: str, depth: int) -> str:
    """With spaces for the marks of block quotes."""
    marks = rf"(?<![^\r\n])(?:[ \t]*>){{1,{depth}}}"
    return re.sub(marks, lambda mark: " " * len(mark[0]), lines) if depth else lines


def _outside_markup(paragraph: str, spans: list[Span], env: dict[str, object]) -> list[Span]:
    """Joins again what was cut inside a link, emphasis, code, maths or an HTML element."""
    if len(spans) < 2:
        return spans
    marked = "".join(
        f"{paragraph[start:end]} \ue000{index}\ue001{paragraph[end:following]}"
        for index, ((start, end), (following, _)) in enumerate(pairwise(spans), 1)
    )
    marked += paragraph[slice(*spans[-1])]
    marked = _INLINE_MATHS.sub(lambda maths: _CUT.sub("", maths[0]), marked)
    starts, elements = {0}, 0
    for token in _parser().parseInline(marked, env)[0].children or ():
        if token.type == "html_inline" and (tag := _HTML_TAG.fullmatch(token.content)):
            elements = max(0, elements + (-1 if tag[1] else 1))
        elif token.type == "text" and not token.level and not elements:
            starts.update(map(int, _CUT.findall(token.content)))
    cuts = [*sorted(starts.intersection(range(len(spans)))), len(spans)]
    return [(spans[first][0], spans[end - 1][1]) for first, end in pairwise(cuts)]


def rearrange(
    text: str, spans: Sequence[Span], groups: Sequence[Group], order: Sequence[int]
) -> tuple[list[int], str]:
    """The order that could be applied, and the new text.

    A group stays as it is if its new order would parse to other blocks, as when a sentence that
    starts with "#" comes to start a line.
    """
    applied, result = list(range(len(spans))), text
    moved = [g for g in groups if list(order[g.start : g.end]) != applied[g.start : g.end]]
    moved = [group for group in moved if _keeps_its_blocks(text, spans, group, order)]
    pending, blocks = [moved] if moved else [], _outline(text) if moved else None
    for _ in range(_MOST_CHECKS):
        if not pending:
            break
        trying, trial = pending.pop(), applied.copy()
        for group in trying:
            trial[group.start : group.end] = order[group.start : group.end]
        if _outline(filled := _filled(text, spans, groups, trial)) == blocks:
            applied, result = trial, filled
        elif half := len(trying) // 2:
            pending += [trying[half:], trying[:half]]
    return applied, result


def _keeps_its_blocks(text: str, spans: Sequence[Span], group: Group, order: Sequence[int]) -> bool:
    """On its own lines. Only a check of the whole text shows what it does to its neighbours."""
    start, members = _line_start(text, spans[group.start][0]), range(group.start, group.end)
    own = [(spans[index][0] - start, spans[index][1] - start) for index in members]
    lines, alone = text[start : start + own[-1][1]], Group(0, len(own), group.is_list)
    filled = _filled(lines, own, [alone], [order[index] - group.start for index in members])
    return _outline(filled) == _outline(lines)


def as_prose(sentence: str) -> str:
    """On one line, and escaped if it would start a block, as "1984. It was..." would."""
    sentence = " ".join(sentence.split())
    if [token.type for token in _parser().parse(sentence)[:1]] == ["paragraph_open"]:
        return sentence
    return re.sub(r"(?=[!-/:-@\[-`{-~])", r"\\", sentence, count=1)


def _outline(text: str) -> Counter[tuple[object, ...]]:
    """What a text parses to, less its prose and the order of its parts."""
    body = _body_start(text)
    found: Counter[tuple[object, ...]] = Counter([(text[:body],)])
    for token in _parser().parse(text[body:]):
        content = "" if token.type == "inline" else token.content.rstrip("\n")
        found[token.type, token.tag, token.level, token.hidden, content] += 1
        found.update((t.type,) for t in token.children or () if t.type not in ("text", "softbreak"))
    return found


def _line_start(text: str, at: int) -> int:
    while at and text[at - 1] not in "\r\n\ufeff":
        at -= 1
    return at


def _filled(text: str, spans: Sequence[Span], groups: Sequence[Group], order: Sequence[int]) -> str:
    pieces, done = [], 0
    for group in groups:
        for slot in range(group.start, group.end):
            (start, end), source = spans[slot], spans[order[slot]]
            unit = text[slice(*source)]
            if group.is_list:
                here, there = (at - _line_start(text, at) for at in (start, source[0]))
                unit = _shifted(unit, here - there)
            pieces += [text[done:start], unit]
            done = end
    return "".join([*pieces, text[done:]])


def _shifted(item: str, columns: int) -> str:
    """An item's later lines follow its marker's width, as from "9." to "10."."""

    def shift(indent: re.Match[str]) -> str:
        before, spaces = re.split(r"(?<![^>])(?= {2})|$", indent[0], maxsplit=1)
        return before + (" " * columns + spaces if columns > 0 else spaces[-columns:])

    return _INDENT.sub(shift, item) if columns else item


def insert_item(text: str, spans: Sequence[Span], group: Group, place: int, item: str) -> str:
    """A new item before unit `place`, or at the list's end. The numbers go on counting."""
    slots = list(spans[group.start : group.end])
    markers = [text[_line_start(text, start) : start] for start, _ in slots]
    marker, end = markers[-1], slots[-1][1]
    # A list may also give every item the same number.
    if len(markers) == 1 or markers[-2] != marker:
        marker = re.sub(r"\d+", lambda old: str(int(old[0]) + 1).zfill(len(old[0])), marker)
    line_end = found[0] if (found := _LINE_END.search(text)) else "\n"
    gap = text[slots[-2][1] : _line_start(text, slots[-1][0])] if len(slots) > 1 else line_end
    gap = line_end if gap.strip(" \t\r\n>") else gap
    if re.match(r"\[[ xX]\] ", text[slice(*slots[-1])]) and not item.startswith("["):
        item = f"[ ] {item}"
    added = gap + marker + item
    slots.append((end + len(added) - len(item), end + len(added)))
    order = list(range(len(slots) - 1))
    order.insert(place - group.start, len(order))
    return _filled(text[:end] + added + text[end:], slots, [Group(0, len(slots), True)], order)
