"""Where sentences end in running text: sentencex's cuts, less the false ones.

A false cut is worse than a missed one, since its fragments are then moved apart.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from sentencex import get_sentence_boundaries

from naon.text.masking import STARTER, mask

_NAME = r"(?:(?:S|Step |Sentence )?[0-9]{1,3}|[A-Za-z]|[ivx]{2,6}|[IVX]{2,6})"
LABEL = rf"\({_NAME}\)\.?|\[?{_NAME}\]|{_NAME}(?:\.?\)|[.:])|\*\*{_NAME}[.):]\*\*|[α-ωа-я]\)|[①-⑳]"
LIST_MARKER = re.compile(
    rf"(?:[-*+–•◦▪●‣·]|#{{1,6}}|\(?\d{{1,3}}(?:\.\d{{1,2}})+[.)]|{LABEL})(?!\S)"
)
_NO_SENTENCE = re.compile(rf"{LIST_MARKER.pattern}|N\.B\.|P\.S\.|\*\*{_NAME}\.|[A-Z]\d{{1,3}}\.")
_STOPPED = re.compile(r"[.!?…\u037e։؟۔।॥።။។。！？｡](?:\[[^\[\]]*\]|[^\w`:：,;]|_)*+A\Z")

# Quotes and brackets hold sentences together up to this length; past it, one may be a stray.
_LONGEST_QUOTE = 200
# Enough of a sentence's end to hold its last two words.
_TAIL = 24

_UNFIT = re.compile("[^\\S ]|[\ud800-\udfff]")
_OPENER = re.compile(r"[(\[“‘«„「『]|(?<![^\s(\[“‘])[\"'`]")
_INNER_MARK = re.compile(r"[.!?\u037e\u0589-\u2000\u3002-\U0010ffff](?!\d)")
# Most ends are of this kind, which none of the checks would drop.
_SURE = re.compile(r"(?<=[a-z]{5}\.) [A-Z][a-z]")
_CLOSERS = re.compile(r"(?:[\"'”’»)\]」』）*_]|\[[^\[\]]{1,30}\](?!\()(?::\d+)?)*+(\s*)")
_BRAND = re.compile(r"[a-z]{1,3}[A-Z]")

# Abbreviations that sentencex lacks. They end no sentence before a label or a small letter.
_ABBREVIATIONS = (
    "abb abs alg algo app approx appx apt avg ca cap ch chap chaps chs cols cor def defn doz ed "
    "eds eq eqn eqns eqs est ex excl fig figs fn govt hrs incl lbs lem ln loc max mins misc oz "
    "para paras pkg prop props pt pts qt ref refs resp rm sch secs sect sects sp spp ss ste "
    "subsec supp suppl tab tabs tbl tbs tbsp tel thm thms tsp vol vols vv"
)
_ABBREVIATED = frozenset(_ABBREVIATIONS.split())
# Of those, the ones that are also plain words, and so often end a sentence.
_PLAIN = frozenset({"app", "cap", "chap", "ex", "figs", "prop", "props", "sect", "tab", "tabs"})
_LABEL = re.compile(r"[(\[]?(?:[~≈$€£§#]?\d|[A-Z][.-]?\d|[IVX]{2,}\b|[B-HJ-Z]\b)|\([a-zA-Z]\)")
_DAY_OR_ZONE = re.compile(
    r"(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|(?:Mon|Tues?|Wed|Thu|Thurs|Fri|Sat|Sun)\."
    r"|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? \d"
    r"|Eastern|Central|Mountain|Pacific|Christmas|New Year|[A-Z][a-z]+ [Tt]ime\b(?<!The time))"
    r"(?! (?:is|was|will|has|had)\b)"
)
_SPEECH_TAG = re.compile(
    rf"(?:I|(?!{STARTER})(?:[A-Z][\w'’-]*\.? ){{0,2}}[A-Z][\w'’-]*) (?:\w+ly |had )?"
    r"(?:(?:add|answer|ask|bark|begg|bellow|call|continu|cri|demand|exclaim|gasp|groan|growl|hiss"
    r"|[ei]nquir|insist|interrupt|murmur|mutter|plead|protest|repeat|repli|respond|retort|roar"
    r"|scream|shout|shriek|snapp|sobb|suggest|urg|wail|warn|whisper|wonder|yell)ed"
    r"|said|says|asks|cries|replies|shouts|whispers|yells|wanted to know)\b(?! nothing)"
)
_GERMAN_ORDINAL = re.compile(
    r"(?i)\b(?:[aiz]u?m|vom|beim|zur|ins|d(?:as|e[mnrs]|ie)|(?:[ms]?ein|ihr|jed)e[mnrs]?|sein|ihr)"
    r" \d{1,3}\.$"
)
# Two plain words with a mark between them, which a URL or a dotted name in code doesn't have.
_GLUED_BEFORE = re.compile(r"(?:^| )[^\W\d_][^\W\dA-Z_]+[.!?]+$")
_GLUED_AFTER = re.compile(r"[A-ZÀ-ÞА-Я][^\W\dA-Z_]*(?:['’][a-z]+)?(?:,? |[.!?](?: |$))")
_STARTER = re.compile(STARTER)


def is_stopped(sentence: str) -> bool:
    """Whether it ends as a sentence does, so that another can follow it on the same line."""
    tail = sentence.rstrip()[-2 * _LONGEST_QUOTE :]
    return tail.endswith(".") or _STOPPED.search(mask(f"{tail} A", "")) is not None


def sentence_ends(text: str, language: str) -> Iterator[int]:
    """The offsets to cut at inside `text`, which must be short: sentencex may be quadratic."""
    if not text.isprintable():
        text = _UNFIT.sub(" ", text)
    if text.islower():
        # sentencex wants a capital after these, and such text has none.
        text = text.replace("?", ".").replace("!", ".")
    masked = mask(text, language)
    for left, right in pairwise([0, *_cuts(text, masked, language), len(text)]):
        if right - left > _LONGEST_QUOTE and _INNER_MARK.search(masked, left, right - 2):
            unquoted, opened = _OPENER.subn(" ", masked[left:right])
            if opened:
                yield from (left + cut for cut in _cuts(text[left:right], unquoted, language))
        if right < len(text):
            yield right


def _cuts(text: str, masked: str, language: str) -> Iterator[int]:
    ends = [
        found["start_index"] + len(found["text"].rstrip())
        for found in get_sentence_boundaries(language, masked)[:-1]
    ]
    last, careless = 0, None
    for end in ends:
        if _SURE.match(masked, end):
            yield (last := end + 1)
            continue
        after = _CLOSERS.match(masked, end)
        if not (end and after and last < after.end() < len(text)):
            continue
        closed, cut = after.span(1)
        if text[cut] in ",;" or _NO_SENTENCE.fullmatch(masked[last:end].strip()):
            continue
        mark = masked[end - 1]
        if mark.isalnum() or mark in ",:([" or (mark == ";" and language != "el"):
            continue
        tail = masked[max(end - _TAIL, 0) : end]
        if closed == cut and mark.isascii() and not _is_glued_end(tail, text, cut):
            continue
        if text[cut].islower() and not _BRAND.match(text, cut):
            if careless is None:
                careless = _lacks_capitals(text, ends)
            # Only the English abbreviations are known well enough to trust any other full stop.
            stopped = language == "en" and text[end - 1] == "." and text[end:cut].isspace()
            if not (careless or stopped):
                continue
        if not _goes_on(tail, closed > end, text, cut, language):
            # An opener that was hidden from sentencex belongs to the next sentence.
            while cut > closed + 1 and _OPENER.match(text, cut - 1):
                cut -= 1
            yield (last := cut)


def _lacks_capitals(text: str, ends: list[int]) -> bool:
    """Whether the writer starts at least half of the sentences with a small letter."""
    starts = [text.lstrip()[:2], *(text[end + 1 : end + 3] for end in ends if text[end - 1] == ".")]
    small = sum(start[:1].islower() for start in starts)
    capital = sum(start[:1].isupper() and start not in ("I ", "I'", "I’") for start in starts)
    return small >= max(capital, 1) or text.islower()


def _is_glued_end(tail: str, text: str, cut: int) -> bool:
    """Whether a mark with no space after it ends a sentence, as in "hot.The"."""
    if tail[-1] in "!?" and "\u3040" <= text[cut] <= "\u9fff":
        return True
    if not (_GLUED_BEFORE.search(tail) and _GLUED_AFTER.match(text, cut)):
        return False
    # After a full stop it takes more, or "torch.Tensor" would be cut.
    return tail[-1] != "." or tail.endswith(("ed.", "ly.")) or bool(_STARTER.match(text, cut))


def _goes_on(tail: str, closed: bool, text: str, cut: int, language: str) -> bool:
    """Whether the sentence that seems to end in `tail` goes on at `cut`."""
    if tail[-1] != ".":
        if tail[-1] in "」』":
            return text.startswith(("と", "って"), cut)
        quoted = closed or tail[-1] in "\"'”’"
        asked = quoted and tail.rstrip("\"'”’").endswith(("?", "!"))
        return asked and _SPEECH_TAG.match(text, cut) is not None
    word = tail[tail.rfind(" ") + 1 : -1].lstrip("([").rpartition("-")[2]
    folded = word.lower()
    if folded in _ABBREVIATED and not closed:
        if text[cut].islower():
            return word not in _PLAIN
        # Or the number is what was taken for a citation, as in "Vol.2 Part 1".
        return bool(_LABEL.match(text, cut)) or text[cut - 2].isdigit()
    if folded.endswith(("a.m", "p.m")):
        return _DAY_OR_ZONE.match(text, cut) is not None
    if language == "en":
        return False
    # sentencex knows initials in only some languages, and German ordinals only before a month.
    initial = len(word) == 1 and word.isupper() and "-" not in tail[-3:]
    return initial or (language == "de" and _GERMAN_ORDINAL.search(tail) is not None)
