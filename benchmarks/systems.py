"""Time the systems against each other on NIPS, at the sizes of the recipe `nips-small`.

    python benchmarks/systems.py CORPORA [--systems naon b-aon b-tsort] [--precision fp32]

Apart from `default` and `fast` they are untrained, since weights hardly change how much a network
computes. They take turns within each repeat, and the median counts. Use a quiet machine.
"""

import argparse
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from tables import table
from texts import Document, corpora_folder, documents
from turns import medians

from naon import Orderer
from naon.backends.local.backend import LocalBackend
from naon.backends.local.precision import choose_precision
from naon.engine import Engine
from naon.evaluation.comparing import settings_for
from naon.storage.folder import Model, load_model
from naon.storage.locate import PACKAGED_NAMES, locate_model
from naon.training.base import starting_model
from naon.training.finishing import int8_ranges
from naon.training.recipes import RECIPES

SHARED = RECIPES["nips-small"]
ENTRIES = [
    *("naon", "naon-ne", f"naon-joint={SHARED.base}", "naon-ro", "naon-bart", "re-bart"),
    *("berson", "b-tsort", "l-tsort", "aon", "b-aon", "default", "fast"),
]


def model_for(entry: str, sample: list[Document]) -> Model:
    """`sample` gives an untrained model the ranges that int8 needs."""
    if entry in PACKAGED_NAMES:
        return load_model(locate_model(entry), to_run=True)
    model = starting_model(settings_for(entry, SHARED, None))
    model.network.eval()
    return replace(model, ranges=int8_ranges(model, sample))


def batched(orderer: Orderer, found: list[Document]) -> float:
    started = time.perf_counter()
    for _ in orderer.order_many(found):
        pass
    return (time.perf_counter() - started) / len(found)


def singly(orderer: Orderer, found: list[Document]) -> float:
    return sum(batched(orderer, [document]) for document in found) / len(found)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument(
        "--systems", nargs="+", default=ENTRIES, help="NAME, NAME=BASE or a packaged model"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--documents", type=int, default=96)
    parser.add_argument("--repeats", type=int, default=3)
    chosen = parser.parse_args()
    found = documents(chosen.corpora, "benchmarks/nips", "test")[: chosen.documents]
    few = found[: max(1, len(found) // 8)]
    with ExitStack() as stack:
        orderers, precisions = {}, {}
        for entry in chosen.systems:
            model = model_for(entry, few)
            precisions[entry] = choose_precision(model, chosen.device, chosen.precision)
            opener = partial(LocalBackend.of, model, chosen.device, None, precisions[entry])
            orderers[entry] = orderer = stack.enter_context(Orderer(Engine(backend=opener())))
            singly(orderer, [found[0][:2]])
        rates, waits = (
            medians({name: partial(run, o, some) for name, o in orderers.items()}, chosen.repeats)
            for run, some in ((batched, found), (singly, few))
        )
    first = chosen.systems[0]
    rows = [
        [
            f"`{entry.partition('=')[0]}`",
            precisions[entry],
            f"{1 / rates[entry]:,.1f}",
            f"{rates[entry] / rates[first]:.2f}",
            f"{1000 * waits[entry]:.0f}",
            f"{waits[entry] / waits[first]:.2f}",
        ]
        for entry in chosen.systems
    ]
    ratio = f"Time ÷ {rows[0][0]}"
    header = ["System", "Precision", "Documents/s", ratio, "One document, ms", ratio]
    table(f"{len(found)} NIPS abstracts", header, rows)


if __name__ == "__main__":
    main()
