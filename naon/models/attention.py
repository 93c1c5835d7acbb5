"""Attention, plain and with a bias between sentences. All of it can be scripted."""

import torch
from torch import Tensor
from torch.nn import functional as F


def masked() -> float:
    """A logit that softmax turns into exactly zero, yet finite in half precision."""
    return -1e4


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Eq. 4, on [batch, heads, length, head width], with `bias` added to the logits."""
    if bias is not None and bias.requires_grad and query.is_cpu:
        # The fused CPU kernel has no gradient for the bias, and torch's fallback is fp32.
        logits = (query * query.size(-1) ** -0.5) @ key.transpose(-1, -2)
        return (logits + bias).softmax(dim=-1) @ value
    return F.scaled_dot_product_attention(query, key, value, bias)


def sentence_attention(
    query: Tensor, key: Tensor, value: Tensor, sentence: Tensor, across: Tensor
) -> Tensor:
    """Attention with a bias between tokens of different sentences, blind to padding.

    sentence: [batch, tokens], each token's sentence, or -1 for padding.
    across: [batch, heads], added to the logit where query and key lie in different sentences.
    """
    differs = (sentence[:, None, :, None] != sentence[:, None, None, :]).to(query.dtype)
    return attend(query, key, value, differs * outside_bias(sentence, across).to(query.dtype))


def outside_bias(sentence: Tensor, across: Tensor) -> Tensor:
    """What each key adds for a query of another sentence: [batch, heads, 1, tokens]."""
    return torch.where(sentence[:, None, None, :] < 0, masked(), across[:, :, None, None])
