import numpy as np
import pytest

from naon.matching.edits import PRIORS, exchanges, move_features, removal_gains


def test_a_moves_gains_are_what_its_order_has_over_the_given_one():
    scores = -np.random.default_rng(0).uniform(size=(4, 3, 3))
    position, _, successor, _ = scores
    # The first sentence goes to the end.
    (found,) = move_features(scores, np.array([[0], [1], [3]]), whole=True)[:, PRIORS:]
    assert found[0] == pytest.approx(position[[0, 1, 2], [1, 2, 0]].sum() - position.trace())
    assert found[2] == pytest.approx(successor[2, 0] - successor[0, 1])


def test_three_sentences_have_four_moves():
    assert exchanges(3).T.tolist() == [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]


def test_removing_a_stray_sentence_trades_two_bad_links_for_a_good_one():
    scores = np.full((4, 3, 3), -5.0)
    scores[2:, 0, 2] = -1
    assert removal_gains(scores, np.array([1]), np.array([2])) == pytest.approx([9])
