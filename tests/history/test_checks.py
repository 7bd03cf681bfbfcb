import json

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from shelflife import AdaptiveClassifier, HistoryWarning, InputError, audit, load, save
from tests.history.tables import false_alarms, found, study_of, table
from tests.streams import spied_on

X, Y = table()
NEW, TRUTH = table(10_000, seed=1)
RANDOM = np.random.default_rng(7).random((4, 3000))


def fit(X, y, name="boost", time="t", **settings):
    return AdaptiveClassifier(name, n_jobs=1, **settings).fit(X, y, time=time)


def test_at_most_two_in_a_hundred_clean_tables_get_a_finding():
    """benchmarks/findings.py measures the rate on more of them."""
    alarms = list(false_alarms(range(1000, 1060)))
    assert len(alarms) > 55 and sum(alarms) <= 1


@pytest.mark.parametrize("way", ["appended", "overlapping", "shuffled", "joined"])
def test_copies_of_coin_tosses_stay_unpredictable(way):
    rng = np.random.default_rng(0)
    tosses, y = rng.normal(size=(600, 6)), rng.integers(2, size=600)
    rows = {"appended": np.tile(np.arange(600), 2), "overlapping": np.r_[:500, 200:600]}.get(
        way, np.repeat(np.arange(600), 3)
    )
    rows = rng.permutation(rows) if way == "shuffled" else rows
    result = audit(tosses[rows], y[rows], estimator="boost", questions=["drift", "forecast"], n_jobs=1)
    assert result.forecast.loss > 0.42 and not result.drift.matters
    assert [(finding.kind, finding.rows) for finding in result.findings] == [("copies", len(rows) - 600)]


def test_no_fit_parts_copies_or_the_groups_that_they_link():
    rng = np.random.default_rng(0)
    rows = np.r_[:400, 100:300]
    values = np.c_[np.arange(400) // 4, rng.normal(size=(400, 3))][rows]
    groups = np.r_[np.arange(400) // 4, 1000 + np.arange(200)]
    log = spied_on(
        lambda spy: audit(values, rng.integers(2, size=400)[rows], None, spy, groups=groups, n_jobs=1)
    )
    assert len(log) > 50 and not any(set(fit["train"]) & set(fit["test"]) for fit in log)


def test_discrete_rows_are_copies_only_at_one_time():
    rng = np.random.default_rng(0)
    wards, ward = rng.integers(5, size=(300, 12)), rng.integers(300, size=3000)
    assert "copies" not in found(wards[ward], ward % 2, time=np.arange(3000))
    twice = np.repeat(np.arange(3000), 2)
    assert found(wards[ward[twice]], ward[twice] % 2, time=twice)["copies"].rows == 3000


@pytest.mark.parametrize(
    "way", ["unreported", "nearly unreported", "only frauds labelled", "only frauds exported"]
)
def test_labels_that_have_not_matured_are_left_out(way):
    features, y = table(8000, base=-4)
    is_new, kept = features.index >= 6400, features.index >= 0
    labels = {
        "unreported": np.where(is_new, 0, y),
        "nearly unreported": np.where(is_new & (features.index % 25 > 0), 0, y),
    }.get(way, np.where(is_new & (y == 0), np.nan, y))
    kept = ~np.isnan(labels) if way == "only frauds exported" else kept
    with pytest.warns(HistoryWarning, match=r"left out\. .* gap='(7[5-9]|8\d)d'"):
        model = fit(features[kept], labels[kept], "logistic", costs={1: 10})
    assert abs(model.data_.rows - 6400) < 60
    assert (
        np.mean(model.predict(NEW) == fit(features[:6400], y[:6400], "logistic", costs={1: 10}).predict(NEW))
        > 0.97
    )


def test_the_verdict_tells_of_immature_labels_and_asks_for_no_gap_that_was_given():
    labels = np.where(X.index < 2500, Y, 0)
    assert "not to be reported yet" in " ".join(
        str(audit(X, labels, "t", "logistic", questions=["drift"]))[:500].split()
    )
    assert "gap=" not in found(X, labels, gap="70d")["immature_labels"].message


def test_a_gradual_fall_is_named_and_kept():
    features, y = table(10_000)
    reported = np.random.default_rng(0).random(10_000) < np.interp(features.index, [7000, 10_000], [1, 0.1])
    study = study_of(features, y * reported)
    assert [finding.kind for finding in study.data.findings] == ["falling_rate"] and len(study) == 10_000


def test_a_cure_that_shows_in_the_features_and_labels_that_come_in_runs_are_no_fault():
    cured = X.assign(a=X["a"].where(X.index < 2400, X["a"] - 6))
    assert not found(cured, np.where(X.index < 2400, Y, 0))
    assert not found(X, (X.index % 1000 < 400).astype(int))


LEAKS = {
    "whole": {"status": np.where(Y, "Canceled", "Check-Out")},
    "fee": {"fee": np.where(Y & (RANDOM[0] < 0.7), 20 + 100 * RANDOM[1], 0)},
    "raised": {"balance": 100 * RANDOM[1] + np.where(Y & (RANDOM[0] < 0.6), 500, 0)},
    "filled in": {"closed": np.where(Y & (RANDOM[0] < 0.5), RANDOM[1], np.nan)},
    "emptied": {"paid": np.where(Y & (RANDOM[0] < 0.5), np.nan, RANDOM[1])},
    "reason": {
        "reason": np.where(
            Y & (RANDOM[0] < 0.6), np.char.add("r", (RANDOM[1] * 9).astype(int).astype(str)), None
        )
    },
    "any flag": {f"flag{at}": Y & ((RANDOM[0] * 5).astype(int) == at) for at in range(5)},
    "all flags": {f"flag{at}": Y | ((RANDOM[0] * 3).astype(int) != at) for at in range(3)},
    "parity": {
        "p": RANDOM[0] < 0.5,
        "q": RANDOM[1] < 0.5,
        "r": (RANDOM[0] < 0.5) ^ (RANDOM[1] < 0.5) ^ (Y == 1),
    },
}


@pytest.mark.parametrize("way", LEAKS)
def test_leaks_are_named(way):
    assert set(found(X.assign(idle=RANDOM[3] < 0.3, **LEAKS[way]), Y)["leak"].columns) == set(LEAKS[way])


def test_a_strong_predictor_is_no_leak_and_an_amount_may_be_one():
    assert not found(X, X["a"] + 0.15 * X["b"].to_numpy()[::-1] > 0.5)
    assert study_of(X, Y, amounts=30.0 * Y).data.findings[0].columns == ("amounts",)


def test_a_leak_leads_the_verdict_with_the_forecast_without_it(tmp_path):
    leaky = X.assign(**LEAKS["fee"])
    result = audit(leaky, Y, "t", "logistic", questions=["forecast"])
    (finding,) = result.findings
    assert finding.loss_without == pytest.approx(fit(X, Y, "logistic").forecast_.loss, rel=0.01)
    assert all(
        words in " ".join(str(result)[:400].split())
        for words in ("'fee'", f"{100 * finding.loss_without:#.3g}%")
    )
    assert finding.message in result.data.notes and "&#39;fee&#39;" in result.to_html().split("</header>")[0]
    assert (
        json.loads(json.dumps(result.to_dict()))["findings"][0].items()
        >= {"kind": "leak", "severity": "critical"}.items()
    )
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["a", "fee"])), LogisticRegression())
    with pytest.warns(HistoryWarning, match="'fee'"):
        save(fit(leaky, Y, pipeline), tmp_path / "m")
    assert load(tmp_path / "m").data_.findings[0].loss_without == pytest.approx(
        finding.loss_without, rel=0.05
    )


@pytest.mark.parametrize("rising", [True, False])
def test_a_snapshot_sorted_by_a_feature_is_refused_or_shuffled(rising):
    order = np.argsort(X["a"].to_numpy() * (1 if rising else -1))
    with pytest.raises(InputError, match=r"sorted by 'a'.*time='a'"):
        fit(X[["a", "b"]].iloc[order], Y[order], time=None)
    with pytest.warns(HistoryWarning, match="shuffled"):
        model = fit(X[["a", "b"]].to_numpy()[order], Y[order], time=None)
    assert model.score(NEW[["a", "b"]].to_numpy(), TRUTH) > 0.8


def test_rows_sorted_by_label_are_shuffled_and_a_clock_may_be_sorted():
    order = np.argsort(Y, kind="stable")
    assert list(found(X[["a", "b"]].iloc[order], Y[order], time=None)) == ["sorted_rows"]
    rising = (RANDOM[0] < np.linspace(0.1, 0.6, 3000)).astype(int)
    assert not found(X[["a"]].assign(run_time=np.sort(RANDOM[1])), rising, time=None)


@pytest.mark.parametrize("name", ["boost", "logistic", "fuzzy"])
@pytest.mark.parametrize("share", [0.03, 0.09])
def test_a_flip_in_the_last_tenth_is_followed(name, share):
    flipped = np.where(X.index >= 3000 * (1 - share), 1 - Y, Y)
    with pytest.warns(HistoryWarning, match="changed at about"):
        model = fit(X, flipped, name)
    error = 1 - model.score(NEW, 1 - TRUTH)
    assert error < 0.25 and model.forecast_.low < error < model.forecast_.high


def test_the_audit_advises_what_follows_a_flip():
    result = audit(X, np.where(X.index >= 2800, 1 - Y, Y), "t", "logistic")
    assert result.window.advice in ("window", "blend") and "Use all history" not in str(result)
    assert "changed at about" in result.to_html()


@pytest.mark.parametrize("bar", [1, 1.9])
def test_a_class_that_begins_in_the_last_tenth_is_recalled(bar):
    features, y = table(10_000)
    with pytest.warns(HistoryWarning, match="new class"):
        model = fit(features, np.where((features.index >= 9100) & (features["b"] > bar), 2, y))
    assert np.mean(model.predict(NEW)[NEW["b"] > bar] == 2) > 0.7


def test_five_positives_are_too_few_to_tell():
    few = np.isin(X.index, np.flatnonzero(Y)[::160][:5])
    result = audit(X, few, "t", "logistic", {True: 500})
    assert not (result.window or result.shelf_life or result.learning_curve)
    assert result.data.too_few.rows_needed == 24_000
    assert (
        str(result).startswith("Too few to tell. Only 5 of 3,000 rows") and "24,000" in result.window.reason
    )
    assert fit(X, few, "logistic").policy_.kind == "all"


@pytest.mark.parametrize("seed", range(4))
def test_sixty_rows_get_no_all_clear_and_no_error_rate_above_one(seed):
    features, y = table(60, seed)
    result = audit(features, np.random.default_rng(seed).permutation(y), "t", "logistic")
    assert result.forecast.high <= 1 and 'class="good"' not in result.to_html()
