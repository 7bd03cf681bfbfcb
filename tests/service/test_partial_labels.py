"""Labels for only some decisions: the status, updates and random checks."""

import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, InputError, save
from shelflife.cells.options import ReadOptions
from shelflife.model.random_checks import RandomChecks
from shelflife.service.deciding import Decider
from shelflife.service.export import with_history
from shelflife.service.labelling import record_labels
from shelflife.service.messages import Case, Label
from shelflife.service.retraining.attempt import retrain, retrain_if_due
from shelflife.service.retraining.labelled import History
from shelflife.service.server import Settings, build_app
from shelflife.service.status_words import status_text
from tests.service.feeds import HISTORY_DAYS, Feed, day_of_loans
from tests.service.helpers import cases_of, labels_of, serving


def send(feed, keep, days=10, checks=None, change=lambda rows: rows):
    """`keep(flagged, bad, checked)` says which decisions get a label."""
    rows, prefix = change(day_of_loans(feed.day, days)), f"{feed.day}-"
    feed.day += days
    replies = Decider(feed.registry, checks=checks).decide_all(
        [Case(**own) for own in cases_of(rows, prefix)]
    )
    flagged, checked = np.array([(own.label == "bad", own.check) for own in replies]).T
    bad, labels = rows["label"].to_numpy() == "bad", labels_of(rows, prefix)
    record_labels(feed.registry, [Label(**labels[at]) for at in np.flatnonzero(keep(flagged, bad, checked))])
    return flagged, bad, checked


@pytest.fixture
def seeded(monkeypatch):
    """The draw of checks has no seed of its own."""
    rng, default_rng = np.random.default_rng(0), np.random.default_rng
    monkeypatch.setattr(
        np.random, "default_rng", lambda seed=None: rng if seed is None else default_rng(seed)
    )


@pytest.fixture
def silent_feed(tmp_path):
    history = day_of_loans(0, HISTORY_DAYS)
    history.with_columns(pl.col("label").replace("good", None)).write_parquet(tmp_path / "history.parquet")
    model = AdaptiveClassifier("logistic", {"bad": 5}, gap="2d", silence="good", n_jobs=1)
    save(model.fit(pl.read_parquet(tmp_path / "history.parquet"), "label", time="at"), tmp_path / "m.shelf")
    made = Feed(tmp_path / "m.shelf", str(tmp_path / "silent.db"))
    yield made
    made.registry.database.close()


@pytest.mark.parametrize(
    ("keep", "advice"),
    [
        (lambda flagged, bad, _: flagged, "checks of passed rows"),
        (lambda flagged, bad, _: ~flagged, "checks of flagged rows"),
        (lambda flagged, bad, _: flagged | bad, "--silence"),
    ],
)
def test_one_sided_labels_give_no_figure_and_no_update(feed, keep, advice):
    send(feed, keep)
    status = feed.status()
    assert (status.cost.loss, status.figures, status.cost.verdict) == (None, None, "unknown")
    assert [alert.kind for alert in status.alerts if alert.kind != "idle"] == ["one_sided"]
    assert advice in status_text(status) and "Cannot be known" in status_text(status)
    assert "would mislead" in retrain(feed.registry, feed.history, 1).message and feed.status().model == 1


def test_good_news_from_before_the_labels_turned_one_sided_is_not_green(feed):
    send(feed, lambda flagged, *_: flagged | True, 3)
    assert feed.status().cost.verdict != "unknown"
    send(feed, lambda flagged, *_: flagged, 3)
    status = feed.status()
    assert status.cost.verdict == "unknown" and status.label_coverage.since.day == 14


def test_checks_make_up_for_the_side_with_no_labels(any_feed, seeded):
    flagged, bad, checked = send(
        any_feed, lambda flagged, bad, checked: flagged | bad | checked, checks=RandomChecks(0.1)
    )
    assert not checked[flagged].any() and checked[~flagged].mean() == pytest.approx(0.1, abs=0.02)
    status = any_feed.status()
    assert status.figures.caught.low < flagged[bad].mean() < status.figures.caught.high
    assert (
        status.label_coverage.sampled == "passed"
        and not {"cost", "base_rate", "one_sided"} & any_feed.alerts().keys()
    )
    assert retrain_if_due(any_feed.registry, any_feed.history, 1).state == "switched"
    data = any_feed.registry.active().model.data
    assert data.rows < 4200 and data.volume == pytest.approx(6000, abs=20)
    with pytest.warns(UserWarning, match="--weight weight"):
        assert with_history(any_feed.registry, any_feed.history)["weight"].sum() == pytest.approx(
            data.volume, abs=20
        )


def test_checks_go_to_the_flagged_side_once_the_labels_show_that_it_has_none(feed):
    send(feed, lambda flagged, *_: ~flagged, 3)
    flagged, _, checked = send(feed, lambda flagged, _, checked: ~flagged | checked, 3, RandomChecks(0.5))
    assert checked[flagged].any() and not checked[~flagged].any()


def test_a_repeated_request_gets_the_same_check_and_the_record_has_its_chance(loans_file, store):
    with serving(loans_file, store, check="bad=50%") as client:
        cases = cases_of(day_of_loans(20), "")
        replies = client.decide(cases)
        drawn = [own for own in replies if own.get("check")]
        assert {own["label"] for own in drawn} == {"bad"} and client.decide(cases) == replies
        assert client.get(f"/v1/decisions/{drawn[0]['id']}").json()["check_chance"] == 0.5


@pytest.mark.parametrize("share", ["101%", "-1%", "2", "1", "many", "worse=2%"])
def test_a_share_to_check_that_makes_no_sense_is_refused(shelflife, loans_file, tmp_path, share):
    history = loans_file.with_name("history.parquet")
    status, _, notes = shelflife(
        "predict", loans_file, history, f"--check={share}", "--output", tmp_path / "out.csv"
    )
    assert status == 2 and ("--check" in notes or "no class" in notes)


def test_silence_counts_once_the_gap_is_over_and_a_late_report_corrects_it(silent_feed):
    feed = silent_feed
    flagged, bad, _ = send(feed, lambda _, bad, __: bad & (np.arange(len(bad)) != bad.argmax()), 6)
    status = feed.status()
    assert status.overall.rows == pytest.approx(1200, abs=60) and status.cost.verdict != "unknown"
    assert status.figures.caught.low < flagged[bad].mean() < status.figures.caught.high
    assert retrain_if_due(feed.registry, feed.history, 1).state == "switched"
    before = feed.registry.active().model.data.class_counts
    assert sum(before) == pytest.approx(2400 + 1200, abs=80)
    record_labels(feed.registry, [Label(f"{HISTORY_DAYS}-{bad.argmax()}", "bad")])
    assert with_history(feed.registry, feed.history)["label"].eq("bad").sum() == before[0] + 1


def test_the_silence_of_blocked_rows_is_not_learnt(silent_feed):
    send(silent_feed, lambda flagged, bad, _: bad & ~flagged)
    assert silent_feed.status().label_coverage.one_sided.unseen.flagged
    assert retrain(silent_feed.registry, silent_feed.history, 1).state == "skipped"


def test_under_silence_a_real_change_is_followed(silent_feed):
    def in_cents(rows):
        return rows.with_columns(debt=100 * pl.col("debt"))

    states = []
    for _ in range(3):
        send(silent_feed, lambda _, bad, __: bad, 3, change=in_cents)
        states.append(retrain_if_due(silent_feed.registry, silent_feed.history, 1).state)
    assert states[0] == "held" and "switched" in states


def test_a_file_sorted_by_risk_hides_nothing(feed):
    model = feed.registry.active().model

    def by_risk(rows):
        return rows[np.argsort(-model.probabilities(model.inputs(rows))[:, 0])]

    send(feed, lambda flagged, *_: flagged, change=by_risk)
    assert feed.status().figures is None and "one_sided" in feed.alerts()


def test_one_side_may_be_late_by_the_gap_however_busy_the_days_are(tmp_path, monkeypatch):
    monkeypatch.setattr("shelflife.service.stored_labels._LOOKED_AT", 1000)
    history = day_of_loans(0, HISTORY_DAYS)[::3]
    save(
        AdaptiveClassifier("logistic", {"bad": 5}, gap="4d").fit(history, "label", time="at"),
        tmp_path / "m.shelf",
    )
    feed = Feed(tmp_path / "m.shelf", str(tmp_path / "store.db"))
    send(feed, lambda flagged, *_: flagged | True, 3)
    send(feed, lambda flagged, *_: flagged, 4)
    assert feed.status().cost.rows >= 500 and "one_sided" not in feed.alerts()
    send(feed, lambda flagged, *_: flagged, 3)
    assert "one_sided" in feed.alerts()


def test_a_history_cannot_stand_for_weights_that_it_lacks(tmp_path):
    (history := day_of_loans(0, 2)).write_parquet(tmp_path / "history.parquet")
    model = AdaptiveClassifier("logistic").fit(
        history, "label", time="at", sample_weight=np.arange(600) % 2 + 1
    )
    save(model, tmp_path / "m.shelf")
    with pytest.raises(InputError, match="weights that are in no column"):
        build_app(
            Settings(
                str(tmp_path / "m.shelf"),
                history=History((str(tmp_path / "history.parquet"),), ReadOptions()),
            )
        )
