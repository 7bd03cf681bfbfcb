"""Time and peak memory of reading simulated tables, beside Polars with no checks.

    python benchmarks/reading.py [csv] [parquet] [stream] [bombs]

Every figure comes from a fresh process: the best of three runs, and the peak resident memory.
"""

import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

from shelflife import InputError, read_table
from shelflife.cells.options import ReadOptions
from shelflife.data.schema import Column, Schema
from shelflife.files.reader import stream_table
from shelflife.files.writer import write_table

MEASURES = [f"m{number}" for number in range(8)]


def simulate(path, rows):
    """A time, eight measurements, a count, a category and a label."""
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "time": (np.datetime64("2024-01-01", "ms") + 7000 * np.arange(rows)),
            **{name: (100 * rng.standard_normal(rows)).round(4) for name in MEASURES},
            "count": rng.integers(0, 5000, rows),
            "line": pl.Series(["north", "south", "east", "west"]).gather(rng.integers(0, 4, rows)),
            "label": pl.Series(["good", "defect"]).gather((rng.random(rows) < 0.05).astype(int)),
        }
    )
    if path.suffix == ".csv":
        table.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    else:
        table.write_parquet(path)


def checked_read(path):
    read_table(path, label="label", time="time")


def copy_in_batches(path):
    schema = Schema(tuple(Column(name, "number") for name in MEASURES))
    write_table(stream_table(path, ReadOptions(), schema, keep=["time"]), path.with_stem("copy"))


def refuse(path):
    with suppress(InputError):
        read_table(path)
        raise AssertionError(f"{path.name} was not refused")


def write_bombs(folder):
    with gzip.open(folder / "gigabyte.csv.gz", "wb") as packed:
        for _ in range(1000):
            packed.write(b"0,0\n" * 250_000)
    with xlsxwriter.Workbook(folder / "far_corner.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "label")
        sheet.write("XFD1048576", 1)
    with zipfile.ZipFile(folder / "gigabyte.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "")
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            for _ in range(1000):
                sheet.write(b" " * 1_000_000)


def measure(work, path):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work(path)
        seconds.append(time.perf_counter() - start)
    return min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(title, work, path):
    seconds, peak = apart(measure, work, path)
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{title:<44}{seconds:7.2f} s{megabytes:8,.0f} MB", flush=True)
    return seconds


def main(folder, parts):
    for kind, rows, bare in (("csv", 1_000_000, pl.read_csv), ("parquet", 10_000_000, pl.read_parquet)):
        if kind in parts:
            apart(simulate, path := folder / f"table.{kind}", rows)
            theirs = report(f"{rows:,} rows, polars.read_{kind}", bare, path)
            ours = report(f"{rows:,} rows, read_table", checked_read, path)
            print(f"{'ratio':<44}{ours / theirs:7.2f}")
    if "stream" in parts:
        for kind in ("csv", "parquet"):
            for rows in (1_000_000, 4_000_000):
                apart(simulate, path := folder / f"table.{kind}", rows)
                report(f"{rows:,} rows of {kind}, in batches", copy_in_batches, path)
    if "bombs" in parts:
        apart(write_bombs, folder)
        for name in ("gigabyte.csv.gz", "gigabyte.xlsx", "far_corner.xlsx"):
            report(f"refusing {name}", refuse, folder / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or ["csv", "parquet", "stream", "bombs"])
