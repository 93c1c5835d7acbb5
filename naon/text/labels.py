"""Labels such as "1.", "(a)" and "P." at the start of a document's pieces."""

import re
from collections.abc import Sequence
from itertools import pairwise
from unicodedata import normalize

from naon.text.masking import STARTER
from naon.text.sentence_ends import LABEL
from naon.text.splitting import BLANK_LINE, Span, starts_line

_LABEL = re.compile(
    rf"\s*(?:{LABEL}|(?:[0-9]{{1,3}}|[A-Z])(?:[、．]| [-–]|[-/](?= )|(?=\t))|（[0-9]{{1,3}}）)"
    r"(?:\s+(?=\S)|(?=[A-Z][a-z ]|[\u3040-\u9fff]))"
)
_NAME = re.compile(r"\w+")
_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
ROMAN = {"x" * (number // 10) + _UNITS[number % 10]: number for number in range(1, 40)}
_INITIAL = re.compile(r"\s*[A-Z]\.")
_NO_SURNAME = re.compile(rf"{STARTER}|[^A-Z]|(?:First|Second|Next|Once|While|\w{{4,}}ly)\b")
# Fewer people in a row may well have initials that follow the alphabet.
_NO_COINCIDENCE = 4
_LONGEST = 16


def label_of(piece: str) -> str:
    """With the space after it. Empty if there is none."""
    return found[0] if (found := _LABEL.match(piece)) else ""


def label_before(text: str, at: int) -> str:
    """The label of a piece of Markdown, which starts after it."""
    words = text[max(0, at - _LONGEST) : at].replace(">", " ").split()
    return f"{words[-1]} " if words else ""


def name_of(label: str) -> str:
    """Such as "a" for "(a) "."""
    return "".join(_NAME.findall(label)[-1:])


def _style(label: str) -> tuple[str, bool, bool]:
    return _NAME.sub("", label).strip(), name_of(label)[-1].isdigit(), label.isupper()


def _counts_upward(labels: list[str]) -> bool:
    names = [normalize("NFKC", name_of(label)).lower() for label in labels]
    if names[0][-1].isdigit():
        # Questions get left out, but numbers that leap are more likely years or amounts.
        return all(0 < b - a <= 3 for a, b in pairwise(int(name.lstrip("s")) for name in names))
    letters = [ord(name) if len(name) == 1 else 0 for name in names]
    numerals = [ROMAN.get(name, -1) for name in names]
    return any(all(b == a + 1 for a, b in pairwise(series)) for series in (letters, numerals))


def _series(pieces: Sequence[str]) -> dict[int, str]:
    """By index, the labels in the style of the first one, if they count upward.

    Or else in that of the second, since an exam may number its given opening and ending apart.
    """
    labels = {index: label for index, piece in enumerate(pieces) if (label := label_of(piece))}
    for first in [*labels.values()][:2]:
        found = {index: label for index, label in labels.items() if _style(label) == _style(first)}
        named = not any(_NO_SURNAME.match(pieces[k], len(label)) for k, label in found.items())
        initials = _INITIAL.match(first) and named and len(found) < _NO_COINCIDENCE
        if len(found) > 1 and not initials and _counts_upward([*found.values()]):
            return found
    return {}


def upward_labels(pieces: Sequence[str]) -> list[str]:
    """Each piece's label, or nothing unless they only count upward.

    The first and the last piece may lack one, as an exam's given opening and ending do.
    """
    if not (any(map(label_of, pieces[:2])) and (found := _series(pieces))):
        return []
    whole = all(index in found for index in range(1, len(pieces) - 1))
    return [found.get(index, "") for index in range(len(pieces))] if whole else []


def whole_items(text: str, spans: Sequence[Span]) -> Sequence[Span]:
    """In a labelled list, a span for each item, for what leads up to them and for what follows.

    Any other text keeps its spans.
    """
    if not (cuts := list(_series([text[slice(*span)] for span in spans]))):
        return spans
    on_lines = all(starts_line(text, spans[index][0]) for index in cuts)
    if cuts[0] and not on_lines:
        return spans
    after = (k for k in range(cuts[-1] + 1, len(spans)) if text[spans[k][0] - 1] in "\r\n")
    cuts.append(next(after, len(spans)))
    items = [(spans[first][0], spans[end - 1][1]) for first, end in pairwise(cuts)]
    if any(BLANK_LINE.search(text, *item) for item in items):
        return spans
    cuts = sorted({0, *cuts, len(spans)})
    return [(spans[first][0], spans[end - 1][1]) for first, end in pairwise(cuts)]
