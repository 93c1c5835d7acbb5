"""A toy corpus and tiny models, made without a network."""

import json
import random

STAGES = ["first", "second", "third", "fourth", "fifth", "sixth"]
NAMES = ["ann", "bob", "cat", "dog", "eve", "fox"]
VERBS = ["baked", "found", "sold", "ate", "lost", "made"]
THINGS = ["pie", "hat", "map", "key", "cup", "box"]
WORDS = [*STAGES, *NAMES, *VERBS, *THINGS, "a", ".", ","]


def toy_documents(count, seed=0):
    """Documents of three to six sentences in true order, which each one's first word gives."""
    rng = random.Random(seed)
    return [
        [
            f"{stage.title()}, {rng.choice(NAMES)} {rng.choice(VERBS)} a {rng.choice(THINGS)}."
            for stage in STAGES[: rng.randint(3, 6)]
        ]
        for _ in range(count)
    ]


def write_documents(path, documents):
    lines = (json.dumps({"id": i, "sentences": sentences}) for i, sentences in enumerate(documents))
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def tiny_checkpoint(folder, kind="bert"):
    """A random two-layer "bert", "roberta" or "bart", saved as transformers saves them."""
    import tokenizers
    import torch
    import transformers

    specials = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
    vocab = {word: index for index, word in enumerate(specials + WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocab, unk_token="[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]"
    ).save_pretrained(folder)
    shape = {"vocab_size": 64, "max_position_embeddings": 130, "pad_token_id": 1}
    if kind == "bart":
        halves = {"layers": 2, "attention_heads": 2, "ffn_dim": 128}
        shape |= {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in halves.items()}
        shape |= {"d_model": 64}
    else:
        shape |= {"num_hidden_layers": 2, "num_attention_heads": 2}
        shape |= {"hidden_size": 64, "intermediate_size": 128}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **shape)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def tiny_language_model(folder):
    """A random one-layer Llama that reads any text a byte at a time. Making it needs no torch."""
    import numpy as np
    import tokenizers
    from safetensors.numpy import save_file

    by_bytes = tokenizers.pre_tokenizers.ByteLevel
    vocab = {token: index for index, token in enumerate(["<s>", *sorted(by_bytes.alphabet())])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, []))
    tokenizer.pre_tokenizer = by_bytes(add_prefix_space=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    kind = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(kind))
    config = {"model_type": "llama", "vocab_size": len(vocab), "tie_word_embeddings": True}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    config |= {"hidden_size": 16, "intermediate_size": 16}
    (folder / "config.json").write_text(json.dumps(config))
    linear = [*(f"self_attn.{k}" for k in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]
    shapes = {f"layers.0.{name}_proj": (16, 16) for name in linear} | {"embed_tokens": (257, 16)}
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.05, shape) for name, shape in shapes.items()}
    for name in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
        weights[name] = np.ones(16)
    named = {f"model.{name}.weight": own.astype("float32") for name, own in weights.items()}
    save_file(named, folder / "model.safetensors")
    return folder


def toy_settings(folder, base, **changes):
    """Settings under which a tiny model learns the toy corpus in a few seconds."""
    from naon.training.settings import TrainingSettings

    train = write_documents(folder / "train.jsonl", toy_documents(320))
    val = write_documents(folder / "val.jsonl", toy_documents(40, seed=1))
    chosen = {"epochs": 2, "lr": 1e-3, "head_lr": 3e-3, "width": 32, "dropout": 0.0} | changes
    return TrainingSettings(train=(str(train),), val=(str(val),), base=str(base), **chosen)
