from datetime import datetime

import polars as pl
import pytest

from shelflife import InputError
from shelflife.cells.options import ReadOptions
from shelflife.data.column import Column
from shelflife.data.schema import Schema
from shelflife.files.formats import delimited, json_lines, parquet
from shelflife.files.reader import load_table, stream_table

NUMBER, DAY = Column("x", "number"), Column("x", "date")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 100)
    monkeypatch.setattr(json_lines, "BLOCK_SIZE", 100)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 40)


def stream(path, *columns, keep=(), **options):
    return stream_table(path, ReadOptions(**options), Schema(columns), keep)


@pytest.fixture
def read(save):
    def read(column, cells, separator=";", beside="a", **options):
        text = f"X{separator}other\n" + "".join(f'"{cell}"{separator}{beside}\n' for cell in cells)
        values = pl.concat(stream(save(text), column, **options))["x"]
        return column.tidy(values).tolist() if column.kind == "category" else values.to_list()

    return read


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet"])
def test_every_row_comes_in_order_under_the_schema_names(tmp_path, kind):
    ids = [f"{n:03}" for n in range(60)]
    frame = pl.DataFrame({"ID": ids, "unused": "?", " X": [*range(59), 0.5]}, strict=False)
    getattr(frame, f"write_{kind}")(path := tmp_path / "table")
    batches = list(stream(path, NUMBER, keep=["id"]))
    assert len(batches) > 1
    assert pl.concat(batches).to_dict(as_series=False) == {"x": [*range(59), 0.5], "ID": ids}


def test_kept_columns_are_verbatim(save):
    ids = ["NA", " a ", "1.0", "?"]
    path = save("x,id\n" + "".join(f"1,{cell}\n" for cell in ids))
    assert pl.concat(stream(path, NUMBER, keep=["id", "X"])).rows() == [(1, cell) for cell in ids]


def test_the_last_row_settles_the_first_batch(read):
    assert read(Column("x", "number", spelling="."), ["7.110"] * 50 + ["1,5"])[0] == 7110
    dates = read(Column("x", "date", spelling="%d/%m/%Y"), ["01/02/2024"] * 50 + ["01/13/2024"])
    assert dates[0] == datetime(2024, 1, 2)


def test_the_training_spelling_settles_what_the_file_leaves_open(read):
    german, british = Column("x", "number", spelling=","), Column("x", "date", spelling="%d/%m/%Y")
    assert read(german, ["7.110"]) == [7110]
    assert read(german, ["7.110"], separator=",") == read(german, ["7.110"], beside="1.5") == [7.11]
    assert read(british, ["01/02/2024"]) == [datetime(2024, 2, 1)]
    assert read(british, ["01/02/2024"], date_format="%m/%d/%Y") == [datetime(2024, 1, 2)]
    assert read(Column("x", "date", spelling="%Y|%d|%m"), ["2024|01|02"]) == [datetime(2024, 2, 1)]


def test_the_training_spelling_is_not_used_against_the_file(read):
    with pytest.raises(InputError, match="date_format="):
        read(Column("x", "date", spelling="%d/%m/%Y"), ["01/02/2024"], beside="01/31/2024")
    with pytest.raises(InputError, match="date_format="):
        read(Column("x", "date", spelling="%Y-%m-%d"), ["01/02/2024"])
    with pytest.raises(InputError, match="decimal="):
        read(NUMBER, ["7.110"])


def test_a_fault_is_found_before_the_first_batch(save):
    batches = stream(save("x\n" + "1\n" * 200 + "many\n"), NUMBER)
    with pytest.raises(InputError, match="row 202, column 'x': 'many' is not a number"):
        next(batches)


def test_a_slip_in_a_category_is_put_right_only_if_one_category_fits(read):
    column = Column("x", "category", ("Ab", "New York", "a", "aB"))
    assert read(column, ["NEW\xa0YORK", "aB", "ab", "A"]) == ["New York", "aB", "ab", "A"]


def test_categories_are_spelt_as_in_training(read):
    column = Column("x", "category", ("007", "1.5", "3", "NA", "true", "é"))
    cells = ["007", "7", "1,50", "3.0", "NA", "TRUE", "e\u0301", "?", " new "]
    assert read(column, cells) == ["007", "007", "1.5", "3", "NA", "true", "é", None, "new"]


@pytest.mark.parametrize("column", [NUMBER, DAY, Column("x", "category", ("a",)), Column("x", "category")])
def test_a_column_may_be_all_missing(read, column):
    assert read(column, ["", "NA"]) == [None, None]


def test_typed_files_are_held_to_the_schema(tmp_path):
    pl.DataFrame({"x": [3.0], "y": [True]}).write_parquet(path := tmp_path / "a.parquet")
    categories = (Column("x", "category", ("3",)), Column("y", "category", ("true",)))
    assert next(stream(path, *categories)).row(0) == ("3", "true")
    with pytest.raises(InputError, match=r"row 1.*not a date"):
        next(stream(path, DAY))


def test_an_absent_column_is_named(save):
    with pytest.raises(InputError, match=r"no column 'amount'\. Did you mean 'amounts'"):
        next(stream(save("amounts,y\n1,2\n"), Column("amount", "number")))


def test_a_model_trained_on_an_array_takes_columns_by_position(save):
    schema = Schema.infer([[1.0, 2.0]])
    assert next(stream_table(save("b,a\n1,2\n"), ReadOptions(), schema)).to_dicts() == [{"x0": 1, "x1": 2}]
    with pytest.raises(InputError, match="3 columns"):
        next(stream_table(save("a,b,c\n1,2,3\n"), ReadOptions(), schema))


def test_percent_signs_must_agree_with_training(read, save):
    spelling = load_table(save("x,other\n9.1%,a\n7%,b\n"), ReadOptions()).spellings["x"]
    percent = Column("x", "number", spelling=spelling)
    assert read(percent, ["9.1%", "150%"]) == read(percent, ["0.091", "1.5"]) == [0.091, 1.5]
    with pytest.raises(InputError, match=r"row 2.*has no percent sign"):
        read(percent, ["9.1", "7"])
    with pytest.raises(InputError, match=r"row 2.*has a percent sign"):
        read(NUMBER, ["9.1%"])
