"""A user's array, pandas frame or Polars frame, as columns."""

import math
from collections.abc import Container, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Ints
from shelflife._support.forks import polars_works, require_polars
from shelflife.cells.zones import in_local_zone, zone_of
from shelflife.errors import InputError, listing, suggestion

_WORTH_POLARS = 500  # cells


def is_pandas(table: Any) -> bool:
    return hasattr(table, "iloc")


def is_frame(table: Any) -> bool:
    return isinstance(table, pl.LazyFrame) or hasattr(table, "columns")


def name_of(label: Any) -> str:
    """A column's name as text. pandas also allows numbers and tuples."""
    return "_".join(filter(None, map(text_of, label))) if isinstance(label, tuple) else text_of(label)


def has_names(table: Any) -> bool:
    """Arrays have none, nor have frames whose columns are numbered 0, 1, 2, ..."""
    return is_frame(table) and not (is_pandas(table) and list(table.columns) == list(range(table.shape[1])))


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


def columns_of(table: Any) -> dict[str, Any]:
    """Each column in its own library's type. Those without names are called x0, x1, ..."""
    if is_pandas(table) and is_frame(table):
        columns = [column for _, column in table.items()]
    else:
        columns = as_frame(table).get_columns() if is_frame(table) else list(as_matrix(table).T)
    names = [name_of(c.name) for c in columns] if has_names(table) else positional_names(len(columns))
    if len(set(names)) < len(names):
        repeated = {name for name in names if names.count(name) > 1}
        raise InputError(f"Column names must differ. Rename the repeats of {listing(repeated)}.")
    return dict(zip(names, columns, strict=True))


def as_frame(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        require_polars("Collecting a LazyFrame")
        return table.collect()
    if is_frame(table) and not is_pandas(table):
        return pl.DataFrame(table)
    return pl.DataFrame([as_series(column, name) for name, column in columns_of(table).items()])


def positional_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def typed_values(cells: Any) -> Array | None:
    """A column as an array, if its type is one of numbers, truths, times (in UTC) or durations."""
    if isinstance(cells, pl.Series):
        if cells.dtype in (pl.Decimal, pl.Time):
            cells = cells.cast(pl.Float64 if cells.dtype == pl.Decimal else pl.Duration("us"))
        return cells.to_numpy() if cells.dtype.is_numeric() or cells.dtype.is_temporal() else None
    if not is_pandas(cells):
        return cells if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufMm" else None
    if str(cells.dtype).startswith("period"):
        cells = cells.dt.to_timestamp()
    if str(cells.dtype).startswith(("date32", "date64")):  # Arrow's dates, whose missing values NumPy refuses
        cells = cells.astype("timestamp[us][pyarrow]")
    kind = cells.dtype.kind
    if kind in "Mm":
        return np.asarray(cells.to_numpy(f"{kind}8[us]"))
    if isinstance(cells.dtype, np.dtype) or not cells.hasnans:
        return cells.to_numpy() if kind in "biuf" else None
    return cells.to_numpy(float, na_value=np.nan) if kind in "iuf" else None


def factorised(cells: Any) -> tuple[list[Any], Ints]:
    """A column's distinct values, with None for missing ones, and each cell's place among them."""
    if is_pandas(cells):
        with suppress(TypeError):  # cells such as lists
            places, distinct = cells.factorize()
            return [*distinct.tolist(), None], places
    if isinstance(cells, pl.Series):
        if (
            len(cells) > _WORTH_POLARS
            and cells.dtype in (pl.String, pl.Categorical, pl.Enum)
            and polars_works()
        ):
            text = cells.alias("").cast(pl.String)
            words = text.unique().drop_nulls()
            return [*words, None], text.cast(pl.Enum(words)).to_physical().cast(pl.Int64).fill_null(
                -1
            ).to_numpy()
        cells = cells.to_list()
    seen: dict[Any, int] = {}
    places = [seen.setdefault(cell if cell.__hash__ else _Opaque(cell), len(seen)) for cell in cells]
    return [None if _is_missing(cell) else cell for cell in seen], np.array(places, dtype=np.int64)


def as_series(values: Any, name: str = "") -> pl.Series:
    """One column in Polars, with every kind of missing value as null."""
    require_polars("This")
    series = values if isinstance(values, pl.Series) else _converted(values, name)
    has_nan = series.dtype.is_float() and math.isnan(series.sum())  # or infinities of both signs
    return (series.alias("").fill_nan(None) if has_nan else series).alias(name)


# Polars takes a name such as "*" or "^a$" for a pattern. So columns are picked with these two functions, and
# lose their name before anything is computed from them.
def only(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame([frame.get_column(name) for name in names])


def without(frame: pl.DataFrame, names: Container[str]) -> pl.DataFrame:
    return only(frame, (name for name in frame.columns if name not in names))


def take(table: Any, rows: Ints) -> Any:
    return table.iloc[rows] if is_pandas(table) else table[rows]


def check_length(n_rows: int, count: int, what: str) -> None:
    if count != n_rows:
        raise InputError(f"There are {n_rows:,} rows but {count:,} {what}. Give one for each row.")


def check_column(name: str, names: Iterable[str]) -> None:
    if name not in names:
        raise InputError(f"There is no column {name!r}. {suggestion(name, names)}")


def text_of(value: object) -> str:
    """The spelling under which a category or label is matched: 3, 3.0 and "3" are the same."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


class _Opaque(str):
    """The text of a cell such as a list."""


def _is_missing(cell: Any) -> bool:
    return (cell != cell) is not False and (cell != cell) is not np.False_  # pandas' NA has no truth value


def _lost_digits(values: Any, typed: Array) -> bool:
    """pandas' integers with missing values become floats, in which long identifiers run together."""
    return values.dtype.kind in "iu" and typed.dtype.kind == "f" and bool((np.abs(typed) >= 2**53).any())


def _converted(values: Any, name: str) -> pl.Series:
    """Goes through NumPy, because the direct route from pandas needs PyArrow."""
    if not is_pandas(values):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"{name or 'A column'} must have one value for each row, got shape {values.shape}.")
    if (typed := typed_values(values)) is not None and not _lost_digits(values, typed):
        series = pl.Series(typed.astype(f"{typed.dtype.kind}8[us]") if typed.dtype.kind in "Mm" else typed)
        if not (zone := zone_of(values)):
            return series
        offsets = pl.Series(values.dt.tz_localize(None).to_numpy("M8[us]") - typed).to_physical()
        return in_local_zone(series.dt.replace_time_zone("UTC"), offsets, str(zone))
    if values.dtype.kind == "U":
        return pl.Series(values)
    distinct, places = factorised(values)
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in distinct]
    if zone := next((cell.tzinfo for cell in cells if getattr(cell, "tzinfo", None)), None):
        if not all(isinstance(cell, datetime) and cell.tzinfo for cell in cells if cell is not None):
            raise InputError(
                f"Column {name!r} has times with and without a zone. Give every time a zone, or none."
            )
        times = pl.Series([cell and cell.astimezone(UTC) for cell in cells])
        offsets = pl.Series([cell and cell.utcoffset() for cell in cells]).to_physical()
        return in_local_zone(times, offsets, str(zone)).gather(places)
    kinds, is_category = set(map(type, cells)) - {type(None)}, str(values.dtype) == "category"
    is_typed = all(issubclass(k, Real | Decimal) for k in kinds) or all(issubclass(k, date) for k in kinds)
    if is_typed and not is_category:
        return pl.Series(cells, strict=False).gather(places)
    text = pl.Series([None if cell is None else text_of(cell) for cell in cells], dtype=pl.String)
    if is_category and values.cat.ordered:
        return text.cast(pl.Enum(list(dict.fromkeys(map(text_of, values.cat.categories))))).gather(places)
    return (text.cast(pl.Categorical) if is_category or _Opaque in kinds else text).gather(places)
