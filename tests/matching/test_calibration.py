import numpy as np

from naon.matching.calibration import renumber


def test_renumbering_moves_sentences_and_not_positions():
    scores = np.arange(4 * 9.0).reshape(1, 4, 3, 3)
    renumbered = renumber(scores, np.array([[2, 0, 1]]))[0]
    assert renumbered[0, 0].tolist() == [2, 0, 1]
    assert renumbered[1, 0].tolist() == [17, 15, 16]
