"""Times as people hold them, to columns that can be put in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from shelflife.cells import inference
from shelflife.cells.number_dates import as_dates, from_parts, read_as_dates_note
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells
from shelflife.cells.zones import on_clock, zone_of
from shelflife.data.frames import as_frame, as_series, is_frame, is_pandas
from shelflife.data.roles import columns_named
from shelflife.errors import InputError

# Each part's least and greatest value, and the value that a column must reach if its name does not tell.
_PARTS = {"year": (1900, 2100, 1900), "month": (1, 12, 5), "day": (1, 31, 28), "hour": (0, 23, 99)}
_TIME_WORDS = ("week", "shift", "batch", "quarter", "hour", "day", "month", "year")


@dataclass(frozen=True, eq=False)
class Times:
    """One column for each nested order: numbers or datetimes, in which missing times are null."""

    columns: list[pl.Series]
    date_parts: tuple[str, ...] = ()  # the columns that made up the first: year, month, and any day and hour
    are_ranks: bool = False  # of an ordered category, which say nothing of a new row's time
    notes: tuple[str, ...] = ()
    spelling: str | None = None  # of the first, if it was text in an unusual format
    text: pl.Series | None = None  # of the first, if it was text

    @classmethod
    def of(cls, X: Any, time: Any, *, as_numbers: bool = False) -> Self:
        """Numbers that spell dates become dates, unless they are wanted `as_numbers`."""
        given = _given_columns(time_values(X, time))
        ordered = list(map(_orderable, given))
        columns = [column for column, _ in ordered]
        are_ranks = bool(given) and given[0].dtype == pl.Enum and columns[0].dtype.is_numeric()
        spelling = ordered[0][1] if ordered else None
        if as_numbers:
            return cls(columns, are_ranks=are_ranks, spelling=spelling)
        if parts := _date_parts(columns):
            rest = [column for column in columns if not any(column is part for part in parts)]
            return cls([date_from(parts), *rest], tuple(part.name for part in parts))
        read = [as_dates(column) if column.dtype.is_numeric() else column for column in columns]
        notes = (
            read_as_dates_note(old.name, old, new)
            for old, new in zip(columns, read, strict=True)
            if new is not old
        )
        text = given[0] if given and given[0].dtype in inference.TEXT_TYPES else None
        return cls(read, are_ranks=are_ranks, notes=tuple(notes), spelling=spelling, text=text)

    @property
    def zone(self) -> str | None:
        return zone_of(self.columns[0]) if self.columns else None

    def on_clock(self, zone: str | None) -> Self:
        """With the first column as a model that keeps this clock reads it."""
        if not self.zone:
            return self
        first, *rest = self.columns
        times = on_clock(first.alias(""), zone, self.text if self.zone == "UTC" else None)
        return replace(self, columns=[times.alias(first.name), *rest])


def time_values(X: Any, time: Any) -> Any:
    """What `time` stands for: values, columns of X, or a pandas index of dates or of that name."""
    if is_pandas(X) and (time is None or (isinstance(time, str) and time not in getattr(X, "columns", ()))):
        for level in map(X.index.get_level_values, range(X.index.nlevels)):
            is_dated = level.dtype.kind == "M" or str(level.dtype).startswith("period")
            if is_dated if time is None else level.name == time:
                return level.to_series()
    return columns_named(X, time)


def date_from(parts: Sequence[pl.Series]) -> pl.Series:
    """From a year, a month or its name, and any day and hour. Null where they make no date."""
    year, month, *rest = (
        inference.month_numbers(part).cast(pl.Float64, strict=False).to_numpy() for part in parts
    )
    return pl.Series(parts[0].name, from_parts(year, month, *rest[:1], *(3600 * hour for hour in rest[1:])))


def _given_columns(time: Any) -> list[pl.Series]:
    if time is None:
        return []
    if is_frame(time) or len(getattr(time, "shape", ())) == 2:
        return [as_series(column, column.name) for column in as_frame(time)]
    parts = [time]
    if isinstance(time, list | tuple) and len(time) and np.ndim(time[0]) == 1:
        is_rows = isinstance(time[0], list | tuple) and len(time) > len(time[0])
        parts = list(zip(*time, strict=True) if is_rows else time)
    return [as_series(part, str(getattr(part, "name", "") or "time")) for part in parts]


def _orderable(column: pl.Series) -> tuple[pl.Series, str | None]:
    if column.dtype in inference.TEXT_TYPES:
        try:
            typed = inference.time(Cells.in_memory(column), ReadOptions(), stored=True)
            (values,), spellings = inference.settled([column.cast(pl.String)], [typed], None)
            return values, spellings.get(column.name)
        except InputError as error:
            raise InputError(f"{error} In Python, convert the column to dates or numbers first.") from None
    if column.dtype.is_float() and column.is_infinite().any():
        raise InputError(f"The time column {column.name!r} holds an infinite value. Remove that row.")
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Null:
        return column, None
    raise InputError(f"The time column {column.name!r} must hold numbers or dates, not {column.dtype}.")


def _date_parts(columns: list[pl.Series]) -> list[pl.Series]:
    """The year, the month, and any day and hour, if the columns are those. Names decide where values cannot."""
    left = {
        at: own.drop_nulls().to_numpy()
        for at, own in enumerate(columns)
        if own.dtype.is_numeric() and own.count()
    }
    names, parts = [column.name.lower() for column in columns], []
    for word, (low, high, reached) in _PARTS.items() if len(columns) > 1 else ():
        fitting = [at for at, values in left.items() if np.mean((values >= low) & (values <= high)) > 0.9]
        named = [at for at in fitting if _first_word(names[at]) == word]
        found = named or [at for at in fitting if left[at].max() >= reached and not _first_word(names[at])]
        if not found:
            break
        parts.append(columns[found[0]])
        del left[found[0]]
    return parts if len(parts) > 1 else []


def _first_word(name: str) -> str | None:
    """What a column such as day_of_month or day_of_week counts."""
    return next((word for word in _TIME_WORDS if word in name), None)
