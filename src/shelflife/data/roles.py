"""Arguments that give each row's time, amount or group: as values, or as the names of columns."""

from typing import Any

import polars as pl

from shelflife.data.frames import as_series, check_column, columns_of, has_names
from shelflife.errors import InputError


def names_in(table: Any, role: Any) -> list[str]:
    """The column names that `role` gives, if it is a name or a few names rather than the values themselves."""
    if isinstance(role, str):
        return [role]
    if not (
        isinstance(role, list | tuple) and has_names(table) and all(isinstance(item, str) for item in role)
    ):
        return []
    # As many texts as there are rows are values, unless every one of them names another column.
    are_values = len(role) == len(table) and len(set(role) & set(table.columns)) < len(role)
    return [] if are_values else list(role)


def columns_named(table: Any, role: Any) -> Any:
    """The values for a role: as given, or looked up in the table if given by name."""
    if not (names := names_in(table, role)):
        return role
    if not has_names(table):
        raise InputError(f"{role!r} names a column, but X has no column names. Pass the values instead.")
    columns = columns_of(table)
    for name in names:
        check_column(name, columns)
    found = [as_series(columns[name], name) for name in names]
    return found[0] if len(found) == 1 else pl.DataFrame(found)


def columns_equal_to(frame: pl.DataFrame, values: pl.Series) -> list[str]:
    """The frame's columns that hold these very values, as when a role was given as a slice of the table."""

    def same(column: pl.Series, wanted: pl.Series) -> bool:
        if column.dtype.is_numeric() and wanted.dtype.is_numeric():
            first = [float("nan" if part[0] is None else part[0]) for part in (column, wanted) if len(part)]
            if len(first) == 2 and abs(first[0] - first[1]) > 0:  # quick, for tables of thousands of columns
                return False
            column, wanted = (part.alias("").cast(pl.Float64).fill_nan(None) for part in (column, wanted))
        return column.dtype == wanted.dtype and column.equals(wanted)

    return [
        column.name for column in frame if same(column.head(20), values.head(20)) and same(column, values)
    ]
