"""Choose what the built-in learners get to know of each row's time."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from shelflife._support.arrays import Floats
from shelflife.data.column import MICROSECONDS_A_DAY, Column, Measure
from shelflife.data.derived import CYCLES, Derived
from shelflife.data.schema import Schema
from shelflife.data.timeline import Timeline
from shelflife.study.rows import LabelledRows

_MOST_ROWS = 200_000


def days_at(timeline: Timeline) -> Floats:
    return timeline.times / (MICROSECONDS_A_DAY if timeline.dated else np.nan)


def stated_days(rows: LabelledRows, timeline: Timeline) -> Floats:
    """The times of some of the rows as the model is told them: NaN where only the clock gave one."""
    days = days_at(timeline)
    return days if rows.timed_by_clock is None else np.where(rows.timed_by_clock[timeline.rows], np.nan, days)


def distances_in(
    frame: pl.DataFrame, timeline: Timeline, schema: Schema, skip: Collection[str]
) -> list[Column]:
    """The date columns as distances from the time, except those that keep the same distance throughout."""
    found, some = [], timeline.take(slice(None, None, len(timeline) // _MOST_ROWS + 1))
    for column in schema.columns:
        if column.kind == "date" and column.name not in skip:
            earlier = days_at(some) - column.encode(frame[column.name].gather(some.rows))[0]
            known = earlier[~np.isnan(earlier)]
            is_its_day = (
                (known >= 0) & (known < 1) & (np.abs(known - days_at(some)[~np.isnan(earlier)] % 1) < 1e-6)
            )
            if len(known) and np.ptp(known) > 1e-6 and not is_its_day.all():
                found.append(
                    Column(
                        column.name,
                        "number",
                        measure="days earlier" if np.median(known) >= 0 else "days later",
                    )
                )
    return found


def derived_columns(
    time: tuple[Column, ...],
    distances: list[Column],
    cycles: Iterable[Measure],
    taken: Collection[str],
    zone: str | None,
) -> Derived | None:
    """`taken` has the names that a cycle may not have. `zone` is the clock of the time."""
    columns, lowered = list(distances), {name.casefold() for name in taken}
    for cycle in cycles:
        name = f"UTC {cycle}" if zone == "UTC" and cycle == "hour" else cycle
        while name.casefold() in lowered:
            name = f"{name} of {time[0].name}" if name.endswith(cycle) and len(time) == 1 else f"{name}_"
        columns.append(Column(name, "category" if CYCLES[cycle] else "number", CYCLES[cycle], measure=cycle))
    names = tuple(column.name for column in time)
    columns = [replace(column, time=names, zone=zone) for column in columns]
    return Derived(tuple(replace(part, zone=zone) for part in time), tuple(columns)) if columns else None
