"""Give a pipeline its rows in the form that it was trained on, wherever they come from.

Files and JSON carry numbers, text and dates only. A pipeline that was fitted on integer categories or on local
times would answer wrongly, and without complaint, if it got those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, Self

import narwhals as nw
import numpy as np
import polars as pl

from shelflife._support.arrays import Floats
from shelflife.data.frames import as_frame, as_matrix, as_series, has_names, is_frame, text_of
from shelflife.data.schema import MICROSECONDS_A_DAY, Schema

Library = Literal["numpy", "pandas", "polars"]


@dataclass(frozen=True)
class ColumnForm:
    cells: Literal["boolean", "integer", "float", "day", "other"]
    zone: str | None = None
    pandas_type: str | None = None
    pandas_categories: tuple[Any, ...] = ()

    @classmethod
    def of(cls, column: Any) -> Self:
        if isinstance(column, pl.Series):
            return cls(_cells(column), getattr(column.dtype, "time_zone", None))
        if str(column.dtype) == "category":
            categories = as_series(column.cat.categories.to_numpy())
            return cls(_cells(categories), None, "category", tuple(categories))
        zone = getattr(column.dtype, "tz", None)
        return cls(_cells(as_series(column)), zone and str(zone), str(column.dtype))

    def to_polars(self, column: pl.Series) -> pl.Series:
        if self.cells == "boolean":
            return column.cast(pl.String).is_in(["true", "1"])
        if self.cells in ("integer", "float") and not (self.cells == "integer" and column.dtype.is_integer()):
            numbers = column.cast(pl.Float64, strict=False)
            is_whole = self.cells == "integer" and (numbers == numbers.round()).all()
            return numbers.cast(pl.Int64, strict=False) if is_whole else numbers
        return column.cast(pl.Date) if self.cells == "day" else column

    def to_pandas(self, column: pl.Series) -> Any:
        pandas, values = import_module("pandas"), self.to_polars(column)
        if values.dtype == pl.Datetime:
            moments = pandas.Series(values.to_numpy())
            return moments.dt.tz_localize("UTC").dt.tz_convert(self.zone) if self.zone else moments
        cells = pandas.Series([np.nan if cell is None else cell for cell in values.to_list()], dtype=object)
        if self.pandas_type == "category":
            return cells.where(cells.isin(self.pandas_categories)).astype(
                pandas.CategoricalDtype(self.pandas_categories)
            )
        # NumPy's integers and booleans have no missing value, and its integers no fractions.
        is_narrow = (
            str(self.pandas_type).startswith(("int", "uint", "bool")) and self.pandas_type != "boolean"
        )
        if (is_narrow and values.has_nulls()) or (self.cells == "integer" and values.dtype.is_float()):
            return cells.astype(float)
        return cells.astype(np.int64 if is_narrow and self.cells == "integer" else self.pandas_type)


@dataclass(frozen=True)
class TableForm:
    library: Library
    columns: tuple[ColumnForm, ...]

    @classmethod
    def of(cls, table: Any) -> Self:
        library = _library(table)
        columns = [column for _, column in table.items()] if library == "pandas" else as_frame(table)
        return cls(library, tuple(map(ColumnForm.of, columns)))

    def restore(self, table: Any, schema: Schema) -> Any:
        if not is_frame(table) and self.library == "numpy":
            return as_matrix(table)
        if nw.dependencies.is_pandas_dataframe(table) and self.library == "pandas":
            return table[schema.names] if schema.named and has_names(table) else table
        pairs = list(zip(self.columns, (column.alias("") for column in schema.select(table)), strict=True))
        if self.library == "pandas":
            frame = import_module("pandas").concat([form.to_pandas(column) for form, column in pairs], axis=1)
            return frame.set_axis(schema.names if schema.named else range(len(pairs)), axis=1)
        columns = [_zoned(form.to_polars(column), form.zone) for form, column in pairs]
        frame = pl.DataFrame([column.alias(name) for name, column in zip(schema.names, columns, strict=True)])
        return frame if self.library == "polars" else frame.to_numpy()


def frame_of_rows(rows: Sequence[Mapping[str, Any]], values: Floats, schema: Schema) -> pl.DataFrame:
    """JSON rows as a frame. Categories come from the rows themselves, where unseen ones are still there."""
    columns = []
    for column, encoded in zip(schema.columns, values.T, strict=True):
        series = pl.Series(encoded).fill_nan(None)
        if column.kind == "category":
            cells = (row.get(column.name) for row in rows)
            series = pl.Series([None if cell is None else text_of(cell) for cell in cells], dtype=pl.String)
        elif column.kind == "date":
            series = (series * MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
        columns.append(series.alias(column.name))
    return pl.DataFrame(columns)


def _library(table: Any) -> Library:
    return (
        "pandas" if nw.dependencies.is_pandas_dataframe(table) else "polars" if is_frame(table) else "numpy"
    )


def _cells(column: pl.Series) -> Literal["boolean", "integer", "float", "day", "other"]:
    dtype = column.dtype
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    return "boolean" if dtype == pl.Boolean else "day" if dtype == pl.Date else "other"


def _zoned(column: pl.Series, zone: str | None) -> pl.Series:
    return column.dt.convert_time_zone(zone) if zone else column
