"""The modules that Triton loads: the served ones, behind a check of whatever a client sent.

An index out of range on a GPU would break the CUDA context for every later request, so the
tensors are checked first, at the cost of one read from the device. The same read lets a joined
batch run in pieces of bounded size, each without its padding.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from naon.backends.batching import MAX_BATCH_PAIRS, round_up
from naon.config import ModelConfig
from naon.models.attention import masked
from naon_export.targets import ALWAYS_ALLOWED_LENGTH

# The decoder holds a few kilobytes for each pair of sentences.
MAX_SENTENCES = 1024
# The tokenizer leaves a sentence this many tokens, even past the document's budget.
_SHORTEST_CUT = 3


class Limits(NamedTuple):
    vocabulary: int
    sentence_tokens: int
    tokens: int
    sentences: int
    joined_pairs: int
    """Documents × sentences² in a joined batch, each of which takes 16 bytes of the answer."""
    piece_pairs: int


def limits_of(config: ModelConfig) -> Limits:
    return Limits(
        vocabulary=config.transformer.vocab_size,
        sentence_tokens=max(config.max_sentence_tokens, ALWAYS_ALLOWED_LENGTH),
        tokens=round_up(max(config.max_document_tokens, _SHORTEST_CUT * MAX_SENTENCES), 8),
        sentences=MAX_SENTENCES,
        joined_pairs=16 * MAX_SENTENCES**2,
        piece_pairs=MAX_BATCH_PAIRS,
    )


def checked_sizes(sentence_lengths: Tensor, also: Tensor, limits: Limits) -> list[list[int]]:
    """Each document's sentence count, its token count, and its value of `also`."""
    documents, n = sentence_lengths.size(0), sentence_lengths.size(1)
    if n > limits.sentences:
        raise ValueError(f"sentence_lengths is {n} wide; the limit is {limits.sentences}")
    if documents * n * n > limits.joined_pairs:
        raise ValueError(f"{documents} documents of {n} sentences are too many; send fewer")
    lengths = sentence_lengths.long()
    present = lengths > 0
    outside = ((lengths < 0) | (lengths > limits.sentence_tokens)).any(dim=1)
    gap = (present[:, 1:] & ~present[:, :-1]).any(dim=1) | ~present[:, 0]
    columns = [present.sum(dim=1), lengths.sum(dim=1), also.long(), outside.long(), gap.long()]
    found: list[list[int]] = torch.stack(columns).tolist()
    if max(found[3]) > 0:
        raise ValueError(f"sentence_lengths must lie from 0 to {limits.sentence_tokens}")
    if max(found[4]) > 0:
        raise ValueError("a row of sentence_lengths must hold lengths above 0, then only zeros")
    return found[:3]


def check_shape(name: str, tensor: Tensor, dimensions: int, documents: int) -> None:
    if tensor.dim() != dimensions or tensor.size(0) != documents:
        raise ValueError(f"{name} needs {dimensions} dimensions, and a row for each document")
    if tensor.numel() == 0:
        raise ValueError(f"{name} is empty")


def piece_size(documents: int, most: int) -> int:
    """Equal pieces of at most `most` documents, or of one."""
    pieces = (documents - 1) // max(most, 1) + 1
    return (documents - 1) // pieces + 1


def as_bytes(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).clone()


class _Guarded(nn.Module):
    fingerprint: Tensor
    limits: Limits

    def __init__(self, inner: nn.Module, limits: Limits, fingerprint: str) -> None:
        super().__init__()
        self.inner = inner
        self.limits = limits
        self.register_buffer("fingerprint", as_bytes(fingerprint.encode()))


class GuardedEncoder(_Guarded):
    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Sentence vectors, [documents, sentences, width], and the fingerprint for each."""
        limits, documents = self.limits, input_ids.size(0)
        check_shape("input_ids", input_ids, 2, documents)
        check_shape("sentence_lengths", sentence_lengths, 2, documents)
        if input_ids.size(1) > limits.tokens:
            raise ValueError(f"input_ids is {input_ids.size(1)} wide; the limit is {limits.tokens}")
        unknown = ((input_ids < 0) | (input_ids >= limits.vocabulary)).any(dim=1)
        counts, tokens, unknown_in = checked_sizes(sentence_lengths, unknown, limits)
        if max(unknown_in) > 0:
            raise ValueError(f"input_ids must lie from 0 to {limits.vocabulary - 1}")
        if max(tokens) > input_ids.size(1):
            raise ValueError("a row of sentence_lengths adds up to more than input_ids holds")
        budget = 2048 if input_ids.is_cpu else 32768
        most = min(budget // max(tokens), limits.piece_pairs // (max(counts) * max(counts)))
        step = piece_size(documents, most)
        pieces = []
        for start in range(0, documents, step):
            end = start + step
            # Kernels are cached by shape, so token counts stay multiples of 8.
            t, n = (max(tokens[start:end]) + 7) // 8 * 8, max(counts[start:end])
            ids, lengths = input_ids[start:end, :t], sentence_lengths[start:end, :n]
            vectors = self.inner(ids.contiguous(), lengths.contiguous())
            pieces.append(F.pad(vectors, [0, 0, 0, sentence_lengths.size(1) - n]))
        return torch.cat(pieces), self.fingerprint.repeat(documents, 1)


class GuardedDecoder(_Guarded):
    def __init__(self, inner: nn.Module, limits: Limits, fingerprint: str, width: int) -> None:
        super().__init__(inner, limits, fingerprint)
        self.width = width

    def forward(self, sentences: Tensor, sentence_lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Scores, [documents, 4, sentences, sentences], and the fingerprint for each."""
        documents = sentences.size(0)
        check_shape("sentences", sentences, 3, documents)
        check_shape("sentence_lengths", sentence_lengths, 2, documents)
        slots = sentence_lengths.size(1)
        # Vectors of one number are repeated, so that one warm-up suits versions of any width.
        if sentences.size(1) != slots or sentences.size(2) not in [1, self.width]:
            raise ValueError(f"sentences must have the shape [{documents}, {slots}, {self.width}]")
        unusable = ~sentences.isfinite().flatten(1).all(dim=1)
        counts, _, unusable_in = checked_sizes(sentence_lengths, unusable, self.limits)
        if max(unusable_in) > 0:
            raise ValueError("sentences holds NaN or infinity")
        step = piece_size(documents, self.limits.piece_pairs // (max(counts) * max(counts)))
        pieces = []
        for start in range(0, documents, step):
            end = start + step
            n = max(counts[start:end])
            vectors = sentences[start:end, :n].expand(-1, -1, self.width)
            scores = self.inner(vectors.contiguous(), sentence_lengths[start:end, :n])
            pieces.append(F.pad(scores, [0, slots - n, 0, slots - n], value=masked()))
        return torch.cat(pieces), self.fingerprint.repeat(documents, 1)


class ManifestModule(nn.Module):
    """Hands out the manifest. A model is the one thing that Triton serves for each version."""

    manifest: Tensor

    def __init__(self, manifest: bytes) -> None:
        super().__init__()
        self.register_buffer("manifest", as_bytes(manifest))

    def forward(self, format: Tensor) -> tuple[Tensor, Tensor]:
        """`format` is the newest that the client reads. One that is too old says so itself."""
        return self.manifest, torch.full([1], self.manifest.is_cpu, dtype=torch.bool)
