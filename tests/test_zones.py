"""A model sees the local clock, however the times reach it."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from shelflife import AdaptiveClassifier, evaluate, load, read_table, save
from shelflife.cells.options import ReadOptions
from shelflife.data.column import Column
from shelflife.data.schema import Records, Schema
from shelflife.files.reader import stream_table
from shelflife.rule_models import export_rules
from tests.service.helpers import serving

pytestmark = pytest.mark.usefixtures("few_blocks")

RANDOM = np.random.default_rng(0)
INSTANTS = pd.Series(pd.date_range("2024-02-01", periods=3000, freq="47min", tz="UTC"))
BERLIN = INSTANTS.dt.tz_convert("Europe/Berlin")
Y = (RANDOM.random(3000) < np.where(BERLIN.dt.hour < 3, 0.9, 0.03)).astype(int)
SIZE = RANDOM.normal(size=3000)
WINTER, BOTH = 1500, 2400  # rows before the clocks change, and with some after it
FORMS = {
    "plain": BERLIN.dt.tz_localize(None),
    "named": BERLIN,
    "arrow": BERLIN.astype("timestamp[us, tz=Europe/Berlin][pyarrow]"),
    "dateutil": BERLIN.dt.tz_convert("dateutil/Europe/Berlin"),
    "text": BERLIN.astype(str),
    "objects": pd.Series([datetime.fromisoformat(str(moment)) for moment in BERLIN], dtype=object),
}


def table(form):
    return pd.DataFrame({"at": FORMS[form], "size": SIZE})


@cache
def fitted(form, rows, learner="logistic"):
    return AdaptiveClassifier(learner).fit(table(form)[:rows], Y[:rows], time="at")


def hours(model, rows):
    features = model.model_.inputs(rows).features
    return features.values[:, features.schema.names.index("hour")]


def assert_local(model, rows):
    assert hours(model, rows) == pytest.approx(BERLIN.dt.hour + BERLIN.dt.minute / 60)


@pytest.mark.parametrize(
    ("form", "rows"),
    [("plain", WINTER), ("named", WINTER), ("text", WINTER), ("text", BOTH), ("objects", BOTH)],
)
def test_the_hour_is_local_in_every_form(form, rows, tmp_path):
    save(fitted(form, rows), tmp_path / "m.shelf")
    model = load(tmp_path / "m.shelf")
    for other in FORMS:
        assert_local(model, table(other))
    assert_local(model, table("named").set_index("at"))
    assert_local(model, pl.from_pandas(table("named")))
    assert_local(model, Records(table("text").to_dict("records")))
    table("named").to_csv(tmp_path / "new.csv", index=False)
    table("named").to_parquet(tmp_path / "new.parquet")
    for path in tmp_path.glob("new.*"):
        assert_local(model, read_table(path))
        batches = stream_table(
            path, ReadOptions(), model.model_.needed, time=model.model_.recipe.derived_from
        )
        assert_local(model, pl.concat(batches))


@pytest.mark.parametrize("form", ["named", "text"])
def test_a_model_that_knows_its_place_converts_other_clocks(form):
    milliseconds = INSTANTS.dt.as_unit("ms").astype("int64")
    for times in (INSTANTS, INSTANTS.dt.tz_convert("Europe/London").astype(str), milliseconds):
        assert_local(fitted(form, BOTH), rows := table(form).assign(at=times))
        assert_local(fitted(form, BOTH), Records(rows.to_dict("records")))


@pytest.mark.parametrize(
    ("zone", "expected"),
    [(None, [12, 12, 12]), ("UTC", [12, 10, 17]), ("Etc/GMT-1", [13, 12, 18]), ("Asia/Tokyo", [21, 19, 26])],
)
def test_several_places_read_alike_one_by_one_and_together(zone, expected):
    column = Column("at", "date", zone=zone)
    cells = [f"1970-01-01T12:00{offset}" for offset in ("Z", "+02:00", "-0500")]
    for given in (cells, pl.Series(cells), pd.Series(map(datetime.fromisoformat, cells), dtype=object)):
        assert column.encode(given)[0] * 24 == pytest.approx(expected)
        assert column.encode(column.series(given))[0] * 24 == pytest.approx(expected)


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Adelaide", "Asia/Kolkata", "Asia/Tokyo"])
def test_files_keep_their_instants_and_their_clock(zone, tmp_path):
    local = INSTANTS.dt.tz_convert(zone)
    pd.DataFrame({"at": local[:WINTER]}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"at": local[WINTER:]}).to_csv(tmp_path / "2.csv", index=False)
    times = read_table(sorted(tmp_path.iterdir()))["at"]
    assert times.dt.epoch("s").to_list() == [moment.timestamp() for moment in INSTANTS]
    assert times.dt.hour().to_list() == local.dt.hour.tolist()


def test_an_offset_that_polars_cannot_name_keeps_its_clock(tmp_path):
    india = INSTANTS.dt.tz_convert(timezone(timedelta(hours=5.5)))
    pd.DataFrame({"at": india}).to_parquet(path := tmp_path / "a.parquet")
    (batch,) = stream_table(path, ReadOptions(), Schema((Column("at", "date", zone=None),)))
    assert batch["at"].to_list() == india.dt.tz_localize(None).tolist()


def test_seconds_since_1970_are_in_utc():
    rows = table("named").assign(at=INSTANTS.dt.as_unit("s").astype("int64"))
    model = AdaptiveClassifier("logistic").fit(rows, Y, time="at")
    assert np.array_equal(model.predict_proba(rows), model.predict_proba(table("text")))


def test_a_distance_between_two_zones_is_the_time_that_passed():
    days = RANDOM.integers(1, 4, 3000)
    rows = table("named").assign(opened=(INSTANTS - pd.to_timedelta(days, "D")).dt.tz_convert("Asia/Tokyo"))
    features = AdaptiveClassifier("logistic").fit(rows, Y, time="at").model_.inputs(rows[:WINTER]).features
    assert features.values[:, features.schema.names.index("opened")] == pytest.approx(days[:WINTER])


def test_a_pipeline_of_the_users_gets_its_own_zone_back():
    hour = FunctionTransformer(lambda rows: rows["at"].dt.hour.to_frame())
    model = AdaptiveClassifier(make_pipeline(hour, DecisionTreeClassifier(max_depth=1))).fit(
        table("named"), Y
    )
    for form in FORMS:
        assert np.array_equal(model.predict(table(form)), BERLIN.dt.hour < 3)


def test_the_service_decides_and_retrains_on_the_clock(tmp_path):
    model, rows = fitted("plain", WINTER), table("text")[WINTER:].to_dict("records")
    save(model, tmp_path / "m.shelf")
    with serving(tmp_path / "m.shelf", tmp_path / "s.db") as client:
        replies = client.decide([{"id": str(at), "features": row} for at, row in enumerate(rows[:900])])
        assert [reply["label"] for reply in replies] == model.predict(table("plain")[WINTER:BOTH]).tolist()


@pytest.mark.parametrize(("trained", "later"), [("plain", "text"), ("named", "plain"), ("text", "named")])
def test_an_update_and_an_evaluation_stay_on_the_clock(trained, later):
    model = AdaptiveClassifier("logistic").fit(table(trained)[:WINTER], Y[:WINTER], time="at")
    assert "was trained on" not in str(evaluate(table(later)[WINTER:], Y[WINTER:], model=model).notes)
    model.update(table(later), Y)
    assert model.data_.end == FORMS["plain"].iloc[-1]
    assert_local(model, table(later))
    assert model.score(table(later), Y) > 0.93


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M:%S%z", "%Y-%m-%dT%H:%M%z", "%Y-%m-%dT%H:%M:%S.%f-03:00"]
)
def test_sql_reads_the_clock_of_the_text_and_says_which(spelling):
    model = fitted("named", WINTER, "fuzzy")
    query = export_rules(model, "sql").rstrip().rstrip(";")
    assert "Give dates in 'Europe/Berlin' time" in query
    with closing(sqlite3.connect(":memory:")) as database:
        table("named").assign(at=BERLIN.dt.strftime(spelling)).to_sql("rows", database, index=False)
        decisions = [row[0] for row in database.execute(f"SELECT decision FROM ({query})")]
    assert decisions == model.predict(table("named")).tolist()
