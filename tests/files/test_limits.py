import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from shelflife import read_table
from shelflife.cells import limits


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1_000_000)


def test_a_gzip_bomb_is_refused_before_its_end(save, refusal, small_allowance):
    cut_off = gzip.compress(b"0,0\n" * 5_000_000)[:-9]
    assert "200 times" in refusal(save(cut_off))


def test_an_ordinary_gzip_file_may_pass_the_allowance(save, small_allowance):
    text = "x,y\n" + "".join(f"{n},{n % 7}\n" for n in range(200_000))
    assert read_table(save(gzip.compress(text.encode(), 1))).height == 200_000


def test_a_workbook_bomb_is_refused(workbook, refusal, small_allowance):
    with zipfile.ZipFile(path := workbook(data=[["x"], [1]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 20_000_000)
    assert "200 times" in refusal(path)


def test_a_long_text_used_in_many_cells_is_refused(workbook, refusal, small_allowance):
    assert "200 times" in refusal(workbook(data=[["x" * 30_000]] * 1000))


def test_a_workbook_that_declares_billions_of_texts_is_refused(workbook, refusal, tmp_path):
    with zipfile.ZipFile(workbook(data=[["x"]])) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'uniqueCount="1"', b'uniqueCount="99999999999"'))
    assert "damaged" in refusal(tmp_path / "new.xlsx")


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path, refusal):
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("Z1048576", 1)
    assert "1,048,576 rows and 26 columns" in refusal(path)


def test_formatting_in_the_far_corner_is_harmless(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1])
        sheet.write_blank("Z1048576", None, book.add_format({"bold": True}))
    assert read_table(path).rows() == [(1,)]


def test_json_with_a_new_key_in_every_row_is_refused(save, refusal):
    assert "spreads" in refusal(save("".join(f'{{"k{n}": 1}}\n' for n in range(5000))))


def test_a_parquet_bomb_is_refused(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(limits, "FREE_PARQUET_CELLS", 1000)
    pl.select(x=pl.repeat(0, 2_000_000)).write_parquet(path := tmp_path / "a.parquet")
    assert "2,000,000 cells" in refusal(path)


@pytest.mark.parametrize("cell", ["a", '"a"'])
def test_too_many_columns(save, refusal, cell):
    assert "20,000 columns" in refusal(save(",".join([cell] * 20_001)))


def test_an_endless_line(save, refusal):
    assert "10 MB" in refusal(save("x,y\n" + "a" * 15_000_000))


def test_a_long_cell_is_refused_unless_ignored(save, refusal):
    path = save('x,note\n1,short\n\n2,"' + "a" * 200_000 + '"\n')
    message = refusal(path)
    assert "row 4, column 'note'" in message
    assert len(message) < 400
    assert read_table(path, ignore="note").height == 2


@pytest.mark.parametrize(
    ("far_cell", "expected"),
    [
        (b"<row r='1048576'><c s = '0'\nr = '&#90;1048576'><v>1</v></c></row>", "26 columns"),
        (b'<row r="1048576">' + b"<c/>" * 25 + b"<c><v>1</v></c></row>", "26 columns"),
        (b'<row r="2"><c r="A2"><v>1</c></row>', "damaged"),
        (b'<row r="2"><c r="nowhere"><v>1</v></c></row>', "damaged"),
    ],
    ids=["other spelling", "placed by order", "unclosed", "no place"],
)
def test_a_sheet_is_measured_however_its_xml_is_written(workbook, refusal, tmp_path, far_cell, expected):
    with zipfile.ZipFile(workbook(data=[["x"]])) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", far_cell + b"</sheetData>"))
    assert expected in refusal(tmp_path / "new.xlsx")
