"""Parts in reading order → prose, with sentences and words rejoined."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from naon.matching import Floats
from naon.stitching.parts import STOP, UNFINISHED, Part, turns
from naon.text.language import space_between
from naon.text.sentence_ends import LIST_MARKER, sentence_ends

Ask = Callable[[Sequence[tuple[str, str]]], Floats]
"""For each context and continuation, the continuation's log-probability."""

HYPHENATED = re.compile(r"[^\W\d_][-‐\xad]$")
_BROKEN = re.compile(r"(?<![^\W\d_])([^\W\d_]+)[-‐] (?=([^\W\d_]+))")
_COMPOUND = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN_ADDRESS = re.compile(r"((?:://|\bwww\.)\S{0,200}-) ")
# As in "pre- and post-war".
_SUSPENDING = ("and", "or", "und", "oder")
_NO_SPACE = re.compile(rf"\xad ?|(?<=\w[-‐–—]) (?!(?:{'|'.join(_SUSPENDING)})\b(?!-))")
# Log odds that a hyphen at a line's end is the typesetter's, before the words are looked at.
_MENDING = 1.5


def tail(text: str, words: int) -> str:
    return " ".join(text[-12 * words :].split()[-words:])


def head(text: str, words: int) -> str:
    return " ".join(text[: 12 * words + 24].split()[:words])


def join_chances(pairs: Sequence[tuple[Part, Part]], language: str, ask: Ask) -> list[float]:
    """For each pair, the probability that the second goes on with the first one's sentence."""
    odds = np.array([_join_odds(*pair, language) for pair in pairs], float)
    doubtful = np.flatnonzero(abs(odds) < 2).tolist()
    ends = [(tail(pairs[i][0].text, 10), head(pairs[i][1].text, 3)) for i in doubtful]
    found = ask([(end, gap + start) for end, start in ends for gap in " \n"]).reshape(-1, 2)
    odds[doubtful] += np.clip(0.7 * (found[:, 0] - found[:, 1]), -4, 4)
    return expit(odds).round(4).tolist()


def _join_odds(before: Part, after: Part, language: str) -> float:
    end = tail(before.text, 8)
    if before.stopped:
        # Only the sentence splitter knows an abbreviation. Brackets would hide the stop from it.
        end = re.sub(r"[(\[“\"]", "", STOP.sub(r"\1", end))
        cuts = sentence_ends(f"{end} {head(after.text, 6)}", language)
        if len(end) + 1 in cuts or before.full is False or after.heading:
            return -2 if after.lower else -5
        return 3 if after.lower or after.text[0].isdigit() or after.text[0] == "(" else 2
    plain = after.prose or end[-1] != ":"
    if HYPHENATED.search(end) or (after.lower and plain and (before.prose or before.full)):
        return 5
    if after.heading or (LIST_MARKER.match(after.text) and before.full is not True):
        return -3
    if end[-1] in ",(–—" or UNFINISHED.search(end):
        return 4
    if before.heading or (before.full is False and not after.lower):
        return -3
    if after.lower and plain and before.full is None:
        # After a few words, it may be the next item of a list in small letters.
        return 3 if before.scrap else -1
    if not after.prose and (end[-1] == ":" or not before.prose):
        return -2
    return 1.5 if before.prose and not after.indented else -1.5


def write(parts: list[Part], joined: set[int], ask: Ask) -> str:
    """`joined` has the position of each part that goes on with the sentence of the body before."""
    paragraphs: list[list[str]] = []
    notes: list[list[str]] = []
    last = None
    for position, part in enumerate(parts):
        if part.role == "note":
            notes.append(part.lines)
        elif part.role == "body":
            if not (last and (position in joined or _same_paragraph(last, part))):
                paragraphs += [*notes, []]
                notes = []
            paragraphs[-1] += part.lines
            last = part
    texts = [
        lines[0] + "".join(space_between(a, b) + b for a, b in pairwise(lines))
        for lines in paragraphs + notes
    ]
    return _mended("\n\n".join(texts), ask)


def _same_paragraph(before: Part, after: Part) -> bool:
    """Whether a paragraph was cut between two of its sentences, or these are bits of a formula."""
    if before.scrap and after.scrap:
        return True
    cut = turns(before, after) if before.box else before.piece != after.piece
    fresh = after.indented or LIST_MARKER.match(after.text) or not after.prose
    return bool(cut and before.full and before.prose and before.stopped and not fresh)


def _mended(text: str, ask: Ask) -> str:
    """A hyphen before a space goes or stays as the document spells the word, or else by `ask`."""
    text = _BROKEN_ADDRESS.sub(r"\1", text)
    spelt = Counter(_COMPOUND.findall(text.lower()))
    spelt.update("-".join(pair) for word in list(spelt) for pair in pairwise(word.split("-")))
    odds: dict[tuple[str, str], float] = {}
    for left, right in dict.fromkeys(_BROKEN.findall(text)):
        whole, hyphenated = spelt[(left + right).lower()], spelt[f"{left}-{right}".lower()]
        odds[left, right] = -1 if right[0].isupper() != left[1:].isupper() else whole - hyphenated
    doubtful = [pair for pair, known in odds.items() if not known]
    asked = [
        ("the", f" {left}{gap}{right}")
        for left, right in doubtful
        for gap in ("", " " if right in _SUSPENDING else "-")
    ]
    for pair, (whole, hyphenated) in zip(doubtful, ask(asked).reshape(-1, 2), strict=True):
        odds[pair] = whole - hyphenated + _MENDING
    text = _BROKEN.sub(lambda found: found[1] if odds[found[1], found[2]] > 0 else found[0], text)
    return _NO_SPACE.sub("", text)
