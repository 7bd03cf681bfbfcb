"""Reasons and the queue, by command, over HTTP and from the store."""

import json

import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, load, save
from shelflife.rule_models import with_rules
from shelflife.service.retraining.attempt import retrain
from tests.service.helpers import cases_of, payments, serving

pytestmark = pytest.mark.usefixtures("few_blocks")

ROWS = payments(400, seed=3).with_row_index("id")


@pytest.fixture
def predicted(shelflife, tmp_path):
    def run(model, *options):
        ROWS.write_csv(tmp_path / "rows.csv")
        status, output, notes = shelflife("predict", model, tmp_path / "rows.csv", "--keep", "id", *options)
        assert status == 0, notes
        return pl.read_csv(output.encode()), notes

    return run


def test_python_the_command_http_and_the_store_give_the_same_reasons(model_file, store, predicted, shelflife):
    expected = load(model_file).explain(ROWS, top=2)
    written, _ = predicted(model_file, "--reasons", 4)
    assert (
        written.columns[-4:] == ["reason_1", "reason_2", "reason_3", "reason_4"]
        and written["reason_4"].count() == 0
    )
    assert written["reason_2"].to_list() == [f"{own[1].text} (for {own[1].label})" for own in expected]
    with serving(model_file, store) as client:
        replies = client.send_json("/v1/decisions?reasons=2", cases_of(ROWS.drop("id"), "d"))
        assert [[own["text"] for own in reply["reasons"]] for reply in replies] == [
            [own.text for own in row] for row in expected
        ]
        assert "reasons" not in client.decide({"features": {}})
        assert client.post("/v1/decisions?reasons=x", json={"features": {}}).status_code == 422

        client.feed(payments(700, flipped=True), "e")
        assert retrain(client.registry, n_jobs=1).model == 2
        assert client.get("/v1/decisions/d5?reasons=2").json()["reasons"] == replies[5]["reasons"]
    text = shelflife("explain", "d5", "--store", store)[1]
    assert text.startswith("Version 1 decided") and expected[5][0].text in text and "no label yet" in text
    assert (
        json.loads(shelflife("explain", "d5", "--store", store, "--json", "--reasons", 2)[1])["reasons"]
        == replies[5]["reasons"]
    )
    assert shelflife("explain", "typo", "--store", store)[0] == 2


def test_the_queue_goes_by_what_a_review_is_expected_to_save(model_file, predicted, shelflife):
    chances = load(model_file).predict_proba(ROWS)[:, 0]
    order = np.argsort(-(2 * chances * ROWS["amount"].to_numpy() - (1 - chances)))
    assert predicted(model_file, "--top", "5%")[0]["id"].to_list() == order[:20].tolist()
    assert predicted(model_file, "--top", 7, "--reasons", 1)[0]["id"].to_list() == order[:7].tolist()
    assert len(predicted(model_file, "--top", 9999)[0]) == 400
    for wrong in ("0", "120%", "many"):
        assert shelflife("predict", model_file, "rows.csv", "--top", wrong)[0] == 2


def test_rows_that_tie_go_by_how_nearly_the_rules_hold(predicted, tmp_path):
    model = AdaptiveClassifier("fuzzy", n_jobs=1).fit(payments(600), "label")
    save(with_rules(model, "IF score is above 1.5 THEN fraud WEIGHT 5"), tmp_path / "m")
    queue, notes = predicted(tmp_path / "m", "--top", "25%")
    assert set(queue["id"]) == set(ROWS.top_k(100, by="score")["id"]) and "cannot tell" not in notes
    save(with_rules(model, "IF shop is web THEN fraud WEIGHT 5"), tmp_path / "m")
    queue, notes = predicted(tmp_path / "m", "--top", 10)
    web = ROWS.filter(shop="web")["id"]
    assert queue["id"].to_list() == web[:10].to_list() and f"cannot tell {len(web) - 10} more" in notes
