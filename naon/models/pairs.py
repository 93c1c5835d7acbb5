"""BERSON's and B-TSort's encoder, which reads every pair of a document's sentences together."""

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from naon.config import ModelConfig
from naon.models.attention import masked
from naon.models.losses import ascending_pairs
from naon.models.sequences import SequenceTransformer, sentence_starts


def choose_pairs(valid: Tensor, both_ways: bool) -> tuple[Tensor, Tensor]:
    """The first and the second sentence of each pair to read, numbered through the whole batch.

    Unless `both_ways`, a coin decides which way round each pair is read.
    """
    ahead = ascending_pairs(valid)
    behind = ahead
    if not both_ways:
        coin = torch.rand(ahead.shape, device=valid.device) < 0.5
        ahead, behind = ahead & coin, behind & ~coin
    document, first, second = (ahead | behind.transpose(1, 2)).nonzero().unbind(1)
    return document * valid.size(1) + first, document * valid.size(1) + second


class PairWeights(nn.Module):
    """What BERT learned about pairs, outside its Transformer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # The Transformer's positions include the first segment's embedding.
        self.segment_change = nn.Parameter(torch.zeros(width))
        self.pooler = nn.Linear(width, width)


class TwoLevelAttention(nn.Module):
    """BERSON's pooling: first a sentence's tokens within one pair, then all its pairs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.token = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))
        self.pair = nn.Linear(width, 1, bias=False)

    def forward(self, hidden: Tensor, member: Tensor) -> Tensor:
        """[pairs, tokens, width] and [pairs, 2, tokens] → [pairs, 2, 1 + width].

        Each side gets the weight of this pair, then its vector times that weight. Summed over a
        sentence's pairs, they are a softmax's denominator and numerator, so no pair need be kept.
        """
        logits = torch.where(member, self.token(hidden).transpose(1, 2), masked())
        sides = logits.softmax(dim=2) @ hidden
        weight = self.pair(sides).float().clamp(-30, 30).exp()
        return torch.cat([weight, weight * sides.float()], dim=2)


class PairEncoder(nn.Module):
    """Gives a vector for each sentence, pooled from the pairs that it is in.

    Inference reads each pair both ways round and averages. Training reads it one way, at random.
    """

    def __init__(self, config: ModelConfig, features: int = 0, pooled: bool = True) -> None:
        super().__init__()
        self.width = width = config.transformer.width
        self.features = features
        # About 2 GB of activations. A training batch recomputes the rest in its backward pass.
        self.kept_tokens = 2**25 // (config.transformer.layers * width)
        self.transformer = SequenceTransformer(config.transformer, config.dropout)
        self.pretrained = PairWeights(width)
        self.relate = nn.Sequential(
            nn.Tanh(), nn.Dropout(config.dropout), nn.Linear(width, 1 + 2 * features)
        )
        self.pooling = TwoLevelAttention(width) if pooled else None

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        return self.read(input_ids, sentence_lengths)[0]

    def read(self, input_ids: Tensor, sentence_lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Sentence vectors, and relations, [documents, i, j, 1 + features].

        A relation starts with the logit of "i comes before j". Padding and i = j hold zeros.
        """
        documents, n = sentence_lengths.shape
        device = input_ids.device
        offsets = torch.arange(documents, device=device)[:, None] * input_ids.size(1)
        starts = (sentence_starts(sentence_lengths) + offsets).flatten()
        lengths = sentence_lengths.flatten()
        pairs = torch.stack(choose_pairs(sentence_lengths > 0, not self.training), dim=1)
        sizes, longest_first = (lengths[pairs].sum(dim=1) - 1).sort(stable=True, descending=True)
        pairs = pairs[longest_first]
        # Kernels are compiled and cached by shape, so few lengths should occur.
        padded: list[int] = ((sizes + 3) // 4 * 4).tolist()
        budget = 1024 if input_ids.is_cpu else 16384

        sums = torch.zeros([documents * n, 1 + self.width], device=device)
        relations = torch.zeros([documents * n * n, 1 + self.features], device=device)
        done, tokens = 0, 0
        while done < len(padded):
            size = padded[done]
            chunk = pairs[done : done + max(1, budget // size)]
            done, tokens = done + len(chunk), tokens + len(chunk) * size
            arguments = (input_ids, starts[chunk], lengths[chunk], size)
            if self.training and tokens > self.kept_tokens:
                related, sides = self.read_forgetfully(*arguments)
            else:
                related, sides = self.read_chunk(*arguments)
            relations.index_add_(
                0, (chunk * n + chunk.flip(1) % n).flatten(), related.flatten(0, 1)
            )
            if sides is not None:
                sums.index_add_(0, chunk.flatten(), sides.flatten(0, 1))

        dtype = self.pretrained.segment_change.dtype
        sentences = (sums[:, 1:] / sums[:, :1].clamp(min=1e-15)).view(documents, n, -1)
        relations = relations.view(documents, n, n, -1) / (1 if self.training else 2)
        return sentences.to(dtype), relations.to(dtype)

    def read_forgetfully(
        self, input_ids: Tensor, starts: Tensor, lengths: Tensor, size: int
    ) -> tuple[Tensor, Tensor | None]:
        """`read_chunk` for training, keeping no activations for the backward pass."""
        return checkpoint(self.read_chunk, input_ids, starts, lengths, size, use_reentrant=False)

    def read_chunk(
        self, input_ids: Tensor, starts: Tensor, lengths: Tensor, size: int
    ) -> tuple[Tensor, Tensor | None]:
        """Each pair's two relations, [pairs, 2, 1 + features], and what pooling makes of it.

        starts, lengths: [pairs, 2], where the two sentences lie in the flattened `input_ids`.
        """
        index = torch.arange(size, device=input_ids.device)[None]
        # The second sentence goes without its start token: [CLS] first [SEP] second [SEP].
        in_second = index - lengths[:, :1] + 1
        second, present = in_second > 0, in_second < lengths[:, 1:]
        source = torch.where(second, starts[:, 1:] + in_second, starts[:, :1] + index)
        words = self.transformer.words(input_ids.flatten()[source * present])
        words = words + second[:, :, None] * self.pretrained.segment_change
        hidden = self.transformer.read(words, present)

        relation = self.relate(self.pretrained.pooler(hidden[:, 0])).float()
        logit = torch.stack([relation[:, :1], -relation[:, :1]], dim=1)
        related = torch.cat([logit, relation[:, 1:].unflatten(1, [2, self.features])], dim=2)
        if self.pooling is None:
            return related, None
        member = torch.stack([~second & (index > 0), second & present], dim=1)
        return related, self.pooling(hidden, member)


class RelationEncoder(PairEncoder):
    """BERSON's: each sentence's vector, followed by its relations to all, end to end."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, features=config.width)

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        sentences, relations = self.read(input_ids, sentence_lengths)
        return torch.cat([sentences, relations.flatten(2)], dim=2)


class PairClassifier(PairEncoder):
    """B-TSort's: only the logits of "i comes before j", [documents, i, j]."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, pooled=False)

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        return self.read(input_ids, sentence_lengths)[1][:, :, :, 0]
