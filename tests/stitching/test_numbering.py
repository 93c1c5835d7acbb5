"""The verifier here is indifferent, and every piece is whole sentences, so only numbers decide."""

import numpy as np
import pytest

from naon.stitching.whole import stitch

TEXTS = [
    "The harbour was dredged in the spring, and the mud was dumped at sea.",
    "Most of the boats are under ten metres long, and few have a cabin.",
    "Dues are paid by the month, though a visitor may pay by the night.",
    "A lifeboat has been stationed here since the great storm.",
    "Nobody may swim between the piers while a ship is moving.",
    "Plans for a second quay were drawn up, but no money was found.",
]


def order_of(pieces, paged=False):
    return stitch(pieces, [], paged, "en", lambda pairs: np.zeros(len(pairs))).order


@pytest.mark.parametrize(
    "layout",
    [
        "{text}\n\n{n}",
        "Page {n} of 9\n\n{text}",
        "{n}. Harbour rules\n{text}",
        "2.{n} Harbour rules\n{text}",
        "{text}\n\nFigure {n}: A view of the quay.",
        "{text}\nx = y + z, ({n})\n{text}",
    ],
)
def test_numbers_put_shuffled_pages_in_order(layout):
    given = [3, 0, 5, 1, 4, 2]
    pieces = [layout.format(text=TEXTS[k], n=k + 1) for k in given]
    assert [given[k] for k in order_of(pieces, paged=True)] == list(range(6))


def test_pages_that_were_scanned_backwards_are_turned_round():
    pages = [f"{text}\n\n{20 - k}" for k, text in enumerate(TEXTS)]
    assert order_of(pages, paged=True) == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    "numbers",
    ["6. 5. 4. 3. 2. 1.", "1.9 1.8 1.7 1.6 1.5 1.4", "1. 2. 3. 1. 2. 3.", "7. 8. 9. 1. 2. 3."],
    ids=["countdown", "changelog", "two lists", "two documents"],
)
def test_numbers_that_rightly_fall_move_nothing(numbers):
    pieces = [f"{n} Harbour rules\n{text}" for n, text in zip(numbers.split(), TEXTS, strict=True)]
    assert order_of(pieces) == list(range(6))


def test_a_reference_to_an_equation_is_not_its_number():
    pieces = [f"This follows from ({n})\n{text}" for n, text in zip("416253", TEXTS, strict=True)]
    assert order_of(pieces) == list(range(6))
