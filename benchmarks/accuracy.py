"""Measure a model's orders, confidence and score, through the public interface.

    python benchmarks/accuracy.py CORPORA [--model fast] [--only orders lengths score]

Use `--split val` while tuning; the test splits are for reported figures only.
"""

import argparse
import time
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from random import Random

import numpy as np
from scipy.stats import mannwhitneyu
from tables import table
from texts import Document, damaged, documents, openings, spread

from naon import Orderer
from naon.corpus.passages import read_passages
from naon.evaluation.summary import Summary, cell, summarise
from naon.evaluation.trials import Prediction, Run, credit_twins
from naon.options import MAX_SENTENCES

BENCHMARKS = [f"benchmarks/{name}" for name in ("nips", "roc_cased", "sind", "nsf_standin")]
KINDS = [
    f"open/{name}"
    for name in ("recipes_wikibooks", "advice_stackexchange", "wikinews", "long_wikipedia_core")
]
# No calibration is fitted on these.
UNSEEN = ["benchmarks/nsf_standin", "open/advice_stackexchange", "open/recipes_pd"]


def measure(orderer: Orderer, truths: list[Document]) -> Summary:
    rng = Random(0)
    shuffles = [rng.sample(range(len(truth)), len(truth)) for truth in truths]
    shown = ([t[k] for k in shuffle] for t, shuffle in zip(truths, shuffles, strict=True))
    started = time.perf_counter()
    results = list(orderer.order_many(shown))
    seconds = time.perf_counter() - started
    predictions = [
        Prediction(
            "",
            credit_twins([shuffle[index] for index in result.order], truth),
            confidence=result.confidence,
            truncated=result.truncated,
        )
        for truth, shuffle, result in zip(truths, shuffles, results, strict=True)
    ]
    return summarise(Run("", predictions, seconds))


def orders(
    sets: list[str], orderer: Orderer, corpora: Path, split: str, most: int = MAX_SENTENCES
) -> None:
    names = ["tau", "pmr", "calibration_error", "confidence_auroc"]
    rows = []
    for name in sets:
        found = [d for d in documents(corpora, name, split) if 1 < len(d) <= most]
        summary = measure(orderer, found)
        rows.append([name, f"{len(found):,}", *(cell(summary, figure) for figure in names)])
    table(f"Documents of up to {most} sentences", ["Set", "Documents", *names], rows)


def languages(orderer: Orderer, corpora: Path, split: str) -> None:
    files = sorted(corpora.glob(f"languages/*/{split}.jsonl.xz"))
    orders([f"languages/{file.parent.name}" for file in files], orderer, corpora, split)


def paragraphs(orderer: Orderer, corpora: Path, split: str) -> None:
    """Five consecutive paragraphs of each article that has them, from a random place."""
    rng, found = Random(0), []
    for article in read_passages(str(corpora / f"open/long_wikipedia_core/{split}.jsonl.xz")):
        cuts = pairwise([*article.paragraphs, len(article.sentences)])
        units = [" ".join(article.sentences[start:end]) for start, end in cuts]
        if len(units) >= 5:
            found.append(units[(first := rng.randint(0, len(units) - 5)) : first + 5])
    row = [str(len(found)), cell(measure(orderer, found), "tau")]
    table("Five paragraphs of a Wikipedia article", ["Documents", "tau"], [row])


def lengths(orderer: Orderer, corpora: Path, split: str) -> None:
    rng = Random(0)
    sets = {
        f"{n} sentences": openings(corpora, split, n, max(6, 800 // n))
        for n in (4, 8, 16, 32, 64, 128, 256)
    }
    sets["5 sentences drawn from 20"] = [
        [text[k] for k in sorted(rng.sample(range(20), 5))]
        for text in openings(corpora, split, 20, 150)
    ]
    sets["4 passages"] = [
        [" ".join(passage) for passage in text[:4]]
        for text in spread(corpora, split, 16, 150)
        if len(text) >= 4
    ]
    rows = [
        [name, str(len(found)), cell(measure(orderer, found), "tau")]
        for name, found in sets.items()
        if found
    ]
    table("Length and unit", ["Input", "Documents", "tau"], rows)


def score(orderer: Orderer, corpora: Path, split: str) -> None:
    def scores(found: list[Document]) -> np.ndarray:
        return np.array([result.score for result in orderer.score_many(found)])

    clean = openings(corpora, split, 12, 150)
    own = scores(clean)
    rows = [["clean", f"{np.median(own):.2f}", "", ""]]
    results = {kind: list(orderer.score_many(found)) for kind, found in damaged(clean).items()}
    for kind, scored in results.items():
        other = np.array([result.score for result in scored])
        auroc = mannwhitneyu(own, other).statistic / (len(own) * len(other))
        rows.append(
            [kind, f"{np.median(other):.2f}", f"{np.mean(own > other):.1%}", f"{auroc:.2f}"]
        )
    table(f"{len(clean)} texts of 12 sentences", ["Text", "Median", "Clean wins", "AUROC"], rows)
    spliced = results["spliced from another text every four sentences"]
    seams = np.mean([result.weakest % 4 == 0 for result in spliced])
    print(f"`weakest` is at a seam in {seams:.0%} of the spliced texts.\n")

    books = [
        list(chain(*documents(corpora, f"open/{name}", split)))[:600]
        for name in ("fairytaleqa", "fiction_pd", "openstax")
    ]
    rows = []
    for n in (5, 20, 200):
        found = scores([book[k : k + n] for book in books for k in range(0, 600, n)])
        rows.append([str(n), str(len(found)), f"{np.median(found):.3f}"])
    table("The same 1,800 sentences, cut to length", ["Sentences", "Documents", "Median"], rows)


def main() -> None:
    parts = {
        "orders": partial(orders, BENCHMARKS),
        "kinds": partial(orders, KINDS),
        "confidence": partial(orders, UNSEEN, most=10),
        "paragraphs": paragraphs,
        "languages": languages,
        "lengths": lengths,
        "score": score,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--device")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args()
    with Orderer.from_pretrained(chosen.model, device=chosen.device) as orderer:
        for name in chosen.only:
            parts[name](orderer, chosen.corpora, chosen.split)


if __name__ == "__main__":
    main()
