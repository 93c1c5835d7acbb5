"""Measure `stitch` on real PDFs, and on the open corpora typeset in columns.

    apt-get download texlive-{publishers,latex-base}-doc r-cran-{rcpp,lme4,vcd,multcomp,partykit}
    apt-get download r-cran-{colorspace,zoo,sandwich,strucchange,party,coin,kernlab,pscl,flexmix}
    for package in *.deb; do dpkg-deb -x $package DEBIAN; done
    python benchmarks/stitching.py CORPORA DEBIAN [--split val] [--trials 30] [--only joins]

It needs `pdftotext`, from poppler-utils. The weights in `naon/stitching` were chosen on `val`.
"""

import argparse
import gzip
import json
import lzma
import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from pathlib import Path
from statistics import mean

from tables import table
from texts import corpora_folder
from typesetting import SIZE, Line, body_lines, columns_of, pdf_of

from naon import Orderer
from naon.corpus.pdf import text_blocks
from naon.text.blocks import Block

CORPORA = ("long_wikipedia_core", "long_blog_18f", "long_memoir_fiction")
PDFS = {
    "val": "Rcpp-introduction Rcpp-attributes Rcpp-modules Rcpp-package Rcpp-extending ltnews28 "
    "ltnews29 ltnews30 ltnews31 ltnews32 l3news09 aguplus elstest-5p apssamp ieeepes_doc imac "
    "tubguide apsguide4-2",
    "test": "Rcpp-sugar Rcpp-FAQ ltnews33 ltnews34 ltnews35 ltnews36 l3news12 mnras_guide ltubguid "
    "sample-sigconf asmejour-template JACoW_LaTeX_A4 quantum-template aipguide4-2 elbioimp",
}
# Statistics papers in one column, whose pages stand for columns.
PAPERS = {
    "val": "sandwich sandwich-OOP zoo kernlab flexmix-intro strucchange-intro countreg party MOB "
    "coin LegoCondInf MAXtest",
    "test": "lmer Theory strucplot generalsiminf ctree mob constparty hcl-colors",
}
MOST_DOCUMENTS, MOST_TRIALS = 20, 100

Trial = tuple[list[str], list[int | None]]
"""Some pieces as given, and the true position of each."""


@dataclass
class Paper:
    pdf: bytes
    sentences: list[str]
    """Of its source."""
    lines: list[str]
    """Of its body, in order."""
    columns: list[str]
    typeset: list[list[Line]] | None = None


def _body(pdf: bytes) -> list[Block]:
    """The paragraphs in the usual type. TeX and `pdf_of` draw them in reading order."""
    blocks = text_blocks(pdf)
    ((usual, _),) = Counter(round(b.box.size, 1) for b in blocks for _ in b.split()).most_common(1)
    return [
        block
        for block in blocks
        if abs(block.box.size - usual) < 0.15
        and len(re.findall(r"\b[a-z]{2,}[ ,.\n]", block)) > max(4, len(block.split()) / 2)
        and not re.match(r"\s*(Fig|Table|FIG|TABLE)\S* \w+[:.]", block)
    ]


def _pages(pdf: bytes) -> Iterator[Trial]:
    """Each page's blocks, in order. Only the paragraphs of its body have a true position."""
    body = {block.box: index for index, block in enumerate(_body(pdf))}
    for _, own in groupby(text_blocks(pdf), lambda block: block.box.page):
        blocks = list(own)
        yield blocks, [body.get(block.box) for block in blocks]


def real(folder: Path, names: str, across: int) -> Iterator[Paper]:
    """`across` is how many columns a page has."""
    for name in names.split():
        pdf, source = (_read(folder, name + suffix) for suffix in (".pdf", ".tex"))
        body, blocks = _body(pdf), text_blocks(pdf)
        left, right = min(b.box.left for b in body), max(b.box.right for b in body)
        middle = left + (right - left) / across + 10 * (across == 1)
        top, bottom = min(b.box.top for b in body), max(b.box.bottom for b in body)
        inside = [b for b in blocks if top - 1 <= b.box.top and b.box.bottom <= bottom + 1]
        sides = groupby(inside, lambda b, middle=middle: (b.box.page, b.box.left > middle - 5))
        columns = [text for _, own in sides if len(text := "\n".join(own)) > 500]
        lines = [line.strip() for block in body for line in block.splitlines()]
        yield Paper(pdf, _plain_sentences(source.decode("latin-1")), lines, columns)


def _read(folder: Path, name: str) -> bytes:
    path = min(folder.rglob(f"{name}*"), default=None)
    data = path.read_bytes() if path else b""
    return gzip.decompress(data) if path and path.suffix == ".gz" else data


def _plain_sentences(tex: str) -> list[str]:
    """Those with no markup, which must be in the PDF letter for letter."""
    tex = re.sub(r"(?s)\\begin\{verbatim\}.*?\\end\{verbatim\}|(?<!\\)%[^\n]*", "%", tex)
    paragraphs = (" ".join(text.split()) for text in re.split(r"\n\s*\n", tex))
    pattern = r"(?:^|(?<=[a-z]{3}\. ))[A-Z](?:[A-Za-z0-9,;() ]|-(?!-)){40,}\.(?= [A-Z]|$)"
    return list(dict.fromkeys(found for text in paragraphs for found in re.findall(pattern, text)))


def typeset(corpora: Path, split: str) -> Iterator[Paper]:
    chance = random.Random(0)
    for name in CORPORA:
        with lzma.open(corpora / "open" / name / f"{split}.jsonl.xz") as file:
            records = [json.loads(line) for line in file]
        others = [
            text
            for r in records
            for text in r["sentences"]
            if re.fullmatch(r"[A-Z][ -~]{40,140}", text)
        ]
        # The PDF's font has only these characters.
        records = [r for r in records if not re.search("[^ -\xff‘’“”–—…]", "".join(r["sentences"]))]
        records.sort(key=lambda record: -len("".join(record["sentences"])))
        for record in records[:MOST_DOCUMENTS]:
            lines = body_lines(record["sentences"], record["paragraphs"], chance)
            columns = columns_of(lines, others, chance)
            pdf, texts = pdf_of(columns, False), [_text(column) for column in columns]
            sentences = [" ".join(text.split()) for text in record["sentences"]]
            yield Paper(pdf, sentences, [x.text for x in lines], texts, columns)


def _text(lines: list[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _cut(lines: list, chance: random.Random) -> list[list]:
    """Into blocks of 3 to 8 lines."""
    ends = [0]
    while (end := ends[-1] + chance.randint(3, 8)) <= len(lines):
        ends.append(end)
    return [lines[start:end] for start, end in pairwise(ends)]


def _sorted_down(page: Trial) -> Trial:
    order = sorted(range(len(page[0])), key=lambda index: page[0][index].box.top)
    return [page[0][index] for index in order], [page[1][index] for index in order]


def _rising(places: list[int | None]) -> bool:
    return all(a < b for a, b in pairwise(place for place in places if place is not None))


def trials(papers: list[Paper]) -> dict[str, list[Trial]]:
    chance = random.Random(0)

    def some(found: list) -> list:
        return chance.sample(found, min(len(found), MOST_TRIALS))

    def sixes(texts: list[list[str]], step: int) -> list[list[str]]:
        return some([own[at : at + 6] for own in texts for at in range(0, len(own) - 5, step)])

    def given(pieces: list[str], order: list[int]) -> Trial:
        return [pieces[index] for index in order], order

    blocks = sixes([list(map("\n".join, _cut(paper.lines, chance))) for paper in papers], 6)
    columns = sixes([paper.columns for paper in papers], 2)
    pages = [page for paper in papers for page in _pages(paper.pdf)]
    pages = some([page for page in pages if not _rising(_sorted_down(page)[1])])
    across = list(map(_sorted_down, pages))
    return {
        "Six shuffled blocks": [given(six, chance.sample(range(6), 6)) for six in blocks],
        "Six shuffled columns": [given(six, chance.sample(range(6), 6)) for six in columns],
        "Blocks in order": [(six, list(range(6))) for six in blocks],
        "Columns in order": [(six, list(range(6))) for six in columns],
        "A page's blocks in order": [(list(map(str, p)), order) for p, order in pages],
        "Sorted down the page, with boxes": across,
        "Sorted down the page, text only": [(list(map(str, p)), order) for p, order in across],
    }


def pieces(orderer: Orderer, sets: dict[str, list[Paper]], most: int) -> None:
    rows = []
    for name, papers in sets.items():
        for kind, cases in trials(papers).items():
            # A whole page without boxes takes long.
            cases = cases[: most // 2 if "page" in kind and "boxes" not in kind else most]
            if len(cases) < 5:
                continue
            results = orderer.stitch_many([given for given, _ in cases])
            found = [
                [true[i] for i in result.order if true[i] is not None]
                for (_, true), result in zip(cases, results, strict=True)
            ]
            neighbours = mean(b == a + 1 for order in found for a, b in pairwise(order))
            right = mean(map(_rising, found))
            rows.append([name, kind, str(len(cases)), f"{neighbours:.1%}", f"{right:.1%}"])
    table("Order", ["Text", "Pieces", "Trials", "True neighbours", "All in order"], rows)


def joins(orderer: Orderer, sets: dict[str, list[Paper]], most: int) -> None:
    chance, right = random.Random(0), Counter()
    for paper in sets["Typeset"]:
        blocks = _cut([line for line in chain(*paper.typeset) if line.size == SIZE], chance)
        texts = list(map(_text, blocks))
        # A page for each block holds the order fixed, so that only the joins are measured.
        found = orderer.stitch(
            texts, boxes=[[page, 0, 0, 1, 1] for page in range(len(texts))]
        ).joins
        for index, (before, after) in enumerate(pairwise(texts)):
            goes_on, stopped = blocks[index][-1].goes_on, re.search(r"[.!?][\"'”’)]*$", before)
            right["Breaks"] += 1
            right["stitch"] += (found[index] > 0.5) == goes_on
            right["No stop, or a small letter"] += (not stopped or after[0].islower()) == goes_on
            right["A small letter"] += after[0].islower() == goes_on
    count = right.pop("Breaks")
    rows = [[method, f"{hits / count:.1%}"] for method, hits in right.items()]
    table(f"Whether a sentence goes on, at {count} breaks", ["Method", "Right"], rows)


def _flat(text: str) -> str:
    return " ".join(
        re.sub(r"(?<=\w)-\n(?=[a-z])", "", text).replace("ﬁ", "fi").replace("ﬂ", "fl").split()
    )


def pdfs(orderer: Orderer, sets: dict[str, list[Paper]], most: int) -> None:
    """The other two have the hyphens at their lines' ends taken out, as their users would."""
    some = sets["Typeset"][:: 120 // most or 1]
    files = {
        "Guides": [(paper, paper.pdf) for paper in sets["Guides"] if paper.sentences],
        "Typeset": [(paper, paper.pdf) for paper in some],
        "Typeset, drawn across": [(paper, pdf_of(paper.typeset, True)) for paper in some],
    }
    methods = {
        "pdftotext": lambda pdf: subprocess.check_output(
            ["pdftotext", "-", "-"], input=pdf
        ).decode(),
        "The extractor's order": lambda pdf: "\n".join(text_blocks(pdf)),
        "stitch": lambda pdf: orderer.stitch(text_blocks(pdf)).text,
    }
    rows = []
    for name, papers in files.items():
        for method, extract in methods.items():
            places = []
            for paper, pdf in papers:
                text = _flat(extract(pdf))
                places.append([text.find(sentence) for sentence in paper.sentences])
            whole = [place >= 0 for own in places for place in own]
            ordered = mean(a < b for own in places for a, b in pairwise(p for p in own if p >= 0))
            rows.append([name, method, str(len(whole)), f"{mean(whole):.1%}", f"{ordered:.1%}"])
    header = ["PDFs", "Method", "Sentences", "Whole", "In order"]
    table("The source's sentences in the output", header, rows)


def main() -> None:
    measures = {measure.__name__: measure for measure in (pieces, joins, pdfs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("debian", type=Path)
    parser.add_argument("--split", choices=list(PDFS), default="test")
    parser.add_argument("--only", nargs="+", choices=list(measures), default=list(measures))
    parser.add_argument("--trials", type=int, default=MOST_TRIALS, help="of each kind")
    chosen = parser.parse_args()
    sets = {
        "Guides": list(real(chosen.debian, PDFS[chosen.split], 2)),
        "Papers": list(real(chosen.debian, PAPERS[chosen.split], 1)),
        "Typeset": list(typeset(chosen.corpora, chosen.split)),
    }
    with Orderer.from_pretrained() as orderer:
        for name in chosen.only:
            measures[name](orderer, sets, chosen.trials)


if __name__ == "__main__":
    main()
