"""Opening a model in this process. A wrong name is refused before torch is imported."""

from naon.backends.protocol import Backend
from naon.errors import option
from naon.options import Precision, check_choice, check_positive
from naon.storage.locate import locate_model


def open_local(
    model: str, device: str | None, workers: int | None, precision: Precision
) -> Backend:
    check_positive(option("workers"), workers)
    check_choice("precision", precision, Precision)
    folder = locate_model(model)

    from naon.backends.local.backend import LocalBackend

    return LocalBackend.open(folder, device, workers, precision)
