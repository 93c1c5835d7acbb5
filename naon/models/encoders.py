"""Encoders: a document's tokens in, one vector for each sentence out.

Every encoder takes the same two tensors:

input_ids: [documents, tokens], a document's sentences end to end, then padding.
sentence_lengths: [documents, sentences], the tokens in each sentence, then zeros.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from naon.config import ModelConfig
from naon.models.attention import masked
from naon.models.quick_attention import Layout
from naon.models.transformer import Transformer


def token_layout(sentence_lengths: Tensor, tokens: int) -> tuple[Tensor, Tensor]:
    """Each token's sentence (-1 for padding) and its position within that sentence."""
    ends = sentence_lengths.cumsum(dim=1)
    index = torch.arange(tokens, device=ends.device).repeat(ends.size(0), 1)
    sentence = torch.searchsorted(ends, index, right=True).clamp(max=ends.size(1) - 1)
    position = index - (ends - sentence_lengths).gather(1, sentence)
    padding = index >= ends[:, -1:]
    return sentence.masked_fill(padding, -1), position.masked_fill(padding, 0)


def mean_pool(hidden: Tensor, sentence: Tensor, sentence_lengths: Tensor) -> Tensor:
    """[documents, tokens, width] → [documents, sentences, width]; padding gives zeros."""
    slots = torch.arange(sentence_lengths.size(1), device=hidden.device)
    member = (sentence[:, None, :] == slots[None, :, None]).to(hidden.dtype)
    return (member @ hidden) / sentence_lengths.clamp(min=1)[:, :, None]


def merge_tokens(
    hidden: Tensor, sentence_lengths: Tensor, group: int = 3
) -> tuple[Tensor, Tensor, Tensor]:
    """Average each sentence's tokens, `group` at a time: the vectors, their sentences, and lengths.

    The marks that open and close a sentence stay alone, since heads rest their attention on them.
    """
    documents, tokens, width = hidden.shape
    lengths = ((sentence_lengths + group - 3) // group + 2) * (sentence_lengths > 0)
    most = (tokens + sentence_lengths.size(1) * (3 * group - 3)) // group
    if hidden.is_cpu:
        # That bound leaves a tenth of the rows empty, but the true count would stall a GPU.
        most = int(lengths.sum(dim=1).max())
    sentence, position = token_layout(lengths, min(tokens, (most + 7) // 8 * 8))
    own = sentence.clamp(min=0)
    size = sentence_lengths.gather(1, own)[:, :, None]
    start = (sentence_lengths.cumsum(dim=1) - sentence_lengths).gather(1, own)[:, :, None]
    index = (position[:, :, None] - 1) * group + 1 + torch.arange(group, device=hidden.device)
    closing = (position + 1 == lengths.gather(1, own))[:, :, None]
    member = closing | (index < size - 1)
    rows = torch.arange(documents, device=hidden.device)[:, None, None] * tokens
    index = torch.where(closing, size - 1, index).clamp(min=0)
    picked = (rows + (start + index).clamp(max=tokens - 1)).flatten(0, 1)
    shares = (member / member.sum(dim=2, keepdim=True).clamp(min=1)).to(hidden.dtype)
    merged = F.embedding_bag(
        picked, hidden.flatten(0, 1), mode="sum", per_sample_weights=shares.flatten(0, 1)
    )
    return merged.view(documents, -1, width), sentence, lengths


class SentenceEncoder(nn.Module):
    """Section 2.2 of the paper: each sentence is read alone, and its tokens are averaged."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.depth = config.transformer.layers
        self.heads = config.transformer.heads
        self.local_heads = [self.heads] * self.depth
        self.pooled_layers = config.pooled_layers
        self.transformer = Transformer(config.transformer, config.dropout)

    def across(self, sentence_lengths: Tensor) -> Tensor:
        """The attention bias between sentences, [layers, documents, heads]."""
        shape = [self.depth, sentence_lengths.size(0), self.heads]
        return torch.full(shape, masked(), device=sentence_lengths.device)

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        sentence, position = token_layout(sentence_lengths, input_ids.size(1))
        across = self.across(sentence_lengths)
        whole, slots = self.depth - self.pooled_layers, sentence_lengths.size(1)
        hidden = self.transformer.lower(
            input_ids, position, Layout(sentence, slots), across[:whole], self.local_heads
        )
        if self.pooled_layers > 0:
            hidden, sentence, sentence_lengths = merge_tokens(hidden, sentence_lengths)
        hidden = self.transformer.upper(hidden, Layout(sentence, slots), across[whole:])
        return mean_pool(hidden, sentence, sentence_lengths)


class JointEncoder(SentenceEncoder):
    """Words also see other sentences' words, through a learned bias for each head.

    Positions restart in each sentence, so nothing tells the model the input order.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        between = self.depth - config.local_layers - self.pooled_layers
        self.local_heads = [self.heads] * config.local_layers
        self.local_heads += [config.local_heads] * between + [0] * self.pooled_layers
        self.across_offset = nn.Parameter(torch.full((self.depth, 1, self.heads), -0.5))
        self.across_slope = nn.Parameter(torch.full((self.depth, 1, self.heads), 0.75))

    def across(self, sentence_lengths: Tensor) -> Tensor:
        # The slope keeps a head's own sentence from drowning as the others multiply.
        others = ((sentence_lengths > 0).sum(dim=1) - 1).clamp(min=1)
        across = self.across_offset - self.across_slope * others.log()[None, :, None]
        for depth, local in enumerate(self.local_heads):
            if local > 0:
                across[depth, :, -local:].fill_(masked())
        return across

    @torch.no_grad()
    def sort_heads(self) -> None:
        """Put last the heads that look least at other sentences. No result changes."""
        across = self.across(torch.ones(1, 9))[:, 0]
        for depth, layer in enumerate(self.transformer.layers):
            order = across[depth].argsort(descending=True, stable=True)
            for tensor in (
                layer.qkv.weight.view(3, self.heads, -1),
                layer.qkv.bias.view(3, self.heads, -1),
                layer.out.weight.unflatten(1, [self.heads, -1]),
                self.across_offset[depth],
                self.across_slope[depth],
            ):
                tensor.copy_(tensor[:, order])
