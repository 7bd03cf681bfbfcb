import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import brier_score_loss, zero_one_loss

from shelflife.evaluation.costs import Costs
from shelflife.evaluation.objective import LeastCost
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import Paired


@pytest.mark.parametrize("seed", range(5))
def test_weighted_figures_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    chances, weights = rng.random(200), rng.integers(1, 9, 200).astype(float)
    labels, costs = (rng.random(200) < chances).astype(int), Costs.parse(None, np.arange(2), np.ones(2))
    table = Predictions(
        objective=LeastCost(costs),
        times=np.arange(200),
        labels=labels,
        probabilities=np.c_[1 - chances, chances],
        weights=weights,
    )
    assert table.loss == pytest.approx(zero_one_loss(labels, chances > 0.5, sample_weight=weights))
    assert table.mean(table.scores) == pytest.approx(
        2 * brier_score_loss(labels, chances, sample_weight=weights)
    )
    assert Predictions.joined([table[:70], table[70:]]).loss == pytest.approx(table.loss)
    best = min(zero_one_loss(labels, chances >= cut, sample_weight=weights) for cut in [*chances, 2])
    assert table.at_best_threshold().loss == pytest.approx(best)


def test_the_paired_test_is_a_t_test_and_a_sign_test_on_constant_gains():
    gains = np.random.default_rng(0).normal(0.3, size=12)
    assert Paired(gains).p_value == pytest.approx(ttest_1samp(gains, 0, alternative="greater").pvalue)
    assert [Paired(np.full(10, gain)).p_value for gain in (1.0, 0.0, -1.0)] == [2**-10, 1, 1]
