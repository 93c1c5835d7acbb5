"""Which number formats this CPU, and this build of torch, compute quickly and rightly."""

import torch

from naon.models.int8 import Int8Product


def cpu_is_x86() -> bool:
    return torch.cpu.get_capabilities()["architecture"] == "x86_64"


def cpu_has_bf16() -> bool:
    """Whether bf16 is computed in hardware. Emulated, it is slower than fp32."""
    found = torch.cpu.get_capabilities()
    if not torch.backends.mkldnn.is_available():
        return False
    if not cpu_is_x86():
        return bool(found.get("bf16"))
    # Every such x86 has VNNI too, unless ONEDNN_MAX_CPU_ISA forbids both.
    return bool(found.get("avx512_bf16")) and int8_weight_bits() != 7


def cpu_has_vnni() -> bool:
    """Whether `torch._int_mm` is quick, which takes AVX-512 VNNI."""
    return bool(torch.cpu.get_capabilities().get("avx512_vnni")) and int8_weight_bits() == 8


def int8_weight_bits() -> int | None:
    """How many bits a weight may have in an int8 product, or None if there is no such product.

    Without VNNI, two products are summed in 16 bits, which only 7-bit weights can't overflow.
    The worst case is tried, since oneDNN's choice of instructions is its own.
    """
    if not (cpu_is_x86() and torch.backends.mkldnn.is_available()):
        return None
    size = 64
    ones, codes = torch.ones(size, size), torch.full((size, size), 255, dtype=torch.uint8)
    try:
        for bits in (8, 7):
            sums = Int8Product(ones.clone(), torch.zeros(size), 0, bits)(codes, torch.float32)
            if torch.allclose(sums, 255.0 * size * ones, rtol=1e-3):
                return bits
    except (AttributeError, RuntimeError):
        # The operators are private to torch, which may drop or change them.
        pass
    return None
