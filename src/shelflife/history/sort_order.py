"""A snapshot that was sorted by a feature or by its label, whose row order would pass for time."""

import re

import numpy as np
import polars as pl
from scipy.special import chdtrc

from shelflife._support.arrays import Array, Ints
from shelflife.cells.inference import TEXT_TYPES
from shelflife.cells.names import words_in

_FEWEST_ROWS, _FEWEST_VALUES, _PARTS = 200, 10, 5
_FEWEST_WORDS = (
    4  # three that follow one another in time are in alphabetical order, or its reverse, one time in three
)
_CLOCK_NAME = re.compile(
    r"time|date|stamp|year|month|week|epoch|period|batch|index|serial|cycle|unnamed"
    r"|(?<![a-z])(?:t|ts|id|no|nr|num|number|seq|step|row|day|hour|lot|run|version|release|phase|stage)(?![a-z])"
)
_YEAR = "(?:19|20)[0-9]{2}"


def is_sorted_by_label(labels: Ints) -> bool:
    """One run of each class. A single fault at the end of a history is more likely time."""
    runs, counts = np.count_nonzero(np.diff(labels)) + 1, np.bincount(labels)
    is_plain_tail = len(counts) == 2 and counts[labels[-1]] < len(labels) / 20
    return len(labels) >= _FEWEST_ROWS and bool(runs == np.count_nonzero(counts)) and not is_plain_tail


def sort_key(frame: pl.DataFrame, rows: Ints, labels: Ints) -> str | None:
    """A column that the rows are sorted by, that bears on the label, and that nothing marks as a clock."""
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

    if column.dtype in TEXT_TYPES:
        return _is_sorted_text(column, rows)
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        return False
    numbers = column.to_physical()
    some = (numbers.gather(own).cast(pl.Float64).to_numpy() for own in (rows[:: len(rows) // 50], rows))
    return all(map(rises_or_falls, some)) and column.n_unique() >= _FEWEST_VALUES


def _is_sorted_text(column: pl.Series, rows: Ints) -> bool:
    """In the order of the letters' codes, as programs sort, or of the alphabet, as spreadsheets do."""
    for own in (rows[:: len(rows) // 50], rows):
        runs = column.gather(own).drop_nulls().rle().struct.field("value").cast(pl.String)
        ways = (runs, runs.str.to_lowercase())
        if not any(text.is_sorted() or text.is_sorted(descending=True) for text in ways):
            return False
    # Numbered values, such as v1 to v5, also follow one another in time.
    return len(runs) >= (_FEWEST_VALUES if runs.str.contains("[0-9]").all() else _FEWEST_WORDS)


def _is_clock(column: pl.Series) -> bool:
    if column.dtype.is_temporal() or _CLOCK_NAME.search(words_in(column.name)):
        return True
    values = column.alias("").drop_nulls()
    if column.dtype in TEXT_TYPES:
        distinct = values.unique().cast(pl.String)
        return len(distinct) == len(values) or bool(distinct.str.contains(_YEAR).all())
    if column.dtype.is_integer() and values.is_unique().all():
        return True
    steps = np.diff(values.cast(pl.Float64).to_numpy())
    return bool(np.ptp(steps) <= 0.01 * np.abs(steps).mean())


def _moves(labels: Ints) -> bool:
    table = np.array(
        [np.bincount(part, minlength=labels.max() + 1) for part in np.array_split(labels, _PARTS)]
    )
    even = np.maximum(table.mean(axis=0), 1e-9)
    return bool(chdtrc((_PARTS - 1) * (table.shape[1] - 1), np.sum((table - even) ** 2 / even)) < 1e-3)
