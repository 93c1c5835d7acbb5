"""Markdown: which parts may move, and moving them without disturbing the rest.

A paragraph's sentences may change places, and so may a list's items. Each takes another's slot,
and every character between the slots stays, list markers included.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from naon.options import Unit
from naon.text.splitting import Span

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A move that would change the blocks is found by parsing again, this many times at most.
_MOST_CHECKS = 32
_LINE_END = re.compile(r"\r\n?|\n")
_FRONT_MATTER = re.compile(
    r"\ufeff?(?:(---|\+\+\+)[ \t]*(?:\r\n?|\n)(?![\r\n]).*?[\r\n](?:\1|\.\.\.)[ \t]*(?![^\r\n]))?",
    re.DOTALL,
)
_MARKER = re.compile(r"[ \t>]*(?:[-+*]|(\d{1,9})[.)])[ \t]*")
_INDENT = re.compile(r"(?<=[\r\n])[ \t>]*+(?=[^\r\n])")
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
    for is_list, found in _sections(text) if unit == "paragraph" else _blocks(text, unit, split):
        if found:
            groups.append(Group(len(spans), len(spans) + len(found), is_list))
            spans += found
    return spans, groups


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
        if token.type in ("heading_open", "hr") and not token.level:
            yield False, paragraphs
            paragraphs = []
        elif token.type == "paragraph_open" and not token.level and text[start:end].strip():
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
            # In Markdown a line's end is only a space.
            found = split(plain if unit == "line" else re.sub("[\r\n]", " ", plain))
            yield False, [(start + a, start + b) for a, b in _outside_markup(plain, found, env)]


def _unquoted(lines: str, depth: int) -> str:
    """With spaces for the marks of block quotes."""
    marks = rf"(?<![^\r\n])(?:[ \t]*>){{1,{depth}}}"
    return re.sub(marks, lambda mark: " " * len(mark[0]), lines) if depth else lines


def _outside_markup(paragraph: str, spans: list[Span], env: dict[str, object]) -> list[Span]:
    """Joins again what was cut inside a link, emphasis, code or an HTML element."""
    if len(spans) < 2:
        return spans
    marked = "".join(
        f"{paragraph[start:end]} \ue000{index}\ue001{paragraph[end:following]}"
        for index, ((start, end), (following, _)) in enumerate(pairwise(spans), 1)
    )
    marked += paragraph[slice(*spans[-1])]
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
    while at and text[at - 1] not in "\r\n":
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
        marker = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), marker)
    line_end = found[0] if (found := _LINE_END.search(text)) else "\n"
    gap = text[slots[-2][1] : _line_start(text, slots[-1][0])] if len(slots) > 1 else line_end
    gap = line_end if gap.strip(" \t\r\n>") else gap
    added = gap + marker + (item := " ".join(item.splitlines()))
    slots.append((end + len(added) - len(item), end + len(added)))
    order = list(range(len(slots) - 1))
    order.insert(place - group.start, len(order))
    return _filled(text[:end] + added + text[end:], slots, [Group(0, len(slots), True)], order)
