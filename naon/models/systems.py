"""The table of systems: each is an encoder, a decoder and a loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from naon.config import ModelConfig
from naon.errors import UsageError
from naon.models.adapters import add_adapters
from naon.models.bart_systems import BartEncoder, MarkerDecoder, MarkerEncoder
from naon.models.encoders import JointEncoder, SentenceEncoder
from naon.models.losses import before_loss, exclusive_loss, joint_loss, pointer_loss
from naon.models.lstm import LstmClassifier, LstmEncoder
from naon.models.nad import Nad, PairNad
from naon.models.pairs import PairClassifier, PairEncoder, RelationEncoder
from naon.models.pointer import LstmPointer, RelationalPointer
from naon.models.stepwise import TopologicalSort

BERT = "google-bert/bert-base-uncased"
BART = "facebook/bart-base"
# BERSON tunes this for each data set, from 0.1 to 1; its released script has this value.
RELATIVE_ORDER_WEIGHT = 0.6

Loss = Callable[[Tensor, Tensor], Tensor]


def _as_at_inference(network: Any, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
    return network(input_ids, sentence_lengths)


def _teacher_forced(network: Any, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
    encoded = network.encoder(input_ids, sentence_lengths)
    return network.decoder.teacher_forced(encoded, sentence_lengths > 0)


def _with_pair_logits(network: Any, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
    sentences, relations = network.encoder.read(input_ids, sentence_lengths)
    pointer = network.decoder(sentences, sentence_lengths > 0)
    return torch.cat([pointer, relations[:, None, :, :, 0].float()], dim=1)


def _plus_relative_order(loss: Loss) -> Loss:
    return lambda scores, parts: (
        loss(scores, parts) + RELATIVE_ORDER_WEIGHT * before_loss(scores[:, 1], parts)
    )


@dataclass(frozen=True)
class System:
    encoder: Callable[[ModelConfig], nn.Module]
    decoder: Callable[[ModelConfig], nn.Module]
    loss: Loss
    base: str
    """The pretrained model that `--base` defaults to."""
    matcher: str = "greedy"
    """The default `--decoder`."""
    positions: bool = True
    """Whether it scores every position at once, as against decoding an order itself."""
    servable: bool = True
    """Whether it can be scripted, and so exported to Triton."""
    reads: Literal["sentence", "pair", "document"] = "sentence"
    """What must fit in the base's positions. A whole document is read by a whole BART."""
    training_scores: Callable[[Any, Tensor, Tensor], Tensor] = _as_at_inference
    """Runs the network on sentences in true order, for what `loss` takes."""


_stepwise = partial(System, positions=False, servable=False, training_scores=_teacher_forced)

SYSTEMS = {
    "naon-joint": System(JointEncoder, PairNad, joint_loss, BART, matcher="search"),
    "naon": System(SentenceEncoder, Nad, exclusive_loss, BERT),
    "naon-ne": System(SentenceEncoder, Nad, pointer_loss, BERT),
    "naon-ro": System(
        PairEncoder,
        Nad,
        _plus_relative_order(exclusive_loss),
        BERT,
        reads="pair",
        training_scores=_with_pair_logits,
    ),
    "naon-bart": System(BartEncoder, Nad, exclusive_loss, BART, reads="document"),
    "re-bart": _stepwise(MarkerEncoder, MarkerDecoder, pointer_loss, BART, reads="document"),
    "berson": _stepwise(
        RelationEncoder, RelationalPointer, _plus_relative_order(pointer_loss), BERT, reads="pair"
    ),
    "b-tsort": _stepwise(PairClassifier, TopologicalSort, before_loss, BERT, reads="pair"),
    "l-tsort": _stepwise(LstmClassifier, TopologicalSort, before_loss, BERT),
    "aon": _stepwise(LstmEncoder, LstmPointer, pointer_loss, BERT),
    "b-aon": _stepwise(SentenceEncoder, LstmPointer, pointer_loss, BERT),
    # Ablations of naon-joint, each with one of its two parts.
    "naon-joint-nopairs": System(JointEncoder, Nad, exclusive_loss, BART),
    "naon-pairs": System(SentenceEncoder, PairNad, joint_loss, BART, matcher="search"),
}


def find_system(name: str) -> System:
    if name not in SYSTEMS:
        raise UsageError(f'no system "{name}"; choose from {", ".join(SYSTEMS)}')
    return SYSTEMS[name]


class Network(nn.Module):
    """A system's encoder and decoder, joined."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.system = find_system(config.system)
        self.encoder = self.system.encoder(config)
        self.decoder = self.system.decoder(config)
        if config.adapter_rank:
            add_adapters(self.encoder.get_submodule("transformer"), config.adapter_rank)

    def forward(self, input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        """Score matrices, [documents, matrices, sentences, sentences]."""
        return self.decoder(self.encoder(input_ids, sentence_lengths), sentence_lengths > 0)

    def loss(self, input_ids: Tensor, sentence_lengths: Tensor, parts: Tensor) -> Tensor:
        """One loss for each document, whose sentences come in true order."""
        scores = self.system.training_scores(self, input_ids, sentence_lengths)
        return self.system.loss(scores, parts)
