"""`naon train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from naon import options as choices
from naon.corpus.choices import MAX_RECORD_MIB
from naon.errors import NaonError
from naon.training.recipes import resolve_settings
from naon.training.settings import TrainingSettings
from naon_cli import options
from naon_cli.terminal import say

if TYPE_CHECKING:
    from naon.training.loop import Update


def _setting(name: str, metavar: str, text: str) -> Any:
    """An option that is None when not given, so that a recipe's value stands."""
    return Option(metavar=metavar, help=f"{text} Default: {getattr(TrainingSettings, name)}.")


def command(
    out: Annotated[Path, Option(metavar="DIR", help="Where the model and its checkpoint go.")],
    train: Annotated[
        list[str] | None, Option(metavar="F...", help="Files of documents in their true order.")
    ] = None,
    val: Annotated[
        list[str] | None, Option(metavar="F...", help="Files for early stopping and calibration.")
    ] = None,
    base: Annotated[
        str | None,
        Option(
            metavar="B",
            help="What to start from. To fine-tune, give a NAON model, such as default. For a new "
            "model, give a BERT, RoBERTa or BART checkpoint, or leave it to --system.",
        ),
    ] = None,
    weights: Annotated[
        list[float] | None,
        Option("--weight", metavar="W...", help="Each --train file's share. Default: its size."),
    ] = None,
    field: options.Field = None,
    unit: Annotated[choices.Unit | None, Option(help="What text is split into.")] = None,
    format: options.Format = None,
    max_record_mib: options.MaxRecordMib = MAX_RECORD_MIB,
    system: Annotated[
        str | None, Option(metavar="NAME", help="See docs/systems.md. Default: naon-joint.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="M", help="A better model to learn from, such as default.")
    ] = None,
    teacher_cache: Annotated[
        str | None, Option(metavar="DIR", help="Keep the teacher's answers here, for other runs.")
    ] = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="Named settings; see docs/training.md.")
    ] = None,
    corpora: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that holds the recipe's data.")
    ] = None,
    epochs: Annotated[float | None, _setting("epochs", "N", "Epochs at most.")] = None,
    epoch_documents: Annotated[
        int | None, Option(metavar="N", help="Documents in an epoch. Default: all of them.")
    ] = None,
    patience: Annotated[
        int | None, _setting("patience", "N", "Stop after this many epochs without a better τ.")
    ] = None,
    batch_size: Annotated[int | None, _setting("batch_size", "N", "Documents a step.")] = None,
    lr: Annotated[
        float | None, _setting("lr", "X", "The learning rate of pretrained weights.")
    ] = None,
    head_lr: Annotated[
        float | None, _setting("head_lr", "X", "The learning rate of the other weights.")
    ] = None,
    decay_share: Annotated[
        float | None, _setting("decay_share", "X", "The last part of the run, where rates fall.")
    ] = None,
    weight_decay: Annotated[
        float | None, _setting("weight_decay", "X", "AdamW's weight decay.")
    ] = None,
    dropout: Annotated[
        float | None, _setting("dropout", "P", "The dropout in every block.")
    ] = None,
    width: Annotated[int | None, _setting("width", "N", "The width of a new decoder.")] = None,
    context_layers: Annotated[
        int | None, _setting("context_layers", "N", "Blocks in a new contextual encoder.")
    ] = None,
    max_sentence_tokens: Annotated[
        int | None, Option(metavar="N", help="Where a sentence is cut. Default: 96, or the base's.")
    ] = None,
    tail_share: Annotated[
        float | None,
        Option(
            metavar="X",
            help="Of a cut sentence, the share read at its end. Default: 0.375, or the base's.",
        ),
    ] = None,
    adapter: Annotated[
        bool | None,
        Option(help="Freeze the base, and train small adapters. On if the base has them."),
    ] = None,
    adapter_rank: Annotated[
        int | None, _setting("adapter_rank", "N", "The rank of new adapters.")
    ] = None,
    frozen_layers: Annotated[
        int | None, _setting("frozen_layers", "N", "Leave the encoder's lowest layers as they are.")
    ] = None,
    local_layers: Annotated[
        int | None,
        Option(
            metavar="N", help="Lowest layers that read each sentence alone. Default: the base's."
        ),
    ] = None,
    pooled_layers: Annotated[
        int | None,
        Option(
            metavar="N", help="Top layers that read tokens merged in groups. Default: the base's."
        ),
    ] = None,
    local_heads: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Heads that read each sentence alone, in the layers between. Default: the base's.",
        ),
    ] = None,
    max_val_documents: Annotated[
        int | None, _setting("max_val_documents", "N", "Validate on this many documents at most.")
    ] = None,
    augment: Annotated[
        bool | None, Option(help="Vary case, punctuation and length, for a general model.")
    ] = None,
    stray_share: Annotated[
        float | None,
        _setting("stray_share", "X", "The share of documents mixed with others, for the score."),
    ] = None,
    paragraph_share: Annotated[
        float | None,
        _setting("paragraph_share", "X", "The share of long documents read as paragraphs."),
    ] = None,
    train_embeddings: Annotated[
        bool | None, Option(help="Also train the word embeddings, which are otherwise frozen.")
    ] = None,
    int8: Annotated[
        bool | None, Option(help="Multiply in int8, on a CPU with AVX-512 VNNI.")
    ] = None,
    bits: Annotated[
        tuple[int, int] | None,
        Option(metavar="LAYERS WORDS", help="Store the weights rounded to this many bits."),
    ] = None,
    seed: Annotated[
        int | None, _setting("seed", "N", "Decides new weights and the data's order.")
    ] = None,
    device: options.Device = None,
    resume: Annotated[bool, Option("--resume", help="Continue from --out's checkpoint.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace what --out holds.")] = False,
) -> None:
    """Train or fine-tune a model on documents in their true order.

    Give --train and --val, or --recipe and --corpora. For example:

    naon train --base default --train mine.jsonl --val held-out.jsonl --out my-model
    """
    settings = resolve_settings(locals())
    loss = None

    def report(update: "Update") -> None:
        nonlocal loss
        if update.loss is None:
            say(f"epoch {update.epoch:.2f}: validation τ {update.tau:.3f}")
            return
        loss = update.loss if loss is None else 0.95 * loss + 0.05 * update.loss
        show("training", update.documents, update.total, f", loss {loss:.3f}")

    try:
        from naon.training.run import train as run
        from naon_cli.measures import progress_bar

        with progress_bar() as show:
            progress = run(
                settings, out, resume=resume, overwrite=overwrite, device=device, report=report
            )
    except KeyboardInterrupt:
        raise NaonError("stopped; the same command with --resume continues") from None
    say(f"best validation τ {progress.best_tau:.3f}; use the model with --model {out}")
