import numpy as np
import pytest

from naon.matching.calibration import sigmoid
from naon.training.calibrating import fit_choices


def fit_logistic(features, labels, prior):
    options = (np.stack([0 * row, row]) for row in features)
    return fit_choices(zip(options, labels.astype(int), strict=True), prior)


def test_the_fit_recovers_the_weights_that_made_the_labels():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20_000, 2))
    labels = rng.uniform(size=20_000) < sigmoid(features @ np.array([1.5, -0.5]))
    assert fit_logistic(features, labels, (0.0, 0.0)) == pytest.approx((1.5, -0.5), abs=0.06)


def test_three_examples_of_one_class_leave_the_fit_near_its_prior():
    assert fit_logistic(np.ones((3, 1)), np.ones(3), (0.5,))[0] == pytest.approx(0.5, abs=0.5)


def test_the_fit_recovers_the_weight_of_a_choice_among_any_number_of_options():
    rng = np.random.default_rng(0)
    features = [rng.normal(size=(rng.integers(2, 9), 1)) for _ in range(5000)]
    choices = [(f, (2 * f[:, 0] + rng.gumbel(size=len(f))).argmax()) for f in features]
    assert fit_choices(choices, (0.0,)) == pytest.approx((2,), abs=0.1)
