from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from shelflife import AdaptiveClassifier, InputError, load, save
from shelflife.backtest import lineup
from shelflife.backtest.engine import Backtest
from shelflife.simulation import inspection_line
from tests.streams import bookings, stream


def streamed(model, X, y, start, step):
    """Each batch is decided by a model that has had the labels of all before it."""
    decided = []
    for cut in range(start, len(y), step):
        decided.append(model.update(X[:cut], y[:cut]).predict(X[cut : cut + step]))
    return np.concatenate(decided)


@pytest.mark.parametrize("estimator", ["auto", "logistic"])
def test_it_follows_a_turning_rule_and_its_forecast_holds(estimator):
    X, y = stream(8000, turn=2.5)
    model = AdaptiveClassifier(estimator, n_jobs=1).fit(X[:2000], y[:2000])
    alone = np.mean(model.predict(X[2000:]) != y[2000:])
    errors = streamed(model, X, y, 2000, 500) != y[2000:]
    assert errors.mean() < 0.65 * alone
    assert model.forecast_.low < errors[-1000:].mean() < model.forecast_.high
    assert model.data_.rows == 7500 and model.forecast_.periods[-1].end == 7499


def test_on_a_steady_stream_it_costs_no_more_than_leaving_the_model_alone():
    X, y = stream(8000, offset=-1, features=8)
    model = AdaptiveClassifier().fit(X[:2000], y[:2000])
    alone = np.mean(model.predict(X[2000:]) != y[2000:])
    assert np.mean(streamed(model, X, y, 2000, 500) != y[2000:]) <= alone


def test_it_fits_each_member_once_or_twice_and_keeps_a_bounded_record(monkeypatch):
    X, y = stream(4000)
    model, fitted, run = AdaptiveClassifier().fit(X[:1000], y[:1000]), [], Backtest._run
    monkeypatch.setattr(
        Backtest, "_run", lambda self, splits, why: fitted.extend(splits) or run(self, splits, why)
    )
    counts = {}
    for cut in range(1100, 3701, 100):
        fitted.clear()
        model.update(X[:cut], y[:cut])
        counts[cut] = len(fitted)
    assert [cut for cut, count in counts.items() if count > 10] == [
        1600,
        2500,
    ]  # the history has grown by half
    record = model.model_.record
    assert record.updates == 12 and len(record.tests) <= 20
    assert np.array_equal(np.concatenate([test.labels for test in record.tests])[-2000:], y[1700:3700])


def test_a_break_calls_for_a_full_fit():
    X, y = stream(5000, break_at=0.7)
    model = AdaptiveClassifier().fit(X[:3400], y[:3400])
    with pytest.warns(UserWarning, match="changed at about row 3,[45]"):
        model.update(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.75
    assert model.update(X[:4500], y[:4500]).score(X[4500:], y[4500:]) > 0.75
    assert model.model_.record.updates == 1


def test_a_limit_is_kept_as_the_scores_slide():
    X, y = stream(9000, offset=-2)
    X[:, 0] -= np.linspace(0, 1.5, 9000)
    model = AdaptiveClassifier("logistic", catch_at_least={1: 0.9}, n_jobs=1).fit(X[:3000], y[:3000])
    assert model.predict(X[3000:])[y[3000:] == 1].mean() < 0.8
    assert streamed(model, X, y, 3000, 500)[y[3000:] == 1].mean() > 0.88


@pytest.mark.parametrize("estimator", ["auto", "fuzzy", "svm", LogisticRegression()])
@pytest.mark.usefixtures("few_blocks")
def test_a_saved_model_updates_as_the_one_in_memory_does(estimator, tmp_path):
    X, y = bookings(900)
    X = X.with_columns(amount=pl.col("age") / 10, shop=pl.Series(["a", "b"] * 350 + ["a", "c"] * 100))
    model = AdaptiveClassifier(estimator, n_jobs=1).fit(X[:700], y[:700], time="visit", amounts="amount")
    save(model, tmp_path / "m.shelf")
    later = X.with_columns(answer=y)  # a column that the fit never had must not become a feature
    loaded = load(tmp_path / "m.shelf").set_params(n_jobs=1).update(later, y)
    assert np.array_equal(loaded.predict_proba(X), model.update(X, y, time="visit").predict_proba(X))
    assert loaded.model_.record.updates == 1 and loaded.forecast_ == model.forecast_
    assert "c" in loaded.model_.recipe.schema.by_name["shop"].categories


def test_a_thinned_history_and_a_rolling_window():
    X, y = stream(12_000, offset=-3)
    model = AdaptiveClassifier("logistic", {1: 5}, max_rows=2000, n_jobs=1).fit(
        X[:8000], y[:8000], time=np.arange(8000)
    )
    model.update(X[3000:10_000], y[3000:10_000], time=np.arange(3000, 10_000))
    real = np.mean((model.predict(X[10_000:]) != y[10_000:]) * np.where(y[10_000:], 5, 1))
    assert model.model_.record.updates == 1 and model.forecast_.low < real < model.forecast_.high


def test_what_cannot_be_the_history_is_refused_and_the_model_stays():
    X, y = bookings(800)
    model = AdaptiveClassifier("logistic", n_jobs=1).fit(X[:600], y[:600], time="visit")
    before = model.model_
    for rows, labels, words in [
        (X[600:], y[600:], "none of them"),
        (X[590:], y[590:], "only 10 of them"),
        (X[:300], y[:300], "only 300"),
        (X.drop("visit"), y, "time="),
        (X.drop("age"), y, "lacks 'age'"),
        (X, [*y[:-1], "mised"], "no class 'mised'"),
    ]:
        with pytest.raises(InputError, match=words):
            model.update(rows, labels)
    assert model.model_ is before


@pytest.mark.usefixtures("few_blocks")
def test_columns_that_were_constant_or_empty_are_taken_in_once_they_vary():
    X, y = stream(3000)
    is_later = pl.int_range(3000) >= 1000
    frame = pl.DataFrame(
        {"a": X[:, 1], "gauge": X[:, 0], "flag": np.where(y, "D", "A"), "site": "x"}
    ).with_columns(
        gauge=pl.when(is_later).then("gauge"),
        flag=pl.when(is_later & (pl.col("a") > 1)).then("flag").otherwise(pl.lit("A")),
    )
    model = AdaptiveClassifier().fit(frame[:1000], y[:1000]).update(frame[:2000], y[:2000])
    assert (model.data_.features, list(model.data_.left_out)) == (("a", "gauge", "flag"), ["site"])
    assert model.score(frame[2000:], y[2000:]) > 0.8


def test_a_file_of_the_first_release_is_updated_by_a_full_fit():
    model = load(Path(__file__).parent / "stored_models" / "1-boost.shelf")
    line = inspection_line(1500)
    assert model.update(line, "verdict").data_.rows == 1500
    assert model.estimate(line) and model.model_.record.updates == 0


@pytest.mark.parametrize(
    "settings", [{"costs": {1: 4}}, {"catch_at_least": {1: 0.9}, "horizon": 900}], ids=str
)
def test_the_forecast_goes_by_the_rows_and_not_by_how_they_came(settings):
    X, y = stream(4000, turn=2.5)
    fitted = AdaptiveClassifier(**settings).fit(X, y)
    before = fitted.forecast_
    assert fitted.update(X, y).forecast_ == before
    updated = AdaptiveClassifier(**settings).fit(X[:3990], y[:3990]).update(X, y)
    assert updated.forecast_.loss == pytest.approx(before.loss, rel=0.1)


@pytest.mark.parametrize("costs", [None, {"a": 3}, [[0, 3], [1, 0]]], ids=str)
@pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")
def test_a_new_class_calls_for_a_full_fit(costs):
    X, y = stream(2500)
    y = np.where((np.arange(2500) >= 2000) & (X[:, 1] > 1), "worn", np.where(y, "a", "z"))
    model = AdaptiveClassifier("logistic", costs, n_jobs=1).fit(X[:2000], y[:2000])
    old = np.array(model.data_.costs)
    assert np.mean(model.update(X, y).predict(X[y == "worn"]) == "worn") > 0.7
    assert np.array_equal(np.array(model.data_.costs)[::2, ::2], old)


def test_privileged_columns_must_come_again():
    X, y = stream(700)
    X = pl.DataFrame(X, schema=list("abcd"))
    model = AdaptiveClassifier("logistic", n_jobs=1).fit(X[:600], y[:600], privileged="d")
    with pytest.raises(InputError, match="Give privileged="):
        model.update(X.drop("d"), y)


@pytest.mark.usefixtures("few_blocks")
def test_an_update_keeps_each_weight_with_its_model_though_the_lineup_has_been_retuned(monkeypatch):
    X, y = stream(2200, turn=2)
    expected, model = (AdaptiveClassifier().fit(X[:2000], y[:2000]) for _ in range(2))
    expected.update(X, y)
    monkeypatch.setattr(lineup, "_UNLIKE", lineup._UNLIKE[::-1])
    assert np.array_equal(model.update(X, y).predict_proba(X), expected.predict_proba(X))


def test_a_much_longer_past_calls_for_a_full_fit():
    (X, y), times = stream(4000, break_at=0.6), np.arange(4000)
    model = AdaptiveClassifier("logistic").fit(X[2600:3500], y[2600:3500], times[2600:3500])
    model.update(X[:3520], y[:3520], times[:3520])
    assert 1 - model.score(X[3520:], y[3520:]) < 0.25


def test_a_history_without_times_that_comes_back_sorted_is_refused():
    X, y = stream(1100)
    model = AdaptiveClassifier("logistic").fit(X[:1000], y[:1000])
    order = np.argsort(y, kind="stable")
    with pytest.raises(InputError, match="sorted by the label"):
        model.update(X[order], y[order])


@pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")
def test_late_rows_of_the_last_time_keep_a_tie_parted_and_a_long_gap_named():
    rng, times = np.random.default_rng(0), np.arange(3000) // 200
    X = 1.0 * (rng.random((3000, 2)) < 0.4)
    y = 1 * (rng.random(3000) < X @ [0.4, 0.1] + 0.05)
    model = AdaptiveClassifier("logistic", gap="8 units", flag_at_most={1: 0.1}).fit(
        X[:2900], y[:2900], times[:2900]
    )
    flagged = model.predict(X).mean()
    assert model.update(X, y, times).predict(X).mean() == pytest.approx(flagged, abs=0.015)
    assert "long_gap" in [finding.kind for finding in model.data_.findings]


@pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")
def test_a_catch_limit_holds_though_no_forward_test_has_its_class():
    X, y = stream(6000, offset=-4)
    rows = np.flatnonzero((np.arange(6000) < 400) | (y == 0))
    model = AdaptiveClassifier("logistic", gap=500, catch_at_least={1: 0.9})
    for kept in (rows[:2000], rows[:2100]):
        model.update(X[kept], y[kept], kept)
        assert model.policy_.threshold and model.predict(X[y == 1]).mean() > 0.75
