"""Give a user's estimator its rows in the form that it was trained on, wherever they come from.

Files and JSON carry numbers, text and dates only. A pipeline that was fitted on integer categories or on local
times would answer wrongly, and without complaint, if it got those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Array
from shelflife.cells.raw import BLANKS
from shelflife.cells.zones import zone_of
from shelflife.data.column import Column
from shelflife.data.frames import as_series, factorised, is_frame, is_pandas, text_of, typed_values
from shelflife.data.schema import Schema

Library = Literal["numpy", "pandas", "polars"]
CellType = Literal["boolean", "integer", "float", "day", "duration", "other"]


@dataclass(frozen=True)
class ColumnForm:
    cells: CellType
    dtype: str | None = None  # in the words of the table's library
    zone: str | None = None
    categories: tuple[Any, ...] = ()  # of a pandas category, in its order
    blank: str | None = None  # stands for a missing category, where the estimator takes none
    label: Any = None  # a pandas column's name, where that is not text

    @classmethod
    def of(cls, cells: Any) -> Self:
        label = None if isinstance(name := getattr(cells, "name", ""), str) else name
        if str(cells.dtype) == "category":
            categories = as_series(cells.cat.categories.to_numpy())
            return cls(_cell_type(categories), "category", categories=tuple(categories), label=label)
        zone = zone_of(cells)
        return cls(_cell_type(as_series(cells)), str(cells.dtype), zone and str(zone), label=label)

    def restore(self, cells: Any, column: Column, library: Library) -> Any:
        if self._is_kept(cells, column, library):
            return cells.reset_index(drop=True) if library == "pandas" else cells
        values = self._values(cells, column)
        if library == "pandas":
            return self._in_pandas(values, column.zone)
        if library == "numpy":
            return values
        series = pl.Series(values.tolist() if values.dtype == object else values, nan_to_null=True)
        if self.zone:
            local = series.dt.replace_time_zone(column.zone, ambiguous="earliest", non_existent="null")
            return local.dt.convert_time_zone(self.zone)
        if self.cells == "integer" and not np.nansum(np.abs(values % 1)):
            return series.cast(pl.Int64, strict=False)
        return series.cast(pl.String) if column.kind == "category" and series.dtype == pl.Null else series

    def _is_kept(self, cells: Any, column: Column, library: Library) -> bool:
        """Whether the user's own column can be handed on untouched."""
        if (
            isinstance(cells, list)
            or library_of(cells) != library
            or str(cells.dtype) != self.dtype
            or self.blank is not None
        ):
            return False
        if self.dtype == "category" and tuple(cells.cat.categories) != self.categories:
            return False
        if column.kind == "category":
            return all(
                self._word(cell, column) == cell for cell in factorised(cells)[0] if isinstance(cell, str)
            )
        values = typed_values(cells)
        return values is not None and not (values.dtype.kind == "f" and np.isinf(values).any())

    def _word(self, cell: Any, column: Column) -> str | None:
        word = column.category(cell)
        if word is None and isinstance(cell, str) and not column.missing_share:
            return cell.strip(BLANKS)  # an estimator that never met a missing value may not take one
        return self.blank if word is None else word

    def _values(self, cells: Any, column: Column) -> Array:
        if column.kind == "category":
            distinct, places = factorised(cells)
            words = [self._word(cell, column) for cell in distinct]
            if self.cells == "boolean":
                return np.array([word and word in ("true", "1") for word in words], dtype=object)[places]
            if self.cells not in ("integer", "float"):
                return np.array(words, dtype=object)[places]
            values = np.array(list(map(_number, words)))[places]
        elif column.kind == "date" and self.cells != "float":
            return column.tidy(cells).astype("M8[D]" if self.cells == "day" else "M8[us]")
        else:
            values = column.encode(cells)[0]
        if self.cells == "duration":
            return np.asarray(values * 1e6).round().astype("m8[us]")
        return values.astype(np.int64) if self.cells == "integer" and (values % 1 == 0).all() else values

    def _in_pandas(self, values: Array, clock: str | None) -> Any:
        pandas = import_module("pandas")
        series = pandas.Series(values, dtype=object if values.dtype == object else None)
        if self.dtype == "category":
            return series.where(series.isin(self.categories)).astype(pandas.CategoricalDtype(self.categories))
        if values.dtype.kind == "M":
            if not self.zone:
                return series
            return series.dt.tz_localize(clock, np.ones(len(series), bool), "NaT").dt.tz_convert(self.zone)
        # NumPy's integers and booleans have no missing value, and no integer has fractions.
        is_narrow = str(self.dtype).startswith(("int", "uint", "bool")) and self.dtype != "boolean"
        if (is_narrow and series.hasnans) or (self.cells == "integer" and np.nansum(values % 1)):
            return series.astype(float)
        return series if is_narrow and self.cells == "integer" else series.fillna(np.nan).astype(self.dtype)


@dataclass(frozen=True)
class TableForm:
    library: Library
    columns: tuple[ColumnForm, ...]

    def restore(self, cells: Sequence[Any], schema: Schema) -> Any:
        """The table, from the cells that `schema.select` gives."""
        parts = [
            form.restore(own, column, self.library)
            for form, own, column in zip(self.columns, cells, schema.columns, strict=True)
        ]
        if self.library == "polars":
            return pl.DataFrame([part.alias(name) for name, part in zip(schema.names, parts, strict=True)])
        if self.library == "numpy":
            is_mixed = any(part.dtype.kind not in "biuf" for part in parts)
            return np.column_stack([part.astype(object) if is_mixed else part for part in parts])
        labels = [
            name if form.label is None else tuple(form.label) if isinstance(form.label, list) else form.label
            for name, form in zip(schema.names, self.columns, strict=True)
        ]
        return import_module("pandas").DataFrame(dict(zip(labels, parts, strict=True)), copy=False)

    def extended(self, frame: pl.DataFrame) -> Self:
        """With any new text categories of these training rows, after the known ones."""

        def extend(form: ColumnForm, cells: pl.Series) -> ColumnForm:
            if form.dtype != "category" or form.cells != "other":
                return form
            new = {text_of(cell) for cell in factorised(cells)[0] if cell is not None}
            return replace(
                form, categories=(*form.categories, *sorted(new - set(map(text_of, form.categories))))
            )

        return replace(self, columns=tuple(map(extend, self.columns, frame, strict=True)))


def library_of(table: Any) -> Library:
    return (
        "pandas"
        if is_pandas(table)
        else "polars"
        if is_frame(table) or isinstance(table, pl.Series)
        else "numpy"
    )


def _cell_type(cells: pl.Series) -> CellType:
    if cells.dtype.is_numeric():
        return "integer" if cells.dtype.is_integer() else "float"
    others: dict[Any, CellType] = {pl.Boolean: "boolean", pl.Date: "day", pl.Duration: "duration"}
    return others.get(cells.dtype.base_type(), "other")


def _number(word: str | None) -> float:
    try:
        return float({"true": "1", "false": "0", None: "nan"}.get(word, word))  # type: ignore[arg-type]
    except ValueError:
        return np.nan
