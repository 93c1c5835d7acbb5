"""Named settings, for `naon train --recipe`. Their paths are relative to `--corpora`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from naon.errors import UsageError
from naon.training.paper_recipes import PAPER_RECIPES
from naon.training.settings import Settings

# Shares of the documents drawn, for `default` and for `fast`. Narrative is scarce and hardest to
# order, so it is repeated, and more so where a teacher's targets keep it from being memorised.
OPEN_MIX = {
    "wikipedia": (36.0, 22.0),
    "fiction_pd": (23.0, 22.0),
    "storybooks": (8.0, 25.0),
    "fairytaleqa": (8.0, 10.0),
    "acl_anthology": (8.0, 7.0),
    "openstax": (7.0, 4.0),
    "arxiv_cs": (4.0, 4.0),
    "wikinews": (3.0, 3.0),
    "medquad": (2.0, 2.0),
    "arxiv_astro": (1.0, 1.0),
}

_PACKAGED = Settings(
    train=tuple(f"open/{name}/train.jsonl.xz" for name in OPEN_MIX),
    val=(
        *(f"open/{name}/val.jsonl.xz" for name in OPEN_MIX),
        *(f"benchmarks/{name}/val.jsonl.xz" for name in ("nips", "roc_cased", "sind")),
    ),
    max_val_documents=1300,
    system="naon-joint",
    head_lr=4e-4,
    dropout=0.0,
    augment=True,
    int8=True,
    bits=(6, 4),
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
    "nips-small": Settings(
        train=("benchmarks/nips/train.jsonl.xz",),
        val=("benchmarks/nips/val.jsonl.xz",),
        max_val_documents=128,
        system="naon",
        base="sentence-transformers/all-MiniLM-L6-v2",
        lr=1e-4,
        head_lr=6e-4,
        dropout=0.0,
        epoch_documents=3 * 2426,
        epochs=1,
        int8=True,
    ),
    **PAPER_RECIPES,
}


def find_recipe(name: str, corpora: Path) -> Settings:
    if name not in RECIPES:
        raise UsageError(f'no recipe "{name}"; choose from {", ".join(RECIPES)}')
    recipe = RECIPES[name]
    train, val = (tuple(str(corpora / p) for p in paths) for paths in (recipe.train, recipe.val))
    return replace(recipe, train=train, val=val)


def resolve_settings(given: dict[str, Any], recipe: str | None, corpora: Path | None) -> Settings:
    """The settings that a command's options amount to: those given override the recipe's."""
    if recipe is None:
        if corpora is not None:
            raise UsageError("--corpora needs --recipe")
        return Settings(**given)
    if corpora is None and not {"train", "val"} <= given.keys():
        raise UsageError("--recipe needs --corpora, or --train and --val")
    own_mix: dict[str, Any] = {"weights": ()} if "train" in given else {}
    return replace(find_recipe(recipe, corpora or Path()), **own_mix | given)
