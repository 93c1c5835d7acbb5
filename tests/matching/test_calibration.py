import numpy as np
import pytest

from naon.matching.calibration import renumber, sigmoid, transition_features


def test_renumbering_moves_sentences_and_not_positions():
    scores = np.arange(4 * 9.0).reshape(1, 4, 3, 3)
    renumbered = renumber(scores, np.array([[2, 0, 1]]))[0]
    assert renumbered[0, 0].tolist() == [2, 0, 1]
    assert renumbered[1, 0].tolist() == [17, 15, 16]


def test_a_transition_weighs_every_pair_that_crosses_it():
    odds = np.array([[0, 1, 2], [-1, 0, 4], [-2, -4, 0]])
    scores = np.zeros((1, 4, 3, 3))
    scores[0, 1] = np.log(sigmoid(odds))
    assert transition_features(scores)[0, :, 4] == pytest.approx([(1 + 2) / 2, (2 + 4) / 2])
