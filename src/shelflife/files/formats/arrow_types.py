"""Arrow columns as the plain types that the rest of the library knows."""

import re

import polars as pl

from shelflife.cells.dates import MONTH_NAMES

_MONTHS = [name[:3].upper() for name in MONTH_NAMES]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_MICROSECONDS_IN = {
    "D": 86_400 * 10**6,
    "h": 3600 * 10**6,
    "min": 60 * 10**6,
    "s": 10**6,
    "ms": 1000,
    "us": 1,
}
_OLD_UNITS = {"H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}  # before pandas 2.2
_MOST_DIGITS = 38  # of a decimal in Polars


def plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    """None for a type that has no one clear number, time or text in each cell."""
    if isinstance(dtype, pl.BaseExtension):
        stored = column.ext.storage()
        if dtype.ext_name() == "pandas.period":
            return _period_start(stored, dtype.ext_metadata() or "")
        return {"arrow.json": stored, "arrow.bool8": stored != 0}.get(dtype.ext_name())
    too_long = isinstance(dtype, pl.Decimal) and dtype.precision > _MOST_DIGITS
    if too_long or dtype.is_nested() or dtype == pl.Binary:
        return None
    return column.cast(pl.Float32) if dtype == pl.Float16 else column


def uuid_text(column: pl.Expr) -> pl.Expr:
    return column.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")


def _period_start(count: pl.Expr, metadata: str) -> pl.Expr | None:
    """pandas counts periods from 1970. A frequency such as Q-MAR or W-FRI says where a year or week ends."""
    if not (frequency := re.search(r'"freq": *"[0-9]*([A-Za-z]+)-?([A-Z]*)"', metadata)):
        return None
    unit, end = _OLD_UNITS.get(frequency[1], frequency[1]), frequency[2]
    if unit in _MONTHS_IN and end in ("", *_MONTHS):
        months = count * _MONTHS_IN[unit] + _MONTHS.index(end or "DEC") - 11
        return pl.datetime(1970 + months // 12, months % 12 + 1, 1)
    if unit == "W" and end in _WEEKDAYS:  # week 1 of W-SUN began three days before 1970
        unit, count = "D", 7 * (count - 1) - 3 + _WEEKDAYS.index(end)
    elif unit == "B":  # five to a week, and 1970 began on a Thursday
        unit, count = "D", count + 2 * ((count + 3) // 5)
    if unit in _MICROSECONDS_IN:
        return (count * _MICROSECONDS_IN[unit]).cast(pl.Datetime("us"))
    return count.cast(pl.Datetime("ns")) if unit == "ns" else None
