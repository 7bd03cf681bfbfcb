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
    command = ("labels", path, "--store", store, "--id", "ref", "--label", "truth", "--keep-last")
    status, _, notes = shelflife(*command)
    assert status == 2 and "'gone'" in notes and client.status()["labels"] == 0
    assert "3 added" in shelflife(*command, "--skip-unknown")[1]
    assert "3 unchanged" in shelflife(*command, "--skip-unknown")[1]
    given = [client.get(f"/v1/decisions/{name}").json()["labels"] for name in ("007", "7", "8")]
    assert [[item["label"] for item in items] for items in given] == [["ok"], ["fraud"], []]


def test_a_file_s_ids_and_corrections_are_matched_or_refused(lite, tmp_path, shelflife):
    def load(text, *options):
        (tmp_path / "labels.csv").write_text(text)
        return shelflife("labels", tmp_path / "labels.csv", "--store", tmp_path / "store.db", *options)

    def labels(*ids):
        return [lite.get(f"/v1/decisions/{name}").json()["labels"][-1]["label"] for name in ids]

    lite.decide([{"id": name, "features": {}} for name in ("3000", "5.0", "7", "7.0")])
    assert "4 added" in load("id,label\n3000.0,ok\n5,ok\n7,ok\n7.0,fraud\n7,ok\n")[1]
    assert labels("3000", "5.0", "7", "7.0") == ["ok", "ok", "ok", "fraud"]
    assert "labels.csv, row 3: There is no class 'fruad'" in load("id,label\n7,ok\n3000,fruad\n")[2]
    assert "row 2 gives the id '3000'" in load("id,label\n3000,fraud\n3000.0,ok\n")[2]
    load("id,label,paid_at,Review Date\n7,fraud,2026-01-01,02/11/2026\n7,ok,2026-01-01,25/10/2026\n")
    assert labels("7") == ["fraud"]
    for unclear in ("1,2\n7,fraud,2,1", "1,1\n7,fraud,1,1", ",\n7,fraud,1,1"):
        assert "which is newer" in load(f"id,label,made_at,due_at\n7,ok,{unclear}\n")[2]
    load("id,label,round\n7,ok,10\n7,fraud,9\n", "--time", "round")
    assert labels("7") == ["ok"]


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
