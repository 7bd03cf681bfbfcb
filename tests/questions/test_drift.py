import numpy as np
import polars as pl
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, cross_val_predict

from shelflife import audit
from shelflife.simulation import inspection_line
from tests.streams import stream


def drift_of(X, y, **options):
    return audit(X, y, estimator=LinearDiscriminantAnalysis(), questions=["drift"], n_jobs=1, **options)


@pytest.mark.parametrize("test", ["permutation", "paired"])
def test_steady_streams_pass_and_turning_ones_do_not(test):
    steady = [drift_of(*stream(600, seed=seed), drift_test=test).drift.detected for seed in range(20)]
    turning = [
        drift_of(*stream(1200, turn=2.5, seed=seed), drift_test=test).drift.matters for seed in range(5)
    ]
    assert sum(steady) <= 2
    assert all(turning)


def test_the_ordered_loss_matches_scikit_learn_at_the_best_threshold():
    X, y = stream(500, turn=1)
    chances = cross_val_predict(LinearDiscriminantAnalysis(), X, y, cv=KFold(5), method="predict_proba")[:, 1]
    slow = min(np.mean(np.where(chances >= threshold, 1 - y, 4 * y)) for threshold in [*chances, 2])
    drift = drift_of(X, y, costs={1: 4}).drift
    assert drift.ordered_loss == pytest.approx(slow)
    assert np.mean(drift.ordered_fold_losses) == pytest.approx(slow)
    assert drift.rule_loss > slow  # its threshold never saw the rows that it is scored on


def test_the_curve_is_not_mirrored_when_the_costly_class_sorts_first():
    X, y = stream(800, offset=-2)
    curve = drift_of(X, np.where(y, "fraud", "ok"), costs={"fraud": 10}).drift.ordered_roc
    assert curve.auc > 0.85
    assert curve.catch_rate > 0.85 > 0.5 > curve.false_alarm_rate


def test_a_training_fold_with_one_class_gives_a_finite_loss_and_a_note():
    result = audit(np.arange(6.0)[:, None], [0, 0, 0, 1, 0, 1], folds=2)
    assert np.isfinite([result.drift.ordered_loss, result.forecast.loss]).all()
    assert any("only one class" in note for note in result.data.notes)


def test_groups_that_leak_are_not_mistaken_for_drift():
    rng = np.random.default_rng(0)
    boards = np.repeat(np.arange(80), 8)
    X, y = rng.normal(size=(80, 3))[boards] + rng.normal(0, 0.01, (640, 3)), rng.integers(2, size=80)[boards]
    assert audit(X, y, questions=["drift"]).drift.matters
    assert not audit(X, y, groups=boards, questions=["drift"]).drift.detected


def test_a_million_rows_with_a_harmless_shift_get_no_advice_to_retrain():
    X, y = stream(1_000_000, features=3)
    X[500_000:, 2] += 0.01
    result = audit(X, y, estimator=LinearDiscriminantAnalysis(), questions=["drift", "shelf_life"], n_jobs=1)
    assert not result.drift.matters
    assert result.shelf_life.keeps is None
    assert "Retrain" not in str(result)


def test_what_changed_tells_a_sliding_gauge_from_a_feature_that_only_moved():
    line = inspection_line(4000).with_columns(pl.col("peak_temp_c") + pl.int_range(4000) / 300)
    changes = audit(
        line.drop("verdict"), line["verdict"], "inspected_at", "logistic", questions=["drift"]
    ).changes
    assert [change.feature for change in changes.relation_changed] == ["height_um"]
    assert changes.only_moved == ("peak_temp_c",)
    assert any(
        part.late_rate > 2 * part.early_rate > 0
        for part in changes.relation_changed[0].intervals
        if part.late_rate
    )


def test_what_changed_finds_a_reversal_and_blames_no_feature_for_the_base_rate():
    reversed_rule = drift_of(*stream(3000, break_at=0.5)).changes
    assert [change.feature for change in reversed_rule.relation_changed] == ["x0"]
    rng = np.random.default_rng(0)
    y = rng.random(4000) < np.linspace(0.05, 0.5, 4000)
    climbing = drift_of(rng.normal(size=(4000, 2)) + y[:, None], y).changes
    assert not climbing.relation_changed
    assert climbing.late_rate > 2 * climbing.early_rate
