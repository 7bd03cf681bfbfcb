"""A snapshot that was sorted by a feature or by its label, whose row order would pass for time."""

import re

import numpy as np
import polars as pl
from scipy.special import chdtrc

from shelflife._support.arrays import Array, Ints

_FEWEST_ROWS, _FEWEST_VALUES, _PARTS = 200, 10, 5
_CLOCK_NAME = re.compile(
    r"time|date|stamp|year|month|week|epoch|period|batch|index|serial|cycle|unnamed"
    r"|(?<![a-z])(?:t|ts|id|no|nr|num|number|seq|step|row|day|hour|lot|run)(?![a-z])"
)


def is_sorted_by_label(labels: Ints) -> bool:
    """One run of each class, in their order. A single fault at the end of a history is more likely time."""
    steps = np.diff(labels)
    changes, counts = steps[steps != 0], np.bincount(labels)
    is_plain_tail = len(counts) == 2 and counts[labels[-1]] < len(labels) / 20
    return (
        len(labels) >= _FEWEST_ROWS and bool((changes > 0).all() or (changes < 0).all()) and not is_plain_tail
    )


def sort_key(frame: pl.DataFrame, rows: Ints, labels: Ints) -> str | None:
    """A number column that the rows are sorted by, that bears on the label, and that nothing marks as a clock."""
    if len(rows) < _FEWEST_ROWS:
        return None
    keys = [column for column in frame if _is_sorted(column.alias(""), rows)]
    if not keys or any(map(_is_clock, keys)) or not _moves(labels):
        return None
    return keys[0].name


def _is_sorted(column: pl.Series, rows: Ints) -> bool:
    def rises_or_falls(values: Array) -> bool:
        steps = np.diff(values[~np.isnan(values)])
        return bool((steps >= 0).all() or (steps <= 0).all())

    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        return False
    numbers = column.to_physical()
    some = (numbers.gather(own).cast(pl.Float64).to_numpy() for own in (rows[:: len(rows) // 50], rows))
    return all(map(rises_or_falls, some)) and column.n_unique() >= _FEWEST_VALUES


def _is_clock(column: pl.Series) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower()
    if (
        column.dtype.is_temporal()
        or _CLOCK_NAME.search(words)
        or column.alias("").is_unique().all() & column.dtype.is_integer()
    ):
        return True
    steps = np.diff(column.alias("").drop_nulls().cast(pl.Float64).to_numpy())
    return bool(np.ptp(steps) <= 0.01 * np.abs(steps).mean())


def _moves(labels: Ints) -> bool:
    table = np.array(
        [np.bincount(part, minlength=labels.max() + 1) for part in np.array_split(labels, _PARTS)]
    )
    even = np.maximum(table.mean(axis=0), 1e-9)
    return bool(chdtrc((_PARTS - 1) * (table.shape[1] - 1), np.sum((table - even) ** 2 / even)) < 1e-3)
