"""Fit the judge that tells prose from menus, lists, logs and repetition.

    python tools/fit_prose.py CORPORA MANUALS prose.json

MANUALS is one folder with these Debian packages unpacked: python3.11-doc, apache2-doc,
postgresql-doc-15, git-doc, sqlite3-doc, and debian-reference in en, de, fr, es, ja and zh-cn.
Prose is their paragraphs and the open corpora; the rest is their navigation and code, and `junk`.

The judge reads only text, so all models share it. Its weights go under "prose" in `fast`'s
calibration, from which `fit_score.py` and `naon train` copy them.
"""

import argparse
import json
from pathlib import Path
from random import Random

import numpy as np
from bs4 import BeautifulSoup

from junk import MAKERS, echoed, heading, stuffed
from naon.corpus.passages import read_passages
from naon.scoring.cues import prose_cues, words_of
from naon.scoring.judges import PROSE, WINDOW_SENTENCES, in_context
from naon.text.splitting import split
from naon.text.tokenizing import normalise
from naon.training.augment import Example, restyled
from naon.training.judging import fit_judge, rounded

WINDOWS = 16_000
PAGES = 500
PASSAGES_A_FILE = 400
# A heading among paragraphs.
HEADING = 0.9

Lines = list[tuple[str, float]]
"""Each with how likely it is to be prose."""


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in split(text)]


def read_manuals(folder: Path, rng: Random) -> tuple[list[list[str]], list[list[str]]]:
    """Each page's paragraphs; and its navigation, its tables and its code."""
    pages = [page for page in sorted(folder.rglob("*.html")) if not page.is_symlink()]
    prose, other = [], []
    for page in rng.sample([page for page in pages if page.stat().st_size < 80_000], PAGES):
        soup = BeautifulSoup(page.read_bytes(), "html.parser")
        paragraphs = [" ".join(found.get_text().split()) for found in soup("p")]
        prose.append(
            sentences("\n\n".join(p for p in paragraphs if len(p) > 80 and p[-1] in ".。"))
        )
        other.append(sentences("\n".join(found.get_text() for found in soup("pre"))))
        for found in soup(["p", "pre", "script", "style", "dd", "blockquote"]):
            found.extract()
        lines = (" ".join(line.split()) for line in soup.stripped_strings)
        other += [sentences("\n".join(line for line in lines if len(line) < 70))] * 2
    return [p for p in prose if len(p) > 1], [p for p in other if len(p) > 3]


def read_corpora(corpora: Path, kind: str, rng: Random) -> list[list[str]]:
    texts = []
    for path in sorted(corpora.glob(f"{kind}/*/train.jsonl.xz")):
        found = [p.sentences for p in read_passages(str(path)) if len(p.sentences) > 1]
        texts += rng.choices(found, k=PASSAGES_A_FILE * (4 if "news" in str(path) else 1))
    return texts


def window(text: list[str], rng: Random) -> list[str]:
    size = rng.choice([2, 3, 4, 5, 6, 7, *[WINDOW_SENTENCES] * 4])
    start = rng.randint(0, max(0, len(text) - size))
    return text[start : start + size]


def mixed(prose: Lines, junk: Lines, rng: Random) -> Lines:
    """Articles hold lists and credits, so these count as prose by the share of it around them."""
    lines = prose[: rng.randint(1, 6)]
    junk, place = junk[: rng.randint(1, WINDOW_SENTENCES - len(lines))], rng.randint(0, len(lines))
    for line in junk:
        lines.insert(rng.randint(0, len(lines)) if place == 1 else place, line)
    share = sum(len(line) * label for line, label in lines) / sum(len(line) for line, _ in lines)
    return [(line, max(label, share)) for line, label in lines]


def example(texts: list[list[str]], furniture: list[list[str]], rng: Random) -> Lines:
    def junk() -> Lines:
        lines = rng.choice(furniture) if rng.random() < 0.45 else rng.choice(MAKERS)(texts, rng)
        return [(line, 0.0) for line in window(lines, rng)]

    own = window(rng.choice(texts), rng)
    labels = [1.0] * len(own)
    kinds = {"prose": 28, "headed": 8, "echo": 20, "stuffed": 5, "junk": 25, "both": 14}
    (kind,) = rng.choices(list(kinds), list(kinds.values()))
    if kind == "junk":
        return junk()
    if kind == "stuffed":
        own, labels = stuffed(own, rng), [0.0] * len(own)
    if kind == "echo":
        for place in sorted(rng.sample(range(1, len(own)), rng.randint(1, max(1, len(own) // 2)))):
            if echo := echoed(rng.choice(own[:place]), own[place], rng):
                own[place], labels[place] = echo, 0.0
    if kind == "headed" and len(own) > 3:
        for place in rng.sample(range(len(own)), rng.choice([1, 1, 2])):
            own[place], labels[place] = heading(own[place], rng), HEADING
    if kind == "headed" and rng.random() < 0.5:
        place = rng.randrange(len(own))
        own[place] = heading(own[place], rng) + ":"
    lines = list(zip(restyled(Example(own), rng).sentences, labels, strict=True))
    if kind == "both":
        return mixed(lines, junk(), rng)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "manuals", "out"):
        parser.add_argument(name, type=Path)
    arguments, rng = parser.parse_args(), Random(0)
    paragraphs, furniture = read_manuals(arguments.manuals, rng)
    english, others = (read_corpora(arguments.corpora, k, rng) for k in ("open", "languages"))
    texts = english + others + 4 * paragraphs
    inputs, targets = [], []
    for _ in range(WINDOWS):
        lines, labels = zip(*example(texts, furniture, rng), strict=True)
        lines = list(map(normalise, lines))
        inputs.append(in_context(prose_cues(lines, words_of(lines))[None])[0, 1:])
        targets += labels[1:]
    truth = np.array(targets)[:, None]
    weights = fit_judge(PROSE, np.concatenate(inputs), truth, np.ones_like(truth), None, 5.0)
    arguments.out.write_text(json.dumps(rounded(weights)))


if __name__ == "__main__":
    main()
