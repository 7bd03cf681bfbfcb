"""Public tables that are kept beside the checkout. Polars' own reading of these clean files is the oracle."""

from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from shelflife import read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public tables are not here")


@pytest.mark.parametrize("path", sorted(DATA.glob("*.csv.gz")), ids=lambda path: path.name)
def test_clean_tables(path):
    expected = pl.read_csv(path, infer_schema_length=None)
    table = read_table(path, label="label", time="time" if "time" in expected.columns else None)
    assert table.columns == expected.columns
    for ours, theirs in zip(table, expected, strict=True):
        if ours.name in ("time", "DisbursementDate") and theirs.dtype == pl.String:
            ours = ours.dt.strftime("%Y-%m-%dT%H:%M:%S").str.head(len(theirs[0]))
        assert ours.equals(theirs, check_dtypes=True), ours.name


def test_files_as_published():
    folder = DATA / "as-published"
    bank = read_table(folder / "bank-additional-full.csv", label="y")
    assert (bank.shape, bank["euribor3m"][0], bank["nr.employed"][0]) == ((299, 21), 4.857, 5191)
    room = read_table(folder / "occupancy_datatraining.txt", label="Occupancy", time="date")
    assert room.row(0)[:2] == (datetime(2015, 2, 4, 17, 51), 23.18)
    ozone = read_table(folder / "ozone_eighthr.data", header=False, label="74", time="1")
    assert (ozone["1"][1], ozone["71"][4]) == (datetime(1998, 1, 2), None)
