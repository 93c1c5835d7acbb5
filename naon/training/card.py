"""The model card that a training run leaves in its folder."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from naon.config import ModelConfig
from naon.training.base import base_name
from naon.training.checkpoint import TrainingProgress
from naon.training.mixture import WeightedPassages
from naon.training.settings import TrainingSettings

CREDITS = tomllib.loads(Path(__file__).with_name("credits.toml").read_text(encoding="utf-8"))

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
