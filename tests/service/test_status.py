import json
import re
from contextlib import closing
from dataclasses import replace

import msgspec
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from shelflife import AdaptiveClassifier, load, save
from shelflife.questions.answers import Unanswered
from shelflife.service.retraining.attempt import retrain
from shelflife.service.status import Status
from shelflife.service.store import database
from shelflife.simulation import inspection_line
from tests.service.helpers import cases_of, labels_of, payments, serving

MARKUP = '<img src=x onerror="document.title=1">\n\\'


def alerts(client):
    return {alert["kind"]: alert["message"] for alert in client.status()["alerts"]}


def test_the_cost_is_that_of_the_labelled_decisions(client, store, shelflife):
    table = payments(300, seed=5)
    decided = [reply["label"] for reply in client.feed(table, "d")]
    client.decide(cases_of(payments(50, seed=6), "unlabelled"))
    costs = [
        0 if decision == row["label"] else 2 * row["amount"] if row["label"] == "fraud" else 1
        for decision, row in zip(decided, table.to_dicts(), strict=True)
    ]
    status = client.status()
    assert status["cost"]["loss"] == pytest.approx(sum(costs) / 300)
    assert (status["cost"]["verdict"], status["alerts"], status["age"]["age"]) == ("within", [], 350)
    assert json.loads(shelflife("status", "--store", store, "--json")[1]) == status
    assert shelflife("status", "--store", store)[1].startswith("The model is holding up.")
    assert msgspec.convert(status, Status).decisions == 350


def test_a_column_that_goes_missing_or_changes_its_categories_is_named(lite):
    table = payments(200).with_columns(
        pl.when(pl.int_range(200) % 5 == 0).then("score"), shop=pl.lit("kiosk")
    )
    lite.decide(cases_of(table, "d"))
    found = alerts(lite)
    assert '"score" is missing in 80%' in found["missing"] and '"shop"' in found["unseen"]


def test_blocked_cases_that_get_no_label_show(client):
    table = payments(400, seed=7)
    pairs = zip(client.decide(cases_of(table, "d")), labels_of(table, "d"), strict=True)
    client.label([label for reply, label in pairs if reply["label"] == "ok"])
    fraud, ok = client.status()["classes"]
    assert fraud["labelled"] == 0 < fraud["decided"] and ok["labelled"] == ok["decided"]
    assert "flagged rows have next to no labels" in alerts(client)["one_sided"]


def test_a_new_base_rate_shows(lite):
    lite.feed(payments(600, seed=8).filter(pl.col("score") > 0.6), "d")
    assert '"fraud" makes up' in alerts(lite)["base_rate"]


@pytest.mark.usefixtures("without_quarantine")
def test_a_model_without_a_forecast(model_file, tmp_path):
    model = load(model_file)
    model.model_ = replace(model.model_, forecast=Unanswered("Edited."), shelf_life=Unanswered("Edited."))
    save(model, tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(payments(400, flipped=True), "d")
        assert "no forecast" in client.get("/").text and client.get("/metrics").is_success
        assert retrain(client.registry, n_jobs=1).state == "switched"


def test_an_absurd_amount_does_not_break_the_page(lite):
    lite.feed(payments(60, flipped=True), "d")
    assert lite.post("/v1/decisions", json={"features": {"amount": 9e307}}).status_code == 422
    with lite.registry.database.writing() as connection:  # as an earlier release could have stored it
        connection.exec_driver_sql("UPDATE shelflife_decisions SET amount = 9e307")
    assert lite.get("/").is_success and lite.status()["cost"]["loss"] < 20


def test_the_description_covers_the_routes_and_the_models_columns(lite):
    reply = lite.get("/openapi.json")
    description = reply.json()
    schemas = description["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', reply.text)) == schemas.keys()
    assert list(schemas["Case"]["properties"]["features"]["properties"]) == ["score", "amount", "shop"]
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            if path != "/v1/retrainings":
                answer = lite.request(method, path.replace("{id}", "1"), json={})
                assert operation["summary"] and str(answer.status_code) in operation["responses"]


@pytest.fixture
def troubled(without_quarantine, tmp_path):
    """A service with a history, whose columns, classes and categories all hold markup."""

    def marked(table):
        return table.with_columns(pl.col("label").replace("fraud", MARKUP)).rename({"shop": MARKUP})

    past = marked(payments(600))
    save(AdaptiveClassifier("logistic", n_jobs=1).fit(past.drop("label"), past["label"]), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.feed(marked(payments(600, flipped=True)), "d")
        retrain(client.registry, n_jobs=1)
        client.feed(marked(payments(300).with_columns(shop=pl.lit(MARKUP + "x" * 300))), "e")
        yield client


def test_metrics_keep_users_text_as_text(troubled):
    troubled.get("/v1/decisions/secret-id")
    text = troubled.get("/metrics").text
    values = {
        (sample.name.removeprefix("shelflife_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert (values["decisions_total",], values["model_version",], values["alerts", "cost"]) == (900, 2, 1)
    assert values["unseen_values_total", MARKUP] == 300 and 0 < values["base_rate", MARKUP] < 1
    assert values["request_seconds_count", "/v1/decisions/{id}", "404"] == 1 and "secret-id" not in text


def test_the_page_in_a_browser(troubled, browser):
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(str(troubled.base_url))
    assert page.inner_text("[data-test=headline]") == "Errors cost more than forecast"
    assert "Switched to version 2" in page.inner_text("[data-test=retraining]")
    assert page.locator("[data-test=bar]").count() == 9 and page.locator("[data-test=band]").last.is_visible()
    assert "<img src=x" in page.inner_text("[data-test=alert-unseen]") and page.locator("img").count() == 0
    for width in (320, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert len(requests) == 1 and complaints == []
    page.close()


def test_a_page_of_another_origin_can_neither_post_nor_read(lite, browser):
    page = browser.new_page()
    page.goto(f"http://localhost:{lite.base_url.port}/healthz")  # the same server under another origin
    attempts = """async (url) => {
        const post = {method: "POST", body: '{"features": {}}', headers: {"Content-Type": "application/json"}};
        const read = (reply) => reply.text();
        const tries = [fetch(url + "/v1/decisions", post), fetch(url + "/v1/decisions", {...post, mode: "no-cors"}),
                       fetch(url + "/v1/status")];
        return Promise.all(tries.map((attempt) => attempt.then(read, () => "")));
    }"""
    assert page.evaluate(attempts, str(lite.base_url)) == ["", "", ""]
    assert lite.status()["decisions"] == 0
    page.close()


@pytest.mark.usefixtures("without_quarantine")
def test_after_a_rollback_old_decisions_do_not_pass_for_the_present(lite, shelflife, tmp_path):
    lite.feed(payments(300, seed=2), "a")
    lite.feed(payments(900, flipped=True), "b")
    retrain(lite.registry, n_jobs=1)
    assert "has since learnt" in lite.status()["alerts"][0]["advice"]
    lite.send_json("/v1/rollback", {})
    status, text = lite.status(), shelflife("status", "--store", tmp_path / "store.db")[1]
    assert (status["cost"]["rows"], status["overall"]["rows"]) == (0, 1200)
    assert [own["cause"] for own in status["switches"]] == ["rollback", "retraining", "file"]
    assert "Rolled back to version 1" in text and "Not yet known" in text and "Waiting for labels" not in text


def test_labels_that_stop_raise_an_alert_and_labels_that_are_late_do_not(lite):
    batches = [payments(400, seed=seed) for seed in range(12)]
    for at, table in enumerate(batches[:8]):
        lite.decide(cases_of(table, f"{at}-"))
        if at >= 2:
            lite.label(labels_of(batches[at - 2], f"{at - 2}-"))
        assert "labels" not in alerts(lite)
    for at, table in enumerate(batches[8:], 8):
        lite.decide(cases_of(table, f"{at}-"))
    status = lite.status()
    assert "in 1,600 decisions" in alerts(lite)["labels"] and status["alerts"][-1]["since"]
    assert (
        sum(own["labelled"] for own in status["classes"])
        == sum(own["decided"] for own in status["classes"]) / 2
    )
    assert 'shelflife_alerts{kind="labels"} 1.0' in lite.get("/metrics").text


def test_a_new_service_is_not_past_its_shelf_life_nor_sure_that_there_is_none(tmp_path):
    line = inspection_line(3000)
    model = AdaptiveClassifier("logistic", {"defect": 10}, n_jobs=1).fit(line, "verdict", time="inspected_at")
    assert model.shelf_life_.keeps
    save(model, tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "a.db") as client:
        assert not alerts(client)
        client.decide({"features": {"inspected_at": "2030-01-01"}})
        assert "newest row that it learnt from is of 2026" in alerts(client)["shelf_life"]
    model.model_ = replace(model.model_, shelf_life=Unanswered("Too few."))
    save(model, tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "b.db") as client:
        assert "could not tell how long it keeps" in client.get("/").text


def test_the_page_tells_of_an_outage_and_of_its_end(
    model_file, store, browser, request, monkeypatch, shelflife
):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)

    def shown():
        page.goto(str(client.base_url))
        return page.inner_text("[data-test=headline]"), page.locator(
            "[data-test=alert-store]"
        ).all_inner_texts()

    with serving(model_file, store) as client, closing(browser.new_page()) as page:
        client.feed(payments(300, seed=5), "d")
        assert shown() == ("The model is holding up", [])
        assert "Caught" in page.inner_text(".figures") and "Flagged" in page.inner_text(".figures")
        assert re.search(r"\d{4}-\d\d-\d\d", page.inner_text("[data-test=dates]"))
        with closing(database.Database(store)) as other, other.writing():
            assert client.post("/v1/decisions", json={"features": {}}).status_code == 503
            headline, (alert,) = shown()
            assert headline == "Decisions cannot be stored" and "refused 1 request" in alert
            assert "shelflife_store_up 0.0" in client.get("/metrics").text
            assert shelflife("status", "--store", store, "--fail-on-alert")[0] == 1
        if store.startswith("postgresql"):
            (postgres := request.getfixturevalue("postgres")).crash()
            try:
                assert shown()[0] == "Decisions cannot be stored"
            finally:
                postgres.start()
        client.decide({"features": {}})
        headline, (alert,) = shown()
        assert headline == "Something needs a look" and "sent those again" in alert


def test_json_truths_are_labels_however_the_file_spelt_them(tmp_path):
    table = payments(300).with_columns(pl.col("label").replace_strict({"fraud": "True", "ok": "False"}))
    save(AdaptiveClassifier("logistic", n_jobs=1).fit(table, "label"), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        client.decide({"id": 1, "features": {}})
        assert client.label({"id": 1, "label": True})["added"] == 1
