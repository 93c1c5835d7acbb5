"""Measure a model's orders and confidence, through the public interface.

    python benchmarks/accuracy.py CORPORA [--model fast] [--only orders lengths] [--limit 1000]

Use `--split val` while tuning; the test splits are for reported figures only.
"""

import argparse
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from random import Random

from tables import table
from texts import Document, corpora_folder, documents, openings, spread

from naon import Orderer
from naon.corpus.passages import read_passages
from naon.evaluation.summary import Summary, cell, summarise
from naon.evaluation.trials import Prediction, Run, credit_twins
from naon.options import MAX_SENTENCES

BENCHMARKS = [f"benchmarks/{name}" for name in ("nips", "roc_cased", "sind")]
KINDS = [f"open/{name}" for name in ("recipes_wikibooks", "advice_stackexchange", "wikinews")]
# No calibration is fitted on these.
UNSEEN = ["benchmarks/nsf_standin", "open/advice_stackexchange", "open/recipes_pd"]


def sample(found: list[Document], limit: int | None) -> list[Document]:
    return Random(0).sample(found, limit) if limit and limit < len(found) else found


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
    sets: list[str],
    orderer: Orderer,
    corpora: Path,
    split: str,
    limit: int | None,
    most: int = MAX_SENTENCES,
) -> None:
    names = ["tau", "pmr", "calibration_error", "confidence_auroc"]
    rows = []
    for name in sets:
        found = [d for d in documents(corpora, name, split) if 1 < len(d) <= most]
        summary = measure(orderer, found := sample(found, limit))
        rows.append([name, f"{len(found):,}", *(cell(summary, figure) for figure in names)])
    table(f"Documents of up to {most} sentences", ["Set", "Documents", *names], rows)


def languages(orderer: Orderer, corpora: Path, split: str, limit: int | None) -> None:
    files = sorted(corpora.glob(f"languages/*/{split}.jsonl.xz"))
    orders([f"languages/{file.parent.name}" for file in files], orderer, corpora, split, limit)


def paragraphs(orderer: Orderer, corpora: Path, split: str, limit: int | None) -> None:
    """Five consecutive paragraphs of each article that has them, from a random place."""
    rng, found = Random(0), []
    for article in read_passages(str(corpora / f"open/long_wikipedia_core/{split}.jsonl.xz")):
        cuts = pairwise([*article.paragraphs, len(article.sentences)])
        units = [" ".join(article.sentences[start:end]) for start, end in cuts]
        if len(units) >= 5:
            found.append(units[(first := rng.randint(0, len(units) - 5)) : first + 5])
    found = sample(found, limit)
    row = [str(len(found)), cell(measure(orderer, found), "tau")]
    table("Five paragraphs of a Wikipedia article", ["Documents", "tau"], [row])


def lengths(orderer: Orderer, corpora: Path, split: str, limit: int | None) -> None:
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
        for name, every in sets.items()
        if (found := sample(every, limit))
    ]
    table("Length and unit", ["Input", "Documents", "tau"], rows)


def main() -> None:
    parts = {
        "orders": partial(orders, BENCHMARKS),
        "kinds": partial(orders, KINDS),
        "articles": partial(orders, ["open/long_wikipedia_core"]),
        "confidence": partial(orders, UNSEEN, most=10),
        "paragraphs": paragraphs,
        "languages": languages,
        "lengths": lengths,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--model", default="default")
    parser.add_argument("--device")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--limit", type=int, help="a random sample of a larger set")
    chosen = parser.parse_args()
    with Orderer.from_pretrained(chosen.model, device=chosen.device) as orderer:
        for name in chosen.only:
            parts[name](orderer, chosen.corpora, chosen.split, chosen.limit)


if __name__ == "__main__":
    main()
