"""The forecast is of the model that ships, whatever the table holds."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier

from shelflife import AdaptiveClassifier, HistoryWarning, InputError, audit, load, save
from tests.streams import stream

pytestmark = pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")


def few_scores(rows, seed=0):
    """Two flags, so four scores. The riskiest is held by a tenth of the rows."""
    rng = np.random.default_rng(seed)
    X = pl.DataFrame({"abroad": rng.random(rows) < 0.2, "night": rng.random(rows) < 0.5})
    return X, (rng.random(rows) < expit(X.to_numpy() @ [2.5, 0.7] - 3.5)).astype(int)


LIMITS = [{"flag_at_most": {1: 0.05}}, {"catch_at_least": {1: 0.8}}]


@pytest.mark.parametrize(
    ("estimator", "limit", "seed"),
    [  # every pair of the three
        (estimator, LIMITS[(row + column) % 2], seed)
        for row, estimator in enumerate(["auto", "logistic", "fuzzy", DecisionTreeClassifier(max_depth=2)])
        for column, seed in enumerate([0, 2, 3])
    ],
    ids=str,
)
def test_a_tie_at_the_threshold_is_parted_alike_in_the_forecast_and_the_model(estimator, limit, seed):
    model = AdaptiveClassifier(estimator, n_jobs=1, **limit).fit(*few_scores(4000, seed))
    X, y = few_scores(20_000, seed=1)
    decided, forecast = model.predict(X), model.forecast_
    assert 0.03 < decided.mean() < 0.053 if "flag_at_most" in limit else 0.78 < decided[y == 1].mean() < 0.95
    assert forecast.flagged.value == pytest.approx(decided.mean(), rel=0.15)
    assert forecast.caught.value == pytest.approx(decided[y == 1].mean(), abs=0.06)


@pytest.mark.parametrize("limit", LIMITS, ids=str)
@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_tie_is_parted_though_the_tests_are_too_short_to_show_it(limit, seed):
    (X, y), new = few_scores(600, seed), few_scores(5000, seed=1)[0]
    model = AdaptiveClassifier("logistic", n_jobs=1, **limit)
    for rows in (400, 550):
        model.update(X[:rows], y[:rows])
        assert (
            0 < model.predict(new).mean() == pytest.approx(model.forecast_.flagged.value, rel=0.3, abs=0.015)
        )


@pytest.mark.parametrize("limit", [{"flag_at_most": {1: 0.03}}, {"catch_at_least": {1: 0.9}}], ids=str)
def test_a_tree_that_is_always_sure_flags_what_was_forecast_even_row_by_row(limit, tmp_path):
    X, y = stream(4000, offset=-3)
    save(
        AdaptiveClassifier(DecisionTreeClassifier(), n_jobs=1, **limit).fit(X[:3000], y[:3000]),
        tmp_path / "m",
    )
    model = load(tmp_path / "m", ["sklearn.tree._tree.Tree"])
    for decided in (model.predict(X[3000:]), np.array([model.predict(row[None]) for row in X[3000:3400]])):
        assert decided.mean() == pytest.approx(model.forecast_.flagged.value, rel=0.1, abs=0.02)


def test_a_category_whose_values_come_in_bursts_does_not_flatter_the_forecast():
    rng = np.random.default_rng(0)
    is_stolen = rng.random(9000) < 0.015
    uses = np.where(is_stolen, 6, 1 + (rng.random(9000) < 0.1))
    X = pl.DataFrame({"card": [f"c{card}" for card in rng.permutation(9000).repeat(uses)]})
    X, y = (
        X.with_columns(amount=rng.normal(size=len(X)) + 0.5 * is_stolen.repeat(uses)),
        is_stolen.repeat(uses) * 1,
    )
    for categorical in ([], ["card"]):
        model = AdaptiveClassifier(costs={1: 12}, categorical=categorical).fit(X[:8000], y[:8000])
        with warnings.catch_warnings(action="ignore"):
            decided = model.predict(X[8000:])
        assert decided[y[8000:] == 1].mean() == pytest.approx(model.forecast_.caught.value, abs=0.2)
        assert (
            np.mean((decided != y[8000:]) * np.where(y[8000:], 12, 1)) < 1.15 * model.forecast_.constant_loss
        )


@pytest.mark.parametrize(
    ("gap", "words"),
    [(1700, "could score only the newest"), (1880, "no forward test is"), (2500, "no forward test is")],
)
def test_a_long_gap_trains_and_says_how_far_the_forecast_was_tested(gap, words):
    X, y = stream(3000)
    with pytest.warns(HistoryWarning, match=words):
        model = AdaptiveClassifier("logistic", gap=gap).fit(X[:2000], y[:2000])
    assert model.forecast_.loss == pytest.approx(1 - model.score(X[2000:], y[2000:]), abs=0.04)


def test_thinning_changes_neither_the_facts_nor_the_spans():
    X, y = stream(20_000, offset=np.linspace(-7, -1, 20_000))
    whole, thin = (
        audit(X, y, None, "logistic", questions="forecast", max_rows=most) for most in (None, 3000)
    )
    for name in ("base_rate", "start", "end", "span", "class_counts"):
        assert getattr(thin.data, name) == getattr(whole.data, name)
    assert thin.forecast.rows == thin.forecast.horizon.length == 2000
    assert [period.rows for period in thin.forecast.periods] == pytest.approx([2000] * 9, abs=30)
    assert thin.forecast.base_rate.value == pytest.approx(whole.forecast.base_rate.value, rel=0.03)


def test_tests_that_overlap_are_worth_fewer():
    X, y = stream(4000, turn=0.5)
    short, long = (AdaptiveClassifier("logistic", horizon=rows).fit(X, y) for rows in (400, 2000))
    assert (short.model_.record.overlap, long.model_.record.overlap) == (1, pytest.approx(35 / 9))
    assert long.forecast_.forward.rows == 3600
    assert long.forecast_.high - long.forecast_.low > 0.7 * (short.forecast_.high - short.forecast_.low)


def test_a_horizon_shorter_than_the_step_between_times_has_its_share_of_rows():
    X, y = stream(2000)
    weeks = np.datetime64("2024-01-01") + np.arange(2000) // 140 * 7
    assert AdaptiveClassifier("logistic", horizon="3d").fit(X, y, weeks).forecast_.rows == pytest.approx(
        60, abs=5
    )


def test_a_column_that_is_declared_known_is_no_leak():
    X, y = stream(2000, offset=-3)
    X = pl.DataFrame(X, schema=list("abcd"))
    y = y | (X["d"] > 1).to_numpy()
    assert [finding.columns for finding in audit(X, y, None, "logistic", questions="forecast").findings] == [
        ("d",)
    ]
    assert not audit(X, y, None, "logistic", questions="forecast", known=["d"]).findings
    assert not AdaptiveClassifier("logistic", known=["d"]).fit(X[:1800], y[:1800]).update(X, y).data_.findings
    with pytest.raises(InputError, match="'dd'"):
        audit(X, y, known=["dd"])
