"""The non-autoregressive decoder (NAD): sentence vectors in, score matrices out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from naon.config import ModelConfig
from naon.models.attention import attend, masked
from naon.models.transformer import FeedForward


def sinusoids(position: Tensor, width: int) -> Tensor:
    """Eq. 7 and 8: [...] → [..., width]."""
    rate = 10000.0 ** (-torch.arange(0, width, 2, device=position.device) / width)
    angle = position.float().unsqueeze(-1) * rate
    return torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(-2)


def mask_pairs(scores: Tensor, valid: Tensor) -> Tensor:
    """Mask [documents, matrices, sentences, sentences] wherever row or column is padding."""
    return scores.masked_fill(~(valid[:, None, :, None] & valid[:, None, None, :]), masked())


class Attention(nn.Module):
    """Eq. 4 to 6, between sets of sentences or positions."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.width)
        self.key_value = nn.Linear(config.width, 2 * config.width)
        self.out = nn.Linear(config.width, config.width)

    def forward(self, hidden: Tensor, memory: Tensor, valid: Tensor) -> Tensor:
        query = self.query(hidden).unflatten(-1, [self.heads, -1]).transpose(1, 2)
        pair = self.key_value(memory).unflatten(-1, [2, self.heads, -1]).permute(2, 0, 3, 1, 4)
        attended = attend(query, pair[0], pair[1], valid[:, None, None, :])
        return self.out(attended.transpose(1, 2).flatten(2))


class ContextBlock(nn.Module):
    """Self-attention and a feed-forward layer. Pre-norm, since it trains from scratch."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(config.width)
        self.attention = Attention(config)
        self.ffn_norm = nn.LayerNorm(config.width)
        self.ffn = FeedForward(config.width, config.ffn_width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, hidden: Tensor, valid: Tensor) -> Tensor:
        normed = self.attention_norm(hidden)
        hidden = hidden + self.dropout(self.attention(normed, normed, valid))
        return hidden + self.dropout(self.ffn(self.ffn_norm(hidden)))


class ContextEncoder(nn.Module):
    """Section 2.3: sentences attend to each other, without positions."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.LayerNorm(config.transformer.width),
            nn.Linear(config.transformer.width, config.width),
        )
        self.blocks = nn.ModuleList(ContextBlock(config) for _ in range(config.context_layers))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, sentences: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """The basic and the contextual sentence vectors, each [documents, sentences, width]."""
        basic = self.project(sentences)
        hidden = basic
        for block in self.blocks:
            hidden = block(hidden, valid)
        return basic, self.norm(hidden)


class PositionBlock(nn.Module):
    """Eq. 9 and 10: positions attend to each other, then to the sentences."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.among_positions = ContextBlock(config)
        self.norm = nn.LayerNorm(config.width)
        self.inter_attention = Attention(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, positions: Tensor, context: Tensor, valid: Tensor) -> Tensor:
        positions = self.among_positions(positions, valid)
        return positions + self.dropout(self.inter_attention(self.norm(positions), context, valid))


class Pointer(nn.Module):
    """Eq. 11: a score for each position and sentence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.position = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.sentence = nn.Linear(width, width, bias=False)
        self.u = nn.Linear(width, 1, bias=False)
        # Four times the usual range: with nearly equal scores, the first steps learn little.
        nn.init.uniform_(self.u.weight, -4 * width**-0.5, 4 * width**-0.5)

    def forward(self, positions: Tensor, basic: Tensor) -> Tensor:
        summed = self.position(positions)[:, :, None] + self.sentence(basic)[:, None]
        return self.u(summed.tanh_()).squeeze(-1)


class Nad(nn.Module):
    """Section 2.4. Gives one matrix: [documents, 1, positions, sentences].

    Like every decoder here, it takes sentence vectors, [documents, sentences, width], and
    `valid`, [documents, sentences], which is false for padding.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.width = config.width
        self.context = ContextEncoder(config)
        self.blocks = nn.ModuleList(PositionBlock(config) for _ in range(config.decoder_layers))
        self.pointer = Pointer(config.width)

    def pointer_scores(
        self, positions: Tensor, basic: Tensor, context: Tensor, valid: Tensor
    ) -> Tensor:
        for block in self.blocks:
            positions = block(positions, context, valid)
        return self.pointer(positions, basic)[:, None].float()

    def forward(self, sentences: Tensor, valid: Tensor) -> Tensor:
        basic, context = self.context(sentences, valid)
        positions = sinusoids(valid.cumsum(dim=1) - 1, self.width).to(basic.dtype)
        return mask_pairs(self.pointer_scores(positions, basic, context, valid), valid)


class PairHeads(nn.Module):
    """Three logits for each pair (i, j), as [documents, 3, i, j].

    They say that i comes before j, that i's successor is j, and that j's predecessor is i.
    In the last two, the diagonal stands for "none of these sentences".
    """

    def __init__(self, width: int, products: int = 16, hidden: int = 128) -> None:
        super().__init__()
        self.products = products
        self.sizes = [width, width, hidden, hidden]
        self.project = nn.Linear(width, sum(self.sizes))
        self.mix = nn.Linear(products, hidden, bias=False)
        self.out = nn.Linear(hidden, 3)
        self.ends = nn.Linear(width, 2)

    def forward(self, context: Tensor) -> Tensor:
        query, key, first, second = self.project(context).split(self.sizes, dim=-1)
        query = query.unflatten(-1, [self.products, -1]).transpose(1, 2)
        key = key.unflatten(-1, [self.products, -1]).permute(0, 2, 3, 1)
        products = (query @ key).permute(0, 2, 3, 1)
        hidden = F.gelu(self.mix(products).add_(first[:, :, None]).add_(second[:, None]))
        logits = self.out(hidden).float().permute(0, 3, 1, 2)
        before = logits[:, :1] - logits[:, :1].transpose(2, 3)
        ends = self.ends(context).float().transpose(1, 2)
        return torch.cat([before, logits[:, 1:].diagonal_scatter(ends, 0, 2, 3)], dim=1)


class PairNad(Nad):
    """The NAD with pair heads. Gives four matrices: the pointer's, then `PairHeads`' three.

    Positions are also counted from the end and as a share of the document, so that "last" and
    "halfway" mean the same at every length.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.from_end = nn.Linear(2 * config.width, config.width, bias=False)
        self.pairs = PairHeads(config.width)

    def forward(self, sentences: Tensor, valid: Tensor) -> Tensor:
        basic, context = self.context(sentences, valid)
        index = valid.cumsum(dim=1) - 1
        last = index[:, -1:]
        counts = torch.stack([index, last - index, 8.0 * index / last.clamp(min=1)], dim=-1)
        waves = sinusoids(counts.clamp(max=32), self.width).to(basic.dtype)
        positions = waves[:, :, 0] + self.from_end(waves[:, :, 1:].flatten(2))
        pointer = self.pointer_scores(positions, basic, context, valid)
        return mask_pairs(torch.cat([pointer, self.pairs(context)], dim=1), valid)
