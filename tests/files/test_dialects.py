"""Separators, encodings, headers and the rows that are not data."""

import pytest

from shelflife import InputError, read_table
from shelflife.cells.options import ReadOptions
from shelflife.files.formats import delimited, text
from shelflife.files.reader import load_table

CLEAN = "size,shop,label\n1.5,Crème,ok\n2,kiosk 7,bad\n30,Müller,ok\n"
ROWS = [(1.5, "Crème", "ok"), (2.0, "kiosk 7", "bad"), (30.0, "Müller", "ok")]
SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("Crème", '"Crème"'),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "decomposed accents": CLEAN.replace("è", "e\u0300"),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales\nExported:,today,\n\n" + CLEAN,
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n", 2) + ",,\n   \n",
    "separator ends every line": CLEAN.replace("\n", ",\n"),
    "separator ends data lines": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "separator ends the header": CLEAN.replace("label", "label,"),
    "underlined header": CLEAN.replace("label\n", "label\n----,,-\n"),
    "joined files": CLEAN.replace("30,", "size,shop,label\n30,"),
    "R": 'size,shop,label\n"1",1.5,Crème,ok\n"2",2,kiosk 7,bad\n"3",30,Müller,ok\n',
    "pandas index": ",size,shop,label\n0,1.5,Crème,ok\n1,2,kiosk 7,bad\n2,30,Müller,ok\n",
}


@pytest.mark.parametrize("label", ["LABEL ", None])
@pytest.mark.parametrize("dialect", SAME)
def test_dialects_read_like_the_clean_file(save, dialect, label):
    table = read_table(save(SAME[dialect]), label=label)
    assert (table.columns, table.rows()) == (["size", "shop", "label"], ROWS)


def test_wanted_names_find_the_header_below_group_names(save):
    assert read_table(save("Item,Place,Result\n" + CLEAN), label="label").rows() == ROWS


def test_spaces_separate_only_where_nothing_else_does(save, refusal):
    assert read_table(save('"x" "label"\n"1" 2.5 "a b"\n"2" 3 "c"\n'), label="label").rows() == [
        (2.5, "a b"),
        (3, "c"),
    ]
    assert "Did you mean 'my label'" in refusal(save("t,my label\n1 2,a\n3 4,b\n"), label="label")


def test_a_class_given_as_the_label_is_not_taken_for_the_header(save, refusal):
    assert "has no column 'bad'" in refusal(save(CLEAN), label="bad")


def test_what_was_passed_over_is_reported(save):
    table = load_table(save("Sales\n" + SAME["R"]), ReadOptions(), label="label", ignore=["SHOP"])
    assert table.left_out == {"shop": "ignored", "column 1": "row_names"}
    assert "title above row 2" in table.notes[0]


def test_columns_without_a_header_are_numbered(save, refusal):
    path = save("1,,a\n2,5,b\n")
    assert read_table(path, header=False, label="3").to_dict(as_series=False) == {
        "1": [1, 2],
        "2": [None, 5],
        "3": ["a", "b"],
    }
    assert "header=False" in refusal(save("1,4,a\n2,5,b\n"), label="3")


def test_a_row_equal_to_a_header_of_numbers_is_data(save):
    assert read_table(save("0,1\n0,1\n1,1\n")).rows() == [(0, 1), (1, 1)]


def test_one_column_of_decimal_commas(save):
    assert read_table(save("x\n1,5\n2,5\n")).to_dict(as_series=False) == {"x": [1.5, 2.5]}


def test_names_are_never_patterns(save):
    table = read_table(save("^a.*$;*;^t$;^y$\n1,5;x ;31.01.2024;1\n"), time="^t$", label="^y$")
    assert (table.columns, table.row(0)[:2]) == (["^a.*$", "*", "^t$", "^y$"], (1.5, "x"))


@pytest.mark.parametrize("size", range(1, 12))
@pytest.mark.parametrize("dialect", ["windows", "title", "no last line end", "utf-16", "old mac"])
def test_blocks_may_end_anywhere(save, monkeypatch, dialect, size):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", size)
    assert read_table(save(SAME[dialect]), label="label").rows() == ROWS


@pytest.mark.parametrize("rows", [0, 30_000])
@pytest.mark.parametrize(
    ("encoding", "word"),
    [("utf-8", word) for word in ("−a", "≥", "É", "東京", 'é <meta charset="windows-1252">')]
    + [("cp1252", word) for word in ("é", "£", "€", "°C", "Þór", "it’s")],
)
def test_a_lone_symbol_is_not_garbled_however_late_it_comes(save, encoding, word, rows):
    content = "n,shop\n" + "1,Kiosk\n" * rows + f"2,{word}"
    assert read_table(save(content.encode(encoding)))["shop"][-1] == word


def test_an_inch_mark_is_text(save):
    assert read_table(save('n,part\n1,5" pipe\n2,bolt\n3,7" pipe\n'))["part"].to_list() == [
        '5" pipe',
        "bolt",
        '7" pipe',
    ]


def test_first_letters_are_not_taken_for_compression(save):
    assert read_table(save("formula,n\nx^2,1\n")).rows() == [("x^2", 1)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CLEAN + "4,x\n", ["row 5", "2 fields"]),
        (CLEAN + "4,5,x,ok\n", ["row 5", "4 fields", "quotes"]),
        (CLEAN + '4,"x,ok\n5,y,ok\n', ["row 5", "quotation mark"]),
        (CLEAN + "Total,,\n", ["row 5", "'Total'", "totals row"]),
        ("size,label\n1,5,ok\n2,5,ok\n3,5,ok\n", ["row 2", "3 fields"]),
        ("a,a,label\n1,2,ok\n", ["'a'", "columns 1, 2", "ignore="]),
        ("size,label\n", ["no rows"]),
        ("", ["empty"]),
        ('Title\n\nsize,note,label\n1,"two\nlines",ok\n\n2,,ok\nsome,,ok\n', ["row 8", "'size'", "'some'"]),
        (CLEAN.encode("utf-16-le"), ["encoding="]),
        ("<html><table>", ["web page"]),
        (b"\xd0\xcf\x11\xe0 old", [".xls"]),
    ],
)
def test_faults_are_named(save, refusal, content, expected):
    message = refusal(save(content), label="label")
    assert all(piece in message for piece in expected), message


def test_a_category_called_total_is_no_totals_row(save):
    assert read_table(save("cover,size,label\nPart,1,ok\nTotal,,ok\n")).height == 2


def test_columns_left_out_cause_no_error(save):
    path = save("a,a,size,x,label\n1,2,1,1,ok\n1,2,2,2,ok\n1,2,big,3,ok\n")
    assert read_table(path, ignore=["a", "size"]).columns == ["x", "label"]
    table = load_table(path, ReadOptions(), label="label", features=[], keep=["X"])
    assert table.frame.columns == ["x", "label"]
    assert table.left_out == {"a": "not_chosen", "size": "not_chosen"}


@pytest.mark.parametrize("option", ["label", "time", "ignore", "features", "categorical"])
def test_a_misspelt_name_gets_the_nearest(save, refusal, option):
    assert "Did you mean 'shop'?" in refusal(save(CLEAN), **{option: "shopp"})


def test_names_that_differ_in_case_go_by_exact_spelling(save):
    table = load_table(save("x,X,Label\n1,2,a\n"), ReadOptions())
    assert [table.name(name) for name in ("x", "X", " label")] == ["x", "X", "Label"]
    with pytest.raises(InputError, match="Did you mean 'Label'"):
        table.name("lable")


def test_the_label_cannot_be_ignored(save, refusal):
    assert "ignore=" in refusal(save(CLEAN), label="label", ignore="label")


def test_other_encodings_go_by_name(save, refusal):
    path = save("шип,n\nЖил,1\n".encode("cp1251"))
    assert read_table(path, encoding="cp1251").rows() == [("Жил", 1)]
    assert "encoding=" in refusal(path, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_far_down_the_file_is_read(save, monkeypatch, encoding):
    monkeypatch.setattr(text, "_BLOCK", 64)
    for rows in range(40, 48):
        path = save(("n,shop\n" + "1,Kiosk\n" * rows + "2,Crème brûlée\n" * 9).encode(encoding))
        assert read_table(path)["shop"][-1] == "Crème brûlée"


@pytest.mark.parametrize("size", [1, 7, 20, 50])
def test_quoted_line_breaks_may_cross_blocks(save, refusal, monkeypatch, size):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", size)
    notes = ["plain", "a\n1,b\n2,c", "x,y", "plain", "d\n\ne"] * 3
    content = "n,note\n" + "".join(f'{n},"{note}"\n' for n, note in enumerate(notes))
    assert read_table(save(content)).rows() == list(enumerate(notes))
    assert "row 29," in refusal(save(content + "oops,plain\n"))


@pytest.mark.parametrize(
    "options", [{"separator": ";;"}, {"decimal": "x"}, {"encoding": "nope"}, {"date_format": "DD/MM"}]
)
def test_bad_options_name_their_argument(options):
    with pytest.raises(InputError, match=next(iter(options)) + "="):
        ReadOptions(**options)
