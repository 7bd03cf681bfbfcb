"""Logs as other people keep them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from shelflife import AdaptiveClassifier, InputError, evaluate
from tests.streams import scored_log, stream
from tests.test_cli import run  # noqa: F401

ROWS = np.arange(4000)
SCORES, Y = scored_log(np.full(4000, 0.85), seed=1000)
WORDS = np.where(Y, "bad", "good")
POINTS = np.round(600 - 25 * np.log(SCORES / (1 - SCORES)))  # higher is safer
CHANCE = np.random.default_rng(0).random(4000)


def kinds(result):
    return [finding.kind for finding in result.findings]


def words(text):
    return " ".join(str(text).split())


def monthly(seed, customers=400, months=24):
    """Each customer's rows in turn, labelled "bad within six months"."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=(customers, 1)) + 0.2 * rng.normal(size=(customers, months))
    events = rng.random((customers, months + 6)) < expit(risk[:, :1] - 4.2)
    y = np.array([events[:, month : month + 6].any(axis=1) for month in range(months)]).T
    customer, month = np.indices(y.shape)
    return expit(risk - 2.4).ravel(), y.ravel(), month.ravel(), customer.ravel()


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (np.where((ROWS < 3300) | (Y == 1), Y, np.nan), "immature_labels"),
        (np.where(ROWS < 3300, Y, 0), "immature_labels"),
        (np.where((ROWS < 3300) | (CHANCE < 0.3), Y, 0), "falling_rate"),
    ],
)
def test_young_labels_are_left_out_and_estimated(labels, kind):
    result = evaluate(SCORES, labels, costs={1: 4}, baseline=0, groups=ROWS // 2)
    assert kinds(result) == [kind] and not result.decayed and np.isfinite(result.new_threshold.threshold)
    assert abs(result.overall.rows - 3300) < 60 and result.overall.rows + result.estimate.rows == 4000
    assert result.estimate.base_rate.value == pytest.approx(Y.mean(), abs=0.04)


def test_a_model_that_has_stopped_ranking_is_not_excused_by_a_falling_rate():
    assert evaluate(SCORES, np.where(ROWS < 3200, Y, 0.4 * Y.mean() > CHANCE)).cause == "ranking"


def test_a_model_is_held_to_its_forecast_and_gives_its_decisions():
    X, y = stream(5000, break_at=0.7)
    model = AdaptiveClassifier("logistic", costs={1: 3}, n_jobs=1).fit(X[:2000], y[:2000])
    assert not evaluate(X[2000:3500], y[2000:3500], model=model).decayed
    X, y = X[3500:], np.where(CHANCE[:1500] < 0.1, np.nan, y[3500:])
    result = evaluate(X, y, -ROWS[:1500], model=model)
    assert result.cause == result.forecast.cause == "ranking" and not result.summary().verdict.approves
    assert "before these rows began" in words(result) and "own forecast" in result.to_html()
    assert np.array_equal(result.decisions, model.predict(X))
    assert np.array_equal(result.probabilities, model.predict_proba(X))
    assert not {"decisions", "probabilities"} & json.loads(json.dumps(result.to_dict())).keys()


def test_rows_of_one_customer_seldom_pass_for_decay():
    logs = map(monthly, range(15))
    assert sum(evaluate(*log[:3], {True: 5}, groups=log[3]).decayed for log in logs) <= 1


def test_groups_widen_the_intervals_and_are_seen_or_asked_for():
    scores, y, month, customer = monthly(0)

    def judged(order, **options):
        result = evaluate(scores[order], y[order], month[order], **options)
        return result.overall.roc_auc.high - result.overall.roc_auc.low, words(result)

    shuffled = np.random.default_rng(0).permutation(len(y))
    (wide, _), (narrow, text) = judged(shuffled, groups=customer[shuffled]), judged(shuffled)
    assert wide > 2 * narrow and "give groups=" in text
    for order in (slice(None), np.argsort(month, kind="stable")):
        assert judged(order)[0] == pytest.approx(wide)


@pytest.mark.parametrize("pricing", [{"costs": {"bad": 5}}, {"catch_at_least": {"bad": 0.8}}])
def test_a_score_that_rises_with_safety_keeps_its_own_scale(pricing):
    result = evaluate(POINTS, WORDS, threshold=620, watched="good", **pricing)
    assert result.overall.label == "bad" and result.overall.flagged.value == np.mean(POINTS < 620)
    assert result.threshold == 620 and "flagged below a score of 620" in words(result)
    new = result.new_threshold
    assert new.tie_share < 1 or new.then.flagged.value == np.mean(POINTS[2800:] < new.threshold)
    assert "watched='good'" in words(evaluate(POINTS, WORDS, **pricing))


@pytest.mark.parametrize(
    "names",
    [
        ("ok_probability", "fraud_probability"),
        ("probOk", "probFraud"),
        ("p_not_fraud", "p_fraud"),
        ("rest", "P(fraud) v2"),
        ("fraud_model_p_ok", "fraud_model_p_fraud"),
    ],
)
def test_columns_are_matched_by_the_class_in_their_names(names):
    scores = pd.DataFrame({names[0]: 1 - SCORES, names[1]: SCORES})
    assert evaluate(scores, np.where(Y, "fraud", "ok")).overall.roc_auc.value > 0.8


@pytest.mark.parametrize(
    ("scores", "code"),
    [(POINTS, 9002), (POINTS, 999), (POINTS, -1), (POINTS, 0), (SCORES, -1), (np.round(100 * SCORES), -1)],
)
def test_a_code_for_no_score_is_left_out_and_named(scores, code):
    is_coded = np.where(ROWS > 2700, 0.25, 0.02) > CHANCE
    result = evaluate(np.where(is_coded, code, scores), WORDS)
    assert result.overall.rows == np.sum(~is_coded) and not result.decayed
    assert f"the score {code}," in words(result)


def test_real_scores_are_not_taken_for_codes_confidences_or_versions():
    odds = SCORES / (1 - SCORES)
    for scores in (
        SCORES.round(1),
        np.round(999 * SCORES),
        np.round(10 * odds),
        odds,
        odds.clip(0, 9),
        POINTS.clip(560, 680),
        np.round(np.log(odds)).clip(-1),
        np.where(SCORES < 0.1, 0, np.round(50 + 50 * SCORES)),
    ):
        assert not evaluate(scores, Y).findings


def test_a_confidence_is_read_beside_its_decision_and_named_without():
    log = pd.DataFrame(
        {"sure": np.maximum(SCORES, 1 - SCORES), "said": np.where(SCORES > 0.5, "bad", "good")}
    )
    read, plain = evaluate(log, WORDS).overall, evaluate(SCORES, WORDS).overall
    assert read.confusion == plain.confusion and read.roc_auc.value == pytest.approx(plain.roc_auc.value)
    alone = evaluate(log["sure"], WORDS)
    assert kinds(alone) == ["confidences"] and not alone.summary().verdict.approves


@pytest.mark.parametrize(
    "scores",
    [np.where(ROWS < 2500, SCORES, SCORES**0.4), np.where(CHANCE < 0.5, SCORES, 1000 * SCORES)],
)
def test_two_versions_in_one_log_are_named(scores):
    assert kinds(evaluate(scores, Y)) == ["two_versions"]


def test_excel_s_dates_are_read_if_a_name_or_a_period_says_so():
    days = 45292 + ROWS / 40
    assert str(evaluate(SCORES, Y, pd.Series(days, name="Date")).overall.start) == "2024-01-01 00:00:00"
    assert evaluate(SCORES, Y, days, period="1mo").periods[0].rows == 31 * 40
    assert "Excel" in words(evaluate(SCORES, Y, days))


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (pd.DataFrame({"bad_a": SCORES, "bad_b": 1 - SCORES}), {}, "do not say which class"),
        (pd.DataFrame({"score": SCORES, "said": SCORES > 0.5}), {}, "confidence in each"),
        (POINTS, {"threshold": "20%"}, "these scores are not"),
        (SCORES, {"groups": ROWS[:10]}, "groups"),
        (SCORES, {"groups": 3}, "one value for each row"),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(scores, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(scores, WORDS, **options)


def test_the_command_reads_such_logs_too(run):  # noqa: F811
    def command(options):
        return words(" ".join(run(f"evaluate log.csv --label y {options}")[1:]))

    log = {
        "y": WORDS,
        "p": SCORES,
        "points": POINTS,
        "customer_id": ROWS % 500,
        "model_version": ROWS // 3000,
    }
    log |= {
        "sure": np.maximum(SCORES, 1 - SCORES),
        "said": SCORES > 0.5,
        "old": np.where(ROWS < 3000, SCORES, CHANCE),
    }
    pd.DataFrame(log).to_csv("log.csv", index=False)
    text = command("--score p --threshold 20% --group customer_id")
    assert "from a score of 0.2." in text and "'model_version' holds '0', '1'" in text
    assert "below a score of 620" in command("--score points --watched good --cost bad=5 --threshold 620")
    assert "as the confidence" in command("--score sure --decision said")
    assert "--group 'customer_id'" in command("--score old")
    pd.DataFrame(np.c_[Y, SCORES, SCORES], columns=["y", "p", "p"]).to_csv("log.csv", index=False)
    assert "Rename all but one." in command("--score p")
