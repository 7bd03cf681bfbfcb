"""Write batches of rows as one CSV, TSV or Parquet file."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from shelflife._support.atomic import replacing
from shelflife.errors import InputError
from shelflife.files.formulas import inert

_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".zip", ".bz2", ".xz", ".zst"}
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {chr(code): ascii(chr(code))[1:-1] for code in _CONTROLS}


def write_table(batches: Iterable[pl.DataFrame], path: str | os.PathLike[str] | None) -> None:
    """Write to `path` in the format of its suffix, or as CSV to standard output for None or "-".

    A file is replaced only once every batch has been written.
    """
    if path is None or path == "-":
        for text in _delimited(batches, ",", terminal=sys.stdout.isatty()):
            _print(text)
        return
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _OTHER_FORMATS or name.endswith((".parquet.gz", ".pq.gz")):
        raise InputError(f"Cannot write {path}: end the name in .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")
    with replacing(path) as file:
        if suffix in (".parquet", ".pq"):
            _write_parquet(batches, file)
            return
        packed = gzip.GzipFile("", "wb", 6, file, mtime=0) if name.endswith(".gz") else nullcontext(file)
        with packed as stream:
            for text in _delimited(batches, "\t" if suffix == ".tsv" else ",", terminal=False):
                stream.write(text.encode())


def _print(text: str) -> None:
    """As UTF-8 whatever the locale, so that a redirected table is the same as a written one."""
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    else:
        sys.stdout.write(text)


def _delimited(batches: Iterable[pl.DataFrame], separator: str, *, terminal: bool) -> Iterator[str]:
    for number, batch in enumerate(batches):
        frames = [batch] if number else [pl.DataFrame([batch.columns], orient="row"), batch]
        for frame in frames:
            yield _safe(frame, terminal=terminal).write_csv(include_header=False, separator=separator)


def _safe(frame: pl.DataFrame, *, terminal: bool) -> pl.DataFrame:
    numbered = pl.DataFrame([series.alias(str(position)) for position, series in enumerate(frame)])
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    safe = numbered.with_columns(text).with_columns(inert(pl.col(pl.String)))
    return safe.with_columns(pl.col(pl.String).str.replace_many(_ESCAPES)) if terminal else safe


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Polars cannot add to a Parquet file, so the batches wait on disk and are then streamed into one."""
    with TemporaryDirectory(prefix="shelflife-") as folder:
        pieces = []
        for number, batch in enumerate(batches):
            pieces.append(Path(folder, f"{number}.parquet"))
            batch.write_parquet(pieces[-1], compression="lz4", statistics=False)
        (pl.scan_parquet(pieces, glob=False) if pieces else pl.LazyFrame()).sink_parquet(file)
