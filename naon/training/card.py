"""The model card that a training run leaves in its folder."""

from collections.abc import Sequence
from pathlib import Path

from naon.config import ModelConfig
from naon.training.base import base_name
from naon.training.checkpoint import Progress
from naon.training.mixture import Source
from naon.training.settings import Settings

CREDITS = {
    "facebook/bart-base": "Lewis et al. 2020; Apache-2.0",
    "sentence-transformers/all-MiniLM-L6-v2": "Wang et al. 2020, Sentence Transformers; Apache-2.0",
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
}

_CARD = """\
---
library_name: naon
tags: [sentence-ordering]
---

# A `{system}` sentence-ordering model

It puts a document's sentences in order, and scores how well a given order reads. The score says
nothing of truth or of writing quality. It reads up to {tokens} tokens of each sentence.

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
    config: ModelConfig, settings: Settings, sources: Sequence[Source], progress: Progress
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
    if settings.bits:
        notes.append("Layers are stored in {} bits, word embeddings in {}.".format(*settings.bits))
    return _CARD.format(
        system=config.system,
        tokens=config.max_sentence_tokens,
        base=_name(base),
        base_credit=f" ({CREDITS[base]})" if base in CREDITS else "",
        documents=progress.documents,
        steps=progress.steps,
        notes="\n".join(notes),
        rows="\n".join(rows),
        tau=progress.best_tau,
        val="\n".join(f"- `{_short(path)}`" for path in settings.val),
    )
