"""Named settings, for `naon train --recipe`. Their paths are relative to `--corpora`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from naon.errors import UsageError
from naon.training.mixes import (
    ENGLISH_VAL,
    LANGUAGE_MIX,
    LAST_LANGUAGE_MIX,
    LONG_MIX,
    OPEN_MIX,
    STORY_MIX,
    TAUGHT_LANGUAGE_MIX,
    TAUGHT_MIX,
    WIDE_MIX,
    WIDE_VAL,
)
from naon.training.paper_recipes import PAPER_RECIPES
from naon.training.settings import TrainingSettings

_PACKAGED = TrainingSettings(
    train=tuple(f"open/{name}/train.jsonl.xz" for name in OPEN_MIX),
    val=(
        *(f"open/{name}/val.jsonl.xz" for name in OPEN_MIX),
        *(f"benchmarks/{name}/val.jsonl.xz" for name in ("nips", "roc_cased", "sind")),
    ),
    max_val_documents=1300,
    system="naon-joint",
    head_lr=4e-4,
    dropout=0.0,
    tail_share=0.0,
    augment=True,
    int8=True,
    bits=(6, 4),
)

# In their later runs, `default` and `fast` draw the same documents, so that with one
# `--teacher-cache` the teacher reads each once.
_TAUGHT = replace(
    _PACKAGED,
    train=tuple(f"open/{name}/train.jsonl.xz" for name in WIDE_MIX),
    weights=tuple(TAUGHT_MIX.values()),
    val=(*(f"open/{name}/val.jsonl.xz" for name in WIDE_VAL), *_PACKAGED.val[-3:]),
    teacher="large",
    tail_share=0.375,
    stray_share=0.3,
    head_lr=3e-4,
    batch_size=8,
    max_val_documents=910,
    epoch_documents=14_336,
    epochs=1,
)

_LONG = replace(
    _TAUGHT,
    weights=tuple(LONG_MIX.values()),
    stray_share=0.2,
    paragraph_share=0.35,
    head_lr=2e-4,
    epoch_documents=8192,
    seed=1,
)

_ADAPTED = replace(_PACKAGED, adapter=True, tail_share=0.375, batch_size=8, epochs=1, bits=(8, 8))

_MULTILINGUAL = replace(
    _ADAPTED,
    train=tuple(f"{name}/train.jsonl.xz" for name in LANGUAGE_MIX),
    weights=tuple(LANGUAGE_MIX.values()),
    val=tuple(
        f"{name}/val.jsonl.xz"
        for name in LANGUAGE_MIX
        if name.startswith("languages/") and "multi_" not in name
    ),
    max_val_documents=480,
    base="google-bert/bert-base-multilingual-cased",
    lr=6e-5,
    epoch_documents=3500,
)

_TAUGHT_MULTILINGUAL = replace(
    _MULTILINGUAL,
    weights=tuple(TAUGHT_LANGUAGE_MIX.values()),
    train=tuple(f"{name}/train.jsonl.xz" for name in TAUGHT_LANGUAGE_MIX),
    val=(*_MULTILINGUAL.val, *(f"open/{name}/val.jsonl.xz" for name in ENGLISH_VAL)),
    max_val_documents=880,
    base="multilingual",
    teacher="large",
    stray_share=0.25,
    paragraph_share=0.1,
    frozen_layers=4,
    head_lr=3e-4,
    epoch_documents=8192,
    seed=1,
)

RECIPES = {
    "default": replace(
        _PACKAGED,
        weights=tuple(shares[0] for shares in OPEN_MIX.values()),
        base="facebook/bart-base",
        lr=7e-5,
        epoch_documents=12_000,
        epochs=6,
    ),
    "fast": replace(
        _PACKAGED,
        weights=tuple(shares[1] for shares in OPEN_MIX.values()),
        base="sentence-transformers/all-MiniLM-L6-v2",
        teacher="default",
        lr=2e-4,
        epoch_documents=20_000,
        epochs=4,
    ),
    "default-taught": replace(_TAUGHT, base="default", frozen_layers=3, lr=6e-5),
    "fast-taught": replace(_TAUGHT, base="fast", local_layers=1, pooled_layers=2, lr=1.5e-4),
    "default-long": replace(_LONG, base="default", frozen_layers=2, lr=6e-5),
    "fast-long": replace(
        _LONG, base="fast", local_heads=8, lr=1.5e-4, head_lr=3e-4, batch_size=16, decay_share=0.2
    ),
    "fast-last": replace(
        _TAUGHT, base="fast", lr=1.2e-4, batch_size=16, decay_share=0.9, epoch_documents=12_288
    ),
    "fast-stories": replace(
        _TAUGHT,
        weights=tuple(STORY_MIX.values()),
        base="fast",
        stray_share=0.15,
        lr=1.5e-4,
        batch_size=16,
        decay_share=0.8,
        epoch_documents=24_576,
        seed=2,
    ),
    "large": replace(
        _ADAPTED,
        train=_TAUGHT.train,
        weights=tuple(WIDE_MIX.values()),
        val=_TAUGHT.val,
        base="facebook/bart-large-cnn",
        lr=4e-5,
        epoch_documents=8000,
    ),
    "multilingual": _MULTILINGUAL,
    "multilingual-taught": _TAUGHT_MULTILINGUAL,
    "multilingual-last": replace(
        _TAUGHT_MULTILINGUAL,
        weights=tuple(LAST_LANGUAGE_MIX.values()),
        train=tuple(f"{name}/train.jsonl.xz" for name in LAST_LANGUAGE_MIX),
        stray_share=0.35,
        paragraph_share=0.0,
        frozen_layers=0,
        head_lr=4e-4,
        epoch_documents=12_288,
        seed=2,
    ),
    # A small, equal budget, on which `naon compare` shows what each part of naon-joint buys.
    "ablation": replace(
        _PACKAGED,
        weights=tuple(shares[0] for shares in OPEN_MIX.values()),
        max_val_documents=195,
        lr=1e-4,
        head_lr=6e-4,
        epoch_documents=4000,
        epochs=1,
        bits=None,
    ),
    # For all the systems at once: three passes over NIPS's 2,426 abstracts, validated at the end.
    "nips-small": TrainingSettings(
        train=("benchmarks/nips/train.jsonl.xz",),
        val=("benchmarks/nips/val.jsonl.xz",),
        max_val_documents=128,
        system="naon",
        base="sentence-transformers/all-MiniLM-L6-v2",
        lr=1e-4,
        head_lr=6e-4,
        dropout=0.0,
        tail_share=0.0,
        epoch_documents=3 * 2426,
        epochs=1,
        int8=True,
    ),
    **PAPER_RECIPES,
}


def find_recipe(name: str, corpora: Path) -> TrainingSettings:
    if name not in RECIPES:
        raise UsageError(f'no recipe "{name}"; choose from {", ".join(RECIPES)}')
    recipe = RECIPES[name]
    train, val = (tuple(str(corpora / p) for p in paths) for paths in (recipe.train, recipe.val))
    return replace(recipe, train=train, val=val)


def resolve_settings(
    given: dict[str, Any], recipe: str | None, corpora: Path | None
) -> TrainingSettings:
    """The settings that a command's options amount to: those given override the recipe's."""
    if recipe is None:
        if corpora is not None:
            raise UsageError("--corpora needs --recipe")
        return TrainingSettings(**given)
    if corpora is None and not {"train", "val"} <= given.keys():
        raise UsageError("--recipe needs --corpora, or --train and --val")
    own_mix: dict[str, Any] = {"weights": ()} if "train" in given else {}
    return replace(find_recipe(recipe, corpora or Path()), **own_mix | given)
