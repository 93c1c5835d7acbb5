"""What a model is made of. Importing this doesn't import torch."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TransformerConfig:
    """The shape of a pretrained BERT, RoBERTa or BART encoder, or of BART's decoder."""

    vocab_size: int
    width: int
    layers: int
    heads: int
    ffn_width: int
    max_positions: int
    norm_eps: float = 1e-12
    activation: str = "gelu"


@dataclass(frozen=True)
class ModelConfig:
    """One system, by its name in `naon.models.systems`, with its sizes and reading limits."""

    system: str
    transformer: TransformerConfig
    width: int = 256
    heads: int = 8
    ffn_width: int = 512
    context_layers: int = 2
    decoder_layers: int = 2
    dropout: float = 0.1
    max_sentence_tokens: int = 96
    max_document_tokens: int = 8192
    bart_decoder: TransformerConfig | None = None
    tail_share: float = 0.0
    """The share of a cut sentence's tokens that is taken from its end."""
    adapter_rank: int = 0
    """Above 0, the pretrained weights are frozen, and each layer has an adapter of this rank."""
    local_layers: int = 0
    """How many of a joint encoder's lowest layers read each sentence alone."""
    pooled_layers: int = 0
    """How many of the encoder's top layers read a sentence's tokens merged in small groups."""
    local_heads: int = 0
    """In each layer that is neither of those, how many of the last heads stay in their sentence."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ModelConfig":
        names = ("transformer", "bart_decoder")
        shapes = {name: TransformerConfig(**fields[name]) for name in names if fields.get(name)}
        return cls(**{**fields, **shapes})
