"""Running text → a copy of the same length, in which sentencex finds the right ends.

What belongs to the sentence before it, such as a citation, becomes spaces. An end that sentencex
would pass over becomes "!". A mark that only looks like a quote becomes "~".

Each pattern starts with the mark that it is about and looks behind from there, which lets `re`
skip to that mark. Any of them may be quadratic at worst, so the text must be short.
"""

import re
from collections.abc import Callable
from itertools import groupby

_NEUTRAL = "~"
# Words that have a capital only at the start of a sentence, and seldom name a class in code.
STARTER = (
    r"(?:A|After|All|Also|An|And|As|At|Before|But|By|Every(?:one|body|thing)?|For|He|Her|Here|His"
    r"|How|However|I|If|In|It|Its|Later|Let|Many|Most|My|No|Nobody|Nothing|Now|On|One|Our|Please"
    r"|See|She|So|Some(?:one|body|thing)?|Soon|Thanks?|That|The|Their|Then|There|These|They|This"
    r"|Those|Today|We|What|When|Where|Who|Why|Yes|You|Your)\b"
)

# sentencex takes these for abbreviations. The first are plain words; the others are plain words,
# names or units unless a number follows.
_WORDS = "arc con fed ill ken may me miss ok ore"
_WORDS_BEFORE_CAPITAL = (
    "art etc exec fig hr id med min mm no pa ref rep reps sec Al Art Bart Fed ID Ida Ken LA May Me "
    "No OK Ok km/s m/s"
)
_EMOJI = "[\u2600-\u27bf\u2b50\u2b55\U0001f000-\U0001faff]"
_EMOJI_RUN = rf"(?:{_EMOJI}|[\u200d\ufe0f]| (?={_EMOJI}))*+"
_MOUTH = r"['-]?(?:[()]++|[DPpOo/|*])"
_FACE = rf"(?:[:;=]{_MOUTH}|<3|[xX]D|\^_*\^)(?!\S)"
_CAPITAL = r"[\"“‘'(]?[A-ZÀ-ÞА-Я]"

# A footnote's mark or a citation: [^1], ^[Inline.], <sup>1</sup>, [@key], [1] and [[1]](#one).
_NOTE = (
    r"(?:\[[\^@][^\[\]]*\]|\^\[(?:[^\[\]]|\[[^\[\]]*\])*\]|<sup\b.{0,200}?</sup>|<!--.{0,200}?-->"
    r"|\[\[?\d[\d, –-]*\]\]?(?:\([^()\s]*\))?|[†‡])"
)


def _after_any(words: str) -> str:
    """Matches just after one of `words` and its full stop. A look-behind has a fixed width."""
    by_length = groupby(sorted(words.split(), key=len), len)
    return "|".join(rf"(?<=(?<![^\s\"“‘'])(?:{'|'.join(same)})\.)" for _, same in by_length)


def _padded(template: str) -> Callable[[re.Match[str]], str]:
    """A replacement, with `{}` for a group, that spaces make as long as the match."""
    return lambda found: template.format(*found.groups()).ljust(len(found[0]))


def _inches(found: re.Match[str]) -> str:
    return found[0] if len(found[0]) > 1 else _NEUTRAL


_END = _padded("!")
_STOP = _padded("{}")
"""Keeps the stop, which is the first group, and blanks what trails it."""

_Rule = tuple[str, str, str | Callable[[re.Match[str]], str]]
"""Characters of which the text must have one, a pattern, and its replacement."""

_RULES: list[_Rule] = [
    # It fell. [^1] Then
    ("[<†‡", rf"([.!?。][\"'”’)*_]*+)(?: *{_NOTE})++(?= *$| +[^a-z\s]|[^\0-\u2fff])", _STOP),
    # <li>Ice</li>, a block that ends without a stop.
    ("<", r"<(?<=\w<)(?:/\w+><)?/(?:p|li|h[1-6]|div|td)>", _END),
    # <p>It froze.</p>
    ("<", r"<(?:/[a-zA-Z]\w*|br ?/?)>", _padded("")),
    # z < 5 opens no bracket. The face <3 is left for the rule below.
    ("<", r"<(?![a-zA-Z!?][^<>]*>|3(?!\S)(?<=[.!?] <3))", _NEUTRAL),
    # [Read it.](https://example.org)
    ("[", r"\[([^\[\]]*[.!?])\]\([^()]*\)", _padded(_NEUTRAL + "{}")),
    # It fell.12 Then, and what trails a stop: It fell. :( Then
    (
        ".!?",
        rf"([.!?])(?! [A-Wa-w])(?:(?<=[a-z)%][a-z)%].)\d{{1,3}}(?:[,–-]\d{{1,3}})*+(?= +{_CAPITAL})"
        rf"|[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹,⁻–]*|(?: ?(?:{_FACE}|{_EMOJI}{_EMOJI_RUN}|(?<= )…(?= )))++)",
        _STOP,
    ),
    # It fell :( Then. Before anything else a face is only kept from opening a bracket.
    (":;", rf"[:;](?<=\w .){_MOUTH}(?: {_FACE})*+(?= +{_CAPITAL})", _END),
    (":;", r"\((?<= [:;]\()(?!\S)|\((?<= [:;]['-]\()(?!\S)", _NEUTRAL),
    # It was 12" deep. Quotations are matched first, so that theirs aren't taken for inch marks.
    ('"', r'"(?:(?<![\w.,!?]")[^"]*"|(?<=[\d½¼¾]"))', _inches),
    # In the '80s
    ("'", r"'(?<!\w')(?=\d\ds?\b(?!')|(?i:bout|cause|em|n|till?|tis|twas)\b)", _NEUTRAL),
    ("‘", r"‘(?=\d\ds?\b(?!’)|(?i:bout|cause|em|n|till?|tis|twas)\b)", _NEUTRAL),
    # (a) It fell. Then. sentencex would end no sentence inside such an item.
    ("(", r"\((?<!\S\()(\w{1,4})\)(?= [A-Z])", rf"{_NEUTRAL}\1{_NEUTRAL}"),
    # (Some stood.) Then
    ("(", rf"(\((?<![\w,] \()(?<!\w\()[A-Z][^()]*)[.!?]([\"”’]?\))(?= +{_CAPITAL})", r"\1\2!"),
    # He paused… Then
    ("…", rf"…(?=[\"”’]? +(?!I\b){_CAPITAL})", "!"),
]
_LANGUAGE_RULES: dict[str, _Rule] = {
    # Alles mischen. 20 Minuten backen. The German rules end no sentence before a number.
    "de": (".", r"\.(?<=[a-zäöüß]{4}en\.) \d", ". X"),
    # She felt ill. Nurses came.
    "en": (
        ".",
        rf"\.(?<![a-z]{{5}}\.)(?:{_after_any(_WORDS)}|(?:{_after_any(_WORDS_BEFORE_CAPITAL)})"
        rf"(?=\S* +{_CAPITAL}(?:[a-z'’]|(?<=[AI]) )))",
        "!",
    ),
}
# We won 🎉 The rest went home. But not: I ❤️ The Beatles.
_EMOJI_END = re.compile(rf"[^\0-\u25ff](?<=\w\w\w {_EMOJI}){_EMOJI_RUN}(?= +{STARTER})")

_ANY = [(marks, re.compile(pattern), new) for marks, pattern, new in _RULES]
_BY_LANGUAGE = {
    language: [*_ANY, (marks, re.compile(pattern), new)]
    for language, (marks, pattern, new) in _LANGUAGE_RULES.items()
}


def mask(text: str, language: str) -> str:
    for marks, pattern, replacement in _BY_LANGUAGE.get(language, _ANY):
        for mark in marks:
            if mark in text:
                text = pattern.sub(replacement, text)
                break
    return text if text.isascii() else _EMOJI_END.sub(_END, text)
