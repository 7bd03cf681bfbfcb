import numpy as np
import pytest
from scipy.special import expit, softmax

from shelflife import InputError
from shelflife._support.plain import plain, rebuilt
from shelflife.learners.calibration import Calibration


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_recovers_a_sigmoid_in_any_unit(unit):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    truth = expit(2 * scores - 1)
    calibration = Calibration.fit(scores * unit, (rng.random(len(scores)) < truth).astype(int), 2)
    assert np.abs(calibration.probabilities(scores * unit)[:, 1] - truth).max() < 0.02


def test_recovers_a_softmax_and_survives_storage():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 3))
    logits = 1.5 * scores + [0, 1, -1]
    calibration = Calibration.fit(scores, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), 3)
    found = calibration.probabilities(scores)
    assert np.abs(found - softmax(logits, axis=1)).max() < 0.03
    assert np.array_equal(
        rebuilt(plain(calibration, keep_arrays=True), Calibration).probabilities(scores), found
    )


def test_separable_scores_leave_some_doubt():
    calibration = Calibration.fit(np.repeat([-1.0, 1.0], 8), np.repeat([0, 1], 8), 2)
    assert calibration.probabilities(np.array([1.0]))[0] == pytest.approx([0.1, 0.9], abs=1e-4)


def test_a_class_without_rows_keeps_a_small_column():
    codes = np.repeat([0, 2], 50)
    found = Calibration.fit(np.eye(3)[codes], codes, 3).probabilities(np.eye(3)[codes])
    assert np.array_equal(found.argmax(axis=1), codes)
    assert 0 < found[:, 1].min() <= found[:, 1].max() < 0.02


def test_constant_scores_give_the_weighted_shares():
    codes = np.repeat([0, 1], 500)
    calibration = Calibration.fit(np.full(1000, 0.3), codes, 2, weights=1 + 2.0 * codes)
    assert calibration.probabilities(np.array([-5.0, 5.0]))[:, 1] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("scores", [np.array([0.0, np.nan]), np.zeros((2, 3))])
def test_unusable_scores_are_refused(scores):
    with pytest.raises(InputError, match="Decision values"):
        Calibration.fit(scores, np.array([0, 1]), 2)
