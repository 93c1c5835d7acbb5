"""Sound texts, and copies with one fault, for fitting and measuring `repair` and `insert`."""

import json
import lzma
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from random import Random
from typing import Any

from naon.text.document import Content, Document, read_content
from naon.text.layout import Exchange, can_move, with_exchanges

# How many documents to take from each corpus, at a `share` of 1.
PARAGRAPHS = {
    "acl_anthology": 60, "advice_stackexchange": 90, "arxiv_cs": 60, "everyday_moral_stories": 40,
    "fairytaleqa": 60, "fiction_pd": 100, "howto_gnome": 20, "howto_lab_protocols": 40,
    "howto_software": 40, "howto_survival": 40, "medquad": 60, "openstax": 120,
    "recipes_wikibooks": 220, "storybooks": 60, "wikinews": 150, "wikipedia": 400,
}  # fmt: skip
ARTICLES = {
    "long_blog_18f": 20, "long_memoir_fiction": 15, "long_wikipedia_core": 25,
    "web_digitalgov": 35, "web_engineering": 45, "web_manuals": 30, "plots_squality": 10,
}  # fmt: skip


@dataclass(frozen=True)
class Case:
    source: str
    """A corpus, or "markdown"."""
    fault: str
    """One of "none", "inside" its paragraph, "across" paragraphs, and a whole "paragraph"."""
    content: Content
    mend: tuple[int, int, int] | None = None
    """The bounds of the move that undoes the fault."""

    @property
    def is_markdown(self) -> bool:
        return self.source == "markdown" and isinstance(self.content, str)

    def read(self) -> Document["Case"]:
        return read_content(self.content, self, "sentence", None, "en", self.is_markdown)


def _records(corpora: Path, name: str, split: str, share: float) -> list[dict[str, Any]]:
    with lzma.open(corpora / "open" / name / f"{split}.jsonl.xz") as file:
        records = list(map(json.loads, file))
    count = min((PARAGRAPHS | ARTICLES)[name], len(records))
    first = split == "test" and name in PARAGRAPHS
    return (records if first else Random(0).sample(records, count))[: round(share * count)]


def paragraphs(corpora: Path, markdown: Path, split: str, share: float) -> Iterator[Case]:
    """Each alone, and then with a sentence moved. Markdown gives one or more from each file."""
    rng = Random(3)
    found = [
        (name, one["sentences"])
        for name in PARAGRAPHS
        for one in _records(corpora, name, split, share)
    ]
    for file in sorted(markdown.glob("*.md")):
        read = Case("markdown", "none", file.read_text(encoding="utf-8")).read()
        own = [read.sentences[g.start : g.end] for g in read.paragraphs if g.kind == "prose"]
        own = [sentences for sentences in own if len(sentences) > 1]
        found += [
            ("markdown", sentences) for sentences in rng.sample(own, min(ceil(3 * share), len(own)))
        ]
    for name, sentences in found:
        yield Case(name, "none", sentences)
        source, target = rng.sample(range(len(sentences)), 2)
        moved = list(sentences)
        moved.insert(target, moved.pop(source))
        mend = (source, target, target + 1) if source < target else (target, target + 1, source + 1)
        yield Case(name, "inside", moved, mend)


def files(corpora: Path, markdown: Path, split: str, share: float) -> Iterator[Case]:
    """The Markdown files of a folder, and articles as plain text."""
    rng = Random(2)
    texts = [("markdown", f.read_text(encoding="utf-8")) for f in sorted(markdown.glob("*.md"))]
    for name in ARTICLES:
        for record in _records(corpora, name, split, share):
            starts, sentences = record.get("paragraphs") or [0], record["sentences"]
            own = (sentences[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True))
            texts.append((name, "\n\n".join(map(" ".join, own))))
    for count, (name, text) in enumerate(texts):
        yield (sound := Case(name, "none", text))
        document = sound.read()
        for fault in ("inside", "across", "paragraph")[
            : 3 if name == "markdown" or count % 2 else 1
        ]:
            case = _damaged(document, fault, rng)
            if case and len(case.read().sentences) == len(document.sentences):
                yield case


def _damaged(document: Document[Case], fault: str, rng: Random) -> Case | None:
    prose = [group for group in document.paragraphs if group.kind == "prose"]
    for _ in range(30 if prose else 0):
        (home,) = rng.choices(prose, [group.end - group.start for group in prose])
        start = rng.randrange(home.start, home.end)
        others = [group for group in prose if group.section == home.section and group != home]
        fewest = {"inside": 3, "across": 2, "paragraph": 1}[fault]
        if home.end - home.start < fewest or not (others or fault == "inside"):
            continue
        there, end = home if fault == "inside" else rng.choice(others), start + 1
        place = rng.randint(there.start, there.end)
        if fault == "paragraph":
            start, end, place = home.start, home.end, rng.choice([there.start, there.end])
        if start <= place <= end or (fault == "across" and home.start <= place <= home.end):
            continue
        a, b, c = sorted((start, end, place))
        move = Exchange(a, b, c, place > there.start, place < start)
        if can_move(document, move) and (text := with_exchanges(document, [move])):
            return Case(document.tag.source, fault, text, (a, a + c - b, c))
    return None
