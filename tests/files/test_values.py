"""How whole columns become numbers, dates, categories and labels."""

from datetime import UTC, datetime

import polars as pl
import pytest

from shelflife import InputError
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import ALWAYS_MISSING
from shelflife.files.reader import load_table

MANY = [f"{n}.5" for n in range(100)]


@pytest.fixture
def load(save):
    """A table whose column x holds these cells, from row 2 on."""

    def load(cells, role=None, separator=";", beside="a", **options):
        text = f"x{separator}other\n" + "".join(f'"{cell}"{separator}"{beside}"\n' for cell in cells)
        return load_table(save(text), ReadOptions(**options), **({role: "x"} if role else {}))

    return load


@pytest.fixture
def column(load):
    return lambda *arguments, **options: load(*arguments, **options).frame["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "7.110"], [1234.5, 7110]),
        (["1,234.5", "7,110"], [1234.5, 7110]),
        (["1\xa0234,5", "12"], [1234.5, 12]),
        (["1'234.5", "1,00,000"], [1234.5, 100_000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["−3", "(4.5)", "6-", "+7"], [-3, -4.5, -6, 7]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["7%", "0", "12.5 %"], [0.07, 0, 0.125]),
        (["(1.5%)", "2.5%", "-3\uff05"], [-0.015, 0.025, -0.03]),
        (["1e-12", " 2 ", "\uff13"], [1e-12, 2, 3]),
        (["1", "NA", "?", "#DIV/0!", "-", "NaN", "null", ""], [1, *[None] * 7]),
        (["41"] * 2000 + ["41.6"], [41] * 2000 + [41.6]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["08:30", "1:00:30 PM", "12:00 am"], [30600, 46830, 0]),
    ],
)
def test_numbers(column, cells, expected):
    assert column(cells) == expected


def test_a_mark_that_could_be_either_needs_settling(column, load):
    cells = ["12", "7.110"]
    with pytest.raises(InputError, match=r"row 3, column 'x': '7.110' could be 7.11 or 7110.*decimal="):
        column(cells)
    assert column(cells, decimal=",") == column(cells, beside="1,5") == [12, 7110]
    assert column(cells, separator=",") == column(cells, beside="1.5") == [12, 7.11]
    assert column(["7,110"], separator=",") == [7110]
    assert load(cells, beside="1,5").spellings == {"x": ",", "other": ","}


@pytest.mark.parametrize(
    ("cells", "spelling"),
    [
        (["1", "2"], None),
        (["1.5", "-2e3", "NA"], None),
        (["7.110", "12"], None),
        (["2024-01-31", "2024-02-01T08:05:00"], None),
        (["1,234.5", "2"], "."),
        (["1,234", "2"], "."),
        (["1,5", "2"], ","),
        (["1.5%", "2%"], ".%"),
        (["0"] * 600 + ["5%"], "%"),
        (["08:30"], "%H:%M:%S"),
        (["2024/01/31"], "%Y/%m/%d"),
    ],
)
def test_a_spelling_is_recorded_only_where_a_program_would_write_otherwise(load, cells, spelling):
    assert load(cells, separator=",").spellings.get("x") == spelling


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*MANY, "about 40"], r"row 102, column 'x': 'about 40' is not a number.*categorical="),
        (["1", "2", "two"], r"row 4.*'two'"),
        (MANY + ["<0.1"] * 300, r"row 102.*'<0.1'.*299 more"),
        ([*MANY, "2,5"], r"row 102.*decimal="),
        ([*MANY, "10³"], r"row 102.*'10³' is not a number"),
        (["$1", "€2"], r"row 3.*unit"),
        ([*MANY, "5%"], r"row 2.*unit"),
        ([f"{cell} kg" for cell in MANY], r"row 2.*unit"),
        (["2024-01-31", "2024-02-01", "2024-02-30"], r"row 4.*'2024-02-30' is not a date"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], r"row 4.*date_format="),
        (["2024-01-31 10:00+01:00", "2024-01-31 11:00"], r"row 3.*no UTC offset"),
    ],
)
def test_faults_are_never_categories(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)
    assert column(cells, "categorical") == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["none", "1", "2 to 4", "more than 4"] * 5,
        ["Y", "N", "0", "0", "T"] * 5,
        ["1", "2", "3", "4"] * 20 + ["5+"] * 4,
        ["007", "12"],
        ["12"] * 2000 + ["007"] + ["12"] * 2,
        ["123456789012345678901234", "123456789012345678901235"],
        ["NA", "EU"],
        ["None", "Mild", "-"],
        ["1.2.3", "1.10.12"],
        ["1 year", "2 years"],
    ],
)
def test_categories_and_codes_stay_text(column, cells):
    assert column(cells) == cells


def test_identifiers_are_tidied_like_other_text(column):
    ids = [f"id-{n}" for n in range(600)]
    assert column([*ids, " a ", "e\u0301", "NA", *ALWAYS_MISSING]) == [*ids, "a", "é", None] + [None] * len(
        ALWAYS_MISSING
    )


def test_a_rare_spelling_of_a_category_joins_the_usual_one(load, column):
    cells = ["New York"] * 10 + ["new york", "New York.", "New\xa0York"]
    table = load(cells)
    assert set(table.frame["x"]) == {"New York"}
    assert "categorical=" in table.notes[0]
    for distinct in (["aB", "Ab"] * 5, ["a"] * 10 + ["A"]):
        assert column(distinct) == distinct


@pytest.mark.parametrize("option", ["separator", "encoding", "date_format"])
def test_an_option_that_is_not_text_is_refused(option):
    with pytest.raises(InputError, match=f"{option}= must be text"):
        ReadOptions(**{option: 5})


def test_missing_text(column):
    assert column(["red", "NA", "?", "#N/A", " "]) == ["red", None, None, None, None]
    assert column(["1e5", "NA", "?", "", "1.0"], "categorical") == ["1e5", "NA", "?", None, "1.0"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31", (2024, 1, 31)),
        ("2024-01-31T08:05:03.25", (2024, 1, 31, 8, 5, 3, 250_000)),
        ("2024-01-31 08:05:03,250", (2024, 1, 31, 8, 5, 3, 250_000)),
        (" 2024/1/31  8:05", (2024, 1, 31, 8, 5)),
        ("31.01.24", (2024, 1, 31)),
        ("1/31/98", (1998, 1, 31)),
        ("1/31/2024, 8:05pm", (2024, 1, 31, 20, 5)),
        ("31-Jan-24", (2024, 1, 31)),
        ("31JAN2024:08:05:03", (2024, 1, 31, 8, 5, 3)),
        ("January 31, 2024", (2024, 1, 31)),
        ("Wednesday, 31 January 2024", (2024, 1, 31)),
        ("1994-02", (1994, 2, 1)),
        ("Feb 1994", (1994, 2, 1)),
        ("2024Q2", (2024, 4, 1)),
        ("2024-W05", (2024, 1, 29)),
        ("20240131", (2024, 1, 31)),
        ("20240131080503", (2024, 1, 31, 8, 5, 3)),
        ("20240131T080503", (2024, 1, 31, 8, 5, 3)),
        ("1706688303", (2024, 1, 31, 8, 5, 3, 0, UTC)),
        ("1706688303.5", (2024, 1, 31, 8, 5, 3, 500_000, UTC)),
        ("1706688303000", (2024, 1, 31, 8, 5, 3, 0, UTC)),
        ("1706688303000000000", (2024, 1, 31, 8, 5, 3, 0, UTC)),
    ],
)
def test_times(column, cell, expected):
    assert column([cell, ""], "time") == [datetime(*expected), None]


@pytest.mark.parametrize("ending", ["Z", " UTC", "+00", " +0000", ".000Z", ".0+00:00"])
def test_ways_to_say_utc(column, ending):
    assert column([f"2024-01-31 08:05:03{ending}"], "time") == [datetime(2024, 1, 31, 8, 5, 3, tzinfo=UTC)]


def test_offsets_decide_the_order(column):
    summer, winter = column(["2024-10-27T02:30+02:00", "2024-10-27T02:15+01:00"], "time")
    assert summer.astimezone(UTC) == datetime(2024, 10, 27, 0, 30, tzinfo=UTC) < winter


def test_day_or_month_is_asked_for(column, load):
    cells = ["01/09/2018", "02/09/2018 10:30"]
    with pytest.raises(
        InputError, match=r"row 2.*1 September 2018 or 9 January 2018.*date_format='%d/%m/%Y'"
    ):
        column(cells, "time")
    assert column(cells, "time", date_format="%m/%d/%Y")[1] == datetime(2018, 2, 9, 10, 30)
    assert column(cells * 900 + ["13/09/2018"], "time")[0] == datetime(2018, 9, 1)
    assert load(cells, date_format="%d/%m/%Y", beside="2018-09-01").spellings == {"x": "%d/%m/%Y"}


def test_a_given_format_is_held_to(column):
    assert column(["2024|31|01 5.25"], "time", date_format="%Y|%d|%m %H.%M") == [datetime(2024, 1, 31, 5, 25)]
    assert column(["202401"], "time", date_format="%Y%m") == [datetime(2024, 1, 1)]
    with pytest.raises(InputError, match="row 3"):
        column(["01/02/2024", "01/13/2024"], "time", date_format="%d/%m/%Y")


@pytest.mark.parametrize("numbers", [[1, 2], [45000.5], [10**9 + 1], [20241301, 20240101], [5, 1706688303]])
def test_other_numbers_in_a_time_column_stay_numbers(column, numbers):
    assert column(numbers, "time") == numbers


@pytest.mark.parametrize("cells", [["1", "2", "soon"], ["2024-01-31", "soon"], ["", "soon"], ["1", "inf"]])
def test_a_time_is_never_text(column, cells):
    with pytest.raises(InputError, match=f"row {len(cells) + 1}, column 'x': '{cells[-1]}'"):
        column(cells, "time")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "1.0", "-1", "NA", ""], [0, 1, -1, None, None]),
        (["1.000000000000000000e+00", "0.000000000000000000e+00"], [1, 0]),
        (["01", "02"], ["01", "02"]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
        (["None", "Bridge", " Bridge ", "?"], ["None", "Bridge", "Bridge", None]),
        (["None", "1"], ["None", "1"]),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"]),
        (["yes", "no", "NA"], ["yes", "no", None]),
        (["TRUE", "FALSE", "NA"], ["TRUE", "FALSE", None]),
        (["OK", "NG", "NA"], ["OK", "NG", None]),
        (["NO", "SE", "NA"], ["NO", "SE", "NA"]),
        (["+", "-"], ["+", "-"]),
        (["", ""], [None, None]),
    ],
)
def test_labels(column, cells, expected):
    assert column(cells, "label") == expected


def test_na_is_no_class_in_a_file_that_writes_it_for_missing_numbers(save):
    table = load_table(save("x,y\n1,AB\nNA,CD\n3,NA\n"), ReadOptions(), label="y")
    assert table.frame["y"].to_list() == ["AB", "CD", None]
    assert "categorical=" in table.notes[0]


@pytest.mark.parametrize("twin", ["Fraud", "fraud.", "\uff46raud"])
def test_one_label_in_two_spellings_is_refused(column, save, twin):
    with pytest.raises(
        InputError, match=f"row 4, column 'x': '{twin}' differs from the label 'fraud'.*categorical="
    ):
        column(["fraud", "ok", twin, "fraud"], "label")
    table = load_table(save(f"y\nfraud\n{twin}\n"), ReadOptions(), label="y", categorical="y")
    assert table.frame["y"].equals(pl.Series(["fraud", twin]))
