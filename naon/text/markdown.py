"""Markdown: the pieces that may move.

Text moves only where it is plainly prose. A paragraph or list with any syntax that the parser
left unread stays whole, and so does whatever lies between a pair of marks, in any dialect.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, groupby, pairwise
from typing import TYPE_CHECKING, Any

from naon.options import Unit
from naon.text.labels import label_of, upward_labels, whole_items
from naon.text.paragraphs import Group, Kind, Structure
from naon.text.sentence_ends import LIST_MARKER, is_stopped
from naon.text.splitting import BLANK_LINE, LINE_END, Span, starts_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# The second kind of comment is for MDX, which has no other.
_SWITCH = re.compile(r"(?:<!--|\{/\*)\s*+naon:?\s*+(?:(off)|on)\s*+(?:-->|\*/\})", re.IGNORECASE)
_FRONT_MATTER = re.compile(
    r"\ufeff?(?:\s*+([-+;=]{3})-*+\w*+[ \t]*+(?=[\r\n]).*?[\r\n](?:\1-*|\.\.\.)[ \t]*(?![^\r\n])"
    r"|\s*+(?:[\w-]++:[ \t]|[a-z][\w-]*+:(?=[\r\n]++ *+- ))"
    r"(?:[^\r\n]|(?>\r\n?|\n)(?![ \t]*[\r\n`~]))*+)?",
    re.DOTALL,
)
_METADATA = re.compile(r"(?sm)^---[ \t]*\r?\n[\w-]++:\s.*?^(?:---|\.\.\.)")
# A fence, comment, template tag, environment or element, which another of its name may close.
_MARK = re.compile(
    r"(?P<literal>`[^`\r\n]*`|\\[{}$%]|\\\[-?[\d.]++[a-z]{2}\])|(?P<twin>%%|\$\$)"
    r"|(?<![^\r\n]) *+(?:::|//|!!|\+\+|>>(?=>))(?=(?P<bare>[:/!+>]*+[ \t]*+(?![^\r\n]))?)"
    r"|(?:<!--|<%|#\+|\{(?=[{%]|[#:/]++[a-z])|\\(?=begin|end))(?=(?P<words>[^\r\n}]{1,80}))"
    r"|(?=(?P<closer>[<\[]/|\}|\\\])?)(?:[{}]|\\[][]|[<\[]/?(?=(?P<tag>[A-Za-z][\w-]*|>)))"
)
_SIGNS = str.maketrans("}]", "{[", "/ ")
_ROLE = re.compile(r"^(?:begin|start|end)|(?:begin|start|end|stop)$")
_CLOSES = re.compile(r"(?i)^[\W_]*/|(?<![a-z])end|(?:end|stop)(?![a-z])")

# What prose doesn't start a line with, and what it doesn't hold outside code and maths.
_ODD_START = re.compile(r"[!#%+:;=>?@^|/\\}-]|\.[.\s]|~(?![~\d])|\[!|\*[\[\s]|\d+[.)]\s|```|~~~")
_ODD = re.compile(
    r"[{}|\\`*\t\ue000]|(?<!\[)\^(?!\[)|\$(?!\d)|~(?![\d/])"
    r"|([%=:@#;<>&])\1|(?<![Cc])\+\+|<[%?!]|>!|\[/|^[A-Z]> |\S {3,}\S"
)
_FIELD = re.compile(r"[\w-]+ ?[:=]\s")
HARD_BREAK = re.compile(r"(?:(?<![ \\])(?: {2,}+|\\)|(?<= )\\|<br ?/?>[ \t]*+)[\r\n]+")
_ELEMENT = re.compile(r"(?i)<(/?)(?!(?:br|img|hr|input|wbr)\b)[a-z][^>]*(?<!/)>")
_CUT = re.compile("\ue000(\\d+)\ue001|[][]")
# What a paragraph or a line is headed with: "**Tip**", "Note:", "2.1", "N.B.", "Figure 1.", a
# symbol, or a word or two on a line of their own.
_RUN_IN = re.compile(
    r"\*\*|__|[*_]?\w+(?: \w+)?[*_]?:[*_]?\s|\d+\.[\d.]+\s|\(@|(?:[A-Z]\.){2}|[*_]\w+\.[*_]"
    r"|\w+\.? \d+\.(?!\S)|[—―\u2190-\u2bff\U0001f000-\U0001faff]|\S+(?: \S+)?[\r\n]\s*[A-Z]"
)
_GOES_ON = re.compile(r"\(?[a-z]")
_LEAD_IN = re.compile(
    r"(?i)\b(?:follow(?:s|ing)|below|like (?:this|so)|here|these|example|this(?=\W*$)"
    r"|(?:this|the|next) (?:code|command|list|script|snippet|table))\b"
)
_UNFINISHED = re.compile(r"(?:[,;]|[,;] and|[,;] or)$")
_MARKER = re.compile(r"[ \t>]*(?:[-+*]|\d{1,9}[.)])[ \t]*")
_SECTION_ENDS = ("heading_open", "hr", "html_block")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins import deflist, dollarmath, footnote

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.use(deflist.deflist_plugin)
    parser.use(footnote.footnote_plugin, inline=False, move_to_end=False)
    parser.use(dollarmath.dollarmath_plugin, allow_space=False, allow_digits=False)
    # Display maths and notes are found by their marks, for these rules can take quadratic time.
    # An escaped character stays apart from the text around it.
    return parser.disable(["math_block", "footnote_ref", "text_join"])


def switches(text: str) -> list[bool]:
    """For each `naon:` marker, whether it says off."""
    return [bool(off) for off in _SWITCH.findall(text)]


def _body_start(text: str) -> int:
    return found.end() if (found := _FRONT_MATTER.match(text)) else 0


def split_markdown(text: str, unit: Unit, split: Callable[[str], list[Span]]) -> Structure:
    """`split` cuts running text into pieces. What lies inside a list's item moves with it."""
    body, env = _body_start(text), dict[str, Any]()
    tokens = _parser().parse(text[body:], env)
    lines = [body, *(end.end() for end in LINE_END.finditer(text, body)), len(text), len(text)]

    def extent(token: "Token") -> Span:
        first, last = token.map or (0, 0)
        return lines[first], lines[last]

    code = [extent(token) for token in tokens if token.type in ("fence", "code_block")]
    regions = sorted(_regions(text, [(0, body), *code, (len(text), len(text))]))
    reach = [0, *accumulate((end for _, end in regions), max)]
    found, section = Structure(), 0
    blocks = list(_blocks(tokens))
    for (block, quotes), (following, _) in pairwise([*blocks, ([], 0)]):
        start, end = extent(block[0])
        plain = _unquoted(text[start:end], quotes)
        is_list = block[0].type.endswith("list_open")
        is_prose = block[0].type == "paragraph_open"
        frozen = reach[bisect_left(regions, (end, 0))] > start
        odd = frozen or ((is_list or is_prose) and not _is_prose(block, is_list))
        if odd or quotes or block[0].type in _SECTION_ENDS:
            section += 1
        if odd or not (is_list or is_prose) or (unit == "paragraph" and (is_list or quotes)):
            continue
        shows = bool(following) and following[0].type not in ("paragraph_open", *_SECTION_ENDS[:2])
        if is_list:
            level = block[0].level + 1
            items = [extent(t) for t in block if t.type == "list_item_open" and t.level == level]
            spans = [span for item in items for span in _item(text, *item, quotes)]
            found.add(spans, [], "numbers" if block[0].tag == "ol" else "bullets", section)
        elif unit == "paragraph":
            span = end - len(plain.lstrip()), start + len(plain.rstrip())
            found.add([span], [not is_stopped(plain)], "sealed", section)
        else:
            spans, held, kind = _paragraph(plain, unit, split, env, shows)
            kind = "sealed" if quotes and kind == "prose" else kind
            found.add([(start + a, start + b) for a, b in spans], held, kind, section)
        section += bool(quotes)
    if unit == "paragraph":
        # The paragraphs of a section move among themselves.
        runs = (list(own) for _, own in groupby(found.groups, lambda group: group.section))
        found.groups = [Group(own[0].start, own[-1].end, "sealed", own[0].section) for own in runs]
    return found


def _blocks(tokens: Sequence["Token"]) -> Iterator[tuple[Sequence["Token"], int]]:
    """The tokens of each outermost block, and how many block quotes it is in."""
    first = quotes = 0
    for index, token in enumerate(tokens):
        if token.type.startswith("blockquote") and index == first:
            first, quotes = index + 1, quotes + token.nesting
        elif token.level == quotes and token.nesting < 1:
            yield tokens[first : index + 1], quotes
            first = index + 1


def _regions(text: str, code: list[Span]) -> Iterator[Span]:
    """From each mark outside `code` to the one that closes it."""
    opened: dict[tuple[str, str], list[int]] = defaultdict(list)
    first: dict[str, int] = {}
    off = len(text)
    gaps = [gap.start() for gap in BLANK_LINE.finditer(text)]
    yield from (block.span() for block in _METADATA.finditer(text, code[0][1]))
    stretches = (_MARK.finditer(text, start, end) for (_, start), (end, _) in pairwise(code))
    for mark in chain.from_iterable(stretches):
        at, words = mark.start(), (mark["words"] or "").partition("-->")[0]
        sign = mark[0].translate(_SIGNS)
        names = (_ROLE.sub("", word) for word in re.findall("[a-z]+", words.lower()))
        own = opened[sign, name := mark["tag"] or next(filter(None, names), "")]
        twin = mark["twin"] or mark["bare"] is not None
        if (switch := _SWITCH.match(text, at)) and switch[1]:
            off = min(off, at)
        elif switch and off < at:
            yield off, mark.end()
            off = len(text)
        elif mark["literal"]:
            continue
        elif not (mark["closer"] or _CLOSES.search(words) or (twin and own)):
            own.append(at)
            first.setdefault(sign, at)
        elif words and not name:
            # A bare "end" may close any mark of its kind.
            yield first.get(sign, at), mark.end()
        elif own:
            # Within one paragraph, HTML and escaped brackets are ordinary markup.
            start, inline = own.pop(), sign == "\\[" or (sign == "<" and name.islower())
            if not inline or bisect_left(gaps, start) < bisect_left(gaps, at):
                yield start, mark.end()
    yield off, len(text)


def _is_prose(block: Sequence["Token"], is_list: bool) -> bool:
    """A row of links, a table of contents or a list that is all one sentence is not."""
    worded = []
    for opener, inline in pairwise(block):
        if opener.type != "paragraph_open":
            continue
        starts = [line.lstrip() for line in inline.content.split("\n")]
        children = inline.children or []
        tags = [_ELEMENT.fullmatch(t.content) for t in children if t.type == "html_inline"]
        depths = [0, *accumulate(-1 if tag[1] else 1 for tag in tags if tag)]
        if (
            any(_ODD_START.match(line) and not label_of(line) for line in starts)
            or any(_ODD.search(token.content) for token in children if token.type == "text")
            or (_FIELD.match(starts[0]) and any(map(_FIELD.match, starts[1:])))
            or (is_list and _UNFINISHED.search(inline.content))
            or min(depths) < 0
            or depths[-1]
        ):
            return False
        links = accumulate(token.nesting if token.tag == "a" else 0 for token in children)
        own = (
            t.content
            for t, link in zip(children, links, strict=True)
            if t.type == "text" and not link
        )
        words = re.sub(r"\[[^][]*\]", "", "".join(own))
        worded.append(any(map(str.isalpha, words)) and not (is_list and "](#" in inline.content))
    return 2 * sum(worded) > len(worded)


def _unquoted(lines: str, depth: int) -> str:
    """With spaces for the marks of block quotes."""
    marks = rf"(?<![^\r\n])(?:[ \t]*>){{1,{depth}}}"
    return re.sub(marks, lambda mark: " " * len(mark[0]), lines) if depth else lines


def _item(text: str, start: int, end: int, quotes: int) -> Iterator[Span]:
    plain = _unquoted(text[start:end], quotes)
    first = marker.end() if (marker := _MARKER.match(plain)) else len(plain)
    if plain[first : first + 1].strip():
        yield start + first, start + len(plain.rstrip())


def _paragraph(
    plain: str, unit: Unit, split: Callable[[str], list[Span]], env: dict[str, Any], shows: bool
) -> tuple[list[Span], list[bool], Kind]:
    """Its pieces, and which of them stay. `shows` is whether code, a list or the like follows."""
    breaks = [at for found in HARD_BREAK.finditer(plain.rstrip()) for at in found.span()]
    edges, spans = [0, *breaks, len(plain)], []
    listed = sum(bool(LIST_MARKER.match(line.lstrip())) for line in plain.splitlines()) > 1
    # In Markdown any other line's end is only a space.
    running = plain if unit == "line" or listed else re.sub("[\r\n]", " ", plain)
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        spans += [(start + a, start + b) for a, b in split(running[start:end])]
    spans = list(whole_items(plain, _outside_markup(plain, spans, env)))
    pieces = [plain[start:end] for start, end in spans]
    if labels := upward_labels(pieces):
        spans = [(a + len(label), b) for (a, b), label in zip(spans, labels, strict=True)]
        return spans, [not label for label in labels], "labels"
    if unit == "line" or listed or not spans:
        return spans, [listed] * len(spans), "sealed"
    stopped = list(map(is_stopped, pieces))
    held = [
        not stopped[k]
        or bool(_GOES_ON.match(piece) and not (k and stopped[k - 1]) and not plain.islower())
        or bool(
            (_RUN_IN.match(piece) or LIST_MARKER.match(piece)) and starts_line(plain, spans[k][0])
        )
        for k, piece in enumerate(pieces)
    ]
    held[-1] |= shows and _LEAD_IN.search(pieces[-1]) is not None
    return spans, held, "sealed" if breaks else "prose"


def _outside_markup(paragraph: str, spans: list[Span], env: dict[str, Any]) -> list[Span]:
    """Joins what was cut inside brackets or markup, or before what would start a block."""
    if len(spans) < 2:
        return spans
    marked = "".join(
        f"{paragraph[start:end]} \ue000{index}\ue001{paragraph[end:following]}"
        for index, ((start, end), (following, _)) in enumerate(pairwise(spans), 1)
    )
    marked += paragraph[slice(*spans[-1])]
    starts, elements, brackets = {0}, 0, 0
    for token in _parser().parseInline(marked, env)[0].children or ():
        if token.type == "html_inline" and (tag := _ELEMENT.fullmatch(token.content)):
            elements += -1 if tag[1] else 1
        for found in _CUT.finditer(token.content if token.type == "text" else ""):
            if not found[1]:
                brackets = max(0, brackets + (1 if found[0] == "[" else -1))
            elif not (token.level or elements or brackets):
                starts.add(int(found[1]))
    cuts = [k for k in sorted(starts) if not (k and starts_block(paragraph[slice(*spans[k])]))]
    return [(spans[first][0], spans[end - 1][1]) for first, end in pairwise([*cuts, len(spans)])]


def starts_block(piece: str) -> bool:
    """Whether at the start of a line it could be anything but prose."""
    if piece[0] in "<[_":
        return _parser().parse(" ".join(piece.split()))[:1] != _parser().parse("a")[:1]
    return _ODD_START.match(piece) is not None


def outline(text: str) -> Counter[tuple[object, ...]]:
    """What a text parses to, less its prose and the order of its parts."""
    body = _body_start(text)
    found: Counter[tuple[object, ...]] = Counter([(text[:body],)])
    for token in _parser().parse(text[body:]):
        content = "" if token.type == "inline" else token.content.rstrip("\n")
        found[token.type, token.tag, token.level, token.hidden, content] += 1
        found.update(
            (child.type, "".join(child.content.split()), child.attrs.get("href"))
            for child in token.children or ()
            if child.type not in ("text", "softbreak")
        )
    return found
