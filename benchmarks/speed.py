"""The whole job on one core, and `fast` beside an encoder that only embeds the same sentences.

    pip install onnx onnxruntime
    python benchmarks/speed.py CORPORA [--models fast] [--repeats 9]

Contenders take turns within each repeat, and the median of their CPU times counts.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from peers import Embedder
from tables import table
from texts import corpora_folder
from turns import medians
from workloads import WORKLOADS, Workload

from jobs import WholeJob, new_process
from naon.engine import Engine


def cpu_seconds(job: WholeJob, workload: Workload) -> float:
    job.seconds(workload)
    return job.cpu_seconds


def rows(model: str, chosen: argparse.Namespace, folder: Path) -> Iterator[list[str]]:
    # The others are over ten times as slow, and have no peer to take turns with.
    count, repeats = (chosen.documents, chosen.repeats) if model == "fast" else (16, 1)
    one = WORKLOADS["abstracts"](chosen.corpora, 1, folder)
    first, peak = new_process("order", str(one.file), "--model", model, "--device", "cpu")
    job = WholeJob(Engine(model, "cpu", workers=1))
    job.seconds(one)
    peer = Embedder(job.manifest, folder) if model == "fast" else None
    for name in chosen.only:
        workload = WORKLOADS[name](chosen.corpora, count // (1 + (name == "pages")), folder)
        runs = {"ours": partial(cpu_seconds, job, workload)}
        if peer:
            runs["peer"] = partial(peer.cpu_seconds, list(chain(*workload.documents)))
        seconds = medians(runs, repeats)
        tokens = job.manifest.sentence_tokenizer().encode(workload.documents)
        yield [
            f"`{model}`",
            f"`{workload.command}` on {name}",
            f"{len(workload.documents) / seconds['ours']:,.1f}",
            f"{sum(document.length for document in tokens) / seconds['ours']:,.0f}",
            f"{seconds['peer'] / seconds['ours']:.2f}" if peer else "",
            *([f"{first:.1f}", f"{peak:,.0f}"] if name == "abstracts" else ["", ""]),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--models", nargs="+", default=["fast", "default"])
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=["abstracts", "pages"])
    parser.add_argument("--documents", type=int, default=210, help="abstracts for fast")
    parser.add_argument("--repeats", type=int, default=3)
    chosen = parser.parse_args()
    header = ["Model", "Job", "Documents a CPU second", "Tokens a CPU second"]
    header += ["Speed ÷ embedding", "First output, s", "Peak MiB"]
    with tempfile.TemporaryDirectory() as scratch:
        found = (row for model in chosen.models for row in rows(model, chosen, Path(scratch)))
        table("The whole job", header, found)


if __name__ == "__main__":
    main()
