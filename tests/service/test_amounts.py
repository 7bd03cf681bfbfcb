"""Amounts that come with the label; and the store that the first release wrote, which has such."""

import gzip
import json
from pathlib import Path

import polars as pl
import pytest

from shelflife import AdaptiveClassifier, save
from shelflife.service.retraining.attempt import retrain
from tests.service.helpers import cases_of, labels_of, payments, serving

pytestmark = pytest.mark.usefixtures("few_blocks")

STORED = Path(__file__).parents[1] / "stored_stores"


def with_losses(table):
    return table.with_columns(lost=pl.when(label="fraud").then(10 * pl.col("amount")).otherwise(0.0))


def feed(client, table, prefix):
    replies = client.decide(cases_of(table.drop("lost"), prefix))
    pairs = zip(labels_of(table, prefix), table["lost"], strict=True)
    client.label([label | {"privileged": {"lost": lost}} for label, lost in pairs])
    wrong = table.filter(pl.Series([reply["label"] for reply in replies]) != table["label"])
    return wrong["lost"].replace(0, 1).sum() / len(table)


@pytest.mark.usefixtures("without_quarantine")
def test_status_comparison_and_retraining_use_the_amounts_that_labels_carry(tmp_path):
    past, new = with_losses(payments(600)), with_losses(payments(500, flipped=True, seed=1))
    model = AdaptiveClassifier("logistic", n_jobs=1).fit(past, "label", amounts="lost", privileged="lost")
    assert model.data_.typical_amount == pytest.approx(past.filter(label="fraud")["lost"].mean())
    save(model, tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        assert feed(client, new, "d") == pytest.approx(client.status()["cost"]["loss"])
        absurd = client.post("/v1/labels", json={"id": "d1", "label": "ok", "privileged": {"lost": 1e300}})
        assert absurd.status_code == 422
        run = retrain(client.registry, n_jobs=1)
        wrong = new[250:].filter(pl.Series(model.predict(new[250:])) != new["label"][250:])
        assert run.comparison.active_loss == pytest.approx(wrong["lost"].replace(0, 1).sum() / 250)
        forecast = client.registry.active().model.forecast
        assert (
            forecast.low
            < feed(client, with_losses(payments(1000, flipped=True, seed=2)), "e")
            < forecast.high
        )


@pytest.mark.usefixtures("without_quarantine")
def test_a_store_of_the_first_release_opens_whole_and_retrains(tmp_path, shelflife):
    store, then = tmp_path / "store.db", json.loads((STORED / "0001.json").read_text())
    store.write_bytes(gzip.decompress((STORED / "0001.db.gz").read_bytes()))
    assert shelflife("export", "--store", store, "--model", 1, "--output", tmp_path / "m")[0] == 0
    with serving(tmp_path / "m", store) as client:
        assert [client.get(f"/v1/decisions/{record['id']}").json() for record in then] == then
        status = client.status()
        assert (status["model"], status["decisions"], status["labels"]) == (2, 302, 301)
        for record in reversed(then):
            if client.status()["model"] != record["model"]:
                client.send_json("/v1/rollback", {"model": record["model"]})
            again = client.decide({"features": record["features"]})
            assert (again["label"], again["probabilities"]) == (
                record["label"],
                pytest.approx(record["probabilities"]),
            )
        client.send_json("/v1/rollback", {"model": 2})
        feed(client, with_losses(payments(1000, seed=5)), "n")
        run = retrain(client.registry, n_jobs=1)
        assert (run.state, run.model) == ("switched", 3), run.message
        assert not client.registry.active().model.recipe.roles.amount_known


def test_a_store_of_the_second_release_opens_whole_updates_and_retrains(tmp_path, shelflife):
    def timed(table, start):
        hours = pl.int_range(start, start + len(table))
        return table.with_columns(at=pl.datetime(2026, 1, 1) + pl.duration(hours=hours))

    store, then = tmp_path / "store.db", json.loads((STORED / "0002.json").read_text())
    store.write_bytes(gzip.decompress((STORED / "0002.db.gz").read_bytes()))
    timed(payments(400), 0).write_csv(past := tmp_path / "past.csv")
    assert shelflife("export", "--store", store, "--model", 1, "--output", tmp_path / "m")[0] == 0
    with serving(tmp_path / "m", store) as client:
        assert [client.get(f"/v1/decisions/{record['id']}").json() for record in then] == then
        status = client.status()
        assert [status[name] for name in ("model", "decisions", "labels", "forgotten")] == [2, 140, 122, 1]
        assert "Updated with 120 new labels" in status["retrainings"][0]["message"]
        again = client.decide({"features": then[-1]["features"]})
        assert again["probabilities"] == pytest.approx(then[-1]["probabilities"])
        for start, options, done in [(540, [], "Fitted in full"), (650, ["--if-due"], "Updated")]:
            client.feed(timed(payments(110, seed=start), start), f"{start}-")
            assert done in shelflife("retrain", "--store", store, "--history", past, *options)[1]
