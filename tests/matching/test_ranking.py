from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon import DocumentError
from naon.matching.bounds import Bounds
from naon.matching.decoders import match
from naon.matching.ranking import best_orders, weigh_orders
from naon.matching.search import Objective


def random_scores(n, seed):
    return np.log(np.random.default_rng(seed).uniform(0.01, 1, (4, n, n)))


def value(scores, order):
    return Objective.of(scores[None]).value(np.array([order]))[0]


def meets(order, pins, chains):
    order = list(order)
    return all(order[position] == sentence for sentence, position in pins.items()) and all(
        order.index(i) < order.index(j) for chain in chains for i, j in pairwise(chain)
    )


@st.composite
def any_constraints(draw):
    n = draw(st.integers(2, 6))
    index = st.integers(0, n - 1)
    pins = draw(st.dictionaries(index, index, max_size=2))
    return n, pins, draw(st.lists(st.lists(index, max_size=3, unique=True), max_size=2))


@given(any_constraints(), st.integers(0, 99))
def test_short_documents_equal_brute_force_or_are_refused_when_nothing_fits(constraints, seed):
    n, pins, chains = constraints
    scores = random_scores(n, seed)
    fitting = [order for order in permutations(range(n)) if meets(order, pins, chains)]
    if not fitting:
        with pytest.raises(DocumentError):
            Bounds.of(n, pins, chains)
        return
    fitting.sort(key=lambda order: -value(scores, order))
    weights = np.exp([0.5 * value(scores, order) for order in fitting])
    orders, probabilities = best_orders(scores, Bounds.of(n, pins, chains), 5, 0.5)
    assert list(map(tuple, orders.tolist())) == fitting[:5]
    assert probabilities == pytest.approx(weights[:5] / weights.sum())


@given(st.integers(9, 70), st.randoms(use_true_random=False))
def test_long_documents_meet_their_constraints_with_distinct_orders_best_first(n, rng):
    truth = rng.sample(range(n), n)
    pins = {truth[place]: place for place in rng.sample(range(n), rng.randint(0, n // 2))}
    chains = [[truth[k] for k in sorted(rng.sample(range(n), n // 3))] for _ in range(2)]
    scores = random_scores(n, n)
    orders, probabilities = best_orders(scores, Bounds.of(n, pins, chains), 4, 0.3)
    assert all(sorted(order) == list(range(n)) for order in orders.tolist())
    assert all(meets(order, pins, chains) for order in orders)
    assert len(set(map(tuple, orders.tolist()))) == len(orders)
    values = [value(scores, order) for order in orders]
    assert values == pytest.approx(sorted(values, reverse=True))
    assert probabilities.sum() <= 1 + 1e-9


@pytest.mark.parametrize("n", [12, 40])
def test_without_constraints_the_best_is_no_worse_than_the_plain_search(n):
    scores = random_scores(n, 1)
    best = best_orders(scores, Bounds.of(n, {}, []), 1, 0.3)[0][0]
    assert value(scores, best) >= value(scores, match(scores[None], "search")[0]) - 1e-9


def test_an_order_that_breaks_a_pin_has_no_weight():
    orders = np.array([[0, 1, 2], [1, 0, 2], [0, 2, 1]])
    weights = weigh_orders(random_scores(3, 0), orders, Bounds.of(3, {0: 0}, []), 1.0)
    assert (weights[1], weights.sum()) == (0, pytest.approx(1))


@pytest.mark.parametrize(
    ("pins", "chains", "message"),
    [
        ({0: 1, 2: 1}, [], "put 2 sentences in position 1"),
        ({}, [[0, 1], [1, 0]], "circle"),
        ({}, [[1, 1]], "circle"),
        ({2: 0}, [[1, 2]], "no place for sentence"),
    ],
)
def test_a_conflict_is_named(pins, chains, message):
    with pytest.raises(DocumentError, match=message):
        Bounds.of(3, pins, chains)
