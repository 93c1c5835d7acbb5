"""The model card that a training run leaves in its folder."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from naon.config import ModelConfig
from naon.training.base import base_name
from naon.training.checkpoint import TrainingProgress
from naon.training.mixture import Mixture
from naon.training.settings import TrainingSettings

CREDITS = tomllib.loads(Path(__file__).with_name("credits.toml").read_text(encoding="utf-8"))


def model_card(
    config: ModelConfig, settings: TrainingSettings, mixture: Mixture, progress: TrainingProgress
) -> str:
    base, total = base_name(settings), sum(mixture.weights)
    credit = f" ({CREDITS[base]})" if base in CREDITS else ""
    seen = f"{progress.documents:,} documents in {progress.steps:,} steps"
    ends = ", from both ends of a longer one" if config.tail_share else ""
    read = f"{config.max_sentence_tokens} tokens of each sentence{ends}"
    notes = "\n".join(_notes(config, settings))
    rows = "\n".join(
        f"| `{_short(path)}` | {len(passages):,} | {weight / total:.0%} | {_credit(path)} |"
        for path, passages, weight in zip(
            settings.train, mixture.corpora, mixture.weights, strict=True
        )
    )
    val = "\n".join(f"- `{_short(path)}`" for path in settings.val)
    return f"""\
---
library_name: naon
tags: [sentence-ordering]
---

# A `{config.system}` sentence-ordering model

It puts a document's sentences in order, and scores how well a given order reads. The score says
nothing of truth or of writing quality. It reads up to {read}.

```sh
naon-order documents.jsonl --model THIS_FOLDER
```

## Training

It started from `{_name(base)}`{credit}, and saw {seen}.
{notes}

| File | Documents in it | Share of the draw | Credit |
|---|---|---|---|
{rows}

## Validation

The best epoch was chosen, and `confidence` and `score` were calibrated, on a sample of these
files. Kendall's τ on that sample was {progress.best_tau:.3f}, before any rounding.

{val}
"""


def _notes(config: ModelConfig, settings: TrainingSettings) -> Iterator[str]:
    rates = f"{settings.lr:g} for pretrained weights and {settings.head_lr:g} for the rest"
    yield f"Seed {settings.seed}; learning rates {rates}."
    if settings.augment:
        yield "Documents were augmented: windows, joins, gaps, splices, case, punctuation."
    if settings.teacher:
        yield f"It also learnt from `{_name(settings.teacher)}`'s answers."
    if settings.stray_share:
        yield f"{settings.stray_share:.0%} of the documents were mixed with other texts' sentences."
    if settings.paragraph_share:
        yield f"{settings.paragraph_share:.0%} of the long ones were read as paragraphs."
    if config.adapter_rank:
        yield f"The base stayed frozen, under adapters of rank {config.adapter_rank}."
    if settings.bits and config.adapter_rank:
        yield f"What was trained is stored in {settings.bits[0]} bits."
    elif settings.bits:
        yield "Layers are stored in {} bits, word embeddings in {}.".format(*settings.bits)


def _short(path: str) -> str:
    """A card gets shared, so it names a file and not the machine's folders."""
    file = Path(path)
    return "/".join(file.parts[-3:]) if _credit(path) or "benchmarks" in file.parts else file.name


def _name(model: str) -> str:
    return Path(model).name if Path(model).exists() else model


def _credit(path: str) -> str:
    return CREDITS.get("/".join(Path(path).parts[-3:-1]), "")
