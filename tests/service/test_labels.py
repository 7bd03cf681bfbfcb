import json
from datetime import UTC, datetime

import polars as pl

from shelflife import load, read_table
from tests.service.helpers import cases_of, payments


def test_labels_are_kept_with_their_arrival_and_can_be_corrected(client):
    client.decide(cases_of(payments(2), "d"))
    assert client.label({"id": "d0", "label": "ok"}) == {"added": 1, "corrected": 0, "unchanged": 0}
    batch = [{"id": "d0", "label": "ok"}, {"id": "d0", "label": "fraud"}, {"id": "d1", "label": "ok"}]
    assert client.label(batch) == {"added": 1, "corrected": 1, "unchanged": 1}
    first, second = client.get("/v1/decisions/d0").json()["labels"]
    assert (first["label"], second["label"]) == ("ok", "fraud") and first["arrived_at"] < second["arrived_at"]
    assert [item["base_rate"] for item in client.status()["classes"]] == [0.5, 0.5]


def test_a_batch_with_an_unknown_id_or_class_stores_nothing(client):
    client.decide(cases_of(payments(2), "d"))
    for wrong, status, words in [
        ({"id": "never", "label": "ok"}, 404, "'never'"),
        ({"id": "d1", "label": "fruad"}, 422, "Did you mean 'fraud'"),
        ({"id": "d1", "label": "ok", "privileged": {"score": 9}}, 422, "no privileged column 'score'"),
        ({"id": "d1", "label": None}, 422, "label"),
    ]:
        reply = client.post("/v1/labels", json=[{"id": "d0", "label": "ok"}, wrong])
        assert reply.status_code == status and words in reply.json()["error"]
    assert client.status()["labels"] == 0


def test_labels_from_a_file(client, store, tmp_path, shelflife):
    client.decide([{"id": name, "features": {}} for name in ("007", "7", "NA", "8")])
    path = tmp_path / "labels.csv"
    path.write_text("Ref;Truth;depth\n007;ok;1,5\n7;ok;2,5\nNA;ok;\n8;;\n7;fraud;3,5\ngone;ok;\n")
    command = ("labels", path, "--store", store, "--id", "ref", "--label", "truth")
    status, _, notes = shelflife(*command)
    assert status == 2 and "'gone'" in notes and client.status()["labels"] == 0
    assert "3 added" in shelflife(*command, "--skip-unknown")[1]
    assert "3 unchanged" in shelflife(*command, "--skip-unknown")[1]
    given = [client.get(f"/v1/decisions/{name}").json()["labels"] for name in ("007", "7", "8")]
    assert [[item["label"] for item in items] for items in given] == [["ok"], ["fraud"], []]


def test_the_export_is_the_table_that_was_sent_and_can_be_audited(client, store, tmp_path, shelflife):
    table, path = payments(300, seed=3), tmp_path / "log.csv"
    client.feed(table, "d")
    client.decide({"id": "late", "features": {"score": 1}})
    assert shelflife("export", "--store", store, "--output", path)[0] == 0
    log = read_table(path, label="label")
    assert log.head(300).equals(table) and log.row(-1) == (1, None, None, None)
    options = ("--model", "logistic", "--question", "forecast", "--json", "-", "--n-jobs", 1)
    data = json.loads(shelflife("audit", path, "--label", "label", *options)[1])["data"]
    assert (data["rows"], data["features"]) == (300, ["score", "amount", "shop"])


def test_an_export_can_leave_out_what_was_not_yet_known(client, store, shelflife):
    client.decide([{"id": "=1+1", "features": {"shop": "@SUM(A1)"}}, {"id": "b", "features": {}}])
    client.label({"id": "=1+1", "label": "ok"})
    moment = datetime.now(UTC).isoformat()
    client.label([{"id": "=1+1", "label": "fraud"}, {"id": "b", "label": "ok"}])
    client.decide({"id": "c", "features": {}})
    then = pl.read_csv(shelflife("export", "--store", store, "--details", "--known-at", moment)[1].encode())
    assert then["id", "shop", "label"].rows() == [("'=1+1", "'@SUM(A1)", "ok"), ("b", None, None)]
    now = pl.read_csv(shelflife("export", "--store", store)[1].encode())
    assert now["label"].to_list() == ["fraud", "ok", None]


def test_a_version_comes_back_as_a_file_and_never_over_the_store(lite, model_file, tmp_path, shelflife):
    store, copy = tmp_path / "store.db", tmp_path / "copy.shelf"
    assert shelflife("export", "--store", store, "--model", 1, "--output", copy)[0] == 0
    assert load(copy).forecast_ == load(model_file).forecast_
    assert "no version 2" in shelflife("export", "--store", store, "--model", 2, "--output", copy)[2]
    assert "would replace" in shelflife("export", "--store", store, "--output", store)[2]
