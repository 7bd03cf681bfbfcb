"""Random tables, saved in random dialects by other writers, read back as they were."""

import csv
import gzip
import io
import json
import random
from contextlib import suppress
from datetime import datetime, timedelta

import polars as pl
import pytest

from shelflife import InputError, read_table
from shelflife.cells.options import ReadOptions
from shelflife.data.schema import Schema
from shelflife.files.formats import delimited
from shelflife.files.reader import load_table, stream_table

NAMES = ["time", "amount", "count", "code", "note", "label"]
WORDS = ["Crème", "a, b", "a; b", 'say "hi"', "two\nlines", "tab\there", "x|y", "it's", "Größe", "None"]
DATES = ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%d %b %Y %H:%M"]


def random_rows(rng):
    def maybe(value, row):
        return None if row and rng.random() < 0.1 else value

    start, scale = datetime(2020, 1, 1) + timedelta(days=rng.randrange(2000)), rng.choice([10, 10**4, 10**7])
    return [
        (
            start + timedelta(minutes=rng.randrange(20_000)),
            maybe(rng.randrange(-scale * 8, scale * 8) / 8, row),
            maybe(rng.randrange(scale), row),
            f"{rng.randrange(1, 1000):05}",
            maybe(rng.choice(WORDS if row else WORDS[:-1]), row),
            rng.choice(["ok", "fraud"]),
        )
        for row in range(rng.choice([1, 2, 5, 40]))
    ]


def as_delimited(rows, rng):
    """The file's bytes, and the options that describe it."""
    separator, date_format = rng.choice(",;\t|"), rng.choice(DATES)
    decimal = "." if separator == "," else rng.choice(".,")
    group = rng.choice(["", "\xa0", {".": ",", ",": "."}[decimal]])
    missing = rng.choice(["", "?", "#N/A", "NULL"])

    def spell(cell):
        if isinstance(cell, datetime):
            return cell.strftime(date_format)
        if isinstance(cell, int | float):
            return f"{cell:,}".translate(str.maketrans({",": group, ".": decimal}))
        return missing if cell is None else cell

    lines = [[rng.choice([name, name.upper(), name + " "]) for name in NAMES]]
    lines += [list(map(spell, row)) for row in rows]
    if rng.random() < 0.3:
        lines = [[*line, ""] for line in lines]
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randint(1, len(lines)), rng.choice([[], [""] * len(NAMES)]))
    title = rng.choice([[], [["Payments, 2024"], []], [["Exported", "today"]]])
    quoting, line_end = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows(title + lines)
    data = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    options = ReadOptions(decimal=decimal, date_format=date_format)
    return gzip.compress(data) if rng.random() < 0.2 else data, options


def check(path, rows, options):
    table = load_table(path, options, label="label", time="time")
    assert table.frame.rows() == rows
    schema = Schema.infer(pl.DataFrame(rows, NAMES, orient="row"))
    streamed = pl.concat(stream_table(path, options, schema))
    tidy = [
        column.tidy(cells).tolist() if column.kind == "category" else cells
        for column, cells in zip(schema.columns, streamed, strict=True)
    ]
    assert list(zip(*tidy, strict=True)) == rows


@pytest.mark.parametrize("seed", range(80))
def test_delimited_text_is_read_right_or_asked_about(save, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", rng.choice([700, 10**6]))
    rows = random_rows(rng)
    data, options = as_delimited(rows, rng)
    try:
        check(save(data), rows, ReadOptions())
    except InputError as error:
        assert "could be" in str(error)
        check(save(data), rows, options)


@pytest.mark.parametrize("seed", range(8))
def test_typed_formats(save, workbook, tmp_path, seed):
    rows = random_rows(random.Random(seed))
    lines = "".join(json.dumps(dict(zip(NAMES, row, strict=True)), default=str) + "\n" for row in rows)
    pl.DataFrame(rows, NAMES, orient="row").write_parquet(parquet := tmp_path / "table.parquet")
    for path in (save(lines), workbook(data=[NAMES, *rows]), parquet):
        check(path, rows, ReadOptions())


@pytest.mark.parametrize("seed", range(60))
def test_damaged_text_is_read_or_refused_but_never_crashes(save, seed):
    rng = random.Random(seed)
    data = bytearray(as_delimited(random_rows(rng), rng)[0])
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(4)] = rng.choice(
            [b'"', b"\n", b",", b";", b"\0", b"\xff", b"", b"-", b":"]
        )
    with suppress(InputError):
        assert read_table(save(bytes(data)), label="label", time="time").height
