"""Made-up tables in the layouts in which public ones come."""

import gzip
from datetime import datetime

import polars as pl

from shelflife import read_table


def test_a_clean_table_reads_as_in_polars(save):
    lines = ["time,count,share,tiny,sparse,grade,label"] + [
        f"2021-03-{n % 28 + 1:02}T06:{n:02}:00,{n - 9},{n / 7},{n}e-9,{n if n % 5 else ''},g{n % 3},{n % 2}"
        for n in range(60)
    ]
    path = save(gzip.compress("\n".join(lines).encode()), "table.csv.gz")
    table, expected = read_table(path, label="label", time="time"), pl.read_csv(path, try_parse_dates=True)
    assert (table.schema, table.rows()) == (expected.schema, expected.rows())


def test_semicolons_with_quoted_text_and_decimal_points(save):
    path = save('"job";"rate";"staff.count";"y"\r\n"clerk";3.125;4020;"no"\r\n"cook";2.750;4018.6;"yes"\r\n')
    assert read_table(path, label="y").rows() == [("clerk", 3.125, 4020, "no"), ("cook", 2.75, 4018.6, "yes")]


def test_row_names_before_quoted_times(save):
    path = save('"date","Heat","Busy"\n"7","2019-06-03 09:12:00",20.45,1\n"8","2019-06-03 09:13:00",20.5,0\n')
    assert read_table(path, label="Busy", time="date").row(0) == (datetime(2019, 6, 3, 9, 12), 20.45, 1)


def test_no_header_with_short_dates_and_question_marks(save):
    table = read_table(save("3/2/2001,0.4,0.\n3/14/2001,?,1.\n"), header=False, label="3", time="1")
    assert table.select("1", "2").rows() == [(datetime(2001, 3, 2), 0.4), (datetime(2001, 3, 14), None)]
    assert table["3"].n_unique() == 2
