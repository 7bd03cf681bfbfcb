import csv
import sys
from datetime import UTC, datetime

import polars as pl
import pytest

from shelflife import InputError, read_table
from shelflife.files.writer import write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=quoted", "a;=1", "a\n=1"]
FRAME = pl.DataFrame(
    {
        "=name": [*FORMULAS, 'it\'s "a", b', None],
        "number": [n / 7 - 1 for n in range(9)],
        "code": ["007"] * 9,
        "when": [datetime(2024, 1, 2, 3, 4, 5, 6, UTC)] * 9,
    }
)


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.tsv.gz", "a.parquet", "a"])
def test_a_written_table_reads_back_the_same(tmp_path, name):
    write_table(FRAME.iter_slices(4), tmp_path / name)
    assert read_table(tmp_path / name).equals(FRAME)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_no_cell_starts_a_formula_but_numbers_are_untouched(tmp_path, dtype):
    cells = [*FORMULAS, " =1", "\t1", "-1", "+1", "-1.5e3"]
    write_table([pl.DataFrame({"@x": pl.Series(cells, dtype=dtype)})], path := tmp_path / "a.csv")
    for separator in ",;":
        with path.open(newline="") as file:
            written = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert [cell for cell in written if cell.lstrip().startswith(tuple("=+-@"))] == cells[-3:]


@pytest.mark.parametrize(("terminal", "escape"), [(True, "\\x1b"), (False, "\x1b")])
def test_control_characters_are_escaped_for_a_terminal(capsys, monkeypatch, terminal, escape):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    write_table([pl.DataFrame({"a\x1b": ["\x1b[2Jé"]})], None)
    assert capsys.readouterr().out == f"a{escape}\n{escape}[2Jé\n"


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_failure_leaves_the_old_file(save, tmp_path, name):
    def batches():
        yield FRAME
        raise InputError("bad row")

    path = save("old", name)
    with pytest.raises(InputError, match="bad row"):
        write_table(batches(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_csv_is_not_written_under_the_name_of_another_format(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet"):
        write_table([FRAME], tmp_path / "a.xlsx")
