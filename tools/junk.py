"""Text that isn't prose, made by rule out of the words of text that is."""

import re
from random import Random

Texts = list[list[str]]
_MONTHS = ("Jan", "February", "Mar", "April", "May", "June", "Aug", "September", "Nov", "December")


def _words(texts: Texts, rng: Random) -> list[str]:
    return re.findall(r"\w{4,12}", " ".join(rng.choice(texts)[:8])) or ["item"]


def _date(rng: Random) -> str:
    day, month, year = rng.randint(1, 28), rng.choice(_MONTHS), rng.randint(1995, 2030)
    clock = f"{rng.randrange(24):02}:{rng.randrange(60):02}"
    return rng.choice(
        [f"{month} {day}, {year}", f"{day} {month} {year} {clock}", f"{day}/3/{year}"]
    )


def heading(sentence: str, rng: Random) -> str:
    words = sentence.split()[:-1][: rng.randint(1, 9)] or [sentence[: rng.randint(2, 8)]]
    style = rng.choices([str, str.title, str.upper], [6, 3, 1])[0]
    return style(" ".join(words).rstrip(",.;:"))


def menu(texts: Texts, rng: Random) -> list[str]:
    words, style = _words(texts, rng), rng.choice([str.title, str.capitalize, str.upper, str.lower])
    end = rng.choices(["", ".", " »"], [8, 1, 1])[0]
    return [style(" ".join(rng.choices(words, k=rng.choice([1, 1, 2, 3])))) + end for _ in range(8)]


def headlines(texts: Texts, rng: Random) -> list[str]:
    style, lines = rng.choice([str, str, str.title]), []
    for _ in range(8):
        words = rng.choice(rng.choice(texts)).split()[:-1][: rng.randint(5, 14)]
        line = style(" ".join(words).rstrip(",.;:")) + rng.choices(["", "?"], [12, 1])[0]
        others = [_date(rng), rng.choice(menu(texts, rng))]
        lines.append(line if len(words) > 2 and rng.random() < 0.7 else rng.choice(others))
    return lines


def keywords(texts: Texts, rng: Random) -> list[str]:
    words, gap = _words(texts, rng), rng.choice([", ", ", ", " ", " | ", " - "])
    style, end = rng.choice([str, str.lower, str.capitalize, str.title]), rng.choice(["", "."])

    def phrase() -> str:
        return " ".join(rng.choices(words, k=rng.randint(1, 3)))

    return [style(gap.join(phrase() for _ in range(rng.randint(3, 12)))) + end for _ in range(8)]


def log(texts: Texts, rng: Random) -> list[str]:
    words, story = _words(texts, rng), rng.choice(texts)
    forms = [
        "{stamp} {level} [{word}] {message}",
        "[{stamp}] {level}: {message}.",
        "{date} {word}[{number}]: {message}",
        '192.0.2.{number} - - [{stamp}] "GET /{word}/{other}.html HTTP/1.1" 200 {number}',
        "{level} {word}.{other}: {message} ({number} ms)",
        "{word} {other} | {number} | {date} | ${number}.99",
        "{number}, {word}, {other}, {stamp}",
    ]
    form, day = (
        rng.choice(forms),
        f"20{rng.randint(10, 29)}-0{rng.randint(1, 9)}-1{rng.randrange(9)}",
    )
    return [
        form.format(
            stamp=f"{day} {rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}",
            date=_date(rng),
            level=rng.choice(["INFO", "INFO", "WARN", "ERROR", "debug"]),
            word=rng.choice(words),
            other=rng.choice(words),
            number=rng.randrange(250),
            message=" ".join(rng.choice(story).split()[: rng.randint(2, 7)])[:60],
        )
        for _ in range(8)
    ]


MAKERS = (menu, menu, headlines, headlines, headlines, keywords, log)


def stuffed(sentences: list[str], rng: Random) -> list[str]:
    """A few phrases, pushed into every sentence."""
    words = _words([sentences], rng)
    phrases = [" ".join(rng.choices(words, k=rng.randint(2, 3))) for _ in range(rng.randint(1, 3))]
    lines = []
    for sentence in sentences:
        parts = sentence.split()
        parts = parts[:-1][: rng.randint(3, 14)] + parts[-1:]
        for _ in range(rng.randint(1, 4)):
            parts.insert(rng.randrange(len(parts) or 1), rng.choice(phrases))
        lines.append(" ".join(parts))
    return lines


def echoed(earlier: str, sentence: str, rng: Random) -> str | None:
    """`sentence`, with part of it replaced by a stretch of `earlier`."""
    said, own = earlier.split(), sentence.split()
    if len(said) < 8 or len(own) < 4:
        return None
    size = min(len(said), rng.choice([4, 4, 5, 5, 6, 7, 8, 10, 13, 18]))
    start, kept = rng.randint(0, len(said) - size), rng.randint(1, min(len(own) - 1, 3 * size))
    stretch = said[start : start + size]
    if start + size == len(said):
        return " ".join(own[:kept] + stretch)
    head = rng.randrange(kept) if start else 0
    return " ".join(own[:head] + stretch + own[head - kept :])
