"""Which language a text is in, and whether its script puts spaces between sentences."""

import re

import eldc

from naon.errors import UsageError, option

eldc.init()
# An instance of our own, since the caller's program may change the module's settings.
_DETECTOR = eldc.instance()

# sentencex has rules for Burmese and Kazakh, which the detector doesn't know.
LANGUAGES = tuple(sorted({*eldc.LANGUAGES, "kk", "my"}))

_SAMPLE_CHARACTERS = 400
# In UTF-8, so that fewer letters are enough in scripts where each says more.
_MIN_LETTER_BYTES = 60
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
# Han, kana and their punctuation. Korean has spaces, and Thai has them between sentences.
_UNSPACED = "[\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]"
_HAS_UNSPACED = re.compile(_UNSPACED)
_ENDS_UNSPACED = re.compile(rf"{_UNSPACED}(?:[\"”’…)]|\[\w+\])*$")
_END_CHARACTERS = 32


def check_language(code: str | None) -> None:
    if code is not None and code not in LANGUAGES:
        raise UsageError(
            f"{option('language')} is {code!r}; leave it out, or choose from {', '.join(LANGUAGES)}"
        )


def guess_language(text: str) -> str | None:
    """The ISO 639-1 code for the start of `text`, or None when the detector isn't sure."""
    sample = text[:_SAMPLE_CHARACTERS]
    if not sample.isprintable():
        sample = _UNREADABLE.sub(" ", sample)
    guess = _DETECTOR.detect_details(sample)
    # Unsure between neighbours, such as Russian and Bulgarian, it is still sure it isn't English.
    foreign = guess.language != "und" and not sample.isascii() and "en" not in guess.scores
    return guess.language if guess.reliable or foreign else None


def is_english(text: str) -> bool | None:
    """A guess that is safe to warn by, or None when `text` is too short to tell."""
    letters = "".join(filter(str.isalpha, text[:_SAMPLE_CHARACTERS]))
    language = guess_language(text) if len(letters.encode()) >= _MIN_LETTER_BYTES else None
    return None if language is None else language == "en"


def space_between(before: str, after: str) -> str:
    """What goes between two sentences: a space, or nothing in Chinese and Japanese."""
    unspaced = _ENDS_UNSPACED.search(before[-_END_CHARACTERS:]) and _HAS_UNSPACED.search(after)
    return "" if unspaced else " "
