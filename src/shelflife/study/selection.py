"""Find the columns that would mislead a learner."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from shelflife._support.arrays import Array
from shelflife.cells.left_out import LeftOut
from shelflife.data.frames import as_series
from shelflife.data.timeline import Timeline

_ENOUGH_ROWS = 50  # in fewer rows, a measurement can look like a counter by chance
_RETURNING = 0.2
_SAMPLE, _MOST_ROWS = 20_000, 200_000


def useless_columns(frame: pl.DataFrame, timeline: Timeline, keep: Sequence[str] = ()) -> dict[str, LeftOut]:
    """Columns to leave out, each with its reason."""
    reasons, some = {}, timeline.take(np.arange(0, len(timeline), len(timeline) // _MOST_ROWS + 1))
    for name, whole in ((series.name, series.alias("")) for series in frame):
        if whole.dtype.is_nested() or whole.dtype == pl.Object:
            continue
        column = as_series(whole.gather(some.rows))
        if not column.count() and not as_series(whole).count():
            reasons[name] = LeftOut.EMPTY
        elif column[0] == column[-1] and all(
            cells.eq_missing(cells.head(1)).all() for cells in (column, whole)
        ):
            reasons[name] = LeftOut.CONSTANT
        elif name in keep or column.count() < _ENOUGH_ROWS:
            continue
        elif _identifies(column.drop_nulls()):
            reasons[name] = LeftOut.IDENTIFIER
        elif _is_short_lived(column.drop_nulls()):
            reasons[name] = LeftOut.SHORT_LIVED
        elif any(_follows(column, time) for time in some.columns):
            reasons[name] = LeftOut.REPEATS_TIME
    return reasons


def _identifies(column: pl.Series) -> bool:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.n_unique() > 0.95 * len(column)
    if not column.dtype.is_integer() or column.n_unique() < len(column):
        return False
    # Whole numbers that never repeat, though so close together that measurements would.
    steps = np.diff(np.sort(column.to_numpy()))
    return bool(np.median(steps) < len(column) / 50)


def _is_short_lived(column: pl.Series) -> bool:
    """Whether few of the later rows have a category that an earlier tenth had. A model would only learn its bursts."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    tenth = pl.int_range(pl.len()) * 10 // pl.len()
    rows = column.to_frame("value").with_columns(tenth=tenth)
    returned = rows.select(pl.col("tenth") > pl.col("tenth").min().over("value")).to_series()
    return bool(returned[len(returned) // 2 :].to_numpy().mean() < _RETURNING)


def _follows(column: pl.Series, time: Array) -> bool:
    """Whether the column is a clock: it never steps back, or it is a date that stays close to the time."""
    is_date = column.dtype in (pl.Date, pl.Datetime)
    if not (is_date or column.dtype.is_numeric()):
        return False
    if not is_date and _steps_back(column, time):
        return False
    pair = pl.DataFrame({"value": column.to_physical().cast(pl.Float64), "time": time})
    pair = pair.gather_every(max(1, len(pair) // _SAMPLE)).fill_nan(None).drop_nulls()
    if pair["time"].n_unique() < 3:  # sorted within so few times, anything would rise
        return False
    if is_date:
        return bool(pair.select(pl.corr("value", "time", method="spearman").fill_nan(0)).item() > 0.95)
    values = pair.sort("time", "value", maintain_order=True)["value"]
    # A flag that switched once is a real feature, so a clock must also have many readings.
    return values.is_sorted() and values.n_unique() >= min(50, max(10, pair["time"].n_unique() / 2))


def _steps_back(column: pl.Series, time: Array) -> bool:
    """Whether it does so among a few of the rows that `_follows` reads, which settles most columns at a glance."""
    step = max(1, len(column) // _SAMPLE)
    few = slice(None, None, step * max(1, len(column) // step // 100))
    values, times = column.to_numpy()[few].astype(float), time[few]
    return bool(((values[1:] < values[:-1]) & (times[1:] > times[:-1])).any())


def date_columns(frame: pl.DataFrame) -> list[str]:
    """Columns of dates, or of text that starts like an ISO date."""
    return [
        column.name
        for column in frame.head(1)
        if column.dtype in (pl.Date, pl.Datetime) or re.match(r"\d{4}-\d\d(-\d\d|$)", str(column[0]))
    ]
