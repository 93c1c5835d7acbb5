"""Weights rounded to a few bits each, so that models fit in the package.

A matrix is cut into groups of 64 weights. A group keeps its lowest value and its step in fp16,
and each weight keeps its number of steps. Those codes are split into planes of 4, 2 and 1 bits
(or one of 8), so that unpacking is a few shifts.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from naon.models.adapters import merged_linear

GROUP = 64
Packed = dict[str, Tensor]


def packable(weight: Tensor) -> bool:
    return weight.dim() == 2 and weight.size(1) % GROUP == 0 and weight.numel() >= 4096


def pack(weight: Tensor, bits: int) -> Packed:
    """The tensors that stand for one matrix. Packing what `unpack` gave changes nothing."""
    groups, top = weight.float().unflatten(1, (-1, GROUP)), 2**bits - 1
    low, high = groups.amin(dim=2, keepdim=True), groups.amax(dim=2, keepdim=True)
    low = low.half()
    step = ((high - low.float()) / top).clamp(min=1e-6).half()
    codes = ((groups - low.float()) / step.float()).round_().clamp_(0, top)
    return {"low": low, "step": step} | planes(codes.to(torch.uint8).flatten(1), bits)


def planes(codes: Tensor, bits: int) -> Packed:
    packed = {}
    for size in (8, 4, 2, 1):
        if bits & size:
            slices = (codes & (2**size - 1)).chunk(8 // size, dim=1)
            shifted = [part << (size * place) for place, part in enumerate(slices)]
            packed[f"plane{size}"] = torch.stack(shifted).sum(dim=0, dtype=torch.uint8)
            codes = codes >> size
    return packed


def unpack(packed: Packed) -> Tensor:
    rows, groups, _ = packed["low"].shape
    weight = torch.empty(rows, groups, GROUP)
    for part, codes in _unpacked_codes(packed):
        step, low = packed["step"][part].float(), packed["low"][part].float()
        weight[part].copy_(codes).mul_(step).add_(low)
    return weight.flatten(1)


class PackedEmbedding(nn.Module):
    """Looks rows up as `unpack` would give them, from a quarter of the memory."""

    codes: Tensor
    low: Tensor
    step: Tensor

    def __init__(self, runs: list[Packed]) -> None:
        super().__init__()
        for name in ("low", "step"):
            whole = torch.cat([packed[name] for packed in runs]).float()
            self.register_buffer(name, whole, persistent=False)
        codes = torch.empty(*self.low.shape[:2], GROUP, dtype=torch.uint8)
        for packed, rows in zip(runs, codes.split([len(p["low"]) for p in runs]), strict=True):
            for part, unpacked in _unpacked_codes(packed):
                rows[part] = unpacked
        self.register_buffer("codes", codes, persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        flat = ids.flatten()
        rows = self.codes.index_select(0, flat).float()
        rows.mul_(self.step.index_select(0, flat)).add_(self.low.index_select(0, flat))
        return rows.flatten(1).unflatten(0, ids.shape)

    def unpacked(self) -> nn.Embedding:
        return nn.Embedding.from_pretrained(self(torch.arange(len(self.codes))))


class PackedLinear(nn.Module):
    """Stands for an `AdaptedLinear` until it is merged, in a seventh of the memory."""

    def __init__(self, adapted: nn.Module, packed: Packed) -> None:
        super().__init__()
        self.bias, self.adapter_in = adapted.bias, adapted.adapter_in
        self.adapter_out = adapted.adapter_out
        # A function, so that a copy of the module shares the tensors.
        self._frozen = lambda: unpack(packed)

    def merged(self) -> nn.Linear:
        return merged_linear(self, self._frozen())


def _unpacked_codes(packed: Packed) -> Iterator[tuple[slice, Tensor]]:
    """Runs of rows that fit the processor's cache, and their codes: [rows, groups, GROUP]."""
    rows, groups, _ = packed["low"].shape
    at_once = max(1, 4096 // groups)
    for first in range(0, rows, at_once):
        part, codes, done = slice(first, first + at_once), torch.empty(0), 0
        for size in (8, 4, 2, 1):
            if (plane := packed.get(f"plane{size}")) is not None:
                slices = [(plane[part] >> shift) & (2**size - 1) for shift in range(0, 8, size)]
                own = torch.cat(slices, dim=1)
                codes = codes | (own << done) if done else own
                done += size
        yield part, codes.view(-1, groups, GROUP)
