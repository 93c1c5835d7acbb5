import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau

from naon.matching.edits import move_confidences, window_moves
from naon.matching.search import exchanged


@given(st.integers(2, 7), st.integers(0, 10_000))
def test_a_moves_confidence_is_its_chance_of_raising_tau(n, seed):
    a, b, c = window_moves(n, True, True)
    logits = np.random.default_rng(seed).normal(size=len(a))
    places, best = exchanged(n, a, b, c).argsort(axis=1), logits.argmax()
    rivals = [k for k in range(len(a)) if a[k] < c[best] and a[best] < c[k]]
    helped = [
        k
        for k in rivals
        if kendalltau(places[k], places[best])[0] > kendalltau(places[k], range(n))[0] + 1e-9
    ]
    confidences = move_confidences(logits, a, b, c)
    expected = np.exp(logits[helped]).sum() / (1 + np.exp(logits[rivals]).sum())
    assert confidences[best] == pytest.approx(expected)
    assert [k for k in rivals if confidences[k]] == [best]
