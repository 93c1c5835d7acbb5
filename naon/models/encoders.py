"""Encoders: a document's tokens in, one vector for each sentence out.

Every encoder takes the same two tensors:

input_ids: [documents, tokens], a document's sentences end to end, then padding.
sentence_lengths: [documents, sentences], the tokens in each sentence, then zeros.
"""

import torch
from torch import Tensor, nn

from naon.config import ModelConfig
from naon.models.attention import masked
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


class SentenceEncoder(nn.Module):
    """Section 2.2 of the paper: each sentence is read alone, and its tokens are averaged."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.depth = config.transformer.layers
        self.heads = config.transformer.heads
        self.local_layers = self.depth
        self.transformer = Transformer(config.transformer, config.dropout)

    def across(self, sentence_lengths: Tensor) -> Tensor:
        """The attention bias between sentences, [layers, documents, heads]."""
        shape = [self.depth, sentence_lengths.size(0), self.heads]
        return torch.full(shape, masked(), device=sentence_lengths.device)

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        sentence, position = token_layout(sentence_lengths, input_ids.size(1))
        across = self.across(sentence_lengths)
        hidden = self.transformer(input_ids, position, sentence, across, self.local_layers)
        return mean_pool(hidden, sentence, sentence_lengths)


class JointEncoder(SentenceEncoder):
    """Words also see other sentences' words, through a learned bias for each head.

    Positions restart in each sentence, so nothing tells the model the input order.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.local_layers = 0
        self.across_offset = nn.Parameter(torch.full((self.depth, 1, self.heads), -0.5))
        self.across_slope = nn.Parameter(torch.full((self.depth, 1, self.heads), 0.75))

    def across(self, sentence_lengths: Tensor) -> Tensor:
        # The slope keeps a head's own sentence from drowning as the others multiply.
        others = ((sentence_lengths > 0).sum(dim=1) - 1).clamp(min=1)
        return self.across_offset - self.across_slope * others.log()[None, :, None]
