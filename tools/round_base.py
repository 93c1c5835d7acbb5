"""Round `large`'s frozen encoder to the 4-bit base that is packaged with `default`.

    python tools/round_base.py CORPORA OUT

Each layer is rounded a column at a time, and the columns still to come make up for the error, as
it shows on sample text (GPTQ; Frantar et al. 2023). The bias takes the error's mean.
"""

import argparse
from functools import partial
from pathlib import Path
from random import Random

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from naon.backends.batching import pad
from naon.corpus.passages import read_passages
from naon.storage.folder import Model, load_model
from naon.storage.locate import locate_model
from naon.storage.packing import GROUP, pack, planes
from naon.text.tokenizing import normalise

BITS = 4
# BART numbers its words by frequency. These first ones keep `BITS`, and the rest get two.
COMMON_WORDS = 8192
DOCUMENTS_FROM_EACH_CORPUS = 6
Packed = dict[str, Tensor]


def input_moments(model: Model, corpora: Path) -> dict[str, tuple[Tensor, Tensor]]:
    """The mean and the covariance of each linear layer's input, on training text."""
    rng, documents = Random(0), []
    for file in sorted(corpora.glob("open/*/train.jsonl.xz")):
        first = [found for found, _ in zip(read_passages(str(file)), range(400), strict=False)]
        documents += [p.sentences[:8] for p in rng.sample(first, DOCUMENTS_FROM_EACH_CORPUS)]
    tokens = model.manifest.sentence_tokenizer().encode([[*map(normalise, d)] for d in documents])
    seen: dict[str, list[Tensor]] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        seen.setdefault(name, []).append(inputs[0][0].bfloat16())

    for name, layer in model.network.encoder.transformer.named_modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_pre_hook(partial(record, name))
    for document in tokens:
        batch = pad([document], multiple=1)
        model.network.encoder(*map(torch.from_numpy, (batch.input_ids, batch.sentence_lengths)))
    moments = {}
    for name in list(seen):
        rows = torch.cat(seen.pop(name)).float()
        centred = (rows - rows.mean(dim=0)).numpy()
        moments[name] = rows.mean(dim=0), torch.from_numpy(centred.T @ centred) / len(rows)
    return moments


def best_grid(weight: Tensor, importance: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Each group's lowest value and step, by alternating rounding with weighted least squares."""
    groups, top = weight.unflatten(1, (-1, GROUP)), 2**bits - 1
    share = importance.view(1, -1, GROUP) / importance.view(1, -1, GROUP).sum(2, keepdim=True)

    def mean(values: Tensor) -> Tensor:
        return (values * share).sum(dim=2, keepdim=True)

    least, most = groups.amin(dim=2, keepdim=True), groups.amax(dim=2, keepdim=True)
    kept = 0.95 if bits > 2 else 0.65
    step = (kept * (most - least) / top).clamp(min=1e-6)
    low = (least + most - top * step) / 2
    for _ in range(6):
        codes = ((groups - low) / step).round_().clamp_(0, top)
        centred = codes - mean(codes)
        fitted = mean(centred * groups) / mean(centred * centred)
        step = torch.where(fitted.isfinite() & (fitted > 1e-6), fitted, step)
        low = mean(groups) - step * mean(codes)
    return low.half(), step.half()


def rounded_words(weight: Tensor, bits: int) -> Packed:
    grids = [best_grid(rows, torch.ones(weight.size(1)), bits) for rows in weight.split(256)]
    low, step = map(torch.cat, zip(*grids, strict=True))
    codes = ((weight.unflatten(1, (-1, GROUP)) - low) / step).round_().clamp_(0, 2**bits - 1)
    return {"low": low, "step": step} | planes(codes.to(torch.uint8).flatten(1), bits)


def rounded_layer(weight: Tensor, covariance: Tensor) -> tuple[Packed, Tensor]:
    """Also gives the weight that the packed one stands for."""
    spread = 1.02 * covariance.diagonal() + 0.02 * covariance.diagonal().median()
    grids = [best_grid(rows, spread.sqrt(), BITS) for rows in weight.split(256)]
    low, step = map(torch.cat, zip(*grids, strict=True))
    # The columns that matter most go first, while many others can still make up for them.
    order = spread.argsort(descending=True)
    hessian = covariance.diagonal_scatter(spread)[order][:, order].double()
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(hessian))
    carry = torch.linalg.cholesky(inverse, upper=True).float()
    left = weight.T[order].contiguous()
    lows, steps = (part[:, :, 0].T.float().contiguous() for part in (low, step))
    codes, groups = torch.empty_like(left), (order // GROUP).tolist()
    for first in range(0, len(left), 64):
        end = first + 64
        for k in range(first, end):
            codes[k] = ((left[k] - lows[groups[k]]) / steps[groups[k]]).round_().clamp_(0, 15)
            left[k] = (left[k] - lows[groups[k]] - codes[k] * steps[groups[k]]) / carry[k, k]
            left[k + 1 : end].addr_(carry[k, k + 1 : end], left[k], alpha=-1)
        left[end:].addmm_(carry[first:end, end:].T, left[first:end], alpha=-1)
    codes = codes[order.argsort()].T.contiguous()
    result = (codes.unflatten(1, (-1, GROUP)) * step + low).flatten(1)
    return {"low": low, "step": step} | planes(codes.to(torch.uint8), BITS), result


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    chosen = parser.parse_args()
    model = load_model(locate_model("large"))
    state = model.network.encoder.transformer.state_dict()
    weights = {name: weight for name, weight in state.items() if "adapter" not in name}
    files: list[Packed] = [{}, {}, {}]

    def store(file: int, name: str, packed: Packed) -> None:
        files[file] |= {f"{name}:{part}": tensor.contiguous() for part, tensor in packed.items()}

    # What all words share is added to every position instead, where it costs no bits.
    words = weights.pop("words.weight")
    shared = words.mean(dim=0)
    store(0, "words.weight", rounded_words(words[:COMMON_WORDS] - shared, BITS))
    store(1, "words.weight", rounded_words(words[COMMON_WORDS:] - shared, 2))
    store(0, "positions.weight", pack(weights.pop("positions.weight") + shared, 8))
    for name, (mean, covariance) in input_moments(model, chosen.corpora).items():
        weight = weights.pop(f"{name}.weight")
        packed, result = rounded_layer(weight, covariance)
        store(int(name.split(".")[1]) // 4, f"{name}.weight", packed)
        weights[f"{name}.bias"] = weights[f"{name}.bias"] + (weight - result) @ mean
        error, whole = (((w @ covariance) * w).sum() for w in (weight - result, weight))
        print(f"{name}: the output's error is {(error / whole).sqrt():.1%} of its spread")
    files[0] |= weights
    chosen.out.mkdir(parents=True, exist_ok=True)
    for number, tensors in enumerate(files, 1):
        save_file(tensors, chosen.out / f"base-{number}.safetensors")


if __name__ == "__main__":
    main()
