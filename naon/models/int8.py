"""int8 inference on x86 CPUs: swaps the linear layers of a Transformer's blocks.

Activations are scaled by ranges measured after training, never by their batch, so a document's
result doesn't depend on its neighbours.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from naon.models.transformer import FeedForward, Layer

# How far uneven input channels are evened out, at the cost of less even weights.
SMOOTHING = 0.75
# Spare feed-forward channels, which carry what the largest ones exceed their ceiling by.
SPARE_CHANNELS = 64
_GELU_LOWEST = -0.17


def _largest(weight: Tensor, dim: int) -> Tensor:
    """`abs` would copy the weights."""
    return torch.maximum(weight.amax(dim), -weight.amin(dim))


class Int8Product(nn.Module):
    """(uint8 codes - centre) × weights + bias, in one oneDNN call. It uses `weight` up."""

    def __init__(self, weight: Tensor, bias: Tensor, centre: float, bits: int) -> None:
        super().__init__()
        step = _largest(weight, 1).clamp(min=1e-12) / (2 ** (bits - 1) - 1)
        codes = weight.div_(step[:, None]).round_()
        self.pack(codes.to(torch.int8), step, bias - centre * step * codes.sum(dim=1))

    def pack(self, codes: Tensor, step: Tensor, bias: Tensor) -> None:
        self.packed = torch.ops.onednn.qlinear_prepack(codes, [1024, codes.size(1)])
        self.step = step
        self.zero = torch.zeros_like(step, dtype=torch.int32)
        self.bias = bias

    def forward(
        self,
        codes: Tensor,
        dtype: torch.dtype | None,
        activation: str = "none",
        out_step: float = 1.0,
        out_zero: int = 0,
    ) -> Tensor:
        """Without a `dtype` the result is codes again, by `out_step` and `out_zero`."""
        return torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, 0, self.packed, self.step, self.zero, self.bias,
            out_step, out_zero, dtype, activation, [], "none" if activation == "gelu" else "",
        )  # fmt: skip


class Int8Linear(nn.Module):
    """A linear layer whose input has a step and a zero for each channel."""

    def __init__(
        self, weight: Tensor, bias: Tensor, span: Tensor, dtype: torch.dtype, bits: int
    ) -> None:
        super().__init__()
        low, high = span
        width = 1.1 * (high - low).clamp(min=1e-3)
        step = width**SMOOTHING / _largest(weight, 0).clamp(min=1e-3) ** (1 - SMOOTHING)
        step *= (width / step).max() / 255
        middle = (low + high) / 2
        self.gain = 1 / step
        # The half makes the cast, which truncates, round.
        self.offset = 128.5 - middle / step
        self.product = Int8Product(weight * step, bias + weight @ middle, 128, bits)
        self.dtype = dtype

    def codes(self, hidden: Tensor) -> Tensor:
        # int16 holds 128 times the range, and is quicker to clamp. Going straight to uint8 is slow.
        scaled = torch.addcmul(self.offset, hidden, self.gain).to(torch.int16)
        return scaled.clamp_(0, 255).to(torch.uint8)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.product(self.codes(hidden), self.dtype)


class Int8FeedForward(nn.Module):
    """GELU runs inside the first product and hands codes straight to the second.

    Those codes share one step, which a few huge channels would make too coarse. So all channels
    saturate at a ceiling, and copies of the huge ones, lowered by the ceiling, carry the rest.
    """

    def __init__(self, ffn: FeedForward, span: Tensor, inner_span: Tensor, bits: int) -> None:
        super().__init__()
        highest = inner_span[1]
        levels = torch.arange(1, SPARE_CHANNELS + 1)
        needs, places = (highest[:, None] / levels).flatten().topk(SPARE_CHANNELS + 1)
        # Below 4, GELU is too far from straight for the copies to add up.
        ceiling = max(float(needs[-1]), 4.0)
        copied, level = places[:-1] // SPARE_CHANNELS, levels[places[:-1] % SPARE_CHANNELS]
        self.step = (ceiling - _GELU_LOWEST) / 255
        self.zero = round(-_GELU_LOWEST / self.step)
        ceiling = (255 - self.zero) * self.step
        up = torch.cat([ffn.up.weight, ffn.up.weight[copied]])
        up_bias = torch.cat([ffn.up.bias, ffn.up.bias[copied] - level * ceiling])
        down = torch.cat([ffn.down.weight, ffn.down.weight[:, copied]], dim=1).mul_(self.step)
        self.up = Int8Linear(up, up_bias, span, torch.float32, bits)
        self.down = Int8Product(down, ffn.down.bias, self.zero, bits)

    def forward(self, hidden: Tensor) -> Tensor:
        codes = self.up.product(self.up.codes(hidden), None, "gelu", self.step, self.zero)
        return self.down(codes, torch.float32)


def layers_of(encoder: nn.Module) -> dict[str, Layer]:
    return {name: part for name, part in encoder.named_modules() if isinstance(part, Layer)}


@contextmanager
def recording_ranges(encoder: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Gives what `to_int8` needs, filled as the encoder runs: [2, channels] of lows and highs."""
    ranges: dict[str, Tensor] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].detach().flatten(0, -2)
        seen = torch.stack([rows.amin(dim=0), rows.amax(dim=0)]).float().cpu()
        seen = torch.cat([seen, ranges.get(name, seen)])
        ranges[name] = torch.stack([seen.amin(dim=0), seen.amax(dim=0)])

    hooks = [
        module.register_forward_pre_hook(partial(record, f"{name}.{part}"))
        for name, layer in layers_of(encoder).items()
        for part, module in layer.named_modules()
        if isinstance(module, nn.Linear)
    ]
    try:
        yield ranges
    finally:
        for hook in hooks:
            hook.remove()


@torch.no_grad()
def to_int8(
    name: str, layer: Layer, ranges: dict[str, Tensor], attention: torch.dtype, bits: int
) -> None:
    """Swap the parts of an fp32 layer in place, for ones with weights of `bits` bits.

    Attention will compute in `attention`.
    """
    qkv, out = layer.qkv, layer.out
    spans = [ranges[f"{name}.{part}"] for part in ("qkv", "out", "ffn.up", "ffn.down")]
    layer.add_module("qkv", Int8Linear(qkv.weight, qkv.bias, spans[0], attention, bits))
    layer.add_module("out", Int8Linear(out.weight, out.bias, spans[1], torch.float32, bits))
    layer.add_module("ffn", Int8FeedForward(layer.ffn, spans[2], spans[3], bits))
