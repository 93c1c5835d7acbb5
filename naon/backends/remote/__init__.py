"""Private. The back end that asks Triton servers. It imports neither torch nor transformers."""

from naon.backends.remote.backend import RemoteBackend

__all__ = ["RemoteBackend"]
