"""One row gets one answer from every learner, however untidy it is and whichever way it comes."""

import csv
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from shelflife import AdaptiveClassifier, InputError, UnseenCategoryWarning, load, save
from shelflife.service.retraining.attempt import retrain
from tests.service.helpers import serving
from tests.streams import bookings

CODES = ["package", "zip", "member", "line", "shift"]
LEARNERS = {
    **{name: name for name in ("auto", "boost", "logistic", "fuzzy", "svm")},
    "scores": LinearSVC(),
    "pipeline": make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), CODES), (SimpleImputer(), ["size"])),
        LogisticRegression(solver="newton-cholesky"),
    ),
    "xgboost": XGBClassifier(n_estimators=5, enable_categorical=True),
    "lightgbm": LGBMClassifier(n_estimators=5, min_data_per_group=5),
    "catboost": CatBoostClassifier(iterations=5, cat_features=CODES),
}
CLEAN = {
    "package": "BGA",
    "zip": "01010",
    "member": True,
    "line": 101,
    "shift": "2024-01-01",
    "size": 1234.5,
    "opened": "2024-03-25",
}
SAME = [
    {"package": " bga"},
    {"package": "ＢＧＡ\xa0"},  # noqa: RUF001
    {"zip": 1010},
    {"zip": "1010.0"},
    {"member": "True"},
    {"member": 1},
    {"line": "101.0"},
    {"line": 101.0},
    {"shift": "2024-01-01T00:00:00"},
    {"size": " 1234.50"},
    {"size": "1,234.5"},
    {"opened": "25 Mar 2024"},
    {"opened": "2024-03-25T01:00:00+01:00"},
]
MISSING = [{"size": None, "package": None}, {"size": " ", "package": ""}, {"size": "#N/A", "package": "?"}]


def history(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "package": rng.choice(["BGA", "QFN", None], rows),
            "zip": rng.choice(["01010", "94110"], rows),
            "member": rng.random(rows) < 0.5,
            "line": rng.choice([101, 202], rows),
            "shift": rng.choice([date(2024, 1, 1), date(2024, 1, 2)], rows),
            "size": rng.normal(1200, 50, rows),
            "opened": pd.Timestamp("2024-03-01") + rng.integers(50, size=rows) * timedelta(1),
        }
    )
    like_clean = (X[CODES] == ["BGA", "01010", True, 101, date(2024, 1, 1)]).sum(axis=1)
    return X, np.where(like_clean + (X["size"] - 1200) / 50 + rng.normal(size=rows) / 3 > 2.5, "bad", "good")


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.usefixtures("without_quarantine", "few_blocks")
def test_python_the_command_and_http_agree(name, tmp_path, shelflife):
    model = AdaptiveClassifier(LEARNERS[name], categorical=["line", "shift"], n_jobs=1).fit(*history(400, 0))
    save(model, path := tmp_path / "m.shelf")
    trusted = []
    try:
        load(path)
    except InputError as refusal:
        trusted = str(refusal).split("trusted=", 1)[1].split("'")[1::2]

    def by_command(row):
        with (tmp_path / "row.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([row, row.values()])
        status, output, notes = shelflife(
            "predict", path, tmp_path / "row.csv", *(f"--trust={own}" for own in trusted)
        )
        assert status == 0, notes
        return pl.read_csv(output.encode())["probability_bad"][0]

    def answers(row):
        frames = pd.DataFrame([row]), pd.DataFrame([row] * 2), pl.DataFrame([row])
        over_http = client.decide({"features": row})["probabilities"]["bad"]
        return [*(model.predict_proba(frame)[0, 0] for frame in frames), over_http, by_command(row)]

    with serving(path, tmp_path / "store.db", trusted=trusted) as client:
        for changes in ([{}, *SAME], MISSING):
            found = [answers(CLEAN | change) for change in changes]
            for change, own in zip(changes, found, strict=True):
                assert own == pytest.approx([found[0][0]] * 5, abs=1e-6), change
        with pytest.warns(UnseenCategoryWarning, match="1 of 1 rows .*'package'"):
            assert np.ptp(answers(CLEAN | {"package": "SOT"})) < 1e-6

        X, y = history(400, 1)
        rows = (
            X.astype({"shift": str, "opened": str}).astype(object).where(X.notna(), None).to_dict("records")
        )
        client.decide([{"id": at, "features": row} for at, row in enumerate(rows)])
        client.label([{"id": at, "label": "good" if label == "bad" else "bad"} for at, label in enumerate(y)])
        run = retrain(client.registry, n_jobs=1)
        assert run.state == "switched", run.message
        assert client.decide({"features": CLEAN})["label"] == "good"


def test_columns_derived_from_the_time_and_the_estimate_agree_too(tmp_path, shelflife):
    X, y = bookings(1500)
    model = AdaptiveClassifier(n_jobs=1).fit(X[:1200], y[:1200], time="visit")
    save(model, path := tmp_path / "m.shelf")
    rows = X[1200:].with_columns(visit=pl.when(pl.int_range(300) > 0).then("visit"))
    rows.write_csv(tmp_path / "rows.csv")
    with pytest.warns(UserWarning, match="1 of 300 rows have no time"):
        expected, estimate = model.predict_proba(rows)[:, 1], model.estimate(rows)

    _, output, notes = shelflife("predict", path, tmp_path / "rows.csv")
    assert pl.read_csv(output.encode())["probability_missed"].to_numpy() == pytest.approx(expected)
    assert "1 of 300 rows have no time" in notes
    assert f"Expect an error rate of {100 * estimate.loss:#.3g}%" in notes and "cannot see" in notes

    with serving(path, tmp_path / "store.db") as client:
        cases = [
            {"id": at, "features": row}
            for at, row in enumerate(rows.cast({pl.Datetime: pl.String}).to_dicts())
        ]
        assert [own["probabilities"]["missed"] for own in client.decide(cases)] == pytest.approx(expected)
        assert client.status()["estimate"]["loss"] == pytest.approx(estimate.loss)
        assert "Estimated error rate" in client.get("/").text
        assert 'shelflife_estimated_loss{bound="high"}' in client.get("/metrics").text
        client.label([{"id": at, "label": label} for at, label in enumerate(y[1200:])])
        assert client.status()["estimate"] is None
