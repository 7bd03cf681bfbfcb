"""Parquet files, whose columns already have types."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

import polars as pl

from shelflife.cells.limits import check_columns, check_parquet
from shelflife.cells.names import Names, tidy
from shelflife.errors import InputError
from shelflife.files.formats.part import Batch, Part
from shelflife.files.formats.sources import size_of

BATCH_CELLS = 2_000_000


class Parquet(Part):
    def __init__(self, file: str, data: IO[bytes]) -> None:
        super().__init__(file)
        self._data = data  # a scan is not kept: it would hold the file open, and a glob may have thousands
        with self._reading():
            schema = self._scan().collect_schema()
            check_columns(file, len(schema))
            self._height: int = self._scan().select(pl.len()).collect().item()
        self._types, names = schema.dtypes(), [tidy(name) for name in schema]
        for position, name in enumerate(names):
            if not name or name.startswith("__index_level_"):
                self.left_out[name or f"column {position + 1}"] = "holds row names" if name else "has no name"
                names[position] = ""
        self.names = Names(names, file)

    def batches(self, columns: Mapping[str, int]) -> Iterator[Batch]:
        # Slices, because Polars' own batches read ahead of a slow consumer without a fixed bound.
        step = max(BATCH_CELLS // len(columns), 1)
        for start in range(0, self._height, step):
            with self._reading():
                frame = self._select(columns).slice(start, step).collect()
            yield Batch(frame, range(start + 1, start + 1 + frame.height))

    def whole(self, columns: Mapping[str, int]) -> list[Batch]:
        check_parquet(self.file, self._height * len(columns), size_of(self._data))
        with self._reading():
            return [Batch(self._select(columns).collect(), range(1, self._height + 1))]

    def _scan(self) -> pl.LazyFrame:
        self._data.seek(0)
        return pl.scan_parquet(self._data)

    def _select(self, columns: Mapping[str, int]) -> pl.LazyFrame:
        for name, position in columns.items():
            if (dtype := self._types[position]).is_nested() or dtype == pl.Binary:
                raise InputError(
                    f"{self.file}, column {name!r} holds {dtype} values. "
                    "Flatten it, or leave it out with ignore=."
                )
        return self._scan().select(pl.nth(position).alias(name) for name, position in columns.items())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0][:120]
            raise InputError(
                f"{self.file} is a damaged or cut-off Parquet file ({reason}). Copy or export it again."
            ) from error
