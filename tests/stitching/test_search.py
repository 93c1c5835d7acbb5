import random
from itertools import permutations

import numpy as np
import pytest

from naon.stitching.search import best_chain, best_first, by_columns, worth
from naon.stitching.untangling import Step
from naon.text.blocks import Box


@pytest.mark.parametrize("seed", range(10))
def test_the_chain_is_the_best_of_all_orders_when_true_links_stand_out(seed):
    chance = np.random.default_rng(seed)
    links, true = chance.normal(size=(6, 6)), chance.permutation(6)
    links[true[:-1], true[1:]] += 4
    best = max(map(list, permutations(range(6))), key=lambda order: worth(links, order))
    assert best_chain(links) == best


def test_loops_are_patched_into_one_chain():
    links = np.kron(np.eye(4), [[0, 9], [9, 0]])
    assert sorted(best_chain(links)) == list(range(8))


def _chosen(links, heights):
    steps = [Step(piece, lines, 0.4, -5) for piece, lines in enumerate(heights)]
    return best_first(links, np.zeros_like(links), steps)[0]


def test_without_evidence_the_given_order_stays():
    assert _chosen(np.zeros((9, 9)), [4] * 9) == list(range(9))


def test_lengths_untangle_two_columns_where_the_links_say_little():
    # The left column has blocks of 20, 6 and 14 lines, and the right one of 6, 7, 19 and 8.
    heights, true = [20, 6, 7, 19, 6, 14, 8], [0, 4, 5, 1, 2, 3, 6]
    links = np.zeros((7, 7))
    links[0, 4] = links[5, 1] = links[3, 6] = 3
    assert _chosen(links, heights) == true


@pytest.mark.parametrize(
    "edges",
    [
        [(0, 0, 200, 10), (0, 20, 95, 60), (0, 65, 95, 99), (105, 20, 200, 30), (105, 35, 200, 99)],
        [(0, 60, 95, 99), (105, 0, 200, 20), (105, 25, 200, 50), (105, 55, 200, 99)],
        [(0, 0, 95, 30), (105, 0, 200, 30), (0, 40, 200, 50), (0, 60, 95, 99), (105, 60, 200, 99)],
        [(x, y, x + 60, y + 40) for x in (0, 70, 140) for y in (0, 50)],
    ],
    ids=["title", "figure at the top left", "block across the middle", "three columns"],
)
def test_boxes_are_read_column_by_column(edges):
    shuffled = random.Random(0).sample(range(len(edges)), len(edges))
    assert by_columns([Box(1, *box) for box in edges], shuffled) == list(range(len(edges)))
