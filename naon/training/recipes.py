"""Named settings, for `naon train --recipe`. Their paths are relative to `--corpora`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from naon.errors import UsageError
from naon.training.paper_recipes import PAPER_RECIPES
from naon.training.settings import TrainingSettings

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

# Shares of the documents drawn for `large`. Its encoder needs few of each kind, so it gets many.
WIDE_MIX = {
    "recipes_wikibooks": 12.0,
    "recipes_pd": 1.3,
    "howto_lab_protocols": 0.8,
    "howto_survival": 1.2,
    "howto_gnome": 0.6,
    "everyday_moral_stories": 8.0,
    "everyday_gsm8k": 3.0,
    "advice_stackexchange": 4.0,
    "long_blog_18f": 3.0,
    "storybooks": 6.0,
    "long_storybooks": 2.0,
    "fairytaleqa": 2.0,
    "fiction_pd": 4.0,
    "long_memoir_fiction": 4.0,
    "long_tales_letters": 0.8,
    "plots_squality": 3.0,
    "plots_wikipedia": 1.8,
    "wikinews": 5.0,
    "long_wikinews": 1.0,
    "wikipedia": 9.0,
    "long_wikipedia_core": 9.0,
    "long_wikipedia_misc": 3.0,
    "openstax": 2.0,
    "long_openstax": 1.5,
    "medquad": 1.0,
    "acl_anthology": 6.0,
    "arxiv_cs": 4.0,
}
# advice_stackexchange and recipes_pd are left out, so that they can test the calibration.
_WIDE_VAL = (
    "recipes_wikibooks",
    "howto_survival",
    "everyday_moral_stories",
    "long_blog_18f",
    "storybooks",
    "fiction_pd",
    "wikinews",
    "wikipedia",
    "openstax",
    "acl_anthology",
)

# Shares of the documents drawn for `multilingual`. English brings the kinds of text that the other
# languages lack, and the encoder carries them over.
LANGUAGE_MIX = {
    "languages/ar_wikipedia": 4.0,
    "languages/de_wikipedia": 5.0,
    "languages/es_wikipedia": 6.0,
    "languages/fr_wikipedia": 5.0,
    "languages/hi_wikipedia": 2.0,
    "languages/ja_wikipedia": 6.0,
    "languages/ko_wikipedia": 4.0,
    "languages/ru_wikipedia": 2.5,
    "languages/vi_wikipedia": 4.0,
    "languages/zh_wikipedia": 6.0,
    "languages/de_klexikon": 5.0,
    "languages/it_wikinews": 4.0,
    "languages/ru_wikinews": 4.0,
    "languages/pt_faquad": 0.8,
    "languages/de_recipes": 1.6,
    "languages/zh_recipes": 1.6,
    "languages/multi_guides": 3.0,
    "languages/multi_storybooks": 7.0,
    "open/wikipedia": 7.0,
    "open/recipes_wikibooks": 6.0,
    "open/everyday_moral_stories": 3.0,
    "open/advice_stackexchange": 2.0,
    "open/long_memoir_fiction": 2.0,
    "open/long_wikipedia_misc": 2.5,
    "open/wikinews": 3.0,
    "open/acl_anthology": 3.0,
}

# With a teacher, which reads only English, there is more to learn from it.
_MORE_ENGLISH = LANGUAGE_MIX | {
    "open/wikipedia": 8.0,
    "open/recipes_wikibooks": 9.0,
    "open/everyday_moral_stories": 10.0,
    "open/advice_stackexchange": 3.0,
    "open/wikinews": 4.0,
    "open/acl_anthology": 6.0,
    "open/arxiv_cs": 3.0,
    "open/storybooks": 7.0,
    "open/fairytaleqa": 2.0,
    "open/fiction_pd": 3.0,
    "open/howto_survival": 1.0,
    "open/howto_gnome": 0.6,
    "open/recipes_pd": 1.0,
}
_ENGLISH_VAL = (
    "recipes_wikibooks",
    "everyday_moral_stories",
    "storybooks",
    "wikinews",
    "wikipedia",
    "acl_anthology",
)

# The smaller encoders need more of the short stories and abstracts, which are also quick to read.
_TAUGHT_MIX = WIDE_MIX | {
    "everyday_moral_stories": 18.0,
    "storybooks": 20.0,
    "fairytaleqa": 7.0,
    "fiction_pd": 10.0,
    "wikinews": 8.0,
    "wikipedia": 17.0,
    "recipes_wikibooks": 16.0,
    "advice_stackexchange": 5.0,
    "acl_anthology": 18.0,
    "arxiv_cs": 16.0,
}

# Then whole articles and their paragraphs, which they learn most slowly.
_LONG_MIX = _TAUGHT_MIX | {
    "recipes_wikibooks": 22.0,
    "everyday_moral_stories": 11.0,
    "long_blog_18f": 5.0,
    "storybooks": 13.0,
    "fairytaleqa": 4.0,
    "fiction_pd": 6.0,
    "long_wikinews": 2.0,
    "wikipedia": 10.0,
    "long_wikipedia_core": 26.0,
    "long_wikipedia_misc": 6.0,
}

# The last run of `default` and of `fast`. Both draw the same documents, so that with one
# `--teacher-cache` the teacher reads each once.
_TAUGHT = replace(
    _PACKAGED,
    train=tuple(f"open/{name}/train.jsonl.xz" for name in WIDE_MIX),
    weights=tuple(_TAUGHT_MIX.values()),
    val=(*(f"open/{name}/val.jsonl.xz" for name in _WIDE_VAL), *_PACKAGED.val[-3:]),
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
    weights=tuple(_LONG_MIX.values()),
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
    "multilingual-taught": replace(
        _MULTILINGUAL,
        weights=tuple(_MORE_ENGLISH.values()),
        train=tuple(f"{name}/train.jsonl.xz" for name in _MORE_ENGLISH),
        val=(*_MULTILINGUAL.val, *(f"open/{name}/val.jsonl.xz" for name in _ENGLISH_VAL)),
        max_val_documents=880,
        base="multilingual",
        teacher="large",
        stray_share=0.25,
        paragraph_share=0.1,
        frozen_layers=4,
        head_lr=3e-4,
        epoch_documents=8192,
        seed=1,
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
