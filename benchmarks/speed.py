"""Time the whole job beside sentence encoders that only embed the same sentences.

    pip install onnx onnxruntime
    python benchmarks/speed.py CORPORA [--device cuda] [--only abstracts] [--no-triton]

Contenders take turns within each repeat, and the median counts. Use a quiet machine.
"""

import argparse
import statistics
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from peers import Embedder, int8_limit, onnx_int8, transformers_fp32
from tables import table
from texts import corpora_folder
from turns import medians
from workloads import WORKLOADS

from jobs import WholeJob, new_process
from naon.backends.local.cores import usable_cores
from naon.backends.local.cpu import cpu_has_vnni
from naon.engine import Engine
from naon.storage.folder import load_model
from naon.storage.locate import locate_model
from naon_export.serving import serve_model

IN_PROCESS, TRITON = "in process", "through Triton"
FP32, ONNX, LIMIT = "transformers fp32", "ONNX Runtime int8", "int8 limit"
BASES = {"fast": "sentence-transformers/all-MiniLM-L6-v2", "default": "facebook/bart-large-cnn"}


def race(model: str, chosen: argparse.Namespace, folder: Path, stack: ExitStack) -> None:
    config, base = load_model(locate_model(model)).network.config, BASES[model]
    on_cpu = chosen.device == "cpu"
    workers = chosen.cores if on_cpu else None
    engine = Engine(model, chosen.device, workers=workers)
    ours = {IN_PROCESS: WholeJob(engine)}
    if chosen.triton:
        ours[TRITON] = WholeJob(Engine(server=[stack.enter_context(serve_model(model)).grpc]))
    embeds = {FP32: transformers_fp32(base, chosen.device)}
    if on_cpu and model == "fast":
        embeds[ONNX] = onnx_int8(folder)
    batch = chosen.peer_batch or (32 if on_cpu else 512)
    peers = {
        name: Embedder(embed, base, config.max_sentence_tokens, workers or 2, batch)
        for name, embed in embeds.items()
    }
    count = chosen.documents if model == "fast" else max(1, chosen.documents // 3)
    rows = []
    for workload in (WORKLOADS[name](chosen.corpora, count, folder) for name in chosen.only):
        sentences = [sentence for document in workload.documents for sentence in document]
        tokens = sum(map(len, peers[FP32].tokens(sentences)))
        for peer in peers.values():
            peer.seconds(sentences[:64])
        latencies = {name: job.latency(workload) for name, job in ours.items()}
        contenders = {name: partial(job.seconds, workload) for name, job in ours.items()}
        contenders |= {name: partial(peer.seconds, sentences) for name, peer in peers.items()}
        if on_cpu and cpu_has_vnni():
            contenders[LIMIT] = lambda n=tokens: n / int8_limit(config.transformer, chosen.cores)
        seconds = medians(contenders, chosen.repeats)
        rows += [
            [
                workload.name,
                name,
                f"{len(workload.documents) / taken:,.1f}",
                f"{tokens / taken:,.0f}",
                f"{taken / seconds[IN_PROCESS]:.2f}",
                f"{1000 * latencies[name]:.0f}" if name in latencies else "",
            ]
            for name, taken in seconds.items()
        ]
    header = ["Input", "Run", "Documents/s", "Tokens/s", "Time ÷ in process", "One document, ms"]
    table(f"`{model}` beside {base}", header, rows)


def new_processes(chosen: argparse.Namespace, folder: Path) -> None:
    file = str(WORKLOADS["abstracts"](chosen.corpora, 30, folder).file)
    commands = {"naon --help": ["--help"]}
    for model in chosen.models:
        commands[f"naon order --model {model}"] = [
            *("order", file, "--model", model, "--device", chosen.device)
        ]
    rows = []
    for name, arguments in commands.items():
        seconds, peaks = zip(*(new_process(*arguments) for _ in range(chosen.repeats)), strict=True)
        rows.append([f"`{name}`", f"{statistics.median(seconds):.2f}", f"{max(peaks):.0f}"])
    table("A new process", ["Command", "First output, s", "Peak MiB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cores", type=int, default=usable_cores())
    parser.add_argument("--models", nargs="*", default=["fast", "default"])
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--documents", type=int, default=210, help="abstracts for fast")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-batch", type=int, help="sentences in a peer's batch")
    parser.add_argument("--triton", action=argparse.BooleanOptionalAction, default=True)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        new_processes(chosen, Path(scratch))
        for model in chosen.models:
            with ExitStack() as stack:
                race(model, chosen, Path(scratch), stack)


if __name__ == "__main__":
    main()
