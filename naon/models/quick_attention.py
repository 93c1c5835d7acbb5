"""`sentence_attention` as it is run: the same results, in less time and linear memory."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from naon.models.attention import attend, masked, outside_bias, sentence_attention


class Layout(NamedTuple):
    """Where a batch's sentences lie."""

    sentence: Tensor
    """[batch, tokens]: each token's sentence, or -1 for padding."""
    slots: int
    """No row has more sentences. Reading that from `sentence` would stall a GPU."""


def quick_attention(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, across: Tensor
) -> Tensor:
    if not query.is_cpu:
        return fused_attention(query, key, value, layout, across)
    if query.requires_grad or across.requires_grad:
        return sentence_attention(query, key, value, layout.sentence, across)
    if query.dtype == torch.bfloat16:
        attended = _bf16_attention(query, key, value, layout, across)
        if attended is not None:
            return attended
    return _tiled_attention(query, key, value, layout, across)


def _with_bias_channels(
    query: Tensor, key: Tensor, layout: Layout, across: Tensor
) -> tuple[Tensor, Tensor]:
    """Queries and keys whose products include the bias, by a channel for each sentence and padding.

    A key marks its own sentence's channel, and a query holds the bias in all but its own.
    """
    slots = torch.arange(-1, (layout.slots + 16) // 16 * 16 - 1, device=query.device)
    member = layout.sentence[:, None, :, None] == slots
    outside = torch.where(slots < 0, masked(), across[:, :, None, None]).to(query.dtype)
    # The keys undo attention's scaling, since a larger mask wouldn't fit in half precision.
    marks = (member.to(key.dtype) * key.size(3) ** 0.5).expand(-1, key.size(1), -1, -1)
    return torch.cat([query, outside * ~member], dim=3), torch.cat([key, marks], dim=3)


def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, across: Tensor
) -> Tensor:
    """For a GPU: one call with no bias, as flash attention requires."""
    width = query.size(3)
    query, key = _with_bias_channels(query, key, layout, across)
    # Flash attention takes up to 256 channels, as many for values. The next best kernel takes any.
    if query.size(3) <= 256:
        value = F.pad(value, [0, query.size(3) - width])
    return F.scaled_dot_product_attention(query, key, value, scale=width**-0.5)[..., :width]


def _tiled_attention(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, across: Tensor
) -> Tensor:
    """For a CPU: a document at a time without its padding, in tiles whose bias fits the cache."""
    sentence, own = layout.sentence, layout.sentence.clamp(min=0)
    # A sentence's tokens share one row of the bias.
    differs = torch.arange(layout.slots)[:, None] != sentence[:, None, :]
    outside = outside_bias(sentence, across).to(query.dtype)
    ends: list[int] = ((sentence >= 0) * torch.arange(sentence.size(1))).amax(dim=1).tolist()
    attended = query.new_zeros(query.transpose(1, 2).shape).transpose(1, 2)
    for row, last in enumerate(ends):
        end = last + 1
        queries = min(end, max(256, (1 << 20) // end))
        heads = max(1, (1 << 20) // (queries * end))
        for low in range(0, query.size(1), heads):
            high = low + heads
            rows = differs[row, :, :end] * outside[row, low:high, :, :end]
            for start in range(0, end, queries):
                stop = min(start + queries, end)
                attended[row, None, low:high, start:stop] = attend(
                    query[row, None, low:high, start:stop],
                    key[row, None, low:high, :end],
                    value[row, None, low:high, :end],
                    rows.index_select(1, own[row, start:stop])[None],
                )
    return attended


def _bf16_attention(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, across: Tensor
) -> Tensor | None:
    """For bf16 on a CPU, where the fused kernel is slow.

    bf16 has fp32's range, so softmax rarely needs to subtract its maximum; None says that it did.
    """
    scale = query.size(3) ** -0.5 / math.log(2)
    queries, keys = _with_bias_channels(query, key, layout, across)
    queries, keys = queries.flatten(0, 1), keys.flatten(0, 1).mT
    values, nothing = value.flatten(0, 1), query.new_empty([1])
    parts: list[Tensor] = []
    for asking in queries.split(max(64, (1 << 22) // (keys.size(0) * keys.size(2))), dim=1):
        weights = torch.baddbmm(nothing, asking, keys, beta=0, alpha=scale).exp2_()
        total = weights.sum(dim=2, keepdim=True)
        if not bool(((total > 1e-30) & (total < 1e30)).all()):
            return None
        parts.append(torch.bmm(weights, values).div_(total))
    return (parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)).view(query.shape)


def sentence_runs(sentence: Tensor) -> list[int] | None:
    """The lengths of a batch's sentences and paddings in turn, if `local_attention` would pay."""
    if not sentence.is_cpu or sentence.size(1) < 96:
        return None
    rows = torch.arange(sentence.size(0))[:, None] * (sentence.size(1) + 1)
    lengths: list[int] = torch.unique_consecutive(sentence + rows, return_counts=True)[1].tolist()
    return lengths


def local_attention(qkv: Tensor, runs: list[int]) -> Tensor:
    """Attention within each run of tokens: [batch, tokens, 3, heads, head width] → less the 3.

    On a CPU, a small product for each sentence is quicker than a large one that is mostly masked.
    It is in fp32, which needs no kernel compiled for each length.
    """
    query, key, value = qkv.flatten(0, 1).float().permute(1, 2, 0, 3).unbind(0)
    scale, nothing = query.size(2) ** -0.5, query.new_empty([1])
    parts = []
    # TorchScript's zip has no `strict`.
    for q, k, v in zip(query.split(runs, 1), key.mT.split(runs, 2), value.split(runs, 1)):  # noqa: B905
        weights = torch.baddbmm(nothing, q, k, beta=0, alpha=scale).softmax(dim=2)
        parts.append(torch.bmm(weights, v).transpose(0, 1))
    return torch.cat(parts).to(qkv.dtype).unflatten(0, qkv.shape[:2])
