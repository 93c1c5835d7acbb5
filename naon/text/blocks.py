"""A piece of text that knows where it stood on its page."""

from typing import NamedTuple, Self


class Box(NamedTuple):
    """`top` is less than `bottom`: heights are measured down the page."""

    page: float
    left: float
    top: float
    right: float
    bottom: float
    size: float | None = None
    """Of the type, where that is known. 0 for text that runs across the rest of its page."""


class Block(str):
    """To everything but `stitch`, a plain string."""

    box: Box

    @classmethod
    def at(cls, box: Box, text: str) -> Self:
        block = cls(text)
        block.box = box
        return block
