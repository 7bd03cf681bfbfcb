"""Parquet files, whose columns already have types."""

import binascii
import io
import os
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from shelflife.cells.left_out import LeftOut
from shelflife.cells.limits import check_columns, check_parquet
from shelflife.cells.names import Names, tidy
from shelflife.cells.zones import zone_called
from shelflife.errors import InputError, advice_on
from shelflife.files.formats.arrow_schema import ArrowSchema
from shelflife.files.formats.arrow_types import plain, uuid_text
from shelflife.files.formats.part import Batch, Part
from shelflife.files.formats.sources import size_of

BATCH_CELLS = 2_000_000
_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, struct.error, binascii.Error)


class Parquet(Part):
    def __init__(self, file: str, data: IO[bytes], cleanup: ExitStack) -> None:
        super().__init__(file)
        self._data = data  # a scan is not kept: it would hold the file open, and a glob may have thousands
        self._uuids: set[int] = set()
        self._zones: dict[int, str] = {}
        with self._reading():
            self._mend_schema(cleanup)
            schema = self._scan().collect_schema()
            check_columns(file, len(schema))
            self._height: int = self._scan().select(pl.len()).collect().item()
        self._types, names = schema.dtypes(), [tidy(name) for name in schema]
        for position, name in enumerate(names):
            if not name or name.startswith("__index_level_"):
                self.left_out[name or f"column {position + 1}"] = (
                    LeftOut.ROW_NAMES if name else LeftOut.UNNAMED
                )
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

    def _mend_schema(self, cleanup: ExitStack) -> None:
        """Go on with a copy of the file, if Polars cannot take its Arrow schema as it is."""
        footer = _footer(self._data)
        if not (stored := pl.read_parquet_metadata(io.BytesIO(b"PAR1" + footer)).get("ARROW:schema")):
            return
        schema = ArrowSchema(stored)
        self._uuids, self._zones = schema.uuid_columns(), schema.zones()
        if (mended := schema.mended()) != stored:
            original, self._data = self._data, cleanup.enter_context(TemporaryFile())  # noqa: SIM115
            original.seek(0)
            shutil.copyfileobj(original, self._data)
            self._data.seek(-len(footer), os.SEEK_END)
            self._data.write(footer.replace(stored.encode(), mended.encode()))
            self._data.flush()

    def _scan(self) -> pl.LazyFrame:
        self._data.seek(0)
        return pl.scan_parquet(self._data)

    def _select(self, columns: Mapping[str, int]) -> pl.LazyFrame:
        return self._scan().select(self._column(name, at).alias(name) for name, at in columns.items())

    def _column(self, name: str, position: int) -> pl.Expr:
        column, dtype = pl.nth(position), self._types[position]
        if position in self._uuids and dtype == pl.Binary:
            return uuid_text(column)
        if getattr(dtype, "time_zone", None) == "UTC" and (stated := self._zones.get(position)):
            return column.dt.convert_time_zone(zone_called(stated))
        if (values := plain(column, dtype)) is None:
            kind = dtype.ext_name() if isinstance(dtype, pl.BaseExtension) else str(dtype)
            raise InputError(
                f"{self.file}, column {name!r} holds {kind:.80} values. "
                f"Save it as plain numbers, times or text{advice_on('ignore', ', or leave it out with')}."
            )
        return values

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            reason = str(error).partition("\n")[0][:120]
            raise InputError(
                f"{self.file} is a damaged or cut-off Parquet file ({reason}). Copy or export it again."
            ) from error


def _footer(data: IO[bytes]) -> bytes:
    """The file's metadata, with the eight bytes that follow it: its length and PAR1."""
    data.seek(max(size_of(data) - 8, 0))
    length = int.from_bytes(data.read(4), "little")
    data.seek(max(size_of(data) - 8 - length, 0))
    return data.read()
