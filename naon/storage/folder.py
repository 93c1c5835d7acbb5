"""The model folder: `config.json`, `model.safetensors`, `tokenizer.json` and a model card."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.overrides import TorchFunctionMode

from naon.config import ModelConfig
from naon.errors import NaonError
from naon.manifest import Manifest
from naon.matching.calibration import Calibration
from naon.models.adapters import is_adapter
from naon.models.systems import Network
from naon.storage.atomic import replacing
from naon.storage.bases import Base, Tensors
from naon.storage.locate import FORMAT_KEY, check_format, fingerprint, local_folder
from naon.storage.packing import Packed, PackedEmbedding, PackedLinear, pack, packable, unpack

# Each format only adds keys, and fields of `ModelConfig`, `Base` and `Calibration`.
FORMAT = 3
TRANSFORMER = "encoder.transformer."
WORDS = f"{TRANSFORMER}words.weight"
_RANGES = "ranges."


@dataclass(frozen=True)
class Model:
    network: Network
    tokenizer: str
    """The text of `tokenizer.json`."""
    calibration: Calibration = field(default_factory=Calibration)
    ranges: dict[str, Tensor] = field(default_factory=dict)
    """The extremes seen at each encoder layer's inputs, which int8 needs."""
    fingerprint: str = ""
    base: Base | None = None
    """Where the frozen weights come from, for a model whose folder holds only its adapters."""
    languages: tuple[str, ...] = ()

    @property
    def manifest(self) -> Manifest:
        config = self.network.config
        return Manifest(
            system=config.system,
            fingerprint=self.fingerprint,
            tokenizer=self.tokenizer,
            max_sentence_tokens=config.max_sentence_tokens,
            max_document_tokens=config.max_document_tokens,
            decoder=self.network.system.matcher,
            positions=self.network.system.positions,
            calibration=self.calibration,
            tail_share=config.tail_share,
            languages=self.languages,
        )


def save_model(model: Model, folder: Path, bits: tuple[int, int] | None = None) -> None:
    """Write all but the card. `bits` rounds the layers and the word embeddings."""
    files: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, weight in model.network.state_dict().items():
        if model.base and name.startswith(TRANSFORMER) and not is_adapter(name):
            continue
        weight = weight.detach().cpu().contiguous()
        if bits is None or not packable(weight):
            files["model.safetensors"][name] = weight
            continue
        # Frozen embeddings get a file of their own, which retraining leaves as it is.
        file, size = ("words", bits[1]) if name == WORDS else ("model", bits[0])
        size = 8 if name.endswith("positions.weight") else size
        files[f"{file}.safetensors"] |= {f"{name}:{k}": v for k, v in pack(weight, size).items()}
    files["model.safetensors"] |= {_RANGES + name: span for name, span in model.ranges.items()}
    config = {
        FORMAT_KEY: FORMAT,
        "model": asdict(model.network.config),
        "languages": model.languages,
        "calibration": asdict(model.calibration),
        "weights": sorted(files),
    } | ({"base": asdict(model.base)} if model.base else {})
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensors in files.items():
        with replacing(folder / name) as path:
            save_file(tensors, path)
    texts = {"tokenizer.json": model.tokenizer, "config.json": json.dumps(config, indent=2) + "\n"}
    for name, text in texts.items():
        with replacing(folder / name) as path:
            path.write_bytes(text.encode())


def load_model(folder: Path, *, to_run: bool = False) -> Model:
    """The model in fp32 on the CPU, in evaluation mode.

    `to_run` leaves rounded word embeddings and a rounded base packed, for `served_modules`.
    """
    try:
        config = json.loads((folder / "config.json").read_bytes())
        check_format(config[FORMAT_KEY], FORMAT, folder)
        return _read(folder, config, to_run)
    except NaonError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        reason = " ".join(str(error).split())[:200]
        raise NaonError(
            f"the model in {folder} is damaged or incomplete ({reason}); copy or train it again"
        ) from error


class _Uninitialised(TorchFunctionMode):
    """Skips the random initialisation of weights that are about to be replaced."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def _read(folder: Path, config: dict[str, Any], to_run: bool) -> Model:
    files = [load_file(folder / Path(file).name) for file in config["weights"]]
    base = Base(**config["base"]) if "base" in config else None
    if base:
        frozen = base.load(local_folder("default") if base.packaged else folder)
        files += [{TRANSFORMER + k: v for k, v in file.items()} for file in frozen]
    weights, packed = _sorted_out(files)
    ranges = {k.removeprefix(_RANGES): weights.pop(k) for k in [*weights] if k.startswith(_RANGES)}
    with _Uninitialised(), torch.no_grad():
        network = Network(ModelConfig.from_dict(config["model"]))
    for name, runs in packed.items():
        owner = name.removesuffix(".weight")
        if to_run and name == WORDS:
            network.set_submodule(owner, PackedEmbedding(runs))
        elif to_run and base and f"{owner}.adapter_in" in weights.keys() | packed:
            network.set_submodule(owner, PackedLinear(network.get_submodule(owner), *runs))
        else:
            weights[name] = torch.cat(list(map(unpack, runs)))
    network.load_state_dict(weights, assign=True)
    network.eval()
    tokenizer = (folder / "tokenizer.json").read_bytes().decode()
    json.loads(tokenizer)
    calibration = Calibration.from_dict(config["calibration"])
    languages = tuple(config.get("languages", ()))
    return Model(network, tokenizer, calibration, ranges, fingerprint(folder), base, languages)


def _sorted_out(files: list[Tensors]) -> tuple[Tensors, dict[str, list[Packed]]]:
    """The plain tensors, and the packed. Several files may each hold a run of a matrix's rows."""
    plain: Tensors = {}
    packed: dict[str, dict[int, Packed]] = defaultdict(lambda: defaultdict(dict))
    for number, file in enumerate(files):
        for key, tensor in file.items():
            name, _, part = key.partition(":")
            if part:
                packed[name][number][part] = tensor
            else:
                plain[name] = tensor
    return plain, {name: list(runs.values()) for name, runs in packed.items()}
