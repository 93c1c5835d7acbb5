"""Settings for torch's kernels, which it reads from the environment at their first use."""

import os

# oneDNN keeps 1,024 compiled kernels, which grow to over 500 MiB as shapes vary. Batches come
# sorted by length, so only the last few shapes are used again.
_KERNELS_KEPT = 64

# On an H100 or a B200, torch prefers cuDNN's attention, which builds a plan for each new shape,
# and about every second batch has one. Torch reads this once, at its first attention on a GPU.
_ATTENTION = {"TORCH_CUDNN_SDPA_DEPRIORITIZED": "1"}


def kernel_environment(workers: int = 1) -> dict[str, str]:
    """The variables to add to the environment for inference, less those that the user has set."""
    caches = {
        "ONEDNN_PRIMITIVE_CACHE_CAPACITY": str(max(_KERNELS_KEPT, 16 * workers)),
        "LRU_CACHE_CAPACITY": str(_KERNELS_KEPT),
    }
    return _unset(caches | _ATTENTION)


def avoid_cudnn_attention() -> None:
    """For training, whose shapes come in no order and so need oneDNN's full cache."""
    os.environ.update(_unset(_ATTENTION))


def _unset(wanted: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in wanted.items() if name not in os.environ}
