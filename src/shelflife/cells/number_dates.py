"""Dates that are held as numbers: 20240131, 202401, seconds since 1970, or a year, a month and a day."""

import re

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats
from shelflife.cells.names import words_in

_EPOCH_SECONDS = (631_152_000, 2_208_988_800)  # 1990 to 2040
_NEARLY_ALL = 0.9  # of the distinct values; the others are placeholders such as 0 and 99999999
_COUNTER_NAME = re.compile(
    r"(?<![a-z])(?:id|no|nr|num|number|order|serial|seq|sequence|ticket|invoice)(?![a-z])"
)
_TIME_NAME = re.compile(r"time|date|stamp|epoch|(?<![a-z])(?:at|ts)(?![a-z])")


def as_dates(numbers: pl.Series) -> pl.Series:
    """Dates if nearly all of the numbers are dates in one form, with the others missing; or else the numbers."""
    present = numbers.alias("").drop_nulls()
    if present.is_empty() or (high := float(present.max())) < 1900_01:  # type: ignore[arg-type]
        return numbers
    some = np.unique(present.gather_every(len(present) // 2000 + 1).cast(pl.Float64).to_numpy())
    middle = float(some[len(some) // 2])
    if np.mean(~np.isnat(dates_like(middle, some))) < _NEARLY_ALL or _counts_things(
        numbers.name, some, middle, high
    ):
        return numbers
    if numbers.dtype.is_integer() and middle > 1e17:  # nanoseconds, more than a float can tell apart
        ticks = numbers.cast(pl.Int64).cast(pl.Datetime("ns", "UTC"))
        return ticks.set(pl.Series(np.isnat(dates_like(middle, numbers.cast(pl.Float64).to_numpy()))), None)
    dates = pl.Series(numbers.name, dates_like(middle, numbers.cast(pl.Float64).to_numpy()))
    dates = dates.dt.replace_time_zone("UTC" if is_epoch(middle) else None)
    kept = numbers.alias("").filter(dates.is_not_null())
    return (
        dates if numbers.dtype.is_integer() or dates.drop_nulls().n_unique() == kept.n_unique() else numbers
    )


def read_as_dates_note(name: str, numbers: pl.Series, dates: pl.Series) -> str:
    at = dates.is_not_null().arg_max() or 0
    return f"Column {name!r} was read as dates: {numbers[at]:.0f} is {dates[at]:%Y-%m-%d %H:%M}."


def is_epoch(example: float) -> bool:
    """Whether it counts from 1970, and so is in UTC, where 20240131 is on a local clock."""
    return not (1900_01 <= example < 2100_00 or _clock_size(example))


def dates_like(example: float, numbers: Floats) -> Array:
    """The numbers as dates in the form that the example has, with NaT where they do not fit it."""
    if 1900_01 <= example < 2100_00:
        return from_parts(*np.divmod(numbers, 100))
    if clock := _clock_size(example):
        day, rest = np.divmod(numbers, clock)
        hours, minutes, seconds = (rest * (10**6 // clock) // place % 100 for place in (10**4, 100, 1))
        dates = from_parts(day // 10**4, day // 100 % 100, day % 100, 3600 * hours + 60 * minutes + seconds)
        return np.where((hours < 24) & (minutes < 60) & (numbers % 1 == 0), dates, np.datetime64("NaT", "us"))
    per_second = next((unit for unit in (1, 1e3, 1e6) if example / unit < _EPOCH_SECONDS[1]), 1e9)
    fits = (_EPOCH_SECONDS[0] <= numbers / per_second) & (numbers / per_second < _EPOCH_SECONDS[1])
    return np.where(fits, numbers * (1e6 / per_second), np.nan).round().astype("M8[us]")


def from_parts(year: Floats, month: Floats, day: Floats | float = 1, seconds: Floats | float = 0) -> Array:
    """NaT where a part is missing, or there is no such day."""
    is_month = (
        (year >= 1000)
        & (year <= 9999)
        & (month >= 1)
        & (month <= 12)
        & (month % 1 == 0)
        & (day >= 1)
        & (day <= 31)
    )
    months = np.where(is_month, (year - 1970) * 12 + month - 1, np.nan).astype("M8[M]")
    days, clock = (np.where(is_month, own * 1e6, np.nan) for own in ((day - 1) * 86_400.0, seconds))
    dates = months.astype("M8[us]") + days.astype("m8[us]")
    # The clock comes last, since hour 24 of a month's last day lies in the next month.
    return np.where(
        dates.astype("M8[M]") == months, dates + clock.astype("m8[us]"), np.datetime64("NaT", "us")
    )


def _clock_size(example: float) -> int:
    for clock in (1, 10**2, 10**4, 10**6):  # a date; with hours; with minutes; with seconds
        if 1900_01_01 <= example / clock < 2100_00_00 and (clock in (1, 10**6) or _is_packed(example, clock)):
            return clock
    return 0


def _is_packed(example: float, clock: int) -> bool:
    """2024013108 could also count seconds to 2034, but few counts are a date and an hour as well."""
    day = np.array([example // clock])
    return (
        not np.isnat(from_parts(day // 10**4, day // 100 % 100, day % 100))[0]
        and example * 100 // clock % 100 < 24
    )


def _counts_things(name: str, some: Floats, middle: float, high: float) -> bool:
    """Order numbers can look like seconds since 1970. They start at a round figure, or their name says so."""
    if middle < _EPOCH_SECONDS[0] or str(int(middle)).startswith(("19", "20")):
        return False
    words = words_in(name)
    if _TIME_NAME.search(words):
        return False
    is_round = some[0] % 10 ** (len(str(int(some[0]))) - 3) <= 1000 and some[0] % 1000 > 0 == some[0] % 1
    return bool(_COUNTER_NAME.search(words) or is_round or (middle < 1e9 and high - some[0] < 1e6))
