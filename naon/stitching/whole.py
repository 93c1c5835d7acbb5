"""A document's pieces, stitched."""

from collections.abc import Sequence
from itertools import pairwise

from naon.matching import Read
from naon.results import Stitching
from naon.stitching.asides import set_aside
from naon.stitching.floats import mark_floats
from naon.stitching.ordering import bodies_of, order_by_layout, order_by_text
from naon.stitching.parts import read_parts
from naon.stitching.prose import Ask, join_chances, write
from naon.text.blocks import Box


def stitch(
    pieces: Sequence[str],
    boxes: Sequence[Box],
    paged: bool,
    language: str,
    ask: Ask,
    read: Read | None = None,
) -> Stitching:
    """`boxes` has one for each piece, or none. `paged`: each piece is known to be a page."""
    parts = set_aside(read_parts(pieces, boxes or [None] * len(pieces)), paged)
    if boxes:
        order = list(order_by_layout(boxes, bodies_of(parts), ask))
    else:
        mark_floats(parts, ask)
        order = order_by_text(len(pieces), parts, ask, read)
    places = {piece: place for place, piece in enumerate(order)}
    parts.sort(key=lambda part: places[part.piece])
    mark_floats(parts, ask)
    body = [position for position, part in enumerate(parts) if part.role == "body"]
    pairs = [(parts[i], parts[j]) for i, j in pairwise(body)]
    chances = join_chances(pairs, language, ask)
    joins = {(a.piece, b.piece): chance for (a, b), chance in zip(pairs, chances, strict=True)}
    joined = {position for position, chance in zip(body[1:], chances, strict=True) if chance > 0.5}
    aside = {part.piece for part in parts} - {parts[position].piece for position in body}
    return Stitching(
        order,
        [str(pieces[index]) for index in order],
        [joins.get(pair, 0.0) for pair in pairwise(order)],
        sorted(aside),
        write(parts, joined, ask),
    )
