import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, FuzzyRuleClassifier, load, save
from shelflife.cells.options import ReadOptions
from shelflife.model.promotion import Comparison, candidate_wins
from shelflife.service.errors import Conflict
from shelflife.service.retraining import attempt, candidate
from shelflife.service.retraining.attempt import carry_out, retrain
from shelflife.service.retraining.labelled import History, read_history
from shelflife.service.store import runs
from shelflife.study.study import Study
from tests.service.helpers import PASSWORD, cases_of, labels_of, payments, serving, serving_command

pytestmark = pytest.mark.usefixtures("without_quarantine", "few_blocks")

CHANGED = payments(400, flipped=True, seed=1)
LOW = {"features": {"score": -2, "amount": 5, "shop": "web"}}


def begin(client):
    with client.registry.database.writing() as connection:
        return runs.begin(connection, "request")


def verdict(client):
    reply = client.decide(LOW)
    return reply["model"], reply["label"]


def test_a_better_candidate_serves_on_every_instance_and_can_be_rolled_back(model_file, postgres, shelflife):
    store = postgres.new_database()
    with serving(model_file, store) as one, serving(model_file, store) as other:
        assert one.post("/v1/rollback", json={}).status_code == 409
        first = one.feed(CHANGED, "d")
        assert "Version 2 is now active" in shelflife("retrain", "--store", store, "--n-jobs", 1)[1]
        assert verdict(one) == verdict(other) == (2, "fraud")
        assert other.decide(cases_of(CHANGED, "d")) == first
        comparison = one.ended(1)["comparison"]
        assert comparison["rows"] == 200 and comparison["candidate_loss"] < comparison["active_loss"] / 2
        assert "there are 0" in retrain(one.registry).message  # version 2 has seen every label

        assert "Version 1 is now active" in shelflife("rollback", "--store", store)[1]
        assert verdict(one) == verdict(other) == (1, "ok")
        assert one.post("/v1/rollback", json={"model": 3}).status_code == 404
        assert one.send_json("/v1/rollback", {"model": 2}) == {"model": 2}
        assert verdict(other) == (2, "fraud")


def test_a_candidate_with_fewer_rows_that_is_no_better_is_dropped(lite):
    for seed in range(1, 3):
        lite.feed(payments(250, seed=seed), f"{seed}-")
        assert retrain(lite.registry, n_jobs=1).state == "kept"
    assert [item["model"] for item in lite.status()["versions"]] == [1]


@pytest.mark.parametrize(
    ("candidate_loss", "p_value", "brier_p_value", "beats_sound", "beats_stale"),
    [
        (0.8, 0.01, 0.5, True, True),
        (0.8, 0.05, 0.5, False, True),
        (0.99, 0.01, 0.5, False, True),
        (1.0, 0.5, 0.01, False, True),
        (1.01, 0.6, 0.01, False, False),
        (0.8, 0.2, 0.2, False, False),
    ],
)
def test_a_stale_model_gives_way_sooner(candidate_loss, p_value, brier_p_value, beats_sound, beats_stale):
    comparison = Comparison(500, 1.0, candidate_loss, p_value, brier_p_value)
    assert [candidate_wins(comparison, is_stale=stale) for stale in (False, True)] == [
        beats_sound,
        beats_stale,
    ]


def test_a_restart_keeps_the_active_version_unless_the_file_is_another(model_file, store, tmp_path):
    with serving(model_file, store) as client:
        client.feed(CHANGED, "d")
        retrain(client.registry, n_jobs=1)
    other = load(model_file).set_params(random_state=1).fit(CHANGED.reverse(), "label")
    save(other, tmp_path / "other.registry")
    for path, version in [(model_file, 2), (tmp_path / "other.registry", 3), (model_file, 1)]:
        with serving(path, store) as client:
            assert verdict(client)[0] == version
            if version == 1:
                assert client.send_json("/v1/rollback", {}) == {"model": 3}
    with serving(model_file, store) as client:
        assert verdict(client)[0] == 3
        assert client.send_json("/v1/rollback", {}) == {"model": 2}


def test_only_labels_known_at_the_start_are_used(client, monkeypatch):
    trained_on = []
    fitted = candidate.refitted
    monkeypatch.setattr(candidate, "refitted", lambda *given: trained_on.append(given[2]) or fitted(*given))
    client.decide(cases_of(CHANGED, "d"))
    client.label(labels_of(CHANGED, "d")[:300])
    seq = begin(client)
    client.label([label | {"label": "ok"} for label in labels_of(CHANGED, "d")])
    assert carry_out(client.registry, seq, None, 1).state == "switched"
    tested, final = trained_on
    assert tested.timeline.rows.tolist() == list(range(150))
    assert final.labels.tolist() == (CHANGED["label"][:300] == "ok").to_list()


def test_a_rollback_during_a_retraining_stands(lite):
    lite.feed(CHANGED, "d")
    retrain(lite.registry, n_jobs=1)
    lite.feed(CHANGED, "e")
    seq = begin(lite)
    lite.send_json("/v1/rollback", {"model": 1})
    assert "changed meanwhile" in carry_out(lite.registry, seq, None, 1).message
    assert verdict(lite) == (1, "ok")


def test_a_retraining_that_lost_its_lease_changes_nothing(client):
    client.feed(CHANGED, "d")
    seq = begin(client)
    with pytest.raises(Conflict, match="under way"):
        begin(client)
    with client.registry.database.writing() as connection:
        connection.exec_driver_sql("UPDATE shelflife_retrainings SET updated_at = 0")
    assert client.ended(seq)["state"] == "failed"
    successor = begin(client)
    assert carry_out(client.registry, seq, None, 1).state == "failed" and verdict(client)[0] == 1
    assert carry_out(client.registry, successor, None, 1).model == 2


def test_what_stops_a_retraining_is_reported(lite, tmp_path):
    lite.feed(CHANGED.with_columns(label=pl.lit("ok")), "d")
    assert "'fraud'" in retrain(lite.registry).message
    run = retrain(lite.registry, History((str(tmp_path / "gone.csv"),), ReadOptions()))
    assert run.state == "failed" and "gone.csv" in run.message
    assert "retraining" in [alert["kind"] for alert in lite.status()["alerts"]]


def test_of_two_instances_asked_at_once_one_retrains(model_file, postgres, monkeypatch):
    store = postgres.new_database()
    monkeypatch.setenv("SHELFLIFE_STORE", store)
    monkeypatch.setenv("SHELFLIFE_TOKEN", PASSWORD)
    with (
        serving(model_file, store) as one,
        serving(model_file, store) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        one.feed(CHANGED, "d")
        replies = pool.map(lambda client: client.post("/v1/retrainings", json={}), (one, other))
        assert sorted(reply.status_code for reply in replies) == [202, 409]
        worker = one.supervisor.worker or other.supervisor.worker
        assert PASSWORD not in " ".join(worker.args)
        if sys.platform == "linux":
            assert PASSWORD.encode() not in Path(f"/proc/{worker.pid}/environ").read_bytes()
        while one.get("/v1/retrainings/1").json()["state"] == "running":
            assert verdict(other) == (1, "ok")
            time.sleep(0.05)
        assert one.ended(1)["state"] == "held" and one.send_json("/v1/promotion", {}) == {"model": 2}
        assert verdict(one) == verdict(other) == (2, "fraud")
        assert len(one.status()["retrainings"]) == 1


def test_a_killed_worker_leaves_the_old_model_serving(client):
    client.feed(CHANGED, "d")
    client.send_json("/v1/retrainings", {})
    client.supervisor.worker.kill()
    assert client.ended(1)["state"] == "failed" and verdict(client) == (1, "ok")
    assert retrain(client.registry, n_jobs=1).state == "switched"


def test_a_server_killed_while_retraining_comes_back_with_the_old_model(model_file, tmp_path):
    store = tmp_path / "store.db"
    with serving_command(model_file, tmp_path / "log", "--store", store, "--keep-stale") as client:
        client.feed(CHANGED, "d")
        client.send_json("/v1/retrainings", {})
        time.sleep(0.2)  # for the job to reach the worker
    with serving(model_file, store) as client:
        assert client.ended(1)["state"] == "failed" and verdict(client) == (1, "ok")
        assert client.status()["labels"] == len(CHANGED)


def test_a_failure_inside_the_switch_undoes_all_of_it(client, monkeypatch):
    client.feed(CHANGED, "d")
    monkeypatch.setattr(attempt.versions, "activate", lambda *_: 1 / 0)
    assert retrain(client.registry, n_jobs=1).state == "failed"
    assert len(client.status()["versions"]) == 1 and verdict(client) == (1, "ok")


def with_time(table, kind, start):
    steps = pl.int_range(start, start + len(table)) // 3
    times = {"dates": datetime(2020, 1, 1) + timedelta(hours=1) * steps, "numbers": steps + 0.5}
    return table.with_columns(at=times[kind]) if kind in times else table


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize(
    ("kind", "sends_time", "horizon", "gap", "unit"),
    [
        ("dates", True, "3d", "5h", "seconds"),
        ("dates", False, "1d", 20, "seconds"),
        ("numbers", True, "20 units", "2 units", "units"),
        ("numbers", False, "20 units", "2 units", "rows"),
        ("rows", False, 140, 100, "rows"),
    ],
)
def test_every_kind_of_time(kind, sends_time, horizon, gap, unit, has_history, tmp_path):
    past, new = with_time(payments(450), kind, 0), with_time(payments(900, flipped=True, seed=1), kind, 450)
    (past if kind == "rows" else past.reverse()).write_csv(tmp_path / "past.csv")
    model = AdaptiveClassifier("logistic", horizon=horizon, gap=gap, n_jobs=1)
    save(model.fit(past.drop("label"), past["label"], time=None if kind == "rows" else "at"), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(new if sends_time else new.drop("at", strict=False), "d")
        history = History((str(tmp_path / "past.csv"),), ReadOptions()) if has_history else None
        if history:
            scores = read_history(history, client.registry.active())["score"]
            assert set(scores[:3]) == set(past["score"][:3])
        run = retrain(client.registry, history, 1)
        assert run.state == "switched", run.message
        data = client.registry.active().model.data
        assert (data.rows, data.span.unit) == (900 + 450 * has_history, unit)
        assert not sends_time or data.end == new["at"][-1]
        assert verdict(client) == (2, "fraud") and client.status()["age"]["unit"] == unit


def test_a_retraining_keeps_the_columns_of_the_recipe(lite):
    lite.feed(CHANGED.with_columns(shop=pl.lit("web")), "d")
    retrain(lite.registry, n_jobs=1)
    assert "shop" in lite.registry.active().model.recipe.schema.names
    assert verdict(lite) == (2, "fraud")


def test_pinned_rules_survive(tmp_path):
    table = payments(300)
    pinned = FuzzyRuleClassifier(max_rules=3, rules="pin IF shop IS phone THEN fraud WEIGHT 0.1\n")
    save(AdaptiveClassifier(pinned, n_jobs=1).fit(table.drop("label"), table["label"]), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(CHANGED, "d")
        assert retrain(client.registry, n_jobs=1).state == "switched"
        assert client.registry.active().model.rules.rules[0].pinned


def test_groups_come_with_rows_and_privileged_columns_with_labels(tmp_path, monkeypatch, shelflife):
    def extended(table):
        return table.with_columns(card=pl.int_range(pl.len()) // 7, audit=pl.col("score").abs())

    past, new = extended(payments(200)), extended(CHANGED)
    model = AdaptiveClassifier("svm", n_jobs=1)
    save(model.fit(past.drop("label"), past["label"], groups="card", privileged=["audit"]), tmp_path / "m")
    given, of = {}, Study.of
    monkeypatch.setattr(Study, "of", lambda recipe, rows: given.update(vars(rows)) or of(recipe, rows))
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.decide(cases_of(new.drop("audit"), "d"))
        later = new.select("label", "audit", id=pl.format("d{}", pl.int_range(pl.len())))
        later.with_columns(pl.when(pl.col("id") != "d0").then("audit")).write_csv(tmp_path / "labels.csv")
        options = ("--store", tmp_path / "store.db", "--privileged", "audit")
        assert "400 added" in shelflife("labels", tmp_path / "labels.csv", *options)[1]
        run = retrain(client.registry, n_jobs=1)
    assert run.state == "switched", run.message
    assert (
        given["privileged"]["audit"][1:].cast(float).equals(new["audit"][1:])
        and given["groups"].n_unique() == 58
    )


def test_a_model_trained_on_arrays(tmp_path):
    table = payments(300)
    model = AdaptiveClassifier("logistic", n_jobs=1)
    X, y = table["score", "amount"].to_numpy(), (table["label"] == "fraud").to_numpy()
    save(model.fit(X, y, time=np.arange(300), amounts=X[:, 1]), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(CHANGED.select(x0="score", x1="amount", label=pl.col("label") == "fraud"), "d")
        assert retrain(client.registry, n_jobs=1).state == "switched"
        assert client.decide({"features": {"x0": -2}})["label"] is True


def test_a_retraining_sets_aside_wrong_times_and_labels_that_have_not_matured(tmp_path):
    past, new = (
        with_time(payments(450), "dates", 0),
        with_time(payments(1000, flipped=True, seed=1), "dates", 450),
    )
    new[500, "at"] = datetime(2062, 1, 1)
    save(AdaptiveClassifier("logistic", n_jobs=1).fit(past, "label", time="at"), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.decide(cases_of(new, "d"))
        client.label(
            [label for at, label in enumerate(labels_of(new, "d")) if at < 700 or label["label"] == "fraud"]
        )
        run = retrain(client.registry, n_jobs=1)
        data = client.registry.active().model.data
    assert run.state == "switched" and "left out" in run.message and run.comparison.candidate_loss < 0.4
    assert [finding.kind for finding in data.findings] == ["one_sided_stretch", "impossible_times"]
    assert abs(data.rows - 700) < 10 and data.end.year == 2020


@pytest.mark.parametrize("names", [["day"], ["year", "month", "dom"]])
def test_rows_state_their_time_as_the_training_table_did(names, tmp_path):
    def dated(table, start):
        at = datetime(2020, 1, 1) + timedelta(hours=12) * pl.int_range(start, start + len(table))
        parts = {
            "day": at.dt.strftime("%Y%m%d").cast(int),
            "year": at.dt.year(),
            "month": at.dt.strftime("%B"),
            "dom": at.dt.day(),
        }
        return table.with_columns(**{name: parts[name] for name in names})

    dated(payments(400), 0).write_csv(tmp_path / "past.csv")
    save(
        AdaptiveClassifier("logistic", n_jobs=1).fit(dated(payments(400), 0), "label", time=names),
        tmp_path / "m",
    )
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(dated(payments(900, flipped=True, seed=1), 400), "d")
        assert client.status()["age"]["age"] == pytest.approx(448 * 86_400)
        assert (
            retrain(client.registry, History((str(tmp_path / "past.csv"),), ReadOptions()), 1).state
            == "switched"
        )
        data = client.registry.active().model.data
        assert (data.rows, data.end) == (1300, datetime(2021, 10, 11))


def test_a_candidate_is_tested_on_rows_that_came_a_gap_after_its_own(tmp_path, monkeypatch):
    trained_on, fitted = [], candidate.refitted
    monkeypatch.setattr(candidate, "refitted", lambda *given: trained_on.append(given[2]) or fitted(*given))
    save(AdaptiveClassifier("logistic", gap=100, n_jobs=1).fit(payments(900), "label"), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(CHANGED, "d")
        run = retrain(client.registry, n_jobs=1)
        assert client.registry.active().model.recipe.settings.gap.length == 100
    assert (len(trained_on[0].labels), run.comparison.rows) == (150, 150)
