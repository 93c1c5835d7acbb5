"""The model card that a training run leaves in its folder."""

from collections.abc import Sequence
from pathlib import Path

from naon.config import ModelConfig
from naon.training.base import base_name
from naon.training.checkpoint import TrainingProgress
from naon.training.mixture import WeightedPassages
from naon.training.settings import TrainingSettings

CREDITS = {
    "facebook/bart-base": "Lewis et al. 2020; Apache-2.0",
    "sentence-transformers/all-MiniLM-L6-v2": "Wang et al. 2020, Sentence Transformers; Apache-2.0",
    "facebook/bart-large-cnn": "Lewis et al. 2020; MIT",
    "google-bert/bert-base-multilingual-cased": "Devlin et al. 2019; Apache-2.0",
    "open/wikipedia": "Wikipedia contributors; CC BY-SA",
    "open/arxiv_cs": "The papers' authors, arXiv; CC0 metadata",
    "open/arxiv_astro": "The papers' authors, arXiv; CC0 metadata",
    "open/acl_anthology": "The papers' authors, ACL 2016–2023; CC BY 4.0",
    "open/fiction_pd": "Standard Ebooks; US public domain, CC0",
    "open/openstax": "OpenStax College; CC BY 3.0",
    "open/medquad": "Ben Abacha and Demner-Fushman 2019, NIH; CC BY 4.0",
    "open/fairytaleqa": "Xu et al. 2022; Apache-2.0",
    "open/storybooks": "African Storybook Project, Pratham Books; CC BY",
    "open/wikinews": "Wikinews contributors; CC BY 2.5",
    "open/long_wikinews": "Wikinews contributors; CC BY 2.5",
    "open/long_wikipedia_core": "Wikipedia contributors; CC BY-SA",
    "open/long_wikipedia_misc": "Wikipedia contributors; CC BY-SA",
    "open/plots_wikipedia": "Wikipedia contributors; CC BY-SA",
    "open/plots_squality": "Wang et al. 2022; CC BY 4.0",
    "open/long_openstax": "OpenStax; CC BY 3.0",
    "open/long_storybooks": "African Storybook Project, Pratham Books; CC BY",
    "open/long_blog_18f": "18F, US General Services Administration; US public domain, CC0",
    "open/long_memoir_fiction": "The authors, Standard Ebooks; US public domain, CC0",
    "open/long_tales_letters": "Elinore Pruitt Stewart, James Baldwin; US public domain",
    "open/advice_stackexchange": "Coffee and Beer Stack Exchange users; CC BY-SA 3.0",
    "open/everyday_gsm8k": "Cobbe et al. 2021; MIT",
    "open/everyday_moral_stories": "Emelin et al. 2021; MIT",
    "open/howto_gnome": "GNOME Documentation Project; CC BY-SA 3.0",
    "open/howto_lab_protocols": "Kulkarni et al. 2018, Tabassum et al. 2020, protocols.io; CC BY",
    "open/howto_survival": "US Army, SurvivalManual wiki contributors; public domain",
    "open/recipes_pd": "based.cooking and publicdomainrecipes.com contributors; Unlicense",
    "open/recipes_wikibooks": "Wikibooks Cookbook contributors; CC BY-SA 4.0",
    "languages/ar_wikipedia": "Wikipedia contributors, ARCD, MLQA, TyDi QA; CC BY-SA",
    "languages/de_wikipedia": "Wikipedia contributors, MLQA; CC BY-SA",
    "languages/es_wikipedia": "Wikipedia contributors, MLQA; CC BY-SA",
    "languages/fr_wikipedia": "Wikipedia contributors, PIAF; CC BY-SA",
    "languages/hi_wikipedia": "Wikipedia contributors, MLQA; CC BY-SA",
    "languages/ja_wikipedia": "Wikipedia contributors, JaQuAD; CC BY-SA",
    "languages/ko_wikipedia": "Wikipedia contributors, TyDi QA; CC BY-SA",
    "languages/ru_wikipedia": "Wikipedia contributors, TyDi QA; CC BY-SA",
    "languages/vi_wikipedia": "Wikipedia contributors, MLQA; CC BY-SA",
    "languages/zh_wikipedia": "Wikipedia contributors, CMRC 2018, DRCD, MLQA; CC BY-SA",
    "languages/de_klexikon": "Klexikon authors, Aumiller and Gertz 2022; CC BY-SA",
    "languages/de_recipes": "Wikibooks Kochbuch contributors; CC BY-SA 4.0",
    "languages/zh_recipes": "HowToCook contributors; Unlicense",
    "languages/it_wikinews": "Wikinews contributors, KIND; CC BY 2.5",
    "languages/ru_wikinews": "Wikinews contributors, NEREL; CC BY 2.5",
    "languages/pt_faquad": "Sayama et al. 2019, Wikipedia contributors; CC BY 4.0, CC BY-SA",
    "languages/multi_guides": "GitHub Open Source Guides contributors; CC BY 4.0",
    "languages/multi_storybooks": "African Storybook Project, Pratham Books, translators; CC BY",
}

_CARD = """\
---
library_name: naon
tags: [sentence-ordering]
---

# A `{system}` sentence-ordering model

It puts a document's sentences in order, and scores how well a given order reads. The score says
nothing of truth or of writing quality. It reads up to {tokens} tokens of each sentence{ends}.

```sh
naon-order documents.jsonl --model THIS_FOLDER
```

## Training

It started from `{base}`{base_credit}, and saw {documents:,} documents in {steps:,} steps.
{notes}

| File | Documents in it | Share of the draw | Credit |
|---|---|---|---|
{rows}

## Validation

The best epoch was chosen, and `confidence` and `score` were calibrated, on a sample of these
files. Kendall's τ on that sample was {tau:.3f}, before any rounding.

{val}
"""


def _short(path: str) -> str:
    """A card gets shared, so it names a file and not the machine's folders."""
    file = Path(path)
    return "/".join(file.parts[-3:]) if _credit(path) or "benchmarks" in file.parts else file.name


def _name(model: str) -> str:
    return Path(model).name if Path(model).exists() else model


def _credit(path: str) -> str:
    return CREDITS.get("/".join(Path(path).parts[-3:-1]), "")


def model_card(
    config: ModelConfig,
    settings: TrainingSettings,
    sources: Sequence[WeightedPassages],
    progress: TrainingProgress,
) -> str:
    base, total = base_name(settings), sum(source.weight for source in sources)
    rows = [
        f"| `{_short(path)}` | {len(source.passages):,} | {source.weight / total:.0%} "
        f"| {_credit(path)} |"
        for path, source in zip(settings.train, sources, strict=True)
    ]
    rates = f"{settings.lr:g} for pretrained weights and {settings.head_lr:g} for the rest"
    notes = [f"Seed {settings.seed}; learning rates {rates}."]
    if settings.augment:
        notes.append("Documents were augmented: windows, joins, gaps, splices, case, punctuation.")
    if settings.teacher:
        notes.append(f"It also learnt from `{_name(settings.teacher)}`'s answers.")
    if settings.stray_share:
        notes.append(
            f"{settings.stray_share:.0%} of the documents were mixed with other texts' sentences."
        )
    if settings.paragraph_share:
        notes.append(f"{settings.paragraph_share:.0%} of the long ones were read as paragraphs.")
    if config.adapter_rank:
        notes.append(f"The base stayed frozen, under adapters of rank {config.adapter_rank}.")
    if settings.bits and config.adapter_rank:
        notes.append(f"What was trained is stored in {settings.bits[0]} bits.")
    elif settings.bits:
        notes.append("Layers are stored in {} bits, word embeddings in {}.".format(*settings.bits))
    return _CARD.format(
        system=config.system,
        tokens=config.max_sentence_tokens,
        ends=", from both ends of a longer one" if config.tail_share else "",
        base=_name(base),
        base_credit=f" ({CREDITS[base]})" if base in CREDITS else "",
        documents=progress.documents,
        steps=progress.steps,
        notes="\n".join(notes),
        rows="\n".join(rows),
        tau=progress.best_tau,
        val="\n".join(f"- `{_short(path)}`" for path in settings.val),
    )
