"""Choosing a device and a number format, and putting a model in them."""

import copy
import logging
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

from naon.backends.local.cpu import cpu_has_bf16, cpu_is_x86, int8_weight_bits
from naon.errors import NaonError, UsageError, option
from naon.models.adapters import merge_adapters
from naon.models.int8 import layers_of, to_int8
from naon.models.served import ServedDecoder, ServedEncoder
from naon.models.transformer import Layer
from naon.options import Precision
from naon.storage.folder import Model
from naon.storage.packing import PackedEmbedding

_DTYPES = {
    "int8": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
}


def choose_device(name: str | None) -> torch.device:
    """The named device, or without a name, CUDA if there is one."""
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise UsageError(f'device is "{name}"; use cpu, cuda or cuda:N')
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise NaonError(f'torch sees no device "{name}" here; use {option("device", "cpu")}')
    return device


def choose_precision(model: Model, device_type: str, precision: Precision = "auto") -> Precision:
    """What "auto" means for this model on this machine. A choice that can't run is refused."""
    if precision not in ("auto", "int8"):
        return precision
    if device_type != "cpu" or not cpu_is_x86():
        lack = "int8 runs only on x86 CPUs"
    elif not model.ranges:
        lack = "int8 needs a model that `naon train` finished and found fit for it"
    elif int8_weight_bits():
        return "int8"
    else:
        lack = f"torch {torch.__version__} lacks the oneDNN operators that int8 needs"
        if precision == "auto":
            logging.getLogger("naon").warning("%s; going on in fp32, which is slower", lack)
            return "fp32"
    if precision == "int8":
        raise NaonError(f"{lack}; use {option('precision', 'auto')}")
    return "fp16" if device_type == "cuda" else "bf16" if cpu_has_bf16() else "fp32"


def served_modules(
    model: Model, precision: Precision, workers: int = 1
) -> tuple[nn.Module, nn.Module]:
    """A copy of the encoder and of the decoder, ready to run at `precision` (not "auto")."""
    encoder = _copy(model.network.encoder, torch.float32)
    bits = precision == "int8" and (int8_weight_bits() or 7)
    attention = torch.bfloat16 if bits and cpu_has_bf16() else torch.float32

    def ready(name: str, layer: Layer) -> None:
        merge_adapters(layer)
        if bits:
            to_int8(name, layer, model.ranges, attention, bits)
        else:
            layer.to(_DTYPES[precision])

    # A layer at a time, so that a packed encoder is never whole in fp32.
    layers = layers_of(encoder)
    with ThreadPoolExecutor(min(workers, 4)) as pool:
        list(pool.map(ready, layers, layers.values()))
    if _DTYPES[precision] != torch.float32:
        encoder = _copy(encoder, _DTYPES[precision])
    # The NAD is so small that on a CPU, compiling bf16 kernels for its shapes costs more than fp32.
    small = model.network.system.servable and precision != "fp16"
    dtype = torch.float32 if small else _DTYPES[precision]
    decoder = _copy(model.network.decoder, dtype)
    return ServedEncoder(encoder).eval(), ServedDecoder(decoder, dtype).eval()


def _copy(module: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Weights that are already of this type are shared, not copied."""
    shared: dict[int, object] = {
        id(weight): nn.Parameter(weight.detach().to(dtype), requires_grad=False)
        for weight in module.parameters()
    }
    for words in module.modules():
        if isinstance(words, PackedEmbedding):
            shared[id(words)] = words if dtype == torch.float32 else words.unpacked()
    return copy.deepcopy(module, shared).to(dtype)
