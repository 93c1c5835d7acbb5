"""`sentence_attention` as it is run: the same results, in less time and linear memory."""

import math

import torch
from torch import Tensor

from naon.models.attention import attend, masked, outside_bias, sentence_attention


def quick_attention(
    query: Tensor, key: Tensor, value: Tensor, sentence: Tensor, across: Tensor
) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16 and not torch.is_grad_enabled():
        attended = _bf16_attention(query, key, value, sentence, across)
        if attended is not None:
            return attended
    cached = 1 << 15 <= query.size(1) * query.size(2) * query.size(2) <= 1 << 19
    if cached and query.is_cpu and query.dtype == torch.float32 and not torch.is_grad_enabled():
        return _cached_attention(query, key, value, sentence, across)
    return _tiled_attention(query, key, value, sentence, across)


def _cached_attention(
    query: Tensor, key: Tensor, value: Tensor, sentence: Tensor, across: Tensor
) -> Tensor:
    """A document at a time, where its logits fit a CPU's cache and are worth a few calls.

    A sentence's tokens share one row of the bias, and the logits are added to copies of it.
    """
    slots = torch.arange(int(sentence.max()) + 1)
    rows = (slots[:, None] != sentence[:, None, None, :]) * outside_bias(sentence, across)
    own, scale = sentence.clamp(min=0), query.size(3) ** -0.5
    parts = []
    for k in range(query.size(0)):
        logits = rows[k].index_select(1, own[k]).baddbmm_(query[k], key[k].mT, alpha=scale)
        parts.append(torch.bmm(logits.softmax(dim=2), value[k]).transpose(0, 1))
    return torch.stack(parts).transpose(1, 2)


def _tile(query: Tensor) -> tuple[int, int, int]:
    """Documents, heads and queries at a time.

    All the logits of a long document would take gigabytes, and a CPU is quickest on what fits
    its cache. The backward pass pays for each tile, so training takes larger ones.
    """
    _, heads, tokens, _ = query.shape
    logits = 1 << (27 if not query.is_cpu else 22 if torch.is_grad_enabled() else 20)
    queries = min(tokens, max(256, logits // (heads * tokens)))
    together = max(1, logits // (queries * tokens))
    return max(1, together // heads), together, queries


def _tiled_attention(
    query: Tensor, key: Tensor, value: Tensor, sentence: Tensor, across: Tensor
) -> Tensor:
    # Up to this many logits, one call is quicker than several tiles, and takes 32 MiB.
    if query.size(0) * query.size(1) * query.size(2) * query.size(2) <= 1 << 23:
        return sentence_attention(query, key, value, sentence, across)
    documents, heads, queries = _tile(query)
    outside = outside_bias(sentence, across).to(query.dtype)
    # Tiles kept in a list would pin the heap between the biases, and double the memory.
    attended = query.new_empty(query.transpose(1, 2).shape).transpose(1, 2)
    for first in range(0, query.size(0), documents):
        last = first + documents
        own = sentence[first:last]
        for start in range(0, query.size(2), queries):
            end = start + queries
            differs = (own[:, None, start:end, None] != own[:, None, None, :]).to(query.dtype)
            for low in range(0, query.size(1), heads):
                high = low + heads
                attended[first:last, low:high, start:end] = attend(
                    query[first:last, low:high, start:end],
                    key[first:last, low:high],
                    value[first:last, low:high],
                    differs * outside[first:last, low:high],
                )
    return attended


def _bf16_attention(
    query: Tensor, key: Tensor, value: Tensor, sentence: Tensor, across: Tensor
) -> Tensor | None:
    """`sentence_attention` for bf16 on the CPU, where the fused kernel is slow.

    The bias rides in extra channels, one for each sentence and one for padding. And bf16 has
    fp32's range, so softmax rarely needs to subtract its maximum; None says that it did.
    """
    scale = query.size(-1) ** -0.5
    slots = torch.arange(-1, (int(sentence.max()) + 17) // 16 * 16 - 1, device=sentence.device)
    member = (sentence[:, None, :, None] == slots).to(query.dtype)
    outside = (torch.where(slots < 0, masked(), across[:, :, None, None]) / scale).to(query.dtype)
    queries = torch.cat([query, (1 - member) * outside], dim=3).flatten(0, 1)
    keys = torch.cat([key, member.expand(-1, key.size(1), -1, -1)], dim=3).flatten(0, 1).mT
    values, nothing = value.flatten(0, 1), query.new_empty([1])
    parts: list[Tensor] = []
    for asking in queries.split(max(64, (1 << 22) // (keys.size(0) * keys.size(2))), dim=1):
        weights = torch.baddbmm(nothing, asking, keys, beta=0, alpha=scale / math.log(2)).exp2_()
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
