import time
from dataclasses import replace

import polars as pl
import pytest

from shelflife import AdaptiveClassifier, save
from shelflife.cells.options import ReadOptions
from shelflife.service import retiring
from shelflife.service.retraining import candidate
from shelflife.service.retraining.attempt import retrain, retrain_if_due
from shelflife.service.retraining.labelled import History
from shelflife.service.retraining.triggers import Triggers
from tests.service.helpers import payments, serving, wait_for
from tests.service.test_triggers import due

pytestmark = pytest.mark.usefixtures("few_blocks")

UPDATING = Triggers(has_history=True)


@pytest.fixture
def history(tmp_path):
    payments(600).write_csv(tmp_path / "past.csv")
    return History((str(tmp_path / "past.csv"),), ReadOptions())


def update(client, history, seed):
    client.feed(payments(120, seed=seed), f"{seed}-")
    return retrain_if_due(client.registry, history, 1)


def test_a_server_updates_by_itself_and_keeps_its_measure_of_the_cost(model_file, store, history):
    with serving(model_file, store, history=history, triggers=Triggers(), check_seconds=0.05) as client:
        client.feed(payments(150, seed=1), "d")
        wait_for(lambda: client.registry.active().version == 2)
        status = client.status()
        assert status["model"] == 2
        assert (status["retrainings"][0]["cause"], status["switches"][0]["cause"]) == ("labels", "update")
        assert "Updated with 150 new labels" in status["retrainings"][0]["message"]
        assert (status["cost"]["rows"], status["cost"]["models"], status["alerts"]) == (150, [1], [])


def test_now_and_then_it_fits_in_full_and_a_schedule_is_not_put_off(lite, history):
    messages = [update(lite, history, seed).message.split(" with")[0] for seed in range(1, 5)]
    assert messages == ["Updated", "Updated", "Fitted in full", "Updated"]
    lite.feed(payments(120, seed=9), "d")
    assert due(lite, replace(Triggers.parse(True, "600"), has_history=True)) == "schedule"


def test_what_holds_an_update_back(lite, history):
    lite.feed(payments(99, seed=1), "a")
    assert due(lite, UPDATING) is None
    assert update(lite, history, 2).model == 2
    lite.feed(payments(150, seed=3), "b")
    assert due(lite, UPDATING) == "labels"
    assert due(lite, Triggers()) is None and due(lite, replace(UPDATING, when_stale=False)) is None
    for took, ago, cause in [
        (1000, 0, None),
        (800, 0, "labels"),
        (7200, 20_000, None),
        (7200, 22_000, "labels"),
    ]:
        with lite.registry.database.writing() as connection:
            times = time.time() - ago - took, time.time() - ago
            connection.exec_driver_sql(
                "UPDATE shelflife_retrainings SET started_at = ?, updated_at = ?", times
            )
        assert due(lite, UPDATING) == cause
    lite.send_json("/v1/rollback", {})
    assert "paused" in retrain_if_due(lite.registry, history, 1).why


def test_the_very_model_that_would_go_live_is_checked(lite, history, monkeypatch):
    broken = AdaptiveClassifier("logistic", {"fraud": 2}).fit(
        payments(600, flipped=True), "label", amounts="amount"
    )
    monkeypatch.setattr(candidate, "updated", lambda *_: broken.model_)
    run = update(lite, history, 1)
    assert run.state == "kept" and "clearly worse" in run.message
    assert [(alert["kind"], bool(alert["advice"])) for alert in lite.status()["alerts"]] == [
        ("retraining", True)
    ]


def test_old_versions_lose_their_files_and_their_decisions_keep_reasons(
    client, history, model_file, monkeypatch
):
    monkeypatch.setattr(retiring, "KEPT_NEWEST", 2)
    for seed in range(1, 3):
        update(client, history, seed)
    expected = AdaptiveClassifier.of(client.registry.get(2).model).explain(payments(120, seed=2), 5)[7]
    for seed in range(3, 5):
        update(client, history, seed)
    assert [own["model"] for own in client.status()["versions"]] == [5, 4, 1]
    record = client.get("/v1/decisions/2-7").json()
    assert record["model"] == 2 and [own["text"] for own in record["reasons"]] == [
        own.text for own in expected
    ]
    assert "retired" in client.post("/v1/rollback", json={"model": 2}).json()["error"]
    assert client.send_json("/v1/rollback", {}) == {"model": 4}


def test_edited_rules_are_not_updated_away(tmp_path, history):
    from shelflife.rule_models import with_rules

    model = AdaptiveClassifier("fuzzy", n_jobs=1).fit(payments(600), "label")
    save(
        with_rules(model, "IF score is above 0.8 THEN fraud WEIGHT 6\nBASE ok 3\nBASE fraud 0"),
        tmp_path / "m",
    )
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(payments(400, seed=1), "d")
        assert due(client, UPDATING) is None
        assert retrain(client.registry, history, 1).state == "kept"


@pytest.mark.usefixtures("without_quarantine")
def test_a_column_that_was_constant_in_training_is_learnt_once_it_varies(tmp_path):
    past = payments(600).with_columns(alarm=0.0)
    past.write_csv(tmp_path / "past.csv")
    save(AdaptiveClassifier(n_jobs=1).fit(past, "label"), tmp_path / "m")
    new = payments(300, seed=1).with_columns(alarm=(pl.col("amount") > 7) * 1.5)
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(
            new.with_columns(label=pl.when(pl.col("alarm") > 0).then(pl.lit("fraud")).otherwise("label")), "d"
        )
        assert (
            retrain_if_due(client.registry, History((str(tmp_path / "past.csv"),), ReadOptions()), 1).model
            == 2
        )
        assert client.decide({"features": {"score": -1, "amount": 8, "alarm": 1.5}})["label"] == "fraud"
        assert client.registry.active().model.recipe.schema.by_name["alarm"].kind == "number"
