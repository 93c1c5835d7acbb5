"""`--base` → the model that training starts from."""

import os
from dataclasses import replace
from pathlib import Path

import torch

from naon.config import ModelConfig
from naon.errors import UsageError
from naon.models.adapters import is_adapter, merge_adapters
from naon.models.bart import BartDecoder
from naon.models.bart_systems import MarkerEncoder
from naon.models.encoders import JointEncoder
from naon.models.pairs import PairWeights
from naon.models.systems import BART, Network, find_system
from naon.storage.bases import Base, digest
from naon.storage.folder import WORDS, Model, load_model
from naon.storage.locate import find_model
from naon.storage.packing import pack, packable, unpack
from naon.storage.pretrained import Pretrained, load_pretrained
from naon.training.settings import TrainingSettings

DEFAULT_SYSTEM = "naon-joint"
# Of 96 tokens, 36 hold about one sentence: the one that leads to the next passage.
TAIL_SHARE = 0.375
_INHERITED = ("tail_share", "local_layers", "pooled_layers", "local_heads")


def base_name(settings: TrainingSettings) -> str:
    return settings.base or find_system(settings.system or DEFAULT_SYSTEM).base


def starting_model(settings: TrainingSettings, begun: Path | None = None) -> Model:
    """One of our models brings its system and all its weights; any other, its pretrained parts.

    `begun` is a folder that this run has already saved, to stand in for the base.
    """
    name = base_name(settings)
    folder = begun or find_model(name)
    model = _continued(load_model(folder), settings) if folder else _fresh(name, settings)
    words = dict(model.network.named_parameters())[WORDS]
    words.requires_grad_(settings.train_embeddings)
    _freeze_lowest(model.network, settings.frozen_layers)
    if settings.bits and not model.network.config.adapter_rank and packable(words):
        # Rounded now, the frozen embeddings are those that the rest learns to work with.
        with torch.no_grad():
            words.copy_(unpack(pack(words, settings.bits[1])))
    return model


def _freeze_lowest(network: Network, layers: int) -> None:
    """The backward pass then stops above them, so nothing that they use may learn."""
    if layers:
        below = ("words", "positions", "norm", *(f"layers.{depth}" for depth in range(layers)))
        frozen = ("encoder.across", *(f"encoder.transformer.{name}." for name in below))
        for name, parameter in network.named_parameters():
            if name.startswith(frozen):
                parameter.requires_grad_(False)


def _configured(config: ModelConfig, settings: TrainingSettings) -> ModelConfig:
    reads, most = find_system(config.system).reads, config.transformer.max_positions
    if reads == "pair":
        most //= 2
    if reads == "document":
        # One position goes to the token that opens the document.
        config = replace(config, max_document_tokens=min(config.max_document_tokens, most - 1))
    tokens = settings.max_sentence_tokens or min(config.max_sentence_tokens, most)
    if tokens > most:
        raise UsageError(
            f"--max-sentence-tokens is {tokens}, and {config.system} on this base "
            f"reads {most} at most"
        )
    own = {k: value for k in _INHERITED if (value := getattr(settings, k)) is not None}
    rank = (config.adapter_rank or settings.adapter_rank) if settings.adapter else 0
    config = replace(config, dropout=settings.dropout, adapter_rank=rank, **own)
    local, pooled, heads = config.local_layers, config.pooled_layers, config.local_heads
    if (local or pooled or heads) and find_system(config.system).encoder is not JointEncoder:
        raise UsageError(
            f"--local-layers, --local-heads and --pooled-layers aren't for {config.system}"
        )
    if not 0 <= heads < config.transformer.heads:
        raise UsageError(f"--local-heads must be from 0 to {config.transformer.heads - 1}")
    depth = config.transformer.layers
    counts = (local, pooled, local + pooled, settings.frozen_layers)
    if not all(0 <= count <= depth for count in counts):
        raise UsageError(
            f"the encoder has {depth} layers, so --frozen-layers must be from 0 to {depth}, "
            "and so must --local-layers and --pooled-layers together"
        )
    return replace(config, max_sentence_tokens=tokens)


def _continued(model: Model, settings: TrainingSettings) -> Model:
    config = model.network.config
    if settings.system not in (None, config.system):
        raise UsageError(
            f"the base {settings.base} is a {config.system} model; train it as that system, "
            f"or start {settings.system} from a pretrained encoder"
        )
    if settings.adapter is None:
        whole = settings.train_embeddings or (settings.local_heads or 0) > config.local_heads
        settings = replace(settings, adapter=bool(config.adapter_rank) and not whole)
    network = Network(_configured(config, settings))
    if not settings.adapter:
        merge_adapters(model.network)
        encoder = model.network.encoder
        if isinstance(encoder, JointEncoder) and network.config.local_heads > config.local_heads:
            encoder.sort_heads()
    # New adapters are all that the base can lack.
    network.load_state_dict(network.state_dict() | model.network.state_dict())
    base = model.base if settings.adapter else None
    return Model(network, model.tokenizer, model.calibration, base=base, languages=model.languages)


def _fresh(name: str, settings: TrainingSettings) -> Model:
    system = settings.system or DEFAULT_SYSTEM
    needs_bart = find_system(system).reads == "document"
    pretrained = load_pretrained(name)
    decoder = pretrained.decoder_config() if needs_bart else None
    if needs_bart and decoder is None:
        raise UsageError(f"{system} needs a BART, and the base {name} isn't one; try {BART}")
    config = ModelConfig(
        system,
        pretrained.config,
        width=settings.width,
        ffn_width=2 * settings.width,
        context_layers=settings.context_layers,
        bart_decoder=decoder,
        tail_share=TAIL_SHARE,
    )
    network = Network(_configured(config, settings))
    _load(network, pretrained)
    # A folder of the user's may change or go, so a model built on one holds all its weights.
    on_hub = settings.adapter and not os.path.exists(name)
    base = Base(name, digest(pretrained.weights), pretrained.revision) if on_hub else None
    return Model(network, pretrained.tokenizer, base=base)


@torch.no_grad()
def _load(network: Network, pretrained: Pretrained) -> None:
    """Give each of the network's parts what the checkpoint has for it."""
    transformer = network.get_submodule("encoder.transformer")
    own = transformer.state_dict()
    transformer.load_state_dict(own | {k: pretrained.weights[k] for k in own if not is_adapter(k)})
    for module in network.modules():
        if isinstance(module, BartDecoder):
            module.load_state_dict(pretrained.decoder_weights())
        elif isinstance(module, PairWeights):
            module.load_state_dict(pretrained.pair_weights(), strict=False)
        elif isinstance(module, MarkerEncoder):
            # BART has learned to copy words, and will copy markers that look like words.
            spread, centre = torch.std_mean(pretrained.weights["words.weight"], dim=0)
            module.markers.weight.normal_().mul_(spread).add_(centre)
