"""Hugging Face BERT, RoBERTa and BART checkpoints → our Transformer's weights."""

import json
import os
from dataclasses import dataclass, replace
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from naon.config import TransformerConfig
from naon.errors import NaonError
from naon.models.transformer import ACTIVATIONS
from naon.storage.cache import download_cause

# The commits that the packaged models were trained on, which older folders don't name.
REVISIONS = {
    "facebook/bart-large-cnn": "37f520fa929c961707657b28798b30c003dd100b",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
}


@dataclass(frozen=True)
class Pretrained:
    config: TransformerConfig
    weights: dict[str, Tensor]
    """A state dict for `naon.models.transformer.Transformer`."""
    tokenizer: str
    """The text of a `tokenizer.json`."""
    source: Any
    """The transformers model, for systems that take more than its encoder."""
    revision: str | None = None
    """The hub's commit."""


def load_pretrained(name: str, revision: str | None = None, afresh: bool = False) -> Pretrained:
    """Load a checkpoint by hub id or folder. `afresh` downloads it even if it is cached."""
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import logging

    logging.set_verbosity_error()
    # Downloads keep their bar; the one for loading weights only flickers.
    logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    source = {"revision": revision or REVISIONS.get(name, "main"), "force_download": afresh}
    try:
        model = AutoModel.from_pretrained(name, dtype=torch.float32, **source)
        tokenizer = AutoTokenizer.from_pretrained(name, **source)
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        missing = name.startswith((".", "/", "~")) and not os.path.exists(name)
        reason = "no such folder" if missing else download_cause(error)
        raise NaonError(
            f'can\'t load --base "{name}"; give a hub id or a folder ({reason})'
        ) from error
    config, weights = convert(model)
    commit = getattr(model.config, "_commit_hash", None)
    return Pretrained(config, weights, _tokenizer_spec(tokenizer), model, commit)


def convert(model: Any) -> tuple[TransformerConfig, dict[str, Tensor]]:
    """The shape and weights of a transformers model's encoder."""
    kind = model.config.model_type
    if kind in ("bert", "roberta", "xlm-roberta", "camembert"):
        weights, activation = _bert_weights(model), model.config.hidden_act
        heads, eps = model.config.num_attention_heads, model.config.layer_norm_eps
    elif kind == "bart":
        weights, activation = _bart_encoder_weights(model.encoder), model.config.activation_function
        heads, eps = model.config.encoder_attention_heads, 1e-5
    else:
        raise NaonError(f'--base is a "{kind}" model; use a BERT, RoBERTa or BART checkpoint')
    if activation not in ACTIVATIONS:
        raise NaonError(f'--base uses "{activation}"; supported: {", ".join(ACTIVATIONS)}')
    vocab_size, width = weights["words.weight"].shape
    config = TransformerConfig(
        vocab_size=vocab_size,
        width=width,
        layers=sum(name.endswith("qkv.weight") for name in weights),
        heads=heads,
        ffn_width=len(weights["layers.0.ffn.up.weight"]),
        max_positions=len(weights["positions.weight"]),
        norm_eps=eps,
        activation=activation,
    )
    return config, {name: weight.detach().clone() for name, weight in weights.items()}


def decoder_config(pretrained: Pretrained) -> TransformerConfig | None:
    """The shape of the checkpoint's decoder, if it is a BART."""
    source = pretrained.source.config
    if source.model_type != "bart":
        return None
    return replace(
        pretrained.config,
        layers=source.decoder_layers,
        heads=source.decoder_attention_heads,
        ffn_width=source.decoder_ffn_dim,
    )


def decoder_weights(model: Any) -> dict[str, Tensor]:
    """A state dict for `naon.models.bart.BartDecoder`."""
    decoder, config = model.decoder, model.config
    opening = torch.tensor([config.decoder_start_token_id, config.bos_token_id])
    weights = {"opening": decoder.embed_tokens(opening), **_bart_weights(decoder)}
    for depth, layer in enumerate(decoder.layers):
        attention = layer.encoder_attn
        modules = {
            "cross_query": [attention.q_proj],
            "cross_key_value": [attention.k_proj, attention.v_proj],
            "cross_out": [attention.out_proj],
            "cross_norm": [layer.encoder_attn_layer_norm],
        }
        weights |= _renamed(f"layers.{depth}.", modules)
    return weights


def pair_weights(model: Any) -> dict[str, Tensor]:
    """What the checkpoint has of `naon.models.pairs.PairWeights`."""
    if model.config.model_type == "bart":
        return {}
    # RoBERTa has one segment, and so no change.
    segments = model.embeddings.token_type_embeddings.weight[:2]
    pooler = _renamed("", {"pooler": [model.pooler.dense]})
    return {"segment_change": segments[-1] - segments[0], **pooler}


def _renamed(prefix: str, modules: dict[str, list[Any]]) -> dict[str, Tensor]:
    """Weights and biases under our names; several modules under one name are stacked."""
    return {
        f"{prefix}{name}.{kind}": torch.cat([getattr(module, kind) for module in stack])
        for name, stack in modules.items()
        for kind in ("weight", "bias")
    }


def _bert_weights(model: Any) -> dict[str, Tensor]:
    embeddings = model.embeddings
    # RoBERTa numbers positions from just after its padding id.
    first = 0 if model.config.model_type == "bert" else model.config.pad_token_id + 1
    segment = embeddings.token_type_embeddings.weight[0]
    weights = {
        "words.weight": embeddings.word_embeddings.weight,
        "positions.weight": embeddings.position_embeddings.weight[first:] + segment,
        **_renamed("", {"norm": [embeddings.LayerNorm]}),
    }
    for depth, layer in enumerate(model.encoder.layer):
        attention = layer.attention.self
        modules = {
            "qkv": [attention.query, attention.key, attention.value],
            "out": [layer.attention.output.dense],
            "attention_norm": [layer.attention.output.LayerNorm],
            "ffn.up": [layer.intermediate.dense],
            "ffn.down": [layer.output.dense],
            "ffn_norm": [layer.output.LayerNorm],
        }
        weights |= _renamed(f"layers.{depth}.", modules)
    return weights


def _bart_encoder_weights(encoder: Any) -> dict[str, Tensor]:
    words = encoder.embed_tokens.weight * encoder.embed_tokens.embed_scale
    return {"words.weight": words, **_bart_weights(encoder)}


def _bart_weights(stack: Any) -> dict[str, Tensor]:
    """What BART's encoder and its decoder both have."""
    weights = {
        "positions.weight": stack.embed_positions.weight[stack.embed_positions.offset :],
        **_renamed("", {"norm": [stack.layernorm_embedding]}),
    }
    for depth, layer in enumerate(stack.layers):
        attention = layer.self_attn
        modules = {
            "qkv": [attention.q_proj, attention.k_proj, attention.v_proj],
            "out": [attention.out_proj],
            "attention_norm": [layer.self_attn_layer_norm],
            "ffn.up": [layer.fc1],
            "ffn.down": [layer.fc2],
            "ffn_norm": [layer.final_layer_norm],
        }
        weights |= _renamed(f"layers.{depth}.", modules)
    return weights


def _tokenizer_spec(tokenizer: Any) -> str:
    spec = json.loads(tokenizer.backend_tokenizer.to_str())
    spec["padding"] = spec["truncation"] = None
    if (spec["pre_tokenizer"] or {}).get("type") == "ByteLevel":
        # A sentence's first word then gets the token that it has anywhere else.
        spec["pre_tokenizer"]["add_prefix_space"] = True
    return json.dumps(spec, ensure_ascii=False, separators=(",", ":"))
