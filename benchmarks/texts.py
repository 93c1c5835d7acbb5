"""Test documents made from the corpora: long ones, thinned ones, and damaged ones."""

from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from random import Random

from naon.corpus.passages import read_documents

Document = list[str]
# The open corpora whose ids say which passages come from one text.
CONTINUOUS = ("wikipedia", "fiction_pd", "fairytaleqa", "openstax", "storybooks", "wikinews")
# Model-written stand-ins for a web page's navigation.
MENU = [
    "Home",
    "About us",
    "Contact",
    "Log in",
    "Sign up",
    "Privacy policy",
    "Terms of service",
    "Search",
    "Careers",
    "Blog",
    "FAQ",
    "Shopping cart",
    "Site map",
    "Back to top",
    "Subscribe to our newsletter",
    "Cookie settings",
    "Read more",
    "Share this page",
    "Next page",
    "Help centre",
    "Our products",
    "Skip to content",
    "All rights reserved",
]


def documents(corpora: Path, name: str, split: str) -> list[Document]:
    return [found for _, found in read_documents(str(corpora / name / f"{split}.jsonl.xz"))]


def texts(corpora: Path, name: str, split: str) -> Iterator[list[Document]]:
    """Each text's passages, in order. The corpora leave some passages out."""
    passages = read_documents(str(corpora / "open" / name / f"{split}.jsonl.xz"))
    for _, group in groupby(passages, key=lambda passage: passage[0].rpartition("-")[0]):
        yield [sentences for _, sentences in group]


def spread(corpora: Path, split: str, sentences: int, count: int) -> list[list[Document]]:
    """Up to `count` texts at least this long, with each corpus taking its turn."""
    long = [
        [text for text in texts(corpora, name, split) if sum(map(len, text)) >= sentences]
        for name in CONTINUOUS
    ]
    turns = ((turn, text) for found in long for turn, text in enumerate(found))
    return [text for _, text in sorted(turns, key=lambda pair: pair[0])][:count]


def openings(corpora: Path, split: str, sentences: int, count: int) -> list[Document]:
    return [list(chain(*text))[:sentences] for text in spread(corpora, split, sentences, count)]


def _reordered(parts: list[Document], rng: Random) -> Document:
    while (moved := rng.sample(parts, len(parts))) == parts:
        pass
    return list(chain(*moved))


def damaged(clean: list[Document], seed: int = 0) -> dict[str, list[Document]]:
    """For each kind of damage, one damaged document for each clean one, of the same length."""
    rng, n = Random(seed), len(clean[0])

    def swapped(document: Document) -> Document:
        k = rng.randrange(n - 1)
        return [*document[:k], document[k + 1], document[k], *document[k + 2 :]]

    def spliced(document: Document) -> Document:
        others = rng.sample([other for other in clean if other is not document], n // 4 - 1)
        sources = enumerate([document, *others])
        return [sentence for k, source in sources for sentence in source[4 * k : 4 * k + 4]]

    kinds = {
        "shuffled": lambda d: _reordered([[sentence] for sentence in d], rng),
        "blocks of three shuffled": lambda d: _reordered(
            [d[k : k + 3] for k in range(0, n, 3)], rng
        ),
        "one neighbouring pair swapped": swapped,
        "spliced from another text every four sentences": spliced,
        "every third sentence said twice": lambda d: [d[k - (k + 1) // 4] for k in range(n)],
        "a list of unrelated sentences": lambda _: [rng.choice(d) for d in rng.sample(clean, n)],
        "a menu": lambda _: rng.sample(MENU, n),
    }
    return {kind: list(map(damage, clean)) for kind, damage in kinds.items()}
