"""What goes live by a person's hand, and how the service recovers."""

import time
from dataclasses import replace

import polars as pl
import pytest

from shelflife import AdaptiveClassifier, InputError, save
from shelflife.model.file import read_with_bytes
from shelflife.service.admission import recognise
from shelflife.service.forgetting import forget_ids
from shelflife.service.retraining.attempt import carry_out, retrain, retrain_if_due
from shelflife.service.retraining.triggers import NotDue, Triggers
from shelflife.service.store import runs, versions
from tests.service.feeds import HISTORY_DAYS, ROWS_A_DAY, Feed, day_of_loans, write_model
from tests.service.helpers import serving


@pytest.fixture(scope="module")
def blind_file(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("blind"), without=["debt"])


def test_a_better_challenger_decides_nothing_until_it_is_promoted(blind_file, loans_file, store, shelflife):
    feed = Feed(blind_file, store)
    feed.send()
    assert shelflife("shadow", loans_file, "--store", store)[0] == 0
    assert feed.status().shadow.verdict == "undecided"
    for _ in range(3):
        feed.send()
    status = feed.status()
    assert (status.model, status.shadow.verdict, status.shadow.comparison.rows) == (
        1,
        "better",
        3 * ROWS_A_DAY,
    )
    assert "Version 2 in shadow: Better." in shelflife("status", "--store", store)[1]
    with serving(blind_file, store) as client:
        assert "Version 2 in shadow" in client.get("/").text
        assert client.send_json("/v1/promotion", {}) == {"model": 2}
        assert client.post("/v1/promotion", json={}).status_code == 409
    with serving(blind_file, store) as client:
        assert client.status()["model"] == 2, "a restart does not undo it"
    feed.registry.database.close()


def test_a_worse_challenger_outlasts_updates_and_can_be_stopped(feed, blind_file, shelflife):
    shelflife("shadow", blind_file, "--store", feed.store)
    for _ in range(3):
        feed.run()
    assert feed.status().shadow.verdict == "worse"
    assert shelflife("shadow", "--stop", "--store", feed.store)[0] == 0
    assert feed.status().shadow is None


def test_with_approve_nothing_goes_live_by_itself(feed, blind_file, shelflife):
    assert feed.run(approve=True).state == "held"
    assert isinstance(feed.run(approve=True), NotDue)
    assert feed.status().model == 1 and "approval" in feed.alerts()
    shelflife("shadow", blind_file, "--store", feed.store)
    code, _, error = shelflife("promote", "--store", feed.store)
    assert code == 2 and "Name the version" in error
    shelflife("promote", "--version", 2, "--store", feed.store)
    assert (feed.status().model, feed.status().shadow.model) == (2, 3)


def test_predict_never_changes_what_is_live(feed, blind_file, shelflife, tmp_path):
    day_of_loans(20).with_row_index("id").write_csv(new := tmp_path / "new.csv")
    code, _, error = shelflife("predict", blind_file, new, "--id", "id", "--store", feed.store)
    assert code == 2 and "shelflife promote" in error
    assert (feed.status().model, feed.status().decisions) == (1, 0)


def test_a_model_for_another_job_is_refused_everywhere(feed, model_file, shelflife):
    for command in ("shadow", "promote"):
        assert "other classes" in shelflife(command, model_file, "--store", feed.store)[2]
    with pytest.raises(InputError, match="other classes"), serving(model_file, feed.store):
        pass
    assert len(feed.status().versions) == 1


def test_a_model_with_one_more_class_can_be_promoted_but_not_compared(feed, shelflife, tmp_path):
    rows = day_of_loans(0, 2).with_columns(
        label=pl.when(pl.col("noise") > 1).then(pl.lit("odd")).otherwise("label")
    )
    save(AdaptiveClassifier("logistic", n_jobs=1).fit(rows, "label", time="at"), path := tmp_path / "m")
    code, _, error = shelflife("shadow", path, "--store", feed.store)
    assert code == 2 and "no class 'odd'" in error and feed.status().shadow is None
    assert shelflife("promote", path, "--store", feed.store)[0] == 0


def test_a_known_file_is_recognised_without_the_write_lock(feed, loans_file, monkeypatch):
    monkeypatch.setattr(feed.registry.database, "writing", None)
    recognise(feed.registry, *read_with_bytes(str(loans_file), ()))


def test_forgetting_what_was_learnt_refits_once(any_feed):
    feed = any_feed
    feed.run()
    forget_ids(feed.registry.database, [f"{HISTORY_DAYS}-{row}" for row in range(ROWS_A_DAY)])
    assert retrain_if_due(feed.registry, feed.history, 1).cause == "forgetting"
    assert feed.registry.active().model.data.rows == HISTORY_DAYS * ROWS_A_DAY
    assert isinstance(retrain_if_due(feed.registry, feed.history, 1), NotDue)


def test_forget_lists_the_versions_that_may_keep_a_row(any_feed, blind_file, shelflife):
    feed = any_feed
    feed.run()
    feed.run()
    shelflife("shadow", blind_file, "--store", feed.store)
    feed.send()
    for day, ending in enumerate(["amounts: 2, 3, 4.", "amounts: 3, 4.", "and 1 label."], HISTORY_DAYS):
        assert shelflife("forget", "--id", f"{day}-7", "--store", feed.store)[1].strip().endswith(ending)


def test_a_failed_update_is_tried_again_and_a_server_rests_first(feed):
    feed.send()
    assert retrain_if_due(feed.registry, replace(feed.history, files=("absent.csv",)), 1).state == "failed"
    with feed.registry.database.reading() as connection:
        due = Triggers(has_history=True).due(connection, feed.registry.active(), versions.head(connection))
    assert "tried again" in due.why
    assert retrain_if_due(feed.registry, feed.history, 1).state == "switched"


def test_a_failed_schedule_is_tried_again_and_a_failed_request_must_be_repeated(feed):
    feed.send()
    database, absent = feed.registry.database, replace(feed.history, files=("absent.csv",))

    def due(every):
        triggers = replace(Triggers.parse(False, every), retry_seconds=0)
        with database.reading() as connection:
            return triggers.due(connection, feed.registry.active(), versions.head(connection))

    def advice():
        return next(own.advice for own in feed.status().alerts if own.kind == "retraining")

    with database.writing() as connection:
        seq = runs.begin(connection, "schedule")
    assert carry_out(feed.registry, seq, absent, 1).state == "failed"
    assert due(str(ROWS_A_DAY)) == "schedule" and "tried again" in advice()
    assert retrain(feed.registry, absent, 1).state == "failed"
    assert isinstance(due(None), NotDue) and "ask for it again" in advice()


def test_no_switch_drops_off_the_record(feed, shelflife):
    with feed.registry.database.writing() as connection:
        for _ in range(30):
            versions.activate(connection, 1, "update")
    assert len(shelflife("switches", "--store", feed.store)[1].splitlines()) == 31
    assert feed.status().switches[-1].cause == "file"


def test_a_rollback_to_the_active_version_is_refused(feed, shelflife):
    assert "active already" in shelflife("rollback", "--to", 1, "--store", feed.store)[2]
    assert not feed.status().retraining_paused


def test_months_without_a_decision_are_an_alert(feed, monkeypatch):
    feed.send()
    now = time.time()
    for days, is_idle in ((20, False), (90, True)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        assert ("idle" in feed.alerts()) == is_idle


def test_the_status_dates_its_figures_by_the_rows_own_time(feed):
    feed.send()
    times, status = day_of_loans(HISTORY_DAYS)["at"], feed.status()
    assert f"{status.cost.start:%F %R}" == f"{times[0]:%F %R}"
    assert f"{status.periods[-1].end:%F %R}" == f"{times[-1]:%F %R}"
