"""Whether text is English, which is all that the packaged models have read."""

import re

# Frequent in any English, and rare as words of other languages: hence no "a", "in", "is" or "was".
_COMMON_WORDS = (
    "the and to that with for this these those from which who what when where are were have has "
    "had been it its not but you your they their them she his our we of by can will would there "
    "than then into about after"
)
_COMMON = frozenset(_COMMON_WORDS.split())
_WORD = re.compile(r"[^\W\d_]+")
_SAMPLE_CHARACTERS = 1000
_MIN_WORDS = 15
_MIN_LETTERS = 20
_MIN_SHARE = 0.1


def is_english(text: str) -> bool | None:
    """A guess from the start of `text`, or None when it is too short to tell."""
    words = _WORD.findall(text[:_SAMPLE_CHARACTERS].lower())
    letters = "".join(words)
    # Scripts without spaces have few "words", but their letters alone tell.
    if len(letters) >= _MIN_LETTERS and 2 * len(letters.encode("ascii", "ignore")) < len(letters):
        return False
    if len(words) < _MIN_WORDS:
        return None
    return sum(word in _COMMON for word in words) >= _MIN_SHARE * len(words)
