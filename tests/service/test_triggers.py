from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import polars as pl
import pytest

from shelflife import AdaptiveClassifier, load, save
from shelflife.data.spans import Span
from shelflife.service.retraining.attempt import retrain
from shelflife.service.retraining.triggers import NotDue, Triggers
from shelflife.service.store import versions
from shelflife.simulation import inspection_line
from tests.service.helpers import cases_of, labels_of, payments, serving, wait_for


def due(client, triggers=None):
    served = client.registry.active()
    with client.registry.database.reading() as connection:
        cause = (triggers or Triggers()).due(connection, served, versions.head(connection))
    return None if isinstance(cause, NotDue) else cause


@pytest.mark.usefixtures("without_quarantine")
def test_cost_triggers_once_labels_show_it_and_not_after_a_rollback(client):
    changed = payments(400, flipped=True, seed=1)
    client.decide(cases_of(changed, "d"))
    assert due(client) is None
    client.label(labels_of(changed, "d"))
    assert (due(client), due(client, Triggers(when_stale=False))) == ("cost", None)
    retrain(client.registry, n_jobs=1)
    client.send_json("/v1/rollback", {})
    client.feed(changed, "e")
    assert due(client) is None and client.status()["retraining_paused"]
    retrain(client.registry, n_jobs=1)
    assert not client.status()["retraining_paused"]


def test_a_schedule_waits_for_its_time_and_for_new_labels(lite):
    at_once = Triggers.parse(False, "0.001s")
    assert due(lite, at_once) is None
    lite.feed(payments(300, seed=2), "d")
    causes = [due(lite, Triggers.parse(False, every)) for every in ("300", "301", "0.001s", "1h")]
    assert causes == ["schedule", None, "schedule", None]
    assert retrain(lite.registry, n_jobs=1).state == "kept"
    assert due(lite, at_once) is None


@pytest.mark.parametrize("keeps", [Span(400, "rows"), Span(400 * 3600, "seconds")])
def test_the_shelf_life_runs_out_in_the_streams_own_time(keeps, tmp_path):
    table = payments(1100, seed=4).with_columns(
        at=datetime(2020, 1, 1) + timedelta(hours=1) * pl.int_range(1100)
    )
    past = table[:600]
    model = AdaptiveClassifier("logistic", n_jobs=1)
    model.fit(past.drop("label"), past["label"], time=None if keeps.unit == "rows" else "at")
    model.model_ = replace(model.model_, shelf_life=replace(model.shelf_life_, keeps=keeps))
    save(model, tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(table[600:950], "d")
        assert due(client) is None
        client.feed(table[950:], "e")
        assert due(client) == "shelf_life"
        assert client.status()["age"]["age"] == pytest.approx(1.25 * keeps.length, rel=0.01)


def has_settled(client, row):
    client.decide({"features": row})
    if client.supervisor.worker and client.supervisor.worker.poll() is None:
        return False  # asking for the status would only take its time from the worker
    return not due(client) and all(run["state"] != "running" for run in client.status()["retrainings"])


@pytest.mark.parametrize("drift", [1, 0])
def test_a_replayed_stream_with_late_labels(drift, tmp_path):
    """The server watches by itself, and decisions flow while it retrains."""
    line, path, step = inspection_line(6000, drift=drift), tmp_path / "line.shelf", 250
    past, stream = line[:2000], line[2000:]
    model = AdaptiveClassifier("logistic", costs={"defect": 10}, n_jobs=1)
    save(model.fit(past.drop("verdict"), past["verdict"], time="inspected_at"), path)
    cases, labels, decided = cases_of(stream, "d", "verdict"), labels_of(stream, "d", "verdict"), []
    with serving(path, tmp_path / "store.db", triggers=Triggers(), check_seconds=0.05) as client:
        for start in range(0, len(stream), step):
            decided += [reply["label"] for reply in client.decide(cases[start : start + step])]
            if start % 1000 == 750 and start + step < len(stream):
                client.label(labels[:start][-1000:])
                wait_for(partial(has_settled, client, cases[start]["features"]))
        status = client.status()

    def cost(decisions):
        wrong = stream["verdict"].filter(stream["verdict"] != pl.Series(decisions))
        return wrong.replace_strict({"defect": 10, "good": 1}).sum()

    left_alone = cost(load(path).predict(stream))
    assert all(run["state"] != "failed" for run in status["retrainings"])
    if drift:
        assert status["model"] > 1 and cost(decided) < 0.7 * left_alone
    else:
        assert cost(decided) < 1.03 * left_alone
