import time
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, load, save
from shelflife.service import deciding, flag_share
from shelflife.service.deciding import Decider, look_up
from shelflife.service.health import DAY
from shelflife.service.messages import Case
from shelflife.service.reasons import record_text
from shelflife.service.retraining.attempt import retrain
from tests.service.helpers import cases_of, payments, serving
from tests.test_promises import few_scores


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "limited.shelf"
    save(
        AdaptiveClassifier("logistic", catch_at_least={"fraud": 0.9}, n_jobs=1).fit(payments(800), "label"),
        path,
    )
    return path


@pytest.fixture(scope="module")
def flagging(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "flagging.shelf"
    save(
        AdaptiveClassifier("logistic", flag_at_most={"fraud": 0.1}, n_jobs=1).fit(payments(1500), "label"),
        path,
    )
    return path


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0, time=lambda: time.time() + clock.ahead, time_ns=time.time_ns)
    for module in (deciding, flag_share):
        monkeypatch.setattr(module, "time", clock)
    return clock


def flags_of(decider, table, prefix, batch=None):
    """As one file, or in requests of so many rows."""
    cases = [Case(**own) for own in cases_of(table, prefix)]
    if batch is None:
        replies = decider.decide_all(cases, [table])
    else:
        replies = [
            own for at in range(0, len(cases), batch) for own in decider.decide([cases[at : at + batch]])[0]
        ]
    return np.array([own.label == "fraud" for own in replies])


def shifted(count, by, seed=1):
    return payments(count, seed=seed).with_columns(pl.col("score") + by)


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
        tied = [at for at, reply in enumerate(replies) if reply["probabilities"]["1"] == highest][-30:]
        assert {replies[at]["label"] for at in tied} == {0, 1}
        for at in range(tied[0], 3000):
            assert ("a lot drawn" in record_text(look_up(client.registry.database, str(at)))) == (at in tied)


@pytest.mark.parametrize("descending", [True, False])
@pytest.mark.parametrize("batch", [None, 20])
def test_sorted_rows_are_flagged_by_risk_and_raise_no_alert(flagging, tmp_path, descending, batch):
    rows = payments(2000, seed=2).sort("score", descending=descending)
    with serving(flagging, tmp_path / "store.db") as client:
        flags = flags_of(Decider(client.registry), rows, "a", batch)
        assert flags[load(flagging).predict(rows) == "fraud"].all()
        assert flags.mean() < 0.1 and rows["score"].filter(flags).min() > 1
        status = client.status()
        assert not status["limits"][0]["broken"] and status["flagged"]["share"] == pytest.approx(flags.mean())


def test_a_lasting_rise_is_followed_across_a_restart(flagging, store):
    rows = shifted(3000, 0.8)
    assert np.mean(load(flagging).predict(rows) == "fraud") > 0.2
    with serving(flagging, store) as client:
        for prefix, half in enumerate((rows[:1500], rows[1500:])):
            assert 0.08 < flags_of(Decider(client.registry), half, f"{prefix}-", 50).mean() < 0.12
        assert not client.status()["limits"][0]["broken"]


def test_sorted_days_of_requests_follow_a_lasting_rise_once_two_agree(flagging, tmp_path, clock):
    with serving(flagging, tmp_path / "store.db") as client:
        decider, broken = Decider(client.registry), []
        for day in range(3):
            clock.ahead = day * 0.9 * DAY
            rows = shifted(800, 0.8, seed=day).sort("score", descending=True)
            flags = flags_of(decider, rows, f"{day}-", 100)
            broken.append(client.status()["limits"][0]["broken"])
        assert broken == [True, True, False] and 0.06 < flags.mean() < 0.12


def test_each_command_flags_the_riskiest_of_all_its_rows(flagging, tmp_path, shelflife, monkeypatch):
    monkeypatch.setattr(flag_share, "_MOST_OF_A_FILE", 500)
    halves, out = [tmp_path / "top.csv", tmp_path / "rest.csv"], tmp_path / "out.csv"
    for day, by in enumerate([1.5, -0.5]):
        rows = shifted(800, by, day).sort("score", descending=True).with_row_index("id", 800 * day)
        for path, half in zip(halves, rows.iter_slices(400), strict=True):
            half.write_csv(path)
        shelflife("predict", flagging, *halves, "--id", "id", "--store", tmp_path / "s.db", "--output", out)
        flagged = pl.read_csv(out).filter(label="fraud")
        assert 70 < len(flagged) <= 80 and flagged["id"].max() < 800 * day + 100


def test_a_long_run_is_judged_by_a_sample(flagging, store, monkeypatch):
    monkeypatch.setattr("shelflife.service.health._MOST_COUNTED", 500)
    with serving(flagging, store) as client:
        flags = flags_of(Decider(client.registry), payments(2000, seed=2).sort("score"), "a")
        flagged = client.status()["flagged"]
        assert flagged["rows"] == 2000 and flagged["share"] == pytest.approx(flags.mean(), abs=0.01)


def test_a_record_says_which_threshold_its_row_met(flagging, tmp_path):
    with serving(flagging, tmp_path / "store.db") as client:
        client.decide(
            [{"id": side, "features": {"score": score}} for side, score in (("above", 4), ("below", 0))]
        )
        for side in ("above", "below"):
            record = look_up(client.registry.database, side)
            assert f'for "fraud", and this row was {side} it.' in record_text(
                record, client.registry.model_of(1)
            )
            assert "threshold was" in record_text(record) and "a lot" not in record_text(record)


def test_a_catch_limit_is_not_judged_on_a_few_labels(limited, tmp_path):
    with serving(limited, tmp_path / "store.db") as client:
        client.feed(payments(60, seed=1), "a")
        assert client.status()["limits"][0]["too_early"]
        client.feed(payments(440, seed=2), "b")
        assert not client.status()["limits"][0]["too_early"]
