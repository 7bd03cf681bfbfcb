import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from shelflife import AdaptiveClassifier, InputError, evaluate
from tests.streams import scored_log, stream

ROWS = np.arange(4000)
STEADY = np.full(4000, 0.85)
SCORES, Y = scored_log(STEADY, seed=1000)


def test_steady_logs_are_seldom_flagged():
    logs = (scored_log(STEADY, rate, seed) for seed in range(80) for rate in (0.05, 0.3))
    assert np.mean([evaluate(*log).decayed for log in logs]) <= 0.05


def test_a_fall_in_auc_is_found_named_and_dated_to_a_period():
    results = [evaluate(*scored_log(STEADY - 0.1 * (ROWS >= 2400), seed=seed)) for seed in range(60)]
    assert np.mean([own.cause == "ranking" for own in results]) >= 0.95
    assert np.mean([own.decayed and abs(own.since - 2400) <= 400 for own in results]) >= 0.9


def test_a_moved_base_rate_is_told_from_lost_ranking_and_a_threshold_mends_it():
    scores, y = scored_log(STEADY, np.where(ROWS < 2000, 0.1, 0.45))
    result = evaluate(scores, y)
    assert result.cause == "base_rate" and abs(result.since - 2000) <= 400
    new, late = result.new_threshold, slice(result.since, None)
    saved = np.mean((scores[late] > 0.5) != y[late]) - np.mean((scores[late] >= new.threshold) != y[late])
    assert new.threshold < 0.3 and 0 < new.saving.low < saved < new.saving.high
    assert "Move the threshold" in str(result)


def test_a_bad_spell_that_has_passed_is_not_decay():
    assert not evaluate(*scored_log(STEADY - 0.2 * (abs(ROWS - 2000) < 500))).decayed


def test_a_short_log_says_that_it_cannot_tell():
    result = evaluate(SCORES[:60], Y[:60])
    assert not result.can_tell and not result.decayed and str(result).startswith("Too few to tell")


def test_each_period_has_its_own_rows_figures_whatever_the_row_order():
    times = np.array(
        [datetime(2026, 1, 1) + timedelta(hours=int(row)) for row in ROWS], dtype="datetime64[us]"
    )
    order = np.random.default_rng(0).permutation(4000)
    result = evaluate(SCORES[order], Y[order], times[order], {1: 4}, period="50d")
    assert [own.rows for own in result.periods] == [1200, 1200, 1200, 400]
    second, rows = result.periods[1], slice(1200, 2400)
    assert second.roc_auc.value == pytest.approx(roc_auc_score(Y[rows], SCORES[rows]))
    assert np.allclose(second.confusion, confusion_matrix(Y[rows], SCORES[rows] > 0.2))
    assert json.loads(json.dumps(result.to_dict()))["periods"][1]["start"].startswith("2026-02-20")


def test_every_form_of_a_log_gives_the_same_decisions():
    words, flagged = np.where(Y, "fraud", "ok"), SCORES > 0.5
    forms = [
        (SCORES, {}),
        (SCORES.tolist(), {}),
        (SCORES.astype(str), {}),
        ([f"{score:.6%}" for score in SCORES], {}),
        (300 + 500 * SCORES, {"threshold": 550}),
        (pd.DataFrame({"p_ok": 1 - SCORES, "p_fraud": SCORES}), {}),
        (np.column_stack([SCORES, 1 - SCORES]), {}),
        (np.where(flagged, "fraud", "ok"), {}),
        (flagged, {}),
        (flagged.astype(int), {}),
    ]
    expected = confusion_matrix(1 - Y, ~flagged)
    for scores, options in forms:
        assert np.allclose(evaluate(scores, words, **options).overall.confusion, expected)


def test_rows_with_no_label_or_score_are_left_out_and_counted():
    labels = pl.Series(Y).scatter(range(3900, 4000), None)
    result = evaluate(np.where(ROWS < 10, np.nan, SCORES), labels)
    assert result.overall.rows == 3890 and "Left out 110 rows" in " ".join(result.notes)


def test_the_saving_on_present_practice_is_the_difference_in_cost():
    old, amounts = np.random.default_rng(1).random(4000) < 0.1 + 0.3 * Y, 1 + ROWS % 7
    result = evaluate(SCORES, Y, costs={1: 2}, amounts=amounts, threshold=0.2, baseline=old)

    def cost(flagged):
        return np.mean(np.where(Y, 2 * amounts * ~flagged, flagged))

    assert result.baseline.saving.loss == pytest.approx(cost(old) - cost(SCORES >= 0.2))


def test_a_broken_limit_is_the_verdict():
    result = evaluate(SCORES, Y, catch_at_least={1: 0.9}, threshold=0.5)
    assert str(result).startswith("This model does not keep to the limit")
    assert result.new_threshold.then.caught.value == pytest.approx(0.9, abs=0.01)


def test_present_practice_that_breaks_the_limit_does_not_win():
    text = str(evaluate(SCORES, Y, flag_at_most={1: 0.05}, threshold=0.75, baseline=SCORES > 0.2))
    assert text.startswith("Keep this model") and "Present practice does not keep to the limit" in text


def test_a_score_that_falls_with_the_costly_class_is_noticed():
    assert str(evaluate(850 - 500 * SCORES, Y, costs={1: 5})).startswith("The scores point the wrong way")


def test_a_saved_model_is_judged_by_its_own_decisions():
    X, y = stream(5000, break_at=0.8)
    model = AdaptiveClassifier("logistic", costs={1: 3}, n_jobs=1).fit(X[:2000], y[:2000])
    result = evaluate(X[2000:], y[2000:], model=model)
    assert np.allclose(result.overall.confusion, confusion_matrix(y[2000:], model.predict(X[2000:])))
    assert result.cause == "ranking" and abs(result.since - 2000) <= 100
    assert "Move the threshold" not in str(result)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (np.where(Y, "high", "low"), {}, "must be numbers or classes"),
        (np.where(ROWS == 7, "oops", SCORES.astype(str)), {}, "Scores must be numbers"),
        (None, {}, "one for each row"),
        (SCORES * np.nan, {}, "No row has a score"),
        (SCORES > 0.5, {"watched": 0, "catch_at_least": {1: 0.9}}, "another class"),
        (SCORES, {"threshold": "high"}, "must be a number"),
        (SCORES[:10], {}, "10"),
        (np.ones((4000, 3)) / 3, {}, "3 columns of scores"),
        (SCORES, {"watched": "fraud"}, "fraud"),
        (SCORES, {"threshold": np.nan}, "must be a number"),
        (SCORES, {"period": 1}, "longer ones"),
        (SCORES, {"model": "boost"}, "fitted AdaptiveClassifier"),
    ],
)
def test_bad_input_gets_a_clear_error(scores, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(scores, Y, **options)
