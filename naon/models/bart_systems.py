"""NAON-BART's and RE-BART's parts, which read a whole document as one sequence.

Running positions show the input order, so in training both encoders shuffle every document.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from naon.config import ModelConfig
from naon.models.bart import BartDecoder
from naon.models.sequences import SequenceTransformer, arrange
from naon.models.stepwise import State, beam_search, mask_placed
from naon.options import MAX_SENTENCES


class BartEncoder(nn.Module):
    """NAON-BART's: the vector that BART's decoder gives at each sentence's start token."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.transformer = SequenceTransformer(config.transformer, config.dropout)
        self.pretrained = BartDecoder(config.bart_decoder, config.dropout)

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        input_ids, place, starts = arrange(input_ids, sentence_lengths, self.training)
        words, present = self.transformer.words(input_ids), place >= 0
        memory = self.pretrained.remember(self.transformer.read(words, present))
        opening = self.pretrained.opening[:1].expand(words.size(0), -1, -1)
        hidden, _ = self.pretrained(torch.cat([opening, words[:, :-1]], dim=1), memory, present)
        after = (starts + 1).clamp(max=words.size(1) - 1)
        vectors = hidden.gather(1, after[:, :, None].expand(-1, -1, words.size(2)))
        return vectors * (sentence_lengths > 0)[:, :, None]


class MarkerEncoder(nn.Module):
    """RE-BART's: a numbered marker takes the place of each sentence's start token.

    Gives [documents, sentences + 1 + tokens, width]: the embedding of each sentence's marker,
    then the encoder's output, with zeros for padding.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.transformer = SequenceTransformer(config.transformer, config.dropout)
        self.markers = nn.Embedding(MAX_SENTENCES, config.transformer.width)

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        input_ids, place, starts = arrange(input_ids, sentence_lengths, self.training)
        markers = self.markers(place % MAX_SENTENCES)
        is_start = place != F.pad(place, (1, -1), value=-1)
        words = self.transformer.words(input_ids)
        # The document as a whole keeps a start token, as in pretraining.
        words = torch.cat([words[:, :1], torch.where(is_start[:, :, None], markers, words)], dim=1)
        present = F.pad(place >= 0, (1, 0), value=True)
        encoded = self.transformer.read(words, present) * present[:, :, None]
        return torch.cat([markers.take_along_dim(starts[:, :, None], dim=1), encoded], dim=1)


class MarkerDecoder(nn.Module):
    """RE-BART's: BART's decoder generates markers greedily, each of the document's once."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.pretrained = BartDecoder(config.bart_decoder, config.dropout)

    def forward(self, encoded: Tensor, valid: Tensor) -> Tensor:
        markers, opening, decode = self._begin(encoded, valid)

        def step(age: Tensor, past: State) -> tuple[Tensor, State]:
            words = (age == 1).to(markers.dtype) @ markers if past else opening
            hidden, past = decode(words, past=past or None)
            return hidden[:, -1:] @ markers.transpose(1, 2), past

        return beam_search(step, [], valid, beams=1)

    def teacher_forced(self, encoded: Tensor, valid: Tensor) -> Tensor:
        """Each step's logits, given that the sentences before it were placed in input order."""
        markers, opening, decode = self._begin(encoded, valid)
        hidden, _ = decode(torch.cat([opening, markers[:, :-1]], dim=1))
        return mask_placed(hidden[:, 1:] @ markers.transpose(1, 2), valid)

    def _begin(self, encoded: Tensor, valid: Tensor) -> tuple[Tensor, Tensor, partial]:
        markers, tokens = encoded.tensor_split([valid.size(1)], dim=1)
        memory = self.pretrained.remember(tokens)
        decode = partial(self.pretrained, memory=memory, present=tokens.any(dim=2))
        return markers, self.pretrained.opening.expand(len(valid), -1, -1), decode
