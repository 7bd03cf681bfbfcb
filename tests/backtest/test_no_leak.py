"""Later labels cannot reach an earlier prediction."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

from shelflife import AdaptiveClassifier
from shelflife.backtest.choice import choose
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.study.given import GivenRoles
from shelflife.study.intake import resolve
from shelflife.study.recipe import Settings
from shelflife.study.study import Study
from tests.streams import Spy, spied_on, stream

pytestmark = pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")
ROWS = 600
VALUES, LABELS = stream(ROWS, turn=1, features=2, offset=-1)
TABLE = pl.DataFrame(VALUES, schema=["a", "b"]).with_columns(
    at=pl.datetime(2024, 1, 1) + pl.duration(hours=5 * pl.int_range(ROWS)),
    shop=pl.Series(np.random.default_rng(0).choice(list("xyz"), ROWS)),
    amount=pl.int_range(ROWS) / 100 + 1,
)


def replayed(labels, estimator, gap, has_limit, has_change):
    """For each origin: the candidates' probabilities, and the blend's with its decisions, as chosen by then."""
    settings = Settings.checked(
        estimator=estimator,
        costs=None if has_limit else {1: 2},
        catch_at_least={1: 0.8} if has_limit else None,
        horizon=None,
        gap=gap,
        random_state=0,
        categorical=(),
        tolerance=0.1,
        max_rows=None,
    )
    study = Study.of(
        *resolve(TABLE, labels, GivenRoles(time="at", amounts=None if has_limit else "amount"), settings)
    )
    forward = ForwardTests(backtest := Backtest(study, 1))
    record = (ForwardTests(backtest, forward.lineup.with_change_at(200)) if has_change else forward).record()
    pairs = zip(record.tests, choose(record, study.recipe.objective).replay, strict=True)
    return {
        test.origin: np.c_[
            test.probabilities[:, :, 1], (own := then.decided(test)).probabilities, own.decisions
        ]
        for test, then in pairs
    }


SETTINGS = list(product([0, 40], [False, True], [False, True]))
SLOWER = ["auto", "boost", "fuzzy", "svm"]


@pytest.mark.parametrize(
    ("estimator", "gap", "has_limit", "has_change"),
    [
        *((estimator, *own) for estimator in ("logistic", GaussianNB()) for own in SETTINGS),
        # Two opposite settings each, so that every learner meets every value.
        *((estimator, *own) for at, estimator in enumerate(SLOWER) for own in (SETTINGS[at], SETTINGS[~at])),
    ],
    ids=str,
)
def test_changing_later_labels_changes_no_earlier_prediction(estimator, gap, has_limit, has_change):
    usual = replayed(LABELS, estimator, gap, has_limit, has_change)
    cut = sorted(usual)[-2 if has_change else -3]
    # The later labels follow the hour, which the earlier ones do not, and have another base rate.
    changed = np.where(np.arange(ROWS) >= cut - gap, TABLE["at"].dt.hour().to_numpy() < 5, LABELS)
    other = replayed(changed, estimator, gap, has_limit, has_change)
    assert usual.keys() == other.keys()
    assert [np.array_equal(usual[origin], other[origin]) for origin in usual] == [
        origin <= cut for origin in usual
    ]


def test_the_hour_is_a_column_only_once_earlier_labels_have_shown_it():
    at = pl.datetime_range(pl.datetime(2024, 1, 1), pl.datetime(2024, 4, 1), "1h", eager=True)[:2000]
    X, y = stream(2000, features=2)
    y = np.where(np.arange(2000) >= 1400, at.dt.hour().to_numpy() < 8, y)
    settings = Settings.checked(
        estimator="boost",
        costs=None,
        horizon=None,
        gap=0,
        random_state=0,
        categorical=(),
        tolerance=0.1,
        max_rows=None,
    )
    study = Study.of(*resolve(pl.DataFrame(X).with_columns(at=at), y, GivenRoles(time="at"), settings))
    assert study.data.derived == {"hour": "hour"} and study.basis_after(1400).derived is None


@pytest.mark.parametrize("gap", [100, 700])
def test_after_a_recent_change_no_forward_test_trains_inside_the_gap(gap):
    X, y = stream(3000, break_at=0.85)
    X, models = np.c_[np.arange(3000), X], []

    def fit(spy):
        models.append(AdaptiveClassifier(Learning(), gap=gap, n_jobs=1).fit(X, y))

    forward = [own for own in spied_on(fit) if own["train"].max() < own["test"].min()]
    assert [finding.kind for finding in models[0].data_.findings] == ["recent_change"]
    assert forward and all(own["train"].max() + gap < own["test"].min() for own in forward)
    later, truth = stream(1000, break_at=0, seed=1)
    assert models[0].score(np.c_[np.full(1000, 3000), later], truth) > 0.75
    assert (models[0].forecast_.loss < 0.25) == (
        gap == 100
    )  # else it is of a model that has not learnt the change


class Learning(Spy):
    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X[:, 1:], y)
        return super().fit(X, y)

    def predict_proba(self, X):
        super().predict_proba(X)
        return self.model_.predict_proba(X[:, 1:])
