"""Appendix B.3 of the NAON paper, for its six data sets. Paths are relative to `--corpora`."""

from naon.training.settings import TrainingSettings

CONTEXT_LAYERS = {"nips": 2, "aan": 6, "nsf": 4, "arxiv": 4, "sind": 2, "roc": 2}

PAPER_RECIPES: dict[str, TrainingSettings] = {
    f"paper-{name}": TrainingSettings(
        train=(f"benchmarks/{name}/train.jsonl.xz",),
        val=(f"benchmarks/{name}/val.jsonl.xz",),
        system="naon",
        width=1024,
        context_layers=layers,
        tail_share=0.0,
        lr=5e-5,
        head_lr=1e-4,
        weight_decay=1e-5,
        dropout=0.1,
        train_embeddings=True,
        # The paper gives no schedule and no count of epochs: only validation ends a run.
        decay_share=0.0,
        epochs=100,
        patience=5,
    )
    for name, layers in CONTEXT_LAYERS.items()
}
