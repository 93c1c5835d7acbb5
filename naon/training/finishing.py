"""After the last step: round the best model, ready it for int8, and calibrate it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from naon.backends.batching import group_by_length, pad
from naon.backends.local.backend import LocalBackend
from naon.backends.local.cpu import int8_weight_bits
from naon.backends.local.precision import served_modules
from naon.models.int8 import recording_ranges
from naon.storage.folder import Model, load_model, save_model
from naon.text.tokenizing import normalise
from naon.training.calibrating import calibrate
from naon.training.cases import make_cases
from naon.training.judging import fit_judges
from naon.training.optimising import autocast
from naon.training.validating import Documents, ValidationFile, sampled

RANGE_DOCUMENTS = 192
# Of the spread among sentence vectors. `default` comes to about 0.18 on a CPU without VNNI.
MAX_INT8_ERROR = 0.25


def finish(
    folder: Path,
    files: Sequence[ValidationFile],
    bits: tuple[int, int] | None,
    device: torch.device,
) -> None:
    """Each step measures the model as the step before left it, and as it will run."""
    if bits:
        save_model(load_model(folder), folder, bits)
    model, val = load_model(folder), sampled(files)
    model = replace(model, ranges=int8_ranges(model, val))
    with closing(LocalBackend.of(model, str(device), torch.get_num_threads(), "auto")) as backend:
        calibration = calibrate(backend, val, model.calibration)
        calibration = fit_judges(backend, list(make_cases(files)), calibration)
    save_model(replace(model, calibration=calibration), folder, bits)


@torch.no_grad()
def int8_ranges(model: Model, documents: Documents) -> dict[str, Tensor]:
    """The encoder's activation ranges, or none if int8 doesn't suit it."""
    config = model.network.config
    if config.transformer.activation != "gelu":
        return {}
    sample = Random(0).sample(documents, min(RANGE_DOCUMENTS, len(documents)))
    tokenizer = model.manifest.sentence_tokenizer()
    tokens = tokenizer.encode([list(map(normalise, document[:16])) for document in sample])
    batches = [pad([tokens[i] for i in group]) for group in group_by_length(tokens, 1024)]
    inputs = [
        (torch.from_numpy(b.input_ids), torch.from_numpy(b.sentence_lengths)) for b in batches
    ]
    encoder = model.network.encoder
    with recording_ranges(encoder) as ranges, autocast(torch.device("cpu")):
        vectors = [encoder(*batch) for batch in inputs]
        # Words that the sample lacks would otherwise fall outside the ranges, and be clipped.
        seeded = torch.Generator().manual_seed(0)
        for ids, lengths in inputs[:4]:
            strange = torch.randint(config.transformer.vocab_size, ids.shape, generator=seeded)
            swapped = torch.rand(ids.shape, generator=seeded) < 0.3
            encoder(torch.where(swapped, strange.to(ids.dtype), ids), lengths)
    if ranges and int8_weight_bits():
        middle = len(inputs) // 2
        rounded = served_modules(replace(model, ranges=ranges), "int8")[0](*inputs[middle])
        valid = vectors[middle].any(dim=-1)
        exact = vectors[middle][valid].float()
        if (rounded[valid] - exact).norm() > MAX_INT8_ERROR * (exact - exact.mean(dim=0)).norm():
            return {}
    return ranges
