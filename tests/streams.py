"""Simulated streams whose truth is known, and small estimators for watching the backtest."""

from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri
from sklearn.base import BaseEstimator, ClassifierMixin


def stream(rows=2000, *, turn=0.0, break_at=None, offset=0.0, features=4, seed=0):
    """A linear boundary that turns by `turn` radians over the stream, or by a half turn at `break_at`."""
    rng = np.random.default_rng(seed)
    X, elapsed = rng.normal(size=(rows, features)), np.linspace(0, 1, rows)
    angle = turn * elapsed + (0 if break_at is None else np.pi * (elapsed > break_at))
    logit = 3 * (np.cos(angle) * X[:, 0] + np.sin(angle) * X[:, 1]) + offset
    return X, (rng.random(rows) < expit(logit)).astype(int)


def few_blocks():
    """Three forward tests in place of nine, which halves a training. For tests that judge no forecast or policy."""
    return patch("shelflife.backtest.forward._BLOCKS", 4)


class Spy(ClassifierMixin, BaseEstimator):
    """Logs the first column of what it is trained and tested on. Use it with n_jobs=1."""

    log = []  # noqa: RUF012

    def fit(self, X, y, groups=None, privileged=None):
        self.classes_ = np.unique(y)
        self.seen_ = {"train": X[:, 0], "width": X.shape[1], "groups": groups, "privileged": privileged}
        return self

    def predict_proba(self, X):
        Spy.log.append(self.seen_ | {"test": X[:, 0]})
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))


def spied_on(call):
    Spy.log.clear()
    call(Spy())
    return list(Spy.log)


def scored_log(aucs, rate=0.2, seed=0):
    """A live model's probabilities and the labels. `aucs` and `rate` may have a value for each row."""
    rng, distances = np.random.default_rng(seed), np.sqrt(2) * ndtri(aucs)
    y, first = rng.random(len(aucs)) < rate, distances[0]
    evidence = first * (rng.normal(size=len(y)) + y * distances) - first**2 / 2
    return expit(evidence + logit(np.ravel(rate)[0])), y.astype(int)


def bookings(rows, seed=0):
    """Visits are missed if they were booked over two weeks before, or fall at night or on a Sunday."""
    rng = np.random.default_rng(seed)
    minutes = np.sort(rng.integers(rows * 120, size=rows)).astype("m8[m]")
    visit = pl.Series((np.datetime64("2024-01-01T00:00") + minutes).astype("M8[us]"))
    ahead = rng.integers(20 * 1440, size=rows)
    X = pl.DataFrame(
        {
            "visit": visit,
            "booked": visit.to_numpy() - ahead.astype("m8[m]"),
            "age": rng.integers(18, 90, rows),
        }
    )
    is_risky = (ahead > 14 * 1440) | (
        ~visit.dt.hour().is_between(6, 21) | (visit.dt.weekday() == 7)
    ).to_numpy()
    return X, np.where(is_risky != (rng.random(rows) < 0.05), "missed", "kept")
