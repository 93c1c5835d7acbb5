"""Compare sentence splitters on documents whose sentences are known.

    pip install sakurs nupunkt-rs icu4py pysbd
    python benchmarks/splitters.py CORPORA/open/*/val.jsonl.xz

Each document's sentences are joined and split again. A splitter that isn't installed is left out.
NAON guesses each document's language; the others use their English rules.
"""

import argparse
import textwrap
import time
from collections.abc import Callable, Iterable
from itertools import accumulate, islice, pairwise

from naon.corpus.passages import read_documents
from naon.text.language import space_between
from naon.text.splitting import split

Splitter = Callable[[str], Iterable[str]]


def naon() -> Splitter:
    return lambda text: [text[start:end] for start, end in split(text)]


def sentencex() -> Splitter:
    from sentencex import segment

    return lambda text: segment("en", text)


def sakurs() -> Splitter:
    from sakurs import load

    splitter = load("en", execution_mode="sequential")
    # It would open a string that names a file.
    return lambda text: splitter.split(text.encode())


def nupunkt_rs() -> Splitter:
    from nupunkt_rs import create_default_tokenizer

    return create_default_tokenizer().tokenize


def icu4py() -> Splitter:
    from icu4py.breakers import SentenceBreaker

    return lambda text: list(SentenceBreaker(text, "en@ss=standard"))


def pysbd() -> Splitter:
    from pysbd import Segmenter

    return Segmenter("en").segment


def joined(sentences: list[str]) -> str:
    return "".join(sentences[:1] + [space_between(a, b) + b for a, b in pairwise(sentences)])


def boundaries(sentences: Iterable[str]) -> set[int]:
    """Where one sentence gives way to the next, counting all characters but whitespace."""
    ends = set(accumulate(len("".join(sentence.split())) for sentence in sentences))
    return ends - {0, max(ends, default=0)}


def f1(found: list[Iterable[str]], documents: list[list[str]]) -> float:
    pairs = list(zip(map(boundaries, found), map(boundaries, documents), strict=True))
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare sentence splitters.")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--limit", type=int, default=200, help="documents from each file")
    args = parser.parse_args()
    documents = [s for path in args.files for _, s in islice(read_documents(path), args.limit)]
    plain = list(map(joined, documents))
    wrapped = [textwrap.fill(t, 72, break_long_words=False, break_on_hyphens=False) for t in plain]
    print(f"{len(documents)} documents, {sum(map(len, documents))} sentences\n")
    print("| Splitter | F1 | F1, hard-wrapped | F1, lower case | Million characters a CPU second |")
    print("|---|---|---|---|---|")
    for make in (naon, sentencex, sakurs, nupunkt_rs, icu4py, pysbd):
        try:
            splitter = make()
        except ImportError:
            continue
        splitter(plain[0])
        start = time.process_time()
        found = list(map(splitter, plain))
        rate = sum(map(len, plain)) / (time.process_time() - start) / 1e6
        others = [list(map(splitter, texts)) for texts in (wrapped, map(str.lower, plain))]
        scores = " | ".join(f"{f1(each, documents):.3f}" for each in (found, *others))
        print(f"| {make.__name__} | {scores} | {rate:.3g} |")


if __name__ == "__main__":
    main()
