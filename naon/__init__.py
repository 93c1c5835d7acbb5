"""NAON puts a document's sentences in order, and scores how well a given order reads.

The names in `__all__`, and `naon.datatrove.OrderFilter`, are the whole public interface.
"""

from typing import TYPE_CHECKING, Any

from naon.errors import DocumentError, NaonError
from naon.results import Insertion, Ordering, Repair, Score, Stitching

if TYPE_CHECKING:
    from naon.orderer import Orderer

__version__ = "0.3.0"
__all__ = [
    "DocumentError",
    "Insertion",
    "NaonError",
    "Orderer",
    "Ordering",
    "Repair",
    "Score",
    "Stitching",
]


def __getattr__(name: str) -> Any:
    # `--help` shouldn't wait for NumPy and the tokenizers.
    if name == "Orderer":
        from naon.orderer import Orderer

        return Orderer
    raise AttributeError(f"module 'naon' has no attribute {name!r}")
