import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from shelflife import AdaptiveClassifier, InputError, load, save
from shelflife.learners.fuzzy.fitted import fired_rules
from shelflife.service.deciding import Decider
from shelflife.service.messages import MOST_BYTES, MOST_ROWS, Case
from shelflife.service.retraining.attempt import retrain
from tests.service.helpers import cases_of, payments, serving

pytestmark = pytest.mark.usefixtures("few_blocks")

ROW = {"score": 2.0, "amount": 5, "shop": "web"}
JSON = {"Content-Type": "application/json"}


def test_a_decision_is_stored_with_its_row(client):
    reply = client.decide({"id": "t/1 ü?", "features": ROW})
    assert (reply["id"], reply["label"], reply["model"]) == ("t/1 ü?", "fraud", 1)
    assert sum(reply["probabilities"].values()) == pytest.approx(1)
    stored = client.get("/v1/decisions/t%2F1%20%C3%BC%3F").json()
    assert stored.items() >= (reply | {"features": ROW, "labels": []}).items()
    assert [client.get(f"/v1/decisions/{name}").status_code for name in ("t", "%00")] == [404, 404]


def test_ids_may_be_numbers_or_left_to_the_service(lite):
    replies = lite.decide([{"id": 7, "features": ROW}, {"features": ROW}, {"features": ROW}])
    assert replies[0]["id"] == "7" and len({reply["id"] for reply in replies}) == 3
    assert all(lite.get(f"/v1/decisions/{reply['id']}").is_success for reply in replies)
    assert lite.decide([]) == []


def test_a_repeated_id_gets_the_stored_decision_or_a_conflict(client):
    first = client.decide({"id": "a", "features": {"score": 1, "shop": "new"}})
    assert client.decide({"id": "a", "features": {"shop": "new", "amount": None, "score": 1.0}}) == first
    for clash in ("a", "b"):
        batch = [{"id": "b", "features": {}}, {"id": clash, "features": ROW}]
        reply = client.post("/v1/decisions", json=batch)
        assert reply.status_code == 409 and repr(clash) in reply.json()["error"]
    twins = client.decide([{"id": "c", "features": ROW}] * 2)
    assert twins[0] == twins[1] and client.status()["decisions"] == 2


def test_two_instances_store_each_id_once(model_file, postgres):
    store = postgres.new_database()
    cases = cases_of(payments(40), "d")
    with (
        serving(model_file, store) as one,
        serving(model_file, store) as other,
        ThreadPoolExecutor(8) as pool,
    ):
        sent = [(pool.submit(one.decide, case), pool.submit(other.decide, case)) for case in cases]
        assert all(first.result() == second.result() for first, second in sent)
        assert one.status()["decisions"] == 40


def test_order_nulls_and_unseen_categories(lite):
    absent, null, unseen, turned = lite.decide(
        [
            {"features": {"score": 1, "amount": 2}},
            {"features": {"score": 1, "amount": 2, "shop": None}},
            {"features": {"score": 1, "amount": 2, "shop": "kiosk\0"}},
            {"features": {"amount": 2, "score": 1}},
        ]
    )
    for reply in (null, unseen, turned):
        assert reply["probabilities"] == pytest.approx(absent["probabilities"])
    assert unseen["unseen"] == ["shop"] and "unseen" not in null
    assert 'shelflife_unseen_values_total{column="shop"} 1.0' in lite.get("/metrics").text


def test_bad_bodies_get_a_clear_status_and_store_nothing(lite):
    def case(**features):
        return json.dumps({"features": features})

    for body, status, words in [
        ("", 400, "not valid JSON"),
        ('{"features": {"score": NaN}}', 400, "not valid JSON"),
        (b'{"features": {"shop": "\xff"}}', 400, "UTF-8"),
        ('{"features": {"shop": "\\ud800"}}', 400, "not valid JSON"),
        ('{"features": {"shop": ' + "[" * 100_000, 400, "not valid JSON"),
        ('{"features": {"score": 1e999}}', 422, "out of range"),
        ("3", 422, "Expected"),
        ('{"id": "a"}', 422, "features"),
        ('{"features": {}, "extra": 1}', 422, "extra"),
        *(
            (json.dumps({"id": name, "features": {}}), 422, "$.id")
            for name in ("", "a\0", "a\n", "a" * 201, 1.5)
        ),
        (case(score="high"), 422, "'score' must be a number"),
        (case(score=True), 422, "'score' must be a number"),
        (case(shop="é" * 50_001), 422, "100,000 bytes"),
        (case(shop=["web"]), 422, "'shop' must be text"),
        (case(scor=1), 422, "Did you mean 'score'"),
        (case(label="ok"), 422, "no column 'label'"),
        (case(amount=-1), 422, "'amount'"),
        (f"[{case()}, {case(score='x')}]", 422, "Row 2 of the batch"),
        (json.dumps([{"features": {}}] * (MOST_ROWS + 1)), 413, "1,000"),
        (case(shop="x" * MOST_BYTES), 413, "4 MB"),
        (iter([b" " * 2**20] * 5), 413, "4 MB"),
    ]:
        reply = lite.post("/v1/decisions", content=body, headers=JSON)
        assert (reply.status_code, words in reply.json()["error"]) == (status, True), reply.text
    assert lite.get("/nowhere").json() == {"error": "Not Found"}
    assert lite.get("/v1/labels").status_code == 405
    assert lite.status()["decisions"] == 0


def test_a_bad_request_does_not_fail_those_batched_with_it(lite):
    rows = [ROW, {"amount": -1}, ROW, {"score": "x"}, ROW, {"score": 0}]
    requests = [[Case(row, name)] for row, name in zip(rows, "abcdee", strict=True)]
    outcomes = Decider(lite.registry).decide(requests)
    assert [isinstance(outcome, InputError) for outcome in outcomes] == [False, True] * 3
    assert lite.status()["decisions"] == 3


@pytest.mark.parametrize("estimator", ["boost", "fuzzy", "svm", "logistic"])
def test_margins_and_reasons_agree_between_python_the_command_and_http(estimator, tmp_path, shelflife):
    table, path = payments(300).with_columns((pl.col("label") == "fraud").cast(int)), tmp_path / "m.shelf"
    model = AdaptiveClassifier(estimator, costs={1: 2}, n_jobs=1)
    save(model.fit(table.drop("label"), table["label"], amounts="amount"), path)
    rows = payments(200, seed=1).with_row_index()
    rows = rows.with_columns(
        pl.when(pl.col("index") % 7 > 0).then("score"),
        pl.when(pl.col("index") % 5 > 0).then("amount"),
        pl.when(pl.col("index") % 9 > 0).then("shop").otherwise(pl.lit("kiosk")),
    ).drop("index")
    rows.write_csv(tmp_path / "rows.csv")
    labels, shares = model.predict(rows, margin=0.8).tolist(), model.predict_proba(rows)[:, 1]
    assert labels != model.predict(rows).tolist()

    predicted = pl.read_csv(shelflife("predict", path, tmp_path / "rows.csv", "--margin", 0.8)[1].encode())
    with serving(path, tmp_path / "store.db", margin=0.8) as client:
        replies = client.decide(cases_of(rows, "d"))
        assert client.decide(cases_of(rows, "d")) == replies
    assert predicted["label"].to_list() == [reply["label"] for reply in replies] == labels
    np.testing.assert_allclose(predicted["probability_1"], shares, atol=1e-12)
    np.testing.assert_allclose([reply["probabilities"]["1"] for reply in replies], shares, atol=1e-12)
    if rules := load(path).model_.rules:
        values = load(path).model_.inputs(rows).features.values
        fired = [[reason.text for reason in reasons] for reasons in fired_rules(rules, values)]
        assert any(fired) and [[reason["text"] for reason in reply["reasons"]] for reply in replies] == fired


@pytest.mark.usefixtures("without_quarantine")
def test_a_users_pipeline_may_refuse_one_row_and_is_retrained(tmp_path):
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["shop"]), remainder="passthrough")
    table, model = payments(200).to_dict(as_series=False), make_pipeline(columns, LogisticRegression())
    frame = pytest.importorskip("pandas").DataFrame(table)
    save(AdaptiveClassifier(model, n_jobs=1).fit(frame.drop(columns="label"), frame["label"]), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        assert client.decide({"features": ROW})["label"] == "fraud"
        reply = client.post("/v1/decisions", json={"features": ROW | {"shop": "kiosk"}})
        assert reply.status_code == 422 and "kiosk" in reply.text
        client.feed(payments(400, flipped=True), "d")
        assert retrain(client.registry, n_jobs=1).state == "switched"
        assert client.decide({"features": ROW})["label"] == "ok"
