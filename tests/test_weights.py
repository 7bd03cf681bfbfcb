"""Weights for rows."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

from shelflife import AdaptiveClassifier, InputError, audit, compare, evaluate, load, save
from tests.streams import scored_log, stream
from tests.test_cli import run  # noqa: F401

SCORES, Y = scored_log(np.full(3000, 0.85))


def fit(X, y, weights, estimator="logistic", **settings):
    return AdaptiveClassifier(estimator, n_jobs=1, **settings).fit(X, y, sample_weight=weights)


def undersampled(rows=9000):
    X, y = stream(rows, offset=-4)
    kept = (y == 1) | (np.random.default_rng(0).random(rows) < 0.2)
    return X[kept], y[kept], np.where(y[kept] == 1, 1.0, 5.0)


@pytest.mark.parametrize("seed", range(3))
def test_weighted_figures_are_those_of_scikit_learn(seed):
    weights = 1 + np.random.default_rng(seed).exponential(4, len(Y))
    found, flags = evaluate(SCORES, Y, threshold=0.3, sample_weight=weights).overall, SCORES >= 0.3
    expected = {
        "caught": metrics.recall_score(Y, flags, sample_weight=weights),
        "precision": metrics.precision_score(Y, flags, sample_weight=weights),
        "false_alarms": 1 - metrics.recall_score(Y, flags, pos_label=0, sample_weight=weights),
        "roc_auc": metrics.roc_auc_score(Y, SCORES, sample_weight=weights),
        "average_precision": metrics.average_precision_score(Y, SCORES, sample_weight=weights),
    }
    assert {name: getattr(found, name).value for name in expected} == pytest.approx(expected)
    assert found.loss == pytest.approx(metrics.zero_one_loss(Y, flags, sample_weight=weights))
    assert found.confusion == pytest.approx(metrics.confusion_matrix(Y, flags, sample_weight=weights))


def test_a_weight_adds_no_evidence():
    plain, heavy = (evaluate(SCORES, Y, sample_weight=np.full(len(Y), own)).overall for own in (1, 1000))
    assert (heavy.caught.low, heavy.roc_auc.low) == pytest.approx((plain.caught.low, plain.roc_auc.low))
    X, y = stream(120)
    assert fit(X, y, np.full(120, 1000)).data_.too_few


def test_with_no_miss_in_a_sample_the_interval_still_reaches_low():
    flagged = np.arange(400) % 4 > 0
    y = flagged & (np.arange(400) % 3 > 0)
    caught = evaluate(flagged, y, watched=True, sample_weight=np.where(flagged, 1, 20)).overall.caught
    assert caught.value == 1 and 0.7 < caught.low < 0.85


@pytest.mark.parametrize(
    "estimator", ["auto", "boost", "logistic", "fuzzy", "svm", KNeighborsClassifier(60)], ids=str
)
def test_every_learner_heeds_weights_within_a_class(estimator):
    """Half of the rows follow the opposite rule, and weigh next to nothing."""
    X, y = stream(500, features=2)
    is_true = np.arange(500) % 2 == 0
    model = fit(X, np.where(is_true, y, 1 - y), np.where(is_true, 20, 1), estimator)
    assert model.score(*stream(500, features=2, seed=1)) > 0.75


@pytest.mark.parametrize(
    "settings", [{"costs": {1: 5}}, {"flag_at_most": {1: 0.1}}, {"costs": {1: 5}, "max_rows": 1000}]
)
def test_an_undersampled_table_forecasts_the_whole(settings, tmp_path):
    save(fit(*undersampled(), **settings), tmp_path / "m.shelf")
    model, (X, y) = load(tmp_path / "m.shelf"), stream(20_000, offset=-4, seed=1)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.015)
    assert model.forecast_.flagged.low < model.predict(X).mean() < model.forecast_.flagged.high
    assert model.forecast_.rows == pytest.approx(900, rel=0.05)


def test_audit_compare_and_update_take_weights():
    X, y, weights = undersampled()
    model = fit(X[:-200], y[:-200], weights[:-200]).update(X, y, sample_weight=weights)
    assert model.model_.record.updates == 1 and model.data_.volume == weights.sum()
    audited = audit(X, y, estimator="logistic", sample_weight=weights, n_jobs=1)
    compared = compare(X, y, {"a": "logistic", "b": "logistic"}, sample_weight=weights, n_jobs=1)
    for forecast in (model.forecast_, audited.forecast, compared.forecasts["a"]):
        assert forecast.base_rate.value == pytest.approx(np.average(y, weights=weights), abs=0.02)
    assert "standing for" in str(audited)
    with pytest.raises(InputError, match="sample_weight"):
        model.update(X, y)


def test_a_row_of_no_weight_is_absent_and_the_scale_of_small_weights_is_nothing():
    X, y = stream(600)
    weights = np.arange(600) % 3 / 1000
    with_zeros, without = fit(X, y, weights), fit(X[weights > 0], y[weights > 0], 10 * weights[weights > 0])
    assert with_zeros.predict_proba(X) == pytest.approx(without.predict_proba(X))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1] * 150, "data row 2 has -1"),
        ([0] * 300, "zero for every labelled row"),
        ([1, None] * 150, "data row 2 has none"),
        ([1, np.inf] * 150, "data row 2"),
        (["1", "heavy"] * 150, "must be numbers"),
        ([1] * 299, "299"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    for call in (
        lambda: fit(*stream(300), weights),
        lambda: evaluate(SCORES[:300], Y[:300], sample_weight=weights),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_the_commands_take_a_column_of_weights_that_is_no_feature(run):  # noqa: F811
    X, y, weights = undersampled()
    table = pl.DataFrame(X).with_columns(y=y, w=weights)
    table[:-200].write_csv("old.csv")
    table.write_csv("all.csv")
    assert run("train old.csv --label y --weight w --model logistic --output m.shelf")[0] == 0
    assert run("update m.shelf all.csv --output m.shelf")[0] == 0
    assert "w" not in load("m.shelf").data_.features and load("m.shelf").data_.volume == weights.sum()
    assert f"{weights.sum():,.0f} rows" in run("evaluate all.csv --model-file m.shelf")[1]
