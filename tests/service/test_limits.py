import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, load, save
from shelflife.service.retraining.attempt import retrain
from tests.service.helpers import payments, serving
from tests.test_promises import few_scores


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "limited.shelf"
    save(
        AdaptiveClassifier("logistic", catch_at_least={"fraud": 0.9}, n_jobs=1).fit(payments(800), "label"),
        path,
    )
    return path


def caught(client, table, prefix):
    decided = np.array([own["label"] for own in client.feed(table, prefix)])
    return np.mean(decided[table["label"] == "fraud"] == "fraud")


def test_it_decides_as_the_file_does_and_reports_the_limit(limited, tmp_path):
    table = payments(600, seed=1)
    with serving(limited, tmp_path / "store.db") as client:
        assert [own["label"] for own in client.feed(table, "a")] == load(limited).predict(table).tolist()
        status = client.status()
        assert not status["limits"][0]["broken"] and status["decay"] is None
        assert status["limits"][0]["share"] == pytest.approx(status["figures"]["caught"]["value"])
        assert 'shelflife_limit_share{kind="catch_at_least"}' in client.get("/metrics").text


def test_a_broken_limit_is_raised_dated_and_mended_by_retraining(limited, tmp_path):
    def slid(count, seed):  # the ranking is as good as ever, so only the limit shows it
        return payments(count, seed=seed).with_columns(pl.col("score") - 0.8)

    with serving(limited, tmp_path / "store.db") as client:
        assert caught(client, payments(500, seed=1), "a") > 0.85
        assert caught(client, slid(1000, 2), "b") < 0.6
        status = client.status()
        assert "limit" in [alert["kind"] for alert in status["alerts"]]
        assert status["decay"]["cause"] == "threshold" and abs(status["decay"]["since_decision"] - 500) < 150
        assert "The limit is broken" in client.get("/").text
        assert retrain(client.registry, n_jobs=1).state == "switched"
        assert caught(client, slid(600, 3), "c") > 0.85


def test_rows_that_tie_are_parted_by_their_ids_and_the_threshold_is_stored(tmp_path):
    X, y = few_scores(3000)
    save(AdaptiveClassifier("logistic", flag_at_most={1: 0.05}, n_jobs=1).fit(X, y), tmp_path / "m")
    with serving(tmp_path / "m", tmp_path / "store.db") as client:
        cases = [{"id": at, "features": row} for at, row in enumerate(X.to_dicts())]
        replies = [
            reply for start in range(0, 3000, 10) for reply in client.decide(cases[start : start + 10])
        ]
        assert 0.035 < np.mean([reply["label"] for reply in replies]) < 0.055
        highest = max(reply["probabilities"]["1"] for reply in replies)
        assert client.get("/v1/decisions/2999").json()["threshold"] == pytest.approx(highest)
