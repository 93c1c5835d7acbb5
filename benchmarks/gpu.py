"""On a GPU: documents a second, fused attention against a dense bias, and fp16's headroom.

    python benchmarks/gpu.py CORPORA [--models default fast] [--documents 2000]

Contenders take turns, and the median counts. `--device cpu` only shows that the script runs.
"""

import argparse
import os
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import chain, cycle, islice
from unittest.mock import patch

import torch
from tables import table
from texts import corpora_folder
from turns import medians

from naon import Orderer
from naon.backends.batching import group_by_length, pad
from naon.backends.local.backend import LocalBackend
from naon.backends.local.kernels import kernel_environment
from naon.backends.local.precision import served_modules
from naon.corpus.passages import read_documents
from naon.engine import Engine
from naon.models.attention import sentence_attention
from naon.models.quick_attention import fused_attention
from naon.storage.folder import load_model
from naon.storage.locate import locate_model

KINDS = {
    "stories": "benchmarks/roc",
    "abstracts": "open/arxiv_cs",
    "articles": "open/long_wikipedia_core",
    "software manuals": "open/howto_software",
}
# Text that is far from prose, and so may drive activations highest.
ODD = [["." * 300, "-" * 200, ""], ["a " * 90] * 40, ["1234567890" * 20, "数据 😀 ∑∫√" * 9, "\n"]]
ATTENTIONS = {
    "fused": fused_attention,
    "dense": lambda q, k, v, layout, across: sentence_attention(q, k, v, layout.sentence, across),
}


class Subject:
    def __init__(self, name: str, chosen: argparse.Namespace) -> None:
        model = load_model(locate_model(name), to_run=True)
        self.name, self.manifest, self.device = name, model.manifest, torch.device(chosen.device)
        self.modules = [module.to(self.device) for module in served_modules(model, "fp16", 4)]
        self.backend = LocalBackend(self.forward, model.manifest, self.device, 2, "fp16")
        self._tokenizer = model.manifest.sentence_tokenizer()

    @torch.inference_mode()
    def forward(self, input_ids: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        encoder, decoder = self.modules
        return decoder(encoder(input_ids, lengths), lengths)

    def batches(self, documents: list[list[str]]) -> list[list[torch.Tensor]]:
        tokens = self._tokenizer.encode(documents)
        groups = group_by_length(tokens, self.backend.batch_tokens)
        padded = (pad([tokens[index] for index in group]) for group in groups)
        return [[torch.from_numpy(a).to(self.device) for a in vars(b).values()] for b in padded]

    def seconds(self, batches: list[list[torch.Tensor]], attention: str = "fused") -> float:
        with patch("naon.models.transformer.quick_attention", ATTENTIONS[attention]):
            started = time.perf_counter()
            # Reading the last answer waits for the device.
            [self.forward(*batch) for batch in batches][-1].cpu()
            return time.perf_counter() - started

    def peak_mib(self, batch: list[torch.Tensor], attention: str) -> float:
        """Beyond the weights."""
        if self.device.type != "cuda":
            return torch.nan
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        self.seconds([batch], attention)
        return (torch.cuda.max_memory_allocated() - before) / 2**20


def largest_activation(subject: Subject, documents: list[list[str]]) -> list[list[str]]:
    """Of what enters or leaves any layer. An overflow shows as inf or nan."""
    seen = defaultdict(list)

    def record(name: str, _: object, inputs: tuple, output: torch.Tensor) -> None:
        seen[name] += [x.abs().max().float() for x in (*inputs, output) if x.is_floating_point()]

    with ExitStack() as hooks:
        for name, part in chain.from_iterable(one.named_modules() for one in subject.modules):
            if isinstance(part, torch.nn.Linear | torch.nn.LayerNorm):
                hooks.enter_context(part.register_forward_hook(partial(record, name)))
        subject.seconds(subject.batches(documents))
    largest = torch.stack([torch.stack(found).max() for found in seen.values()])
    size, where = float(largest.max()), list(seen)[largest.argmax()]
    share = size / torch.finfo(torch.float16).max
    return [[subject.name, f"{len(documents):,}", f"{size:,.0f}", f"{share:.1%}", where]]


def attention_rows(subject: Subject, inputs: dict, repeats: int) -> list[list[str]]:
    rows = []
    for kind, documents in inputs.items():
        batch = max(subject.batches(documents), key=lambda tensors: tensors[0].numel())
        peaks = [subject.peak_mib(batch, name) for name in ATTENTIONS]
        runs = {name: partial(subject.seconds, [batch], name) for name in ATTENTIONS}
        times = [1000 * taken for taken in medians(runs, repeats).values()]
        shape = "{} × {}, {}".format(*batch[0].shape, batch[1].size(1))
        rows.append([subject.name, kind, shape, *(f"{x:,.1f}" for x in times + peaks)])
    return rows


def rate_rows(subject: Subject, inputs: dict, count: int) -> list[list[str]]:
    rows, orderer = [], Orderer(Engine(backend=subject.backend))
    for kind in ("abstracts", "stories"):
        documents = list(islice(cycle(inputs[kind]), count))
        batches = subject.batches(documents)
        alone = min(subject.seconds(batches) for _ in range(2))
        list(orderer.order_many(documents[: count // 20 + 1]))
        started = time.perf_counter()
        list(orderer.order_many(documents))
        whole = time.perf_counter() - started
        rows.append([subject.name, kind, f"{count / whole:,.0f}", f"{count / alone:,.0f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--models", nargs="+", default=["default", "fast"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=5)
    chosen = parser.parse_args()
    os.environ.update(kernel_environment())
    inputs = {}
    for kind, folder in KINDS.items():
        found = read_documents(str(chosen.corpora / folder / "val.jsonl.xz"))
        inputs[kind] = [sentences[:256] for _, sentences in islice(found, chosen.documents // 2)]
    sample = [document for found in inputs.values() for document in found[:100]] + ODD
    sentences = cycle(chain.from_iterable(inputs["abstracts"]))
    shapes = {
        kind: list(islice(cycle(inputs[kind]), chosen.documents // 2))
        for kind in ("stories", "abstracts")
    }
    for n in (40, 256):
        count = max(1, chosen.documents // (2 * n))
        shapes[f"{n} sentences"] = [list(islice(sentences, n)) for _ in range(count)]
    subjects = [Subject(name, chosen) for name in chosen.models]
    print(chosen.device == "cuda" and torch.cuda.get_device_name(), "torch", torch.__version__)
    for title, header, measure in [
        (
            "The largest activation in fp16",
            ["Documents", "Largest", "Share of the range", "At"],
            partial(largest_activation, documents=sample),
        ),
        (
            "One batch through the whole model",
            ["Input", "Documents × tokens, sentences"]
            + [f"{name}, {unit}" for unit in ("ms", "MiB") for name in ATTENTIONS],
            partial(attention_rows, inputs=shapes, repeats=chosen.repeats),
        ),
        (
            "Documents a second",
            ["Input", "`order_many`", "The model alone"],
            partial(rate_rows, inputs=inputs, count=chosen.documents),
        ),
    ]:
        table(title, ["Model", *header], (row for one in subjects for row in measure(one)))


if __name__ == "__main__":
    main()
