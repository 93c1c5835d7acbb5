"""One scriptable Transformer encoder, which takes BERT, RoBERTa and BART weights."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from naon.config import TransformerConfig
from naon.models.quick_attention import Layout, local_attention, quick_attention, sentence_runs

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "gelu": nn.GELU,
    "gelu_new": lambda: nn.GELU(approximate="tanh"),
    "relu": nn.ReLU,
}


class FeedForward(nn.Module):
    def __init__(self, width: int, ffn_width: int, activation: str = "gelu") -> None:
        super().__init__()
        self.up = nn.Linear(width, ffn_width)
        self.activation = ACTIVATIONS[activation]()
        self.down = nn.Linear(ffn_width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.down(self.activation(self.up(hidden)))


def _added(change: Tensor, hidden: Tensor) -> Tensor:
    """Their sum, in `change`'s memory where that loses nothing."""
    if change.requires_grad or change.dtype != hidden.dtype:
        return hidden + change
    return change.add_(hidden)


class Layer(nn.Module):
    """A post-norm block, as in BERT."""

    def __init__(self, config: TransformerConfig, dropout: float) -> None:
        super().__init__()
        self.heads = config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)
        self.attention_norm = nn.LayerNorm(config.width, eps=config.norm_eps)
        self.ffn = FeedForward(config.width, config.ffn_width, config.activation)
        self.ffn_norm = nn.LayerNorm(config.width, eps=config.norm_eps)
        self.dropout = nn.Dropout(dropout)

    def _jointly(self, qkv: Tensor, layout: Layout, across: Tensor) -> Tensor:
        qkv = qkv.permute(2, 0, 3, 1, 4)
        if qkv.is_cpu and (qkv.dtype == torch.bfloat16 or qkv.requires_grad):
            # Only the fused kernels read a strided view as quickly.
            qkv = qkv.contiguous()
        query, key, value = qkv.unbind(0)
        return quick_attention(query, key, value, layout, across).transpose(1, 2)

    def _attended(
        self, hidden: Tensor, layout: Layout, across: Tensor, runs: list[int] | None, local: int
    ) -> Tensor:
        qkv = self.qkv(hidden).unflatten(2, [3, self.heads, -1])
        if runs is None or local == 0:
            return self._jointly(qkv, layout, across)
        if local == self.heads:
            return local_attention(qkv, runs)
        joint, alone = qkv.split([self.heads - local, local], dim=3)
        attended = self._jointly(joint, layout, across[:, :-local])
        return torch.cat([attended, local_attention(alone, runs)], dim=2)

    def attend(
        self,
        hidden: Tensor,
        layout: Layout,
        across: Tensor,
        runs: list[int] | None = None,
        local: int = 0,
    ) -> Tensor:
        """If `across` masks the last `local` heads, `runs` may give the sentences' lengths."""
        attended = self._attended(hidden, layout, across, runs, local).flatten(2)
        return self.attention_norm(_added(self.dropout(self.out(attended)), hidden))

    def feed_forward(self, hidden: Tensor) -> Tensor:
        return self.ffn_norm(_added(self.dropout(self.ffn(hidden)), hidden))

    def forward(self, hidden: Tensor, layout: Layout, across: Tensor) -> Tensor:
        return self.feed_forward(self.attend(hidden, layout, across))


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.words = nn.Embedding(config.vocab_size, config.width)
        self.positions = nn.Embedding(config.max_positions, config.width)
        self.norm = nn.LayerNorm(config.width, eps=config.norm_eps)
        self.dropout = nn.Dropout(dropout)
        layers = nn.ModuleList(Layer(config, dropout) for _ in range(config.layers))
        self.layers = cast("list[Layer]", layers)

    def lower(
        self,
        input_ids: Tensor,
        position: Tensor,
        layout: Layout,
        across: Tensor,
        local: list[int],
    ) -> Tensor:
        """Token vectors, [batch, tokens, width], after as many attentions as `across` has.

        input_ids, position: [batch, tokens]. across: [layers, batch, heads], each layer's as for
        `sentence_attention`. `local` says how many of each layer's last heads `across` masks.
        """
        runs = sentence_runs(layout.sentence) if sum(local) > 0 else None
        hidden = self.dropout(self.norm(self.words(input_ids) + self.positions(position)))
        for depth, layer in enumerate(self.layers):
            if depth < across.size(0):
                hidden = layer.attend(hidden, layout, across[depth], runs, local[depth])
            if depth < across.size(0) - 1:
                hidden = layer.feed_forward(hidden)
        return hidden

    def upper(self, hidden: Tensor, layout: Layout, across: Tensor) -> Tensor:
        """Go on from there to the end, given the remaining layers' `across`."""
        first = len(self.layers) - across.size(0)
        for depth, layer in enumerate(self.layers):
            if depth >= first:
                hidden = layer.attend(hidden, layout, across[depth - first])
            if depth >= first - 1:
                hidden = layer.feed_forward(hidden)
        return hidden
