"""How many cores this process may keep busy. Importing this doesn't import torch."""


def usable_cores() -> int:
    """The least of the machine's cores, the process's affinity and a container's CPU quota."""
    # It is slow to import, and a run on a GPU or on a server never asks.
    from joblib import cpu_count

    return int(cpu_count())
