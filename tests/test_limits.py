import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom
from sklearn.base import clone

from shelflife import AdaptiveClassifier, InputError, audit, load, save
from shelflife.evaluation.limits import Limit
from shelflife.rule_models import export_rules
from tests.streams import stream

X, Y = stream(2500, offset=-2.5)


def fitted(X=X, y=Y, estimator="logistic", **limits):
    return AdaptiveClassifier(estimator, n_jobs=1, **limits).fit(X, y)


@pytest.mark.parametrize("seed", range(20))
def test_a_threshold_is_the_best_of_all_that_meet_the_limit(seed):
    rng = np.random.default_rng(seed)
    scores, weights, share = (
        rng.integers(40, size=40) // 2 + np.arange(40) // 4 / 10,
        rng.uniform(1, 5, 40),
        rng.uniform(0.02, 0.98),
    )
    possible = [np.average(scores >= cut, weights=weights) for cut in [*scores, np.inf]]

    def flagged(kind):
        return np.average(Limit(kind, 1, share).threshold(scores, weights).flags(scores), weights=weights)

    assert flagged("catch_at_least") == min(own for own in possible if own >= share)
    assert flagged("flag_at_most") == max(own for own in possible if own <= share)


@pytest.mark.parametrize("turn", [0, 0.8])
def test_limits_hold_on_later_rows_at_the_price_that_was_forecast(turn):
    caught, broken, flagged, covered = [], [], [], []
    for seed in range(10):
        X, y = stream(4000, turn=turn, offset=-2, seed=seed)
        catching, flagging = (
            fitted(X[:3600], y[:3600], **limit)
            for limit in ({"catch_at_least": {1: 0.9}}, {"flag_at_most": {1: "10%"}})
        )
        decided, price = catching.predict(X[3600:]), catching.forecast_.false_alarms
        hits = decided[y[3600:] == 1]
        caught.append(hits.mean())
        broken.append(binom.cdf(hits.sum(), len(hits), 0.9) < 0.05)
        covered.append(price.low <= decided[y[3600:] == 0].mean() <= price.high)
        flagged.append(flagging.predict(X[3600:]).mean())
    assert 0.9 < np.mean(caught) < 0.96 and sum(broken) <= 1
    assert 0.06 < np.mean(flagged) < 0.1 and max(flagged) < 0.125
    assert np.mean(covered) >= 0.8


def test_with_more_classes_the_limit_is_for_one_against_the_rest():
    X, y = stream(6000, offset=-2)
    y = np.where(y, "crack", np.where(X[:, 2] > 0, "dent", "fine"))
    model = fitted(X[:4000], y[:4000], catch_at_least={"crack": 0.95})
    decided, y = model.predict(X[4000:]), y[4000:]
    assert 0.93 < np.mean(decided[y == "crack"] == "crack") < 0.995
    assert np.mean((decided == y)[(decided != "crack") & (y != "crack")]) > 0.95
    assert model.forecast_.label == "crack" and len(model.forecast_.by_class) == 3


def test_a_limit_survives_the_file_cloning_and_the_sql_export(tmp_path):
    table = pl.DataFrame(X, schema=list("abcd"))
    model = fitted(table, estimator="fuzzy", catch_at_least={1: 0.95})
    save(model, tmp_path / "m.shelf")
    loaded, decided = load(tmp_path / "m.shelf"), model.predict(table)
    assert np.array_equal(loaded.predict(table), decided) and decided[Y == 1].mean() > 0.94
    assert loaded.forecast_ == model.forecast_ and clone(loaded).catch_at_least == {1: 0.95}
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table rows (a, b, c, d)")
        database.executemany("insert into rows values (?, ?, ?, ?)", table.rows())
        found = database.execute(export_rules(model, "sql"))
        at = [column[0] for column in found.description].index("decision")
        assert [int(row[at]) for row in found] == decided.tolist()


def test_the_audit_tells_every_answer_in_the_limits_terms():
    result = audit(*stream(3000, turn=2, offset=-2), None, "logistic", catch_at_least={1: 0.9})
    text, forecast = " ".join(str(result).split()), result.forecast
    assert f'To catch 90% of "1" you flag {forecast.false_alarms.value:.0%} of the other rows, likely' in text
    assert "cost per row" not in text and forecast.loss == forecast.false_alarms.value
    assert 0 < forecast.promises[0].chance_broken < 0.5 and result.shelf_life.keeps


def test_too_few_positives_to_promise_are_said_plainly():
    result = audit(X[:500], Y[:500], None, "logistic", catch_at_least={1: 0.99}, questions=["forecast"])
    text = " ".join(str(result).split())
    assert "cannot be promised yet" in text and "too few to promise 99%. That takes about 300" in text


@pytest.mark.parametrize(
    ("limit", "flagged"), [({"catch_at_least": {1: 1}}, 1), ({"flag_at_most": {1: 0}}, 0)]
)
def test_the_ends_flag_everything_or_nothing(limit, flagged):
    assert set(fitted(**limit).predict(X * 50)) == {flagged}


def test_two_limits_that_agree_are_both_promised():
    model = fitted(catch_at_least={1: 0.8}, flag_at_most={1: 0.6})
    assert [own.kind for own in model.forecast_.promises] == ["catch_at_least", "flag_at_most"]
    assert model.forecast_.promises[1].chance_broken < 0.01


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"catch_at_least": {1: 98}}, "from 0 to 100%"),
        ({"flag_at_most": {1: "-5%"}}, "from 0 to 100%"),
        ({"flag_at_most": {1: float("nan")}}, "from 0 to 100%"),
        ({"catch_at_least": 0.9}, "one class and its share"),
        ({"catch_at_least": {"fraud": 0.9}}, "fraud"),
        ({"catch_at_least": {1: 0.9}, "flag_at_most": {0: 0.5}}, "conflict"),
        ({"catch_at_least": {1: 0.95}, "flag_at_most": {1: 0.05}}, "conflict: catching"),
        ({"catch_at_least": {1: 0.9}, "costs": {1: 5}}, "one or the other"),
    ],
)
def test_a_bad_limit_gets_a_clear_error(given, message):
    with pytest.raises(InputError, match=message):
        fitted(**given)


@pytest.mark.parametrize("kind", ["catch_at_least", "flag_at_most"])
@pytest.mark.parametrize("share", [0.03, 0.5, 0.9])
def test_a_heavy_tie_is_parted_to_meet_the_limit(kind, share):
    scores = np.random.default_rng(0).integers(4, size=20_000) / 4
    threshold = Limit(kind, 1, share).threshold(scores, np.ones(20_000))
    assert threshold.flags(scores).mean() == pytest.approx(share, abs=0.005)
