import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from shelflife import InputError, audit, compare
from tests.streams import stream


def seeing(*columns, model=None):
    return make_pipeline(
        make_column_transformer(("passthrough", list(columns))), model or LinearDiscriminantAnalysis()
    )


class OneColumn(ClassifierMixin, BaseEstimator):
    """A linear discriminant like `seeing(column)`, without the checks that take most of a small fit's time."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        means = np.bincount(codes, X[:, self.column]) / counts
        self.slopes_ = means / np.var(X[:, self.column] - means[codes])
        self.offsets_ = np.log(counts) - self.slopes_ * means / 2
        return self

    def predict_proba(self, X):
        return softmax(X[:, [self.column]] * self.slopes_ + self.offsets_, axis=1)


def test_a_winner_between_equals_is_seldom_named():
    named = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = rng.random(600) < 0.4
        X = rng.normal(size=(600, 2)) + 1.2 * y[:, None]
        named.append(compare(X, y, {"a": OneColumn(0), "b": OneColumn(1)}, n_jobs=1))
    assert np.mean([own.clear for own in named]) <= 0.1
    assert str(next(own for own in named if not own.clear)).startswith("Too close to call between")


def test_the_better_model_wins_with_the_forecast_that_its_audit_gives():
    X, y = stream(1500)
    result = compare(X, y, {"blind": seeing(1, 2), "plain": "logistic"}, costs={1: 2}, n_jobs=1)
    best, other = result.standings
    assert result.clear and result.best == result.shuffled_best == "plain"
    assert 0 < other.low < other.behind == pytest.approx(other.loss - best.loss)
    assert result.forecasts["plain"] == audit(X, y, None, "logistic", {1: 2}, questions=["forecast"]).forecast
    assert json.loads(json.dumps(result.to_dict()))["best"] == "plain"


def test_it_says_when_shuffled_validation_would_pick_another():
    """Labels come in runs, each with a mark of its own, which neighbours recall and the future does not share."""
    rng = np.random.default_rng(0)
    y, marks = rng.integers(2, size=200).repeat(8), rng.normal(size=(200, 3)).repeat(8, axis=0)
    X = np.column_stack([y + rng.normal(size=1600), marks + 0.01 * rng.normal(size=marks.shape)])
    result = compare(
        X, y, {"recalls": seeing(1, 2, 3, model=KNeighborsClassifier(3)), "learns": seeing(0)}, n_jobs=1
    )
    assert (result.best, result.shuffled_best) == ("learns", "recalls")
    assert 'Yes: "recalls"' in str(result)


@pytest.mark.parametrize("estimators", ["boost", ["boost"], {"one": "boost"}])
def test_it_takes_two_models(estimators):
    with pytest.raises(InputError, match="two or more"):
        compare(*stream(300), estimators)
