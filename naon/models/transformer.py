"""One scriptable Transformer encoder, which takes BERT, RoBERTa and BART weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from naon.config import TransformerConfig
from naon.models.quick_attention import local_attention, quick_attention, sentence_runs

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

    def _attended(
        self, hidden: Tensor, sentence: Tensor, across: Tensor, runs: list[int] | None
    ) -> Tensor:
        batch, tokens, width = hidden.shape
        qkv = self.qkv(hidden).view(batch, tokens, 3, self.heads, -1)
        if runs is not None:
            return local_attention(qkv, runs).flatten(2)
        qkv = qkv.permute(2, 0, 3, 1, 4)
        if qkv.is_cpu and (qkv.dtype == torch.bfloat16 or qkv.requires_grad):
            # Only the fused kernels read a strided view as quickly.
            qkv = qkv.contiguous()
        query, key, value = qkv.unbind(0)
        attended = quick_attention(query, key, value, sentence, across)
        return attended.transpose(1, 2).reshape(batch, tokens, width)

    def forward(
        self, hidden: Tensor, sentence: Tensor, across: Tensor, runs: list[int] | None = None
    ) -> Tensor:
        """Where `across` masks all other sentences, `runs` may give their lengths, for speed."""
        attended = self._attended(hidden, sentence, across, runs)
        hidden = self.attention_norm(hidden + self.dropout(self.out(attended)))
        return self.ffn_norm(hidden + self.dropout(self.ffn(hidden)))


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.words = nn.Embedding(config.vocab_size, config.width)
        self.positions = nn.Embedding(config.max_positions, config.width)
        self.norm = nn.LayerNorm(config.width, eps=config.norm_eps)
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(Layer(config, dropout) for _ in range(config.layers))

    def forward(
        self, input_ids: Tensor, position: Tensor, sentence: Tensor, across: Tensor, local: int = 0
    ) -> Tensor:
        """Token vectors, [batch, tokens, width], after as many layers as `across` has.

        input_ids, position, sentence: [batch, tokens]. across: [layers, batch, heads].
        See `sentence_attention` for the last two. In the first `local` layers, `across` must mask.
        """
        runs = sentence_runs(sentence) if local > 0 else None
        hidden = self.dropout(self.norm(self.words(input_ids) + self.positions(position)))
        for depth, layer in enumerate(self.layers):
            if depth < across.size(0):
                hidden = layer(hidden, sentence, across[depth], runs if depth < local else None)
        return hidden

    def top(self, hidden: Tensor, sentence: Tensor, across: Tensor) -> Tensor:
        """Go on through the last layers, as many as `across` has."""
        first = len(self.layers) - across.size(0)
        for depth, layer in enumerate(self.layers):
            if depth >= first:
                hidden = layer(hidden, sentence, across[depth - first])
        return hidden
