"""What a repository's models are called, and what crosses the wire. Export writes to this too."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import Batch, round_up
from naon.backends.protocol import BatchError
from naon.errors import NaonError, UsageError
from naon.manifest import Manifest

FORMAT = 1
"""Of a repository's layout and tensors."""
LATEST_MANIFEST = 3
"""The newest format of a manifest. Each has added fields, which older manifests simply lack."""
JSON_SIZE = "Inference-Header-Content-Length"
"""The HTTP header that says where a body's JSON ends and its binary tensors begin."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_PART_OF_A_MODEL = re.compile(r"(.*)(_encoder|_decoder|_manifest|_text|_v\d+)")

Tensors = Mapping[str, NDArray[Any]]
MANIFEST_INPUTS: Tensors = {"format": np.array([LATEST_MANIFEST], np.int32)}
MANIFEST_OUTPUTS = ["manifest__0", "on_cpu__1"]


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(f'"{name}" is no model name; use letters, digits, "_", "-" and "."')
    if found := _PART_OF_A_MODEL.fullmatch(name):
        raise UsageError(
            f'a name that ends in "{found[2]}" is kept for a part of a model; '
            f'use "{found[1]}" or another'
        )


def parse_model(text: str) -> tuple[str, int | None]:
    """`NAME` or `NAME:VERSION`."""
    name, colon, version = text.partition(":")
    check_name(name)
    if colon and not re.fullmatch(r"[1-9][0-9]{0,17}", version):
        raise UsageError(f'the server model is "{text}"; write NAME or NAME:VERSION, as naon:2')
    return name, int(version) if colon else None


def pinned_ensemble(name: str, version: int) -> str:
    """An ensemble's steps name one version of each model, so each version has its own."""
    return f"{name}_v{version}"


def bucket(size: int, steps: int) -> int:
    """Round up to one of `steps` sizes in each doubling, all multiples of 8."""
    return round_up(size, max(8, 2 ** size.bit_length() // (2 * steps)))


@dataclass(frozen=True)
class Reference:
    """One document's tensors, and the scores that it got at export."""

    input_ids: list[int]
    sentence_lengths: list[int]
    scores: list[list[list[float]]]


@dataclass(frozen=True)
class Export:
    """One version of a model in a repository, as its manifest model describes it."""

    manifest: Manifest
    version: int
    target: str
    precision: str
    torch: str
    """The release that wrote the TorchScript."""
    instances: int
    """How many batches the encoder runs at once."""
    max_tokens: int
    max_sentences: int
    references: list[Reference]
    tolerance: float
    """How far a probability may lie from a reference's."""

    def to_bytes(self) -> bytes:
        fields = {"format": LATEST_MANIFEST} | asdict(self)
        return gzip.compress(json.dumps(fields).encode(), 6, mtime=0)

    @classmethod
    def from_bytes(cls, packed: bytes, source: str) -> "Export":
        try:
            fields = dict(json.loads(gzip.decompress(packed)))
            if (found := fields.pop("format")) > LATEST_MANIFEST:
                raise NaonError(
                    f"{source} has repository format {found}, and this release reads format "
                    f"{LATEST_MANIFEST}; upgrade naon"
                )
            fields["manifest"] = Manifest.from_dict(fields["manifest"])
            fields["references"] = [Reference(**one) for one in fields["references"]]
            return cls(**fields)
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
            raise NaonError(
                f"{source} sent a manifest that this release can't read; "
                "upgrade naon, or export the model again"
            ) from error

    def inputs(self, batch: Batch) -> Tensors:
        """A batch in one of a few shapes, since Triton joins only requests of equal shape.

        The server drops this padding before it computes.
        """
        tokens, sentences = batch.input_ids.shape[1], batch.sentence_lengths.shape[1]
        if sentences > self.max_sentences or tokens > self.max_tokens:
            raise BatchError(
                f"a server takes at most {self.max_sentences} sentences and {self.max_tokens} "
                "tokens in a document; run it in process"
            )
        more_tokens = min(bucket(tokens, 4), self.max_tokens) - tokens
        more_sentences = min(bucket(sentences, 2), self.max_sentences) - sentences
        return {
            "input_ids": np.pad(batch.input_ids, [(0, 0), (0, more_tokens)]),
            "sentence_lengths": np.pad(batch.sentence_lengths, [(0, 0), (0, more_sentences)]),
        }


def read_manifest(outputs: Tensors, source: str) -> tuple[Export, bool]:
    """The manifest model's answer → the export, and whether it runs on a CPU."""
    packed, on_cpu = (outputs[name] for name in MANIFEST_OUTPUTS)
    return Export.from_bytes(packed.tobytes(), source), bool(on_cpu[0])


def batch_tokens(on_cpu: bool) -> int:
    """For one request. A CPU is quickest on what fits its cache; a GPU needs far more."""
    return 1536 if on_cpu else 16384


def requests_in_flight(export: Export) -> int:
    """Enough to keep a server busy."""
    if export.target == "cpu":
        # While requests of unequal shapes wait, Triton's batcher spins, on the model's cores.
        return export.instances + export.instances // 4 + 1
    # One request runs on each instance, one waits for it, and a few are on their way.
    return 2 * export.instances + 2


def read_fingerprint(outputs: Tensors) -> str:
    return outputs["fingerprint"][0].tobytes().decode(errors="replace")
