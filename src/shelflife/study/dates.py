"""Choose what the built-in learners get to know of each row's time."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import chdtrc

from shelflife._support.arrays import Floats, Ints
from shelflife.data.column import MICROSECONDS_A_DAY, Column, Measure
from shelflife.data.derived import CYCLES, Derived, measured
from shelflife.data.frames import only
from shelflife.data.schema import Schema
from shelflife.data.timeline import Timeline
from shelflife.study.rows import LabelledRows
from shelflife.study.thinning import thin

# For each cycle: the days in one turn, and in how many turns its usual value must have been seen.
_TURNS: dict[Measure, tuple[float, float]] = {"hour": (1, 7), "weekday": (7, 4), "month": (365.2425, 1.9)}
_LEVEL = 0.01
_MOST_ROWS, _MOST_COLUMNS = 20_000, 50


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
    found, some = [], timeline.take(slice(None, None, len(timeline) // (10 * _MOST_ROWS) + 1))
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
    frame: pl.DataFrame,
    schema: Schema,
    rows: LabelledRows,
    taken: Collection[str],
    *,
    zoned: bool,
) -> Derived | None:
    """`taken` has the names that a cycle may not have. `zoned` times are known only in UTC."""
    columns, lowered = list(distances), {name.casefold() for name in taken}
    for cycle in _shown_cycles(frame, schema, rows):
        name = f"UTC {cycle}" if zoned and cycle == "hour" else cycle
        while name.casefold() in lowered:
            name = f"{name} of {time[0].name}" if name.endswith(cycle) and len(time) == 1 else f"{name}_"
        columns.append(Column(name, "category" if CYCLES[cycle] else "number", CYCLES[cycle], measure=cycle))
    names = tuple(column.name for column in time)
    return Derived(time, tuple(replace(column, time=names) for column in columns)) if columns else None


def _shown_cycles(frame: pl.DataFrame, schema: Schema, rows: LabelledRows) -> Iterator[Measure]:
    """Those that came round often enough, and that the label follows. Any other would only be noise to learn."""
    kept, _ = thin(rows.labels, np.bincount(rows.labels), _MOST_ROWS, 0)
    days, labels = days_at(rows.timeline.take(kept)), rows.labels[kept]
    if not (cycles := [cycle for cycle in CYCLES if _came_round(cycle, days)]):
        return
    few = replace(schema, columns=schema.columns[:_MOST_COLUMNS])
    cells = only(frame, few.names)[rows.timeline.rows[kept]]
    values = np.nan_to_num(few.fitted(cells).encode(cells).values, nan=-np.inf)
    middles = np.sort(values, axis=0)[len(values) // 2]
    halves = np.where(few.categorical | (middles == values.max(axis=0)), values == middles, values > middles)
    for cycle in cycles:
        places = measured(cycle, days, days).astype(np.int64) // (2 if cycle == "hour" else 1)
        alone = _p_value(places, labels, np.zeros(len(labels), dtype=np.int64))
        within = min(_p_value(places, labels, half) for half in halves.T) * halves.shape[1]
        if min(alone, within) < _LEVEL:
            yield cycle


def _came_round(cycle: Measure, days: Floats) -> bool:
    length, least = _TURNS[cycle]
    places = measured(cycle, days, days).astype(np.int64)
    n_places = len(np.unique(places))
    if cycle == "weekday" and np.median(np.diff(np.unique(days // 1), append=np.inf)) > 20:
        return False  # the weekday of a monthly stamp only names the month
    visits = len(np.unique((days // length).astype(np.int64) * 24 + places))
    return n_places > 2 and visits >= least * n_places and float(np.ptp(days)) >= least * length


def _p_value(places: Ints, labels: Ints, half: Ints) -> float:
    """Pearson's test that the label is the same all round the cycle, within each half of the rows."""
    shape = (2, int(places.max()) + 1, int(labels.max()) + 1)
    table = np.bincount(
        np.ravel_multi_index((half.astype(int), places, labels), shape), minlength=np.prod(shape)
    ).reshape(shape)
    by_place, by_class = table.sum(axis=2, keepdims=True), table.sum(axis=1, keepdims=True)
    expected = by_place * by_class / np.maximum(by_class.sum(axis=2, keepdims=True), 1)
    chi_square = (
        (table - expected) ** 2 / np.maximum(expected, 1)
    ).sum()  # a rare class must not pass for a sign
    freedom = np.prod(
        [np.maximum(np.count_nonzero(own, axis=(1, 2)) - 1, 0) for own in (by_place, by_class)], axis=0
    )
    return float(chdtrc(max(freedom.sum(), 1), chi_square))
