"""The pages here have exact heights, and links that only say where a sentence goes on."""

from itertools import accumulate
from random import Random

import numpy as np
import pytest

from naon.stitching.parts import read_parts
from naon.stitching.untangling import Step, by_feet, by_tops, steps_of

LINE = "the tide came in over the flats, and the boats rose on it"


def sorted_down(left, right, edge):
    """Steps in the order of their tops (`edge` 0) or feet (1), and the true order of them."""
    places = [
        foot - (1 - edge) * lines
        for column in (left, right)
        for lines, foot in zip(column, accumulate(column), strict=True)
    ]
    given = sorted(range(len(places)), key=places.__getitem__)
    steps = [Step(k, [*left, *right][true], 0.4, -5) for k, true in enumerate(given)]
    return steps, np.argsort(given).tolist()


@pytest.mark.parametrize(("untangled", "edge"), [(by_tops, 0), (by_feet, 1)])
@pytest.mark.parametrize("seed", range(8))
def test_lengths_alone_restore_a_page_whose_blocks_never_start_level(untangled, edge, seed):
    cuts = sorted(Random(seed).sample(range(3, 48, 3), 7))
    left, right = (np.diff([0, *own, 48]).tolist() for own in (cuts[::2], cuts[1::2]))
    steps, true = sorted_down(left, right, edge)
    assert untangled(np.zeros((9, 9)), steps)[1] == true


def test_a_caption_takes_up_room_in_its_column():
    steps, true = sorted_down([4, 12, 10, 14], [9, 11, 20], 0)
    # The second block on the left has no running text, so the later ones are numbered one lower.
    gone = true[1]
    steps = [
        s._replace(piece=None if s.piece == gone else s.piece - (s.piece > gone)) for s in steps
    ]
    assert by_tops(np.zeros((6, 6)), steps)[1] == [k - (k > gone) for k in true if k != gone]


def test_links_carry_a_column_past_a_figure_that_has_no_text():
    # A figure fills the top of the left column, so the right one's first two pieces come first.
    steps = [Step(k, lines, 0.4, -5) for k, lines in enumerate([10, 12, 14, 18, 10])]
    true, links = [2, 4, 0, 1, 3], np.zeros((5, 5))
    links[true[:-1], true[1:]] = 3
    assert by_tops(links, steps)[1] == true


def test_a_title_and_a_wide_abstract_stay_above_the_columns():
    blocks = ["\n".join([LINE] * lines) for lines in (5, 12, 15, 8)]
    pieces = ["Tides", "\n".join([f"{LINE} {LINE}"] * 4), *blocks]
    parts = read_parts(pieces, [None] * 6)
    steps = steps_of([[part for part in parts if part.piece == k] for k in range(6)], range(6))
    assert by_tops(np.zeros((6, 6)), steps)[1] == [0, 1, 2, 4, 3, 5]
