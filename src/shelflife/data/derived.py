"""Columns that a row's own time gives meaning to: another date's distance from it, its hour, weekday and month."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.cells.dates import MONTH_NAMES
from shelflife.cells.names import Names
from shelflife.data.column import Column, Measure
from shelflife.data.frames import as_series, columns_of, has_names
from shelflife.data.schema import Features, Records, Schema
from shelflife.data.times import date_from, time_values

CYCLES: dict[Measure, tuple[str, ...]] = {
    "hour": (),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": MONTH_NAMES,
}
_MINUTES_A_DAY = 1440


@dataclass(frozen=True)
class Derived:
    """A distance takes the name and place of its date. The cycles come after all other columns."""

    time: tuple[Column, ...]  # where a row states it: as a date, or as its year, month, and any day and hour
    columns: tuple[Column, ...]

    def schema(self, given: Schema) -> Schema:
        return replace(given, columns=tuple((given.by_name | self._by_name).values()))

    def applied(self, features: Features, days: Floats, schema: Schema) -> Features:
        """`days` is each row's time, or NaN. `schema` is what `self.schema` gave for these features."""
        values = np.empty((len(features), len(schema.columns)))
        values[:, : features.values.shape[1]] = features.values
        for column in self.columns:
            at = schema.names.index(column.name)
            values[:, at] = measured(column.measure, days, values[:, at])
        return Features(values, schema, features.unseen, np.isnan(days))

    def days_of(self, table: Any) -> Floats:
        """Each row's time in days since 1970, from its columns or a pandas index of dates. NaN if it has none."""
        if isinstance(table, Records):
            if len(self.time) == 1:
                return np.array(
                    [self.time[0].number(row.get(self.time[0].name)) for row in table.rows], float
                )
            cells = Schema(self.time).select(table)
        elif has_names(table) and (positions := Schema(self.time).positions(Names(list(columns_of(table))))):
            cells = [list(columns_of(table).values())[position] for position in positions]
        elif len(self.time) == 1 and (index := time_values(table, None)) is not None:
            cells = [index]
        else:
            return np.full(len(table), np.nan)
        if len(self.time) == 1:
            return self.time[0].encode(cells[0])[0]
        parts = [as_series(column.tidy(own).tolist()) for column, own in zip(self.time, cells, strict=True)]
        return Column("", "date").encode(date_from(parts))[0]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}


def measured(measure: Measure | None, days: Floats, dates: Floats) -> Floats:
    """The values of a derived column. Only a distance reads `dates`."""
    if measure in ("days earlier", "days later"):
        return days - dates if measure == "days earlier" else dates - days
    whole, minutes = np.divmod(
        np.floor(days * _MINUTES_A_DAY + 1e-4), _MINUTES_A_DAY
    )  # 08:00 must not be 07:59
    if measure == "hour":
        return np.asarray(minutes / 60)
    if measure == "weekday":
        return np.asarray((whole + 3) % 7)
    return np.where(np.isnan(days), np.nan, whole.astype("M8[D]").astype("M8[M]").view(np.int64) % 12)
