"""Bring a user's array, pandas frame or Polars frame into one form: Polars."""

from collections.abc import Container, Iterable
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from shelflife._support.arrays import Array
from shelflife.errors import InputError, suggestion


def is_frame(table: Any) -> bool:
    return bool(nw.dependencies.is_into_dataframe(table))


def has_names(table: Any) -> bool:
    """Whether columns go by name. Arrays, and frames with numbered columns, go by position."""
    return is_frame(table) and all(isinstance(name, str) for name in _wrapped(table).columns)


def as_matrix(table: Any) -> Array:
    """A two-dimensional array from anything that is not a frame."""
    if hasattr(table, "toarray"):
        raise InputError("Sparse input is not supported. Convert it with X.toarray().")
    matrix = np.asarray(table)
    if matrix.dtype.kind in "US" and isinstance(table, list):  # keep the numbers of mixed rows
        matrix = np.asarray(table, dtype=object)
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if matrix.ndim != 2:
        raise InputError(
            f"Expected a 2D table of rows and columns, got shape {matrix.shape}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    return matrix


def as_frame(table: Any) -> pl.DataFrame:
    """The table in Polars. Columns without names are called x0, x1, ..."""
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    columns = list(_wrapped(table).iter_columns()) if is_frame(table) else list(as_matrix(table).T)
    names = [column.name for column in columns] if has_names(table) else positional_names(len(columns))
    return pl.DataFrame([as_series(column, name) for name, column in zip(names, columns, strict=True)])


def positional_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def as_series(values: Any, name: str = "") -> pl.Series:
    """One column in Polars, with every kind of missing value as null."""
    if nw.dependencies.is_into_series(values) and not isinstance(values, pl.Series):
        series = _from_foreign(nw.from_native(values, series_only=True))
    else:
        series = values if isinstance(values, pl.Series) else _from_array(values, name)
    return (series.alias("").fill_nan(None) if series.dtype.is_float() else series).alias(name)


# Polars takes a name such as "*" or "^a$" for a pattern. So columns are picked with these two functions, and
# lose their name before anything is computed from them.
def only(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame([frame.get_column(name) for name in names])


def without(frame: pl.DataFrame, names: Container[str]) -> pl.DataFrame:
    return only(frame, (name for name in frame.columns if name not in names))


def check_length(n_rows: int, count: int, what: str) -> None:
    if count != n_rows:
        raise InputError(f"There are {n_rows:,} rows but {count:,} {what}. Give one for each row.")


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    if name not in frame.columns:
        raise InputError(f"There is no column {name!r}. {suggestion(name, frame.columns)}")
    return frame.get_column(name)


def text_of(value: object) -> str:
    """The spelling under which a category or label is matched: 3, 3.0 and "3" are the same."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _wrapped(table: Any) -> nw.DataFrame[Any]:
    try:
        return nw.from_native(table, eager_only=True)  # type: ignore[no-any-return]
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"Column names must differ. Rename the repeated ones. {error}") from error


def _from_foreign(series: nw.Series[Any]) -> pl.Series:
    """Goes through NumPy, because the direct route from pandas needs PyArrow."""
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return _from_array(instants, "").dt.replace_time_zone("UTC")
    values = series.to_numpy()
    if values.dtype == object:
        values = np.where(series.is_null().to_numpy(), None, values)  # type: ignore[call-overload]
    plain = _from_array(values, "")
    if isinstance(dtype, nw.Categorical | nw.Enum) and plain.dtype.is_numeric():
        return pl.Series([None if v is None else text_of(v) for v in plain.fill_nan(None)], dtype=pl.String)
    return plain


def _from_array(values: Any, name: str) -> pl.Series:
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1:
        raise InputError(f"{name or 'A column'} must have one value for each row, got shape {array.shape}.")
    if array.dtype.kind in "Mm":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype != object:
        return pl.Series(array)
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in array]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if all(issubclass(kind, Real | Decimal) for kind in kinds) or all(issubclass(k, date) for k in kinds):
        return pl.Series(cells, strict=False)
    return pl.Series([None if cell is None else text_of(cell) for cell in cells], dtype=pl.String)
