"""Parquet columns of the types that pandas and pyarrow write."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shelflife import read_table
from shelflife.cells.options import ReadOptions
from shelflife.data.schema import Column, Schema
from shelflife.files.reader import stream_table

MOMENT, ID = datetime(2024, 1, 2, 3, tzinfo=UTC), UUID(int=7**45)
ZONED = pa.timestamp("us", "+05:30")
READ = {
    **{
        zone: (pa.array([MOMENT]).cast(pa.timestamp("ms", zone)), MOMENT)
        for zone in ("+05:30", "-03:00", "+0545", "Z", "Asia/Tokyo", "dateutil/Europe/Oslo")
    },
    "dictionary of times": (pa.array([MOMENT], ZONED).dictionary_encode(), MOMENT),
    "dictionary of numbers": (pa.array([1.5]).dictionary_encode(), 1.5),
    "dictionary of text": (pa.array(["a"]).dictionary_encode(), "a"),
    "json": (pa.array(['{"a": 1}'], pa.json_()), '{"a": 1}'),
    "uuid": (pa.array([ID.bytes], pa.uuid()), str(ID)),
    "bool8": (pa.array([2], pa.int8()).cast(pa.bool8()), True),
    "float16": (pa.array(np.array([1.5], np.float16)), 1.5),
    "null": (pa.nulls(1), None),
    "decimal32": (pa.array([Decimal("1.5")], pa.decimal32(5, 2)), 1.5),
    "decimal256": (pa.array([Decimal("1.5")], pa.decimal256(20, 2)), 1.5),
    "date64": (pa.array([date(2024, 1, 2)], pa.date64()), datetime(2024, 1, 2)),
    "time32": (pa.array([time(1)], pa.time32("s")), 3600),
    "duration": (pa.array([5], pa.duration("s")), 5),
    "string view": (pa.array(["a"], pa.string_view()), "a"),
    "uint64": (pa.array([2**63], pa.uint64()), 2**63),
}
REFUSED = {
    "interval": pa.array(pd.interval_range(0, 1).array),
    "interval of times": pa.array(pd.interval_range(pd.Timestamp("2024-01-01T00:00+05:30"), periods=1).array),
    "list of times": pa.array([[MOMENT]], pa.list_(ZONED)),
    "list view": pa.array([[1]], pa.list_view(pa.int8())),
    "large list view": pa.array([[1]], pa.large_list_view(pa.int8())),
    "map": pa.array([[("a", MOMENT)]], pa.map_(pa.string(), ZONED)),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2))),
    "unknown extension": pa.ExtensionArray.from_storage(
        pa.opaque(pa.int8(), "a", "b"), pa.array([1], "int8")
    ),
    "bytes": pa.array([b"a" * 16], pa.binary(16)),
    "long decimal": pa.array([Decimal("1.5")], pa.decimal256(50, 2)),
}


@pytest.fixture
def parquet(tmp_path, capfd):
    """A file with this column as x. Whatever is done with it, nothing may be printed."""

    def parquet(column):
        pq.write_table(pa.table({"x": column, "n": range(len(column))}), tmp_path / "table.parquet")
        return tmp_path / "table.parquet"

    yield parquet
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", READ)
def test_a_type_with_a_clear_meaning_is_read(parquet, kind):
    column, expected = READ[kind]
    path = parquet(pa.concat_arrays([column, pa.nulls(1, column.type)]))
    assert read_table(path)["x"].to_list() == [expected, None]
    for role in ("label", "categorical"):
        assert read_table(path, **{role: "x"})["x"].count() == (expected is not None)
    assert next(stream_table(path, ReadOptions(), Schema((Column("n", "number"),)), keep=["x"])).height == 2


@pytest.mark.parametrize("kind", REFUSED)
def test_another_type_is_named_and_harmless_when_left_out(parquet, refusal, kind):
    path = parquet(REFUSED[kind])
    assert "column 'x' holds" in refusal(path)
    assert read_table(path, ignore="x").rows() == [(0,)]


@pytest.mark.filterwarnings("ignore:.*(BDay|B\\]):FutureWarning")
@pytest.mark.parametrize(
    "frequency",
    ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "B", "D", "h", "15min", "s", "ms", "us", "ns"],
)
def test_a_period_is_its_first_moment(parquet, frequency):
    periods = pd.period_range("1969-12-20", periods=15, freq=frequency).insert(0, pd.NaT)
    periods = periods.append(pd.period_range("2024-02-27 10:20", periods=15, freq=frequency))
    path = parquet(pa.array(periods.array))
    expected = pl.Series(periods.start_time.to_numpy()).dt.epoch("ns").to_list()
    assert read_table(path, time="x")["x"].dt.epoch("ns").to_list() == expected


def test_a_frame_from_pandas_streams_in_utc(tmp_path):
    pd.DataFrame({"x": [pd.Timestamp("2024-01-02T08:30+05:30")]}).to_parquet(path := tmp_path / "a.parquet")
    batches = stream_table(path, ReadOptions(), Schema((Column("x", "date"),)))
    assert next(batches).item() == datetime(2024, 1, 2, 3)
