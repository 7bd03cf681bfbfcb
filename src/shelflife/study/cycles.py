"""Find the cycles of the clock and the calendar that the label follows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import chdtrc

from shelflife._support.arrays import Floats, Ints
from shelflife.data.column import Measure
from shelflife.data.derived import CYCLES, measured
from shelflife.data.frames import only
from shelflife.data.schema import Schema
from shelflife.study.dates import days_at
from shelflife.study.rows import LabelledRows
from shelflife.study.thinning import thin

# For each cycle: the days in one turn, and in how many turns its usual value must have been seen.
_TURNS: dict[Measure, tuple[float, float]] = {"hour": (1, 7), "weekday": (7, 4), "month": (365.2425, 1.9)}
_LEVEL = 0.01
_MOST_ROWS, _MOST_COLUMNS = 20_000, 50


def shown_cycles(frame: pl.DataFrame, schema: Schema, rows: LabelledRows) -> Iterator[Measure]:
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
