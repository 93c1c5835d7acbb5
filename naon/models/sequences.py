"""Reading several sentences as one sequence, with positions that run on through them."""

import torch
from torch import Tensor

from naon.config import TransformerConfig
from naon.models.encoders import token_layout
from naon.models.quick_attention import Layout
from naon.models.transformer import Transformer


def sentence_starts(sentence_lengths: Tensor) -> Tensor:
    """The index of each sentence's first token, [documents, sentences]."""
    return sentence_lengths.cumsum(dim=1) - sentence_lengths


def running_positions(words: Tensor, first: int, known: int) -> Tensor:
    """Positions for [batch, tokens, width], from `first`. Any past the `known` share the last."""
    return torch.arange(first, first + words.size(1), device=words.device).clamp(max=known - 1)


def arrange(
    input_ids: Tensor, sentence_lengths: Tensor, shuffle: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The documents as they are, or each shuffled afresh, so that positions tell nothing.

    Gives their token ids, each token's place among the sentences as now arranged (-1 for
    padding), and the index of each sentence's first token, with sentences in their input order.
    """
    tokens = input_ids.size(1)
    starts = sentence_starts(sentence_lengths)
    if not shuffle:
        return input_ids, token_layout(sentence_lengths, tokens)[0], starts.clamp(max=tokens - 1)
    keys = torch.rand(sentence_lengths.shape, device=input_ids.device)
    order = keys.masked_fill(sentence_lengths == 0, 2.0).argsort(dim=1)
    lengths = sentence_lengths.gather(1, order)
    place, position = token_layout(lengths, tokens)
    source = starts.gather(1, order).gather(1, place.clamp(min=0)) + position
    moved = sentence_starts(lengths).gather(1, order.argsort(dim=1))
    return input_ids.gather(1, source), place, moved.clamp(max=tokens - 1)


class SequenceTransformer(Transformer):
    """The Transformer as it was pretrained: every token sees every other."""

    def __init__(self, config: TransformerConfig, dropout: float) -> None:
        super().__init__(config, dropout)
        self.heads = config.heads

    def read(self, words: Tensor, present: Tensor) -> Tensor:
        """Word vectors, [batch, tokens, width] → token vectors. `present` is false for padding."""
        position = running_positions(words, 0, self.positions.num_embeddings)
        hidden = self.dropout(self.norm(words + self.positions(position)))
        layout = Layout(present.long() - 1, 1)
        across = torch.zeros([words.size(0), self.heads], device=words.device)
        for layer in self.layers:
            hidden = layer(hidden, layout, across)
        return hidden
