"""A model → the three TorchScript files of one version."""

import warnings

import torch
from torch import Tensor, nn

from naon.backends.batching import pad
from naon.backends.local.precision import choose_precision, served_modules
from naon.backends.remote.wire import Export, Reference
from naon.errors import NaonError
from naon.models.int8 import Int8Product
from naon.models.pairs import PairEncoder
from naon.storage.folder import Model
from naon_export.guarded import GuardedDecoder, GuardedEncoder, ManifestModule, limits_of
from naon_export.targets import Target, Tuning

# For `naon check`. The last has no right order, so its probabilities move with any fault.
REFERENCE_DOCUMENTS = [
    ["She ate it.", "Ann baked a pie."],
    [
        "Finally, we show that the bound is tight.",
        "We study how fast a sorted list can be searched.",
        "Our second result extends the bound to trees.",
        "We first prove a lower bound.",
    ],
    ["Rain fell.", "A fox found a key.", "The shop sold maps.", "Bob lost a hat.", "It was 1987."],
]


def check_torch() -> None:
    if not all(hasattr(getattr(torch, "jit", None), name) for name in ("script", "load")):
        raise NaonError(
            f"torch {torch.__version__} can't write or load TorchScript, which Triton needs; "
            'run: pip install "torch<=2.14.1"'
        )


def script_model(
    model: Model, target: Target, tuning: Tuning, version: int
) -> tuple[dict[str, bytes], Export]:
    """The files of the "encoder", "decoder" and "manifest", and what the last one says."""
    precision = choose_precision(model, "cpu", tuning.precision)
    manifest, limits = model.manifest, limits_of(model.network.config)
    encoder, decoder = served_modules(model, precision)
    references, width = _references(model, encoder, decoder)
    export = Export(
        manifest=manifest,
        version=version,
        target=target,
        precision=precision,
        torch=str(torch.__version__),
        instances=tuning.encoders,
        max_tokens=limits.tokens,
        max_sentences=limits.sentences,
        references=references,
        tolerance=tuning.tolerance,
    )
    modules = {
        "encoder": GuardedEncoder(encoder, limits, manifest.fingerprint),
        "decoder": GuardedDecoder(decoder, limits, manifest.fingerprint, width),
        "manifest": ManifestModule(export.to_bytes()),
    }
    # TorchScript is deprecated, yet it is what Triton's libtorch backend loads.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r".*torch\.jit")
        # As bytes, which Python writes: then a full disk is an OSError like any other.
        files = {part: script(module.eval()).save_to_buffer() for part, module in modules.items()}
    return files, export


def _references(
    model: Model, encoder: nn.Module, decoder: nn.Module
) -> tuple[list[Reference], int]:
    """The unscripted modules' answers, and the width of the vectors between the two."""
    tokenizer = model.manifest.sentence_tokenizer()
    references = []
    for document in tokenizer.encode(REFERENCE_DOCUMENTS):
        batch = pad([document])
        ids, lengths = torch.from_numpy(batch.input_ids), torch.from_numpy(batch.sentence_lengths)
        with torch.no_grad():
            vectors = encoder(ids, lengths)
            scores = decoder(vectors, lengths)[0]
        if scores.isnan().any():
            raise NaonError("the model gives NaN in this number format; use --target portable")
        tokens = ids[0, : document.length].tolist()
        references.append(Reference(tokens, lengths[0].tolist(), scores.tolist()))
    return references, vectors.size(2)


class _SavedProduct(Int8Product):
    """Packed weights are laid out for this CPU, so a saved module holds plain ones."""

    def __getstate__(self) -> tuple[Tensor, Tensor, Tensor, bool]:
        return self.packed.to_dense().t().contiguous(), self.step, self.bias, self.training

    def __setstate__(self, state: tuple[Tensor, Tensor, Tensor, bool]) -> None:
        self.pack(state[0], state[1], state[2])
        self.training = state[3]


def script(module: nn.Module) -> "torch.jit.ScriptModule":
    for part in module.modules():
        if isinstance(part, Int8Product):
            part.__class__ = _SavedProduct
    # These are decorators, applied here so that importing needs no `torch.jit`.
    torch.jit.export(_SavedProduct.__getstate__)
    torch.jit.export(_SavedProduct.__setstate__)
    torch.jit.unused(PairEncoder.read_forgetfully)
    return torch.jit.script(module)
