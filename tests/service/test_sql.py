"""Exported SQL against `predict`, in three databases."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest

from shelflife import AdaptiveClassifier
from shelflife.rule_models import export_rules
from tests.streams import bookings, few_blocks

PRICINGS = {
    "costs": ({"costs": {"missed": 3}}, {"amounts": "age"}),
    "limit": ({"catch_at_least": {"missed": 0.9}}, {}),
    "classes": ({}, {}),
    "thinned": ({"max_rows": 1000}, {}),
}
TYPES = (
    "visit TIMESTAMP, booked TIMESTAMP, age INT, ward FLOAT8, insured BOOLEAN, town TEXT, fee NUMERIC(9, 2)"
)


def visits(rows, with_third_class):
    (X, y), rng = bookings(rows), np.random.default_rng(1)
    X = X.with_columns(
        ward=pl.Series(rng.choice([1.0, 2.0, 3.0, np.nan], rows), nan_to_null=True),
        insured=rng.random(rows) < 0.5,
        town=rng.choice(["Leeds", "O'Fallon", "York"], rows),
        fee=pl.Series(rng.choice([-999, np.nan, *rng.normal(50, 5, 40).round(2)], rows), nan_to_null=True),
    )
    y = np.where(((X["ward"] == 2) & X["insured"]).fill_null(False), "missed", y)
    return X, np.where(
        (X["town"] == "O'Fallon") & (X["age"] > 50), "moved" if with_third_class else "missed", y
    )


@pytest.fixture(
    scope="module", params=[(name, own) for name in ("fuzzy", "logistic") for own in PRICINGS], ids="-".join
)
def case(request):
    estimator, pricing = request.param
    (settings, roles), (X, y) = PRICINGS[pricing], visits(1900, pricing == "classes")
    model = AdaptiveClassifier(estimator, categorical=["ward"], n_jobs=1, **settings)
    new = X[1700:].with_columns(
        town=pl.when(pl.int_range(200) % 3 == 0).then(pl.col("town").str.to_uppercase()).otherwise("town"),
        visit=pl.when(pl.int_range(200) % 40 > 0).then("visit"),
    )
    with few_blocks():
        return model.fit(X[:1700], y[:1700], time="visit", **roles), new


@pytest.fixture(params=["sqlite", "postgresql", "duckdb"])
def database(request):
    if request.param == "postgresql":
        connection = psycopg.connect(request.getfixturevalue("postgres").new_database())
    else:
        connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")
    with closing(connection):
        yield connection.cursor(), "%s" if request.param == "postgresql" else "?"


@pytest.mark.filterwarnings("ignore::shelflife.MissingTimeWarning")
def test_decision_score_and_reason_are_those_of_the_model(case, database):
    (model, rows), (cursor, place) = case, database
    cursor.execute(f"CREATE TABLE visits ({TYPES}, place INTEGER)")
    cells = rows.cast({pl.Datetime: pl.String}).with_columns(place=pl.int_range(200)).rows()
    places = ", ".join([f"({', '.join([place] * 8)})"] * len(cells))  # DuckDB is slow row by row
    cursor.execute(f"INSERT INTO visits VALUES {places}", [cell for row in cells for cell in row])
    found = sorted(cursor.execute(export_rules(model, "sql", "visits")).fetchall(), key=lambda row: row[7])
    assert [own[0] for own in cursor.description[8:]] == ["score", "reason", "decision"]
    scores, reasons, decisions = zip(*(row[8:] for row in found), strict=True)

    assert list(decisions) == model.predict(rows).tolist()
    watched = model.data_.watched
    codes = np.searchsorted(model.classes_, watched * 200 if len(watched) == 1 else decisions)
    assert np.array(scores, float) == pytest.approx(
        model.predict_proba(rows)[np.arange(200), codes], abs=1e-6
    )
    expected = [own[0].text if own else None for own in model.explain(rows, top=1)]
    if model.model_.rules:
        assert list(reasons) == expected
    else:
        assert (
            np.mean([ours.split()[0] == own.split()[0] for ours, own in zip(reasons, expected, strict=True)])
            > 0.95
        )
