"""Hugging Face BERT, RoBERTa and BART checkpoints → our Transformer's weights."""

import json
import os
from dataclasses import dataclass, replace
from itertools import product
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
# Our name for each part of a layer, and theirs. Several under one name are stacked.
_BERT_LAYER = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "out": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "ffn.up": ["intermediate.dense"],
    "ffn.down": ["output.dense"],
    "ffn_norm": ["output.LayerNorm"],
}
_BART_LAYER = {
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.out_proj"],
    "attention_norm": ["self_attn_layer_norm"],
    "ffn.up": ["fc1"],
    "ffn.down": ["fc2"],
    "ffn_norm": ["final_layer_norm"],
}
_BART_DECODER_LAYER = _BART_LAYER | {
    "cross_query": ["encoder_attn.q_proj"],
    "cross_key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_out": ["encoder_attn.out_proj"],
    "cross_norm": ["encoder_attn_layer_norm"],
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

    def decoder_config(self) -> TransformerConfig | None:
        """The shape of the checkpoint's decoder, if it is a BART."""
        if (bart := self.source.config).model_type != "bart":
            return None
        sizes = {"heads": bart.decoder_attention_heads, "ffn_width": bart.decoder_ffn_dim}
        return replace(self.config, layers=bart.decoder_layers, **sizes)

    def decoder_weights(self) -> dict[str, Tensor]:
        """A state dict for `naon.models.bart.BartDecoder`."""
        decoder, config = self.source.decoder, self.source.config
        opening = torch.tensor([config.decoder_start_token_id, config.bos_token_id])
        return {"opening": decoder.embed_tokens(opening), **_bart(decoder, _BART_DECODER_LAYER)}

    def pair_weights(self) -> dict[str, Tensor]:
        """What the checkpoint has of `naon.models.pairs.PairWeights`."""
        if self.source.config.model_type == "bart":
            return {}
        # RoBERTa has one segment, and so no change.
        segments = self.source.embeddings.token_type_embeddings.weight[:2]
        pooler = self.source.pooler.dense.state_dict(prefix="pooler.")
        return {"segment_change": segments[-1] - segments[0], **pooler}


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
        weights, activation = _bert(model), model.config.hidden_act
        heads, eps = model.config.num_attention_heads, model.config.layer_norm_eps
    elif kind == "bart":
        words = model.encoder.embed_tokens.weight * model.encoder.embed_tokens.embed_scale
        weights = {"words.weight": words, **_bart(model.encoder, _BART_LAYER)}
        activation = model.config.activation_function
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


def _bert(model: Any) -> dict[str, Tensor]:
    embeddings = model.embeddings
    # RoBERTa numbers positions from just after its padding id.
    first = 0 if model.config.model_type == "bert" else model.config.pad_token_id + 1
    segment = embeddings.token_type_embeddings.weight[0]
    return {
        "words.weight": embeddings.word_embeddings.weight,
        "positions.weight": embeddings.position_embeddings.weight[first:] + segment,
        **embeddings.LayerNorm.state_dict(prefix="norm."),
        **_layers(model.encoder.layer, _BERT_LAYER),
    }


def _bart(stack: Any, names: dict[str, list[str]]) -> dict[str, Tensor]:
    """BART's encoder or its decoder, without the words."""
    return {
        "positions.weight": stack.embed_positions.weight[stack.embed_positions.offset :],
        **stack.layernorm_embedding.state_dict(prefix="norm."),
        **_layers(stack.layers, names),
    }


def _layers(layers: Any, names: dict[str, list[str]]) -> dict[str, Tensor]:
    weights = {}
    for (depth, layer), ours, kind in product(enumerate(layers), names, ("weight", "bias")):
        parts = [layer.get_parameter(f"{theirs}.{kind}") for theirs in names[ours]]
        weights[f"layers.{depth}.{ours}.{kind}"] = torch.cat(parts)
    return weights


def _tokenizer_spec(tokenizer: Any) -> str:
    spec = json.loads(tokenizer.backend_tokenizer.to_str())
    spec["padding"] = spec["truncation"] = None
    if (spec["pre_tokenizer"] or {}).get("type") == "ByteLevel":
        # A sentence's first word then gets the token that it has anywhere else.
        spec["pre_tokenizer"]["add_prefix_space"] = True
    return json.dumps(spec, ensure_ascii=False, separators=(",", ":"))
