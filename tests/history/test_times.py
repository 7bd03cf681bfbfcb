from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, ForwardSplit, InputError, audit, read_table
from tests.history.tables import study_of, table

X, Y = table(1000)
DAYS = X["t"].dt.floor("D")
SECONDS = X["t"].astype("datetime64[s]").astype("int64")


def summary(X, **options):
    data = study_of(X, Y, **options).data
    return data.start, data.end, data.rows


@pytest.mark.parametrize(
    "wrong", ["9999-12-31", "1900-01-01", "0001-01-01", "1970-01-01", "2062-03-01", "2032-03-01"]
)
@pytest.mark.parametrize("rows", [[5], [5, 6, 900]])
def test_a_time_far_from_the_rest_counts_as_missing(wrong, rows):
    study = study_of(
        X.assign(t=X["t"].astype("datetime64[s]").mask(X.index.isin(rows), np.datetime64(wrong))), Y
    )
    assert [(finding.kind, finding.rows) for finding in study.data.findings] == [
        ("impossible_times", len(rows))
    ]
    assert (study.data.end, study.data.rows_without_time) == (X["t"].max(), len(rows))


def test_placeholders_go_however_many_and_a_real_pause_stays():
    many = X["t"].astype("datetime64[s]").mask(X.index % 4 == 1, np.datetime64("9999-12-31"))
    assert summary(X.assign(t=many))[2] == 750
    assert summary(X.assign(t=np.where(X.index % 10 == 1, -999, X.index // 100)))[2] == 900
    assert summary(X.assign(t=X["t"].mask(X.index > 800, X["t"] + timedelta(2000))))[2] == 1000


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (DAYS.dt.strftime("%Y%m%d").astype(int), DAYS),
        (DAYS.dt.strftime("%Y%m%d").astype(float), DAYS),
        (DAYS.dt.strftime("%Y%m%d"), DAYS),
        (DAYS.dt.strftime("%Y%m").astype(int), DAYS.dt.to_period("M").dt.start_time),
        (DAYS.dt.to_period("M"), DAYS.dt.to_period("M").dt.start_time),
        (X["t"].dt.strftime("%Y%m%d%H").astype(int), X["t"].dt.floor("h")),
        (X["t"].dt.strftime("%Y%m%d%H%M").astype(int), X["t"].dt.floor("min")),
        (SECONDS, X["t"]),
        (SECONDS * 1000, X["t"]),
    ],
)
def test_numbers_that_spell_dates_are_dates_in_frames_and_files(cells, expected, tmp_path):
    X.assign(t=cells).to_csv(tmp_path / "t.csv", index=False)
    for frame in (X.assign(t=cells), read_table(tmp_path / "t.csv", time="t")):
        assert summary(frame) == (expected.min(), expected.max(), 1000)


def test_placeholders_among_packed_dates_are_missing():
    packed = DAYS.dt.strftime("%Y%m%d").astype(int)
    assert summary(X.assign(t=packed.mask(X.index == 3, 0).mask(X.index == 4, 99991231))) == (
        DAYS.min(),
        DAYS.max(),
        998,
    )


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("t", 700_000_001 + np.arange(1000)),
        ("order_no", 1_234_567_890 + 977 * np.arange(1000)),
        ("t", 200_001 + np.arange(1000)),
    ],
)
def test_order_numbers_are_no_dates(name, numbers, tmp_path):
    X[["a"]].assign(**{name: numbers}).to_csv(tmp_path / "t.csv", index=False)
    assert summary(read_table(tmp_path / "t.csv", time=name), time=name)[0] == numbers[0]


def test_reading_numbers_as_dates_is_noted_and_a_span_in_units_prevents_it():
    assert "was read as dates" in study_of(X.assign(t=SECONDS), Y).data.notes[0]
    assert summary(X.assign(t=SECONDS), gap="86400 units")[0] == SECONDS[0]


@pytest.mark.parametrize("month", ["%m", "%B", "%b"])
@pytest.mark.parametrize("order", [["year", "month", "day"], ["day", "month", "year"]])
def test_a_date_over_three_columns(month, order, tmp_path):
    parts = X.drop(columns="t").assign(year=DAYS.dt.year, month=DAYS.dt.strftime(month), day=DAYS.dt.day)[
        ::-1
    ]
    parts.to_csv(tmp_path / "t.csv", index=False)
    for frame in (parts, read_table(tmp_path / "t.csv", time=order)):
        assert summary(frame, time=order) == (DAYS.min(), DAYS.max(), 1000)


def test_folds_may_still_be_given_for_each_part_of_a_date():
    parts = X.drop(columns="t").assign(year=DAYS.dt.year, month=DAYS.dt.month)
    drift = audit(parts, Y, ["year", "month"], "logistic", questions=["drift"], folds=(2, 3)).drift
    assert len(drift.ordered_fold_losses) == 6


def test_two_zones_in_one_column():
    zones = [timezone(timedelta(hours=hours)) for hours in (9, -5)]
    local = [moment.tz_localize("UTC").tz_convert(zones[at % 2]) for at, moment in enumerate(X["t"])]
    assert summary(X.assign(t=pd.Series(local, dtype=object))) == summary(X)
    with pytest.raises(InputError, match="with and without a zone"):
        summary(X.assign(t=pd.Series([datetime(2023, 1, 1), *local[1:]], dtype=object)))


def test_an_ordered_category_keeps_its_order():
    stages = ["pilot", "ramp", "launch", "mature", "decline"]
    stage = np.repeat(stages, 200)[::-1]
    for time in (
        pd.Series(pd.Categorical(stage, stages, ordered=True)),
        pl.Series(stage, dtype=pl.Enum(stages)),
    ):
        assert study_of(X[["a"]], Y, time=time).timeline.rows[0] == 800


@pytest.mark.parametrize("index", [["t"], ["b", "t"]])
def test_dates_in_the_index_are_the_time(index):
    indexed = X.set_index(index)[::-1]
    for time in (None, "t"):
        assert study_of(indexed, Y[::-1], time=time).labels.tolist() == Y.tolist()


def test_indexes_that_disagree_are_refused_and_a_fresh_one_is_not():
    y, model = pd.Series(Y), AdaptiveClassifier("logistic", n_jobs=1)
    for features, labels, roles in [
        (X.sort_values("b"), y, {}),
        (X[1:], y[2:].iloc[[*range(998), 0]], {}),
        (X, y, {"groups": y[::-1]}),
    ]:
        with pytest.raises(InputError, match="different indexes"):
            model.fit(features, labels, time="t", **roles)
    assert model.fit(X[500:], pd.Series(Y[500:]), time="t").score(X, Y) > 0.8


@pytest.mark.parametrize(
    ("step", "zone"), [("MS", None), ("ME", None), ("BMS", None), ("MS", "Europe/Berlin"), ("D", None)]
)
def test_months_are_calendar_months(step, zone):
    times = pd.Series(pd.date_range("2021-01-01", "2023-12-31", freq=step, tz=zone).repeat(3))
    months = (times.dt.year * 12 + times.dt.month).to_numpy()
    for train, test in ForwardSplit(12, horizon="1mo", gap="1mo", window="1y", time=times).split(
        months[:, None]
    ):
        assert (len(set(months[test])), months[test][0] - months[train].max(), len(set(months[train]))) == (
            1,
            2,
            12,
        )
