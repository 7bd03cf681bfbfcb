"""Labels for only some rows, in training, updates and `evaluate`."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

from shelflife import AdaptiveClassifier, HistoryWarning, InputError, audit, compare, evaluate, load, save
from tests.test_cli import run  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")


def payments(rows=6000, seed=0):
    """Simulated, a hundred a day. `chance` is the truth, and a score of 0.25 is flagged."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a": rng.normal(size=rows), "b": rng.normal(size=rows), "shop": rng.choice(list("ABCD"), rows)}
    )
    X["at"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows) * 864, "s")
    chance = expit(1.4 * X.a + 0.7 * X.b - 2.6)
    return X, pd.Series(np.where(rng.random(rows) < chance, "bad", "good"), name="y"), chance


X, Y, CHANCE = payments()
FLAGGED, IS_BAD, LOT = CHANCE >= 0.25, Y == "bad", np.random.default_rng(1).random(len(Y))


def fit(y, rows=slice(None), **settings):
    settings = settings if "flag_at_most" in settings else {"costs": {"bad": 3}} | settings
    return AdaptiveClassifier("logistic", n_jobs=1, **settings).fit(X[rows], y[rows], time="at")


def judged(y, **more):
    return evaluate(CHANCE, y, X["at"], **{"costs": {"bad": 3}, "threshold": 0.25} | more)


def kinds(findings):
    return [(own.kind, own.severity) for own in findings]


@pytest.mark.parametrize("kept", [FLAGGED, ~FLAGGED, FLAGGED | IS_BAD, IS_BAD | (LOT < 0.001)], ids=range(4))
def test_a_one_sided_log_gives_only_what_can_be_known(kept):
    result = judged(Y.where(kept))
    overall = result.overall
    assert (overall.caught.value, overall.roc_auc.value, overall.loss, result.estimate) == (None,) * 4
    assert overall.flagged.value == FLAGGED.mean() and not result.can_tell
    assert overall.precision.value == (pytest.approx(IS_BAD[FLAGGED].mean()) if kept[FLAGGED].all() else None)
    assert not result.summary().verdict.approves and "cannot be known" in result.to_html()
    assert "set gap" not in str(result) and result.to_dict()["overall"]["loss"] is None


def test_a_flag_limit_needs_no_label_and_a_catch_limit_does():
    assert "does not keep" in str(judged(Y.where(~FLAGGED), costs=None, flag_at_most={"bad": 0.05}))
    assert "Cannot tell" in str(judged(Y.where(FLAGGED), costs=None, catch_at_least={"bad": 0.9}))


@pytest.mark.parametrize("side", [FLAGGED, ~FLAGGED], ids=["passed rows checked", "flagged rows checked"])
def test_intervals_from_checks_hold_and_find_no_decay(side):
    results = [
        judged(Y.where(side | (np.random.default_rng(seed).random(len(Y)) < 0.05))) for seed in range(30)
    ]
    truth = FLAGGED[IS_BAD].mean()
    assert sum(own.overall.caught.low <= truth <= own.overall.caught.high for own in results) >= 24
    assert sum(own.decayed for own in results) <= 3
    assert results[0].overall.flagged.high - results[0].overall.flagged.low < 0.02


def test_the_change_from_all_labels_to_checks_is_not_decay():
    assert not judged(Y.where(FLAGGED | (LOT < 0.05) | (X.index < 3000))).decayed


def test_a_short_one_sided_stretch_is_left_out():
    result = judged(Y.where(FLAGGED | (X.index < 5400)))
    assert kinds(result.findings) == [("one_sided_stretch", "warning")]
    assert result.overall.caught.value == pytest.approx(FLAGGED[:5400][IS_BAD[:5400]].mean(), abs=0.01)


@pytest.mark.parametrize("kept", [FLAGGED, ~FLAGGED, X.shop != "D"], ids=["reviewed", "approved", "by rule"])
def test_training_on_one_side_promises_nothing(kept, tmp_path):
    with pytest.warns(HistoryWarning, match="cannot be known"):
        save(fit(Y.where(kept)), tmp_path / "m.shelf")
    model = load(tmp_path / "m.shelf")
    assert not (model.forecast_ or model.shelf_life_ or model.estimate(X))
    assert (model.forecast_.caught.value, model.forecast_.loss) == (None, None)
    result = audit(X, Y.where(kept), "at", "logistic", n_jobs=1)
    assert not (result.forecast or result.drift or result.summary().verdict.approves)
    assert "only one kind of row" in result.to_html()
    with pytest.raises(InputError, match="cannot be known"):
        compare(X, Y.where(kept), ["logistic", "boost"], "at")


def test_a_flag_limit_is_kept_on_all_rows_though_only_some_have_labels():
    model = fit(Y.where(FLAGGED), flag_at_most={"bad": 0.1})
    assert np.mean(model.predict(payments(seed=5)[0]) == "bad") == pytest.approx(0.1, abs=0.015)


def test_labels_that_are_missing_at_random_change_nothing():
    kept = LOT < 0.6
    assert fit(Y.where(kept)).forecast_ == fit(Y, kept).forecast_


def test_a_sample_in_a_training_table_is_weighted():
    model = fit(Y.where(FLAGGED | (LOT < 0.1)))
    assert model.data_.volume == pytest.approx(len(Y), rel=0.05) and not model.data_.findings
    assert model.forecast_.caught.low < FLAGGED[IS_BAD].mean() < model.forecast_.caught.high < 0.9


def test_bad_news_alone_is_refused_with_the_way_out():
    for kept in (IS_BAD, FLAGGED | IS_BAD):
        with pytest.raises(InputError, match="silence="):
            fit(Y.where(kept))


@pytest.mark.parametrize("kind", ["reviewed", "approved", "reported"])
def test_an_update_learns_nothing_from_one_side(kind):
    model = fit(Y, slice(3000))
    before, flagged = model.predict_proba(X), model.predict(X) == "bad"
    kept = {"reviewed": flagged, "approved": ~flagged, "reported": flagged | IS_BAD}[kind]
    model.update(X, Y.where(kept | (X.index < 3000)))
    assert model.data_.rows == 3000 and model.predict_proba(X) == pytest.approx(before)
    assert not model.forecast_ and kinds(model.data_.findings) == [("one_sided_stretch", "critical")]
    assert model.update(X, Y).forecast_ and model.data_.rows == 6000


def test_labels_that_are_only_late_leave_the_forecast():
    model = fit(Y, slice(4000), gap="20d")
    model.update(X, Y.where((model.predict(X) == "bad") | (X.index < 4300)))
    assert model.forecast_ and abs(model.data_.rows - 4300) < 10


def test_an_update_weighs_checks_without_being_told():
    model = fit(Y, slice(4500))
    model.update(X, Y.where((model.predict(X) == "bad") | (LOT < 0.1) | (X.index < 4500)))
    assert model.data_.rows < 5000 and model.data_.volume == pytest.approx(6000, abs=10)
    assert model.forecast_.base_rate.value == pytest.approx(IS_BAD.mean(), abs=0.04)


def test_silence_is_as_good_as_every_label_once_the_gap_is_over():
    silent = fit(Y.where(IS_BAD), silence="good", gap="10d")
    assert 4990 < silent.data_.rows < 5010
    assert silent.forecast_ == fit(Y, slice(silent.data_.rows), gap="10d").forecast_
    result = judged(Y.where(IS_BAD), silence="good", gap="10d")
    assert result.overall.caught.value == pytest.approx(FLAGGED[:5000][IS_BAD[:5000]].mean(), abs=0.01)
    assert result.estimate.rows == 6000 - result.overall.rows
    assert evaluate(X, Y.where(IS_BAD), model=silent).overall.rows == silent.data_.rows


def test_a_late_report_corrects_silence():
    told = IS_BAD & (LOT < 0.8)
    model = fit(Y.where(told), silence="good", gap=0)
    assert model.update(X, Y.where(IS_BAD)).data_.class_counts[0] == IS_BAD.sum()


def test_silence_says_nothing_of_blocked_rows():
    assert judged(Y.where(IS_BAD & ~FLAGGED), silence="good", gap=0).one_sided.unseen.flagged


@pytest.mark.parametrize(
    ("bad", "good", "named"), [(1, 0, 0), (1, 0, "0"), (True, False, "false"), (1.0, 0.0, 0)]
)
def test_silence_takes_the_labels_own_type(bad, good, named):
    y = pl.Series([bad if own else None for own in IS_BAD[:600]])
    assert fit(y, slice(600), costs=None, silence=named, gap=0).classes_.tolist() == [good, bad]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"silence": "good"}, "needs gap="),
        ({"silence": "god", "gap": 0}, "Did you mean 'good'"),
        ({"silence": "good", "gap": "90d"}, "No row is older"),
    ],
)
def test_silence_that_cannot_be_used_is_refused(settings, message):
    y = Y.where(IS_BAD | (X.index == 5000))
    y[5000] = "good"
    for call in (fit, judged):
        with pytest.raises(InputError, match=message):
            call(y, **settings)


def test_no_gate_passes_on_one_sided_labels(run):  # noqa: F811
    X.assign(y=Y.where(FLAGGED)).to_csv("table.csv", index=False)
    X.assign(y=Y.where(FLAGGED), p=CHANCE).to_csv("log.csv", index=False)
    for gate in ("--fail-unless-ok", "--max-loss 9", "--fail-on-drift"):
        assert run(f"audit table.csv --label y --time at --model logistic {gate}")[0] == 1
    for gate in ("--fail-unless-ok", "--fail-on-decay"):
        assert run(f"evaluate log.csv --label y --time at --score p --threshold 0.25 {gate}")[0] == 1


def test_a_model_that_has_stopped_flagging_loses_its_forecast():
    model, safe = fit(Y, slice(3000)), X.assign(a=X.a.where(X.index < 3000, -9))
    assert model.update(X, Y.where(X.index < 3000)).forecast_
    assert not model.update(safe, Y.where(X.index < 3000)).forecast_


def test_a_model_that_flags_nearly_everything_goes_on_learning():
    risky = X.assign(a=X.a.where((X.index < 3000) | (X.index % 1000 == 0), 9))
    model = fit(Y, slice(3000))
    with warnings.catch_warnings(action="ignore"):
        model.update(risky, Y.where((model.predict(risky) == "bad") | (X.index < 3000)))
    assert model.data_.rows > 5990


def test_bad_news_is_seen_with_no_costs_to_name_the_class():
    with pytest.raises(InputError, match="silence="):
        fit(Y.where(FLAGGED | IS_BAD), costs=None)
    assert judged(Y.where(FLAGGED | IS_BAD), costs=None).one_sided.unseen.is_bad_news
    assert fit(Y.where(FLAGGED | (LOT < 0.1)), costs=None).forecast_


def test_a_lenders_checks_are_no_bad_news_though_most_are_bad():
    chance = expit(2.5 * X.a + 0.7 * X.b - 2)
    y = pd.Series(np.where(np.random.default_rng(2).random(len(X)) < chance, "bad", "good"))
    assert fit(y.where((chance < 0.6) | (LOT < 0.1))).data_.volume == pytest.approx(len(X), rel=0.05)


def test_each_decided_class_needs_labels_of_its_own():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet([0.4, 0.4, 2], 6000)
    y, decided = (rng.random((6000, 1)) > scores.cumsum(axis=1)).sum(axis=1), scores.argmax(axis=1)
    whole = evaluate(scores, y).overall.by_class[0].caught.value
    assert evaluate(scores, np.where(decided != 0, y, np.nan)).one_sided
    caught = evaluate(scores, np.where((decided != 0) | (LOT < 0.2), y, np.nan)).overall.by_class[0].caught
    assert caught.low < whole < caught.high


@pytest.mark.parametrize(
    ("limit", "figure"),
    [({"flag_at_most": {"bad": 0.1}}, "flagged"), ({"catch_at_least": {"bad": 0.8}}, "caught")],
)
def test_a_threshold_that_is_not_given_is_set_for_all_rows(limit, figure):
    whole, sampled = (
        getattr(judged(y, costs=None, threshold=None, **limit).overall, figure).value
        for y in (Y, Y.where(FLAGGED | (LOT < 0.2)))
    )
    assert sampled == pytest.approx(whole, rel=0.15)


@pytest.mark.parametrize("allows_for_checks", [False, True])
def test_weights_for_another_purpose_leave_a_sample_to_be_weighted(allows_for_checks):
    kept = IS_BAD | (np.arange(len(Y)) % 2 == 0)
    weights = np.where(IS_BAD, 1, 2) * np.where(FLAGGED, 1, 5 if allows_for_checks else 1)
    y = Y.where(FLAGGED | (LOT < 0.2))[kept]
    result = evaluate(CHANCE[kept], y, costs={"bad": 3}, threshold=0.25, sample_weight=weights[kept])
    model = AdaptiveClassifier("logistic", {"bad": 3}).fit(X[kept], y, time="at", sample_weight=weights[kept])
    assert (result.overall.rows, model.data_.volume) == pytest.approx((len(Y), len(Y)), rel=0.1)


def test_a_log_may_be_one_sided_inside_the_gap():
    result = judged(Y.where(FLAGGED | (X.index < 4000)), gap="21d")
    assert result.summary().verdict.approves and not result.findings and result.estimate.rows > 1990


def test_a_model_knows_the_silent_class_that_no_later_row_has():
    y = Y.mask(IS_BAD & (X.b > 0), "worse")
    model = fit(y, costs=None, silence="good", gap=0)
    assert evaluate(X, y.where(IS_BAD), model=model).overall.rows == len(y)


def test_a_rule_that_is_hard_to_learn_does_not_pass_for_a_sample():
    rng = np.random.default_rng(3)
    wide = X.assign(**{name: rng.normal(size=len(X)) for name in "cdef"})
    approved = wide.a + 0.6 * np.sin(3 * wide.c) * wide.d + 0.4 * np.sign(wide.e * wide.f) < 0.9
    model = AdaptiveClassifier("logistic", {"bad": 3})
    assert not model.fit(wide, Y.where(approved), time="at").forecast_
    assert model.fit(wide, Y.where(approved | (LOT < 0.15)), time="at").forecast_
