"""A cell means the same however it arrives."""

from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest

from shelflife import InputError
from shelflife.cells.options import ReadOptions
from shelflife.data.column import Column
from shelflife.data.frames import as_series
from shelflife.data.schema import Features, Schema
from shelflife.data.times import Times
from shelflife.files.streaming import stream_table

DAYS = [datetime(2012, 1, 20), datetime(2012, 1, 2)]


@pytest.mark.parametrize(
    "cells", [[200112, 20112], ["200112", "020112"], pd.Series([200112, 20112]), np.array([200112.0, 20112])]
)
def test_dates_in_digits_keep_the_format_of_training(cells):
    assert Column("t", "date", spelling="%d%m%y").tidy(cells).tolist() == DAYS


@pytest.mark.parametrize(("trained", "asked"), [("%d%m%y", None), (None, "%d%m%y")])
def test_dates_in_digits_keep_their_format_in_a_file(tmp_path, trained, asked):
    (path := tmp_path / "t.csv").write_text("x,t\n1,200112\n2,020112\n")
    column, schema = Column("t", "date", spelling=trained), Schema((Column("x", "number"),))
    (batch,) = stream_table(path, ReadOptions(date_format=asked), schema, time=[column])
    assert column.tidy(batch["t"]).tolist() == DAYS


@pytest.mark.parametrize("number", [1701011200000, 1706688303, 20240131, 20240131120000])
def test_a_time_in_digits_is_the_same_as_text(number):
    assert Column("t", "date").number(str(number)) == Column("t", "date").number(number)


def test_a_time_of_day_is_read_in_a_single_row():
    frame = pd.DataFrame({"start": [time(8, 30), time(9)]})
    assert Schema.infer(frame).encode(frame[:1]).values.tolist() == [[30_600]]


@pytest.mark.parametrize("twin", ["a ", "A"])
def test_columns_with_nearly_one_name_stay_apart(twin, tmp_path):
    features = Features.of(pl.DataFrame({"a": [1.0], twin: [2.0]}))
    assert features.values.tolist() == [[1, 2]]
    with pytest.raises(InputError, match="only 'a' for the two columns"):
        features.schema.encode(pl.DataFrame({"a": [1.0]}))
    (path := tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="only 'a' for the two columns"):
        next(stream_table(path, ReadOptions(), features.schema))


def test_long_identifiers_keep_their_digits_beside_a_missing_one():
    cells = [2**60 + 1, 2**60 + 2, None]
    assert as_series(pd.Series(cells, dtype="Int64")).to_list() == cells


@pytest.mark.parametrize("dtype", ["date32[pyarrow]", "timestamp[ns][pyarrow]", "datetime64[ns]"])
def test_a_date_may_be_missing_in_any_pandas_type(dtype):
    cells = pd.Series([date(2024, 1, 31), None], dtype="datetime64[ns]").astype(dtype)
    assert as_series(cells).to_list() == [datetime(2024, 1, 31), None]


def test_hour_24_ends_a_month():
    parts = pl.DataFrame({"year": 2024, "month": 1, "day": 31, "hour": range(1, 25)})
    assert Times.of(parts, parts.columns).columns[0][-1] == datetime(2024, 2, 1)


def test_a_span_in_units_leaves_an_ordered_category_its_ranks():
    stages = pl.DataFrame({"stage": pl.Series(["pilot", "launch"], dtype=pl.Enum(["pilot", "launch"]))})
    assert Times.of(stages, "stage", as_numbers=True).are_ranks
