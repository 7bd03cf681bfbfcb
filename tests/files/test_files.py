"""Workbooks, JSON Lines, Parquet, gzip, standard input and several files at once."""

import gzip
import io
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from shelflife import read_table

TABLE = [["x", "label"], [1, "a"], [2, "b"]]
ROWS = [(1, "a"), (2, "b")]


def test_workbook_values_are_exact(workbook):
    rows = [
        (1e-12, datetime(2024, 1, 2, 3, 4, 5), "007", 1.234, "1,5", time(0, 2)),
        (0.1234567890123456, datetime(2024, 1, 3), "12", 2.345, "7.110", time(1, 0)),
    ]
    table = read_table(workbook(data=[list("abcdef"), *rows]))
    assert table.rows() == [(*rows[0][:4], 1.5, 120), (*rows[1][:4], 7110, 3600)]


def test_workbook_rows_are_numbered_as_on_screen(workbook, refusal):
    path = workbook(
        data=[[], ["Title"], [], [None, "x", "label"], [None, 1, "a"], [None, 2, "b"], [None, "x1"]]
    )
    assert "row 7, column 'x': 'x1'" in refusal(path, label="label")


def test_numbers_stored_as_text_may_be_ambiguous(workbook, refusal):
    assert "decimal=" in refusal(workbook(data=[["x", "y"], ["7.110", 1.5]]))


def test_the_sheet_with_the_wanted_columns_is_read(workbook):
    path = workbook(notes=[["Who", "When"], ["we", "today"]], empty=[], data=TABLE)
    assert read_table(path, label="label").rows() == ROWS


def test_several_fitting_sheets_need_a_choice(workbook, refusal):
    path = workbook(Jan=TABLE[:2], Feb=TABLE)
    assert "'Jan', 'Feb'. Choose one with sheet=" in refusal(path, label="label")
    assert read_table(path, sheet="feb").rows() == read_table(path, sheet="2").rows() == ROWS
    assert "Did you mean 'Feb'" in refusal(path, sheet="Febr")


def test_json_keys_may_come_late_and_in_any_order(save):
    text = '{"x": 1, "y": true}\n' * 300 + '\n{"late": 1.234, "y": null, "x": "2"}\n{"x": NaN}\n'
    assert read_table(save(text, "a.jsonl")).tail(3).rows() == [
        (1, True, None),
        (2, None, 1.234),
        (None,) * 3,
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"x": 1}\n\n{"x": 2,}\n', "row 3"),
        ('{"x": 1}\n[1]\n', "row 2"),
        ('{"x": 1} {"x": 2}\n', "row 1"),
        ('{"x": 1}\n{"x": [1]}\n', "row 2, column 'x' holds a list"),
        ('{"x": ' + "[" * 100_000, "row 1"),
        ('[{"x": 1}]', "JSON array"),
    ],
    ids=range(6),
)
def test_json_faults_are_named(save, refusal, text, expected):
    assert expected in refusal(save(text, "a.json"))


def test_half_an_emoji_in_json_is_survived(save):
    assert read_table(save('{"x": "a\\ud83d"}\n')).item() == "a?"


def test_parquet_types(tmp_path, refusal):
    frame = pl.DataFrame(
        {
            "small": pl.Series([1.5, float("nan")], dtype=pl.Float32),
            "day": [date(2024, 1, 2), None],
            "zoned": pl.Series([datetime(2024, 1, 2, 1)] * 2).dt.replace_time_zone("Europe/Berlin"),
            "money": [Decimal("1.25"), None],
            "code": pl.Series(["1", "2"], dtype=pl.Categorical),
            "label": [1.0, 0.0],
            "list": [[1], [2]],
        }
    )
    frame.write_parquet(path := tmp_path / "named [wrongly].csv")
    table = read_table(path, label="label", ignore="list")
    assert table.row(0) == (1.5, datetime(2024, 1, 2), datetime(2024, 1, 2, tzinfo=UTC), 1.25, "1", 1)
    assert (table["small"].dtype, table["small"][1], table["label"].dtype) == (pl.Float32, None, pl.Int64)
    assert "'list'" in refusal(path)


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet", "excel"])
def test_every_format_reads_gzipped_from_standard_input(monkeypatch, save, refusal, kind):
    getattr(pl.DataFrame(ROWS, TABLE[0], orient="row"), f"write_{kind}")(buffer := io.BytesIO())
    packed = gzip.compress(buffer.getvalue())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert read_table("-", label="label").rows() == ROWS
    assert "cut-off" in refusal(save(packed[:-9]))
    if kind in ("parquet", "excel"):
        assert "cut-off" in refusal(save(buffer.getvalue()[:-30]))


def test_a_glob_is_one_table_in_natural_order(save, tmp_path):
    save("Label,DAY\nc,13/02/2024\n", "part10.csv")
    save("day,label\n02/02/2024,b\n", "part2.csv")
    save("day,label\n", "part3.csv")
    save("day,label\n01/02/2024,a\n", "part1.csv")
    table = read_table(tmp_path / "part*.csv", label="label", time="day")
    assert table.rows() == [(datetime(2024, 2, day), label) for day, label in ((1, "a"), (2, "b"), (13, "c"))]


def test_files_in_different_dialects_are_each_read_in_their_own(save):
    paths = [
        save("x,y,z,label\n7.110,1.5,,1\n", "a.csv"),
        save("x;y;z;label\n7.110;1,5;2024-01-31;0\n", "b.csv"),
    ]
    assert read_table(paths, label="label").rows() == [
        (7.11, 1.5, None, 1),
        (7110, 1.5, datetime(2024, 1, 31), 0),
    ]


def test_files_that_disagree_are_refused(save, refusal):
    first = save("x,y\n1,2\n3,4\n", "a.csv")
    assert "b.csv has no column 'y'" in refusal([first, save("x,z\n1,2\n", "b.csv")])
    assert "b.csv has 'z'" in refusal([first, save("x,y,z\n1,2,3\n", "b.csv")])
    assert "b.csv, row 2" in refusal([first, save("x,y\n1,two\n", "b.csv")])
    assert "text in" in refusal([first, save("x;y\n1;two\n", "b.csv")])
    assert "twice" in refusal([first, first])


def test_what_is_not_a_file_is_refused(tmp_path, refusal):
    assert "no file" in refusal(tmp_path / "*.csv")
    assert "folder" in refusal(tmp_path)
    assert "file name" in refusal(pl.DataFrame())
