import numpy as np
import polars as pl
import pytest

from shelflife import InputError
from shelflife.cells import known
from shelflife.cells.options import ReadOptions
from shelflife.data.column import Column
from shelflife.data.schema import Schema
from shelflife.files.streaming import stream_table

POOLS = [
    ["1.5", "-0.25", "3", "1e-3", "", "NA", "nan", "?"],
    ["1", "20", ""],
    ["1.234", "2.500"],
    ["1.5", " 2.5 ", "1,234.5"],
    ["", "null"],
]


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize("fault", [None, "1.5%", "many"])
def test_a_wide_file_reads_as_it_does_column_by_column(tmp_path, monkeypatch, decimal, fault):
    rng, names = np.random.default_rng(0), ["^x.*$", *(f"x{at}" for at in range(59))]
    cells = {name: rng.choice(POOLS[at % len(POOLS)], 40).tolist() for at, name in enumerate(names)}
    cells[names[5]][-1] = fault
    (path := tmp_path / "wide.csv").write_text(
        "\n".join(";".join(cell or "" for cell in row) for row in [names, *zip(*cells.values(), strict=True)])
    )
    schema = Schema(tuple(Column(name, "number") for name in names), named=True)

    def outcome():
        try:
            return pl.concat(stream_table(path, ReadOptions(decimal=decimal), schema)).rows()
        except InputError as error:
            return str(error)

    together = outcome()
    monkeypatch.setattr(known, "_WIDE", 1000)
    assert together == outcome()
    assert isinstance(together, str) == bool(fault or decimal == ",")
