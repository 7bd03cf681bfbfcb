import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from shelflife import AdaptiveClassifier, MissingTimeWarning
from shelflife.data.derived import measured
from shelflife.rule_models import export_rules, with_rules
from tests.streams import bookings, few_blocks

pytestmark = pytest.mark.usefixtures("few_blocks")

X, Y = bookings(4000)


def fitted(estimator, rows=3000, X=X):
    return AdaptiveClassifier(estimator).fit(X[:rows], Y[:rows], time="visit")


@pytest.fixture(scope="module")
def rules():
    with few_blocks():
        return fitted("fuzzy")


def test_hour_weekday_and_month_are_the_calendars():
    moments = [
        datetime(1900, 1, 1) + timedelta(minutes=int(n))
        for n in np.random.default_rng(0).integers(1e8, size=500)
    ]
    days = np.array([(own - datetime(1970, 1, 1)) / timedelta(1) for own in moments])
    assert measured("hour", days, days) == pytest.approx([own.hour + own.minute / 60 for own in moments])
    assert measured("weekday", days, days).tolist() == [own.weekday() for own in moments]
    assert measured("month", days, days).tolist() == [own.month - 1 for own in moments]


@pytest.mark.parametrize("name", ["auto", "boost", "logistic", "fuzzy", "svm"])
def test_built_in_learners_see_distances_and_cycles(name):
    model = fitted(name, 1500)
    assert model.data_.derived == {"booked": "days earlier", "hour": "hour", "weekday": "weekday"}
    assert model.score(X[3000:], Y[3000:]) > 0.8


def test_an_estimator_of_the_users_gets_only_their_columns():
    model = fitted(HistGradientBoostingClassifier(max_iter=3), 600)
    assert model.data_.derived == {}
    assert model.model_.members[0].estimator.n_features_in_ == 2


def test_a_cycle_is_offered_only_if_it_came_round_and_the_label_follows_it():
    assert "weekday" not in fitted("logistic", 200).data_.derived
    shuffled = AdaptiveClassifier("logistic").fit(X, np.random.default_rng(0).permutation(Y), time="visit")
    assert shuffled.data_.derived == {"booked": "days earlier"}


def test_a_row_without_a_time_gets_missing_values_and_a_warning(rules):
    with pytest.warns(MissingTimeWarning, match="5 of 5 rows have no time in 'visit'"):
        absent = rules.predict_proba(X[:5].drop("visit"))
    with pytest.warns(MissingTimeWarning):
        empty = rules.predict_proba(X[:5].with_columns(visit=None))
    assert np.array_equal(absent, empty)


def test_the_time_may_be_an_index_or_come_in_parts():
    frame = pd.DataFrame(X.to_dict(as_series=False))
    indexed = AdaptiveClassifier("logistic").fit(frame.set_index("visit")[:3000], Y[:3000])
    assert np.array_equal(indexed.predict(frame.set_index("visit")), fitted("logistic").predict(X))
    parts = {name: getattr(frame["visit"].dt, name) for name in ("year", "month", "day", "hour")}
    split = frame.drop(columns="visit").assign(**parts)
    model = AdaptiveClassifier("logistic").fit(split[:3000], Y[:3000], time=list(parts))
    assert model.score(split[3000:], Y[3000:]) > 0.8


def test_rules_read_as_people_speak_and_can_be_read_back(rules):
    text = export_rules(rules)
    assert "days earlier" in text and "at night" in text and "Sunday" in text
    assert np.array_equal(with_rules(rules, text).predict(X), rules.predict(X))


@pytest.mark.filterwarnings("ignore::shelflife.MissingTimeWarning")
def test_exports_work_out_the_same_columns(rules, tmp_path):
    rows = X[3000:3400].with_columns(visit=pl.when(pl.int_range(400) % 50 > 0).then("visit"))
    expected = rules.predict(rows).tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE rows (visit, booked, age)")
        database.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows.cast({pl.Datetime: pl.String}).rows())
        found = database.execute(f"SELECT decision FROM ({export_rules(rules, 'sql').rstrip().rstrip(';')})")
        assert [row[0] for row in found] == expected
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    days = rows.select((pl.col("visit", "booked").dt.epoch("s") / 86400).cast(pl.String)).fill_null(
        "SHELFLIFE_MISSING"
    )
    (tmp_path / "rules.h").write_text(header := export_rules(rules, "c"))
    ages = [f", .in_age = {age}" * ("double in_age" in header) for age in rows["age"]]
    records = [
        f"{{.in_visit = {a}, .in_booked = {b}{age}}}" for (a, b), age in zip(days.rows(), ages, strict=True)
    ]
    (tmp_path / "main.c").write_text(f"""#include "rules.h"
        #include <stdio.h>
        int main(void) {{
            const shelflife_row rows[] = {{{", ".join(records)}}};
            for (int at = 0; at < 400; at++) puts(shelflife_label(shelflife_decide(rows + at, 0)));
        }}""")
    subprocess.run(["cc", "-std=c99", "-Wall", "-Werror", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"], text=True).split() == expected
