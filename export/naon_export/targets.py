"""What each `--target` means: a number format, and how Triton should run it."""

from dataclasses import dataclass
from typing import Literal

from naon.options import Precision

Target = Literal["portable", "cpu", "cuda"]

# Under `naon serve` each instance is a process with its own weights; more cores become threads.
MAX_CPU_INSTANCES = 16
# Every model takes sentences of this many tokens, so that one warm-up suits all versions.
ALWAYS_ALLOWED_LENGTH = 24
# A GPU loads each kernel at its first use, and takes memory for the largest batch so far.
_GPU_WARM_UPS = ((2, 2, 3), (112, 12, 1), (16, 48, 1), (8, 128, 1))


@dataclass(frozen=True)
class Tuning:
    precision: Precision
    encoders: int
    """Instances of the encoder, on each GPU if there are any."""
    decoders: int
    threads: int | None
    """In each instance on a CPU."""
    queue_microseconds: int
    """How long a request may wait for others to join it."""
    tolerance: float
    """How far other hardware may move a probability, in this number format."""
    kind: Literal["KIND_CPU", "KIND_GPU"] | None = None
    """Where the models must run. With none, Triton takes the GPUs if it can, or else the CPU."""
    warm_ups: tuple[tuple[int, int, int], ...] = ((2, 2, 3), (1, 12, 1))
    """Documents, sentences in each, and repeats. TorchScript's first calls are slow."""


def tuning_for(target: Target, cores: int) -> Tuning:
    if target == "portable":
        return Tuning("fp32", 1, 1, None, 100, tolerance=0.01)
    if target == "cuda":
        return Tuning("fp16", 2, 1, None, 500, 0.05, "KIND_GPU", _GPU_WARM_UPS)
    threads = -(-cores // MAX_CPU_INSTANCES)
    encoders = cores // threads
    return Tuning("auto", encoders, -(-encoders // 4), threads, 0, tolerance=0.1, kind="KIND_CPU")
