"""Put rows in time order, and measure along that order."""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Ints
from shelflife.data.frames import as_frame, as_series, check_length, is_frame
from shelflife.data.spans import Span, Unit
from shelflife.data.text_times import parse_times
from shelflife.errors import InputError

_TICKS_A_SECOND = 1_000_000


def time_columns(time: Any) -> list[pl.Series]:
    """One or several time columns as numbers or datetimes. Missing times stay null."""
    if time is None:
        return []
    if isinstance(time, list | tuple) and len(time) and np.ndim(time[0]) == 1:
        is_rows = isinstance(time[0], list | tuple) and len(time) > len(time[0])
        parts = zip(*time, strict=True) if is_rows else time
        columns = [as_series(part, str(getattr(part, "name", "") or "time")) for part in parts]
    elif is_frame(time) or len(getattr(time, "shape", ())) == 2:
        columns = [as_series(column, column.name) for column in as_frame(time)]
    else:
        columns = [as_series(time, str(getattr(time, "name", "") or "time"))]
    return [_orderable(column) for column in columns]


def _orderable(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return parse_times(column.cast(pl.String))
    if column.dtype.is_float() and column.is_infinite().any():
        raise InputError(f"The time column {column.name!r} holds an infinite value. Remove that row.")
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Null:
        return column
    raise InputError(f"The time column {column.name!r} must hold numbers or dates, not {column.dtype}.")


def _ticks(column: pl.Series) -> Array:
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us").to_numpy()
    if column.dtype.is_temporal():
        return column.cast(pl.Duration("us")).dt.total_microseconds().to_numpy()
    return column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64).to_numpy()


@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows sorted by the first time column. A *position* is an index into this order."""

    rows: Ints  # the user's row number at each position
    columns: tuple[Array, ...]
    ranks: Ints  # the position before any thinning, so that a row count keeps its meaning
    unit: Unit
    dated: bool = False

    @classmethod
    def of(cls, time: Any, n_rows: int) -> "Timeline":
        columns, ranks = time_columns(time), np.arange(n_rows)
        if not columns:
            return cls(ranks, (ranks,), ranks, "rows")
        for column in columns:
            check_length(n_rows, len(column), "times")
            if column.has_nulls():
                row = column.is_null().arg_max()
                raise InputError(f"Row {row} has no {column.name!r}. Fill it in or leave the row out.")
        first, ticks = columns[0], [_ticks(column) for column in columns]
        rows = ranks
        if not first.is_sorted():
            rows = np.argsort(ticks[0], kind="stable")
            ticks = [values[rows] for values in ticks]
        unit: Unit = "seconds" if first.dtype.is_temporal() else "units"
        return cls(rows, tuple(ticks), ranks, unit, first.dtype in (pl.Date, pl.Datetime))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Ints) -> "Timeline":
        columns = tuple(column[positions] for column in self.columns)
        return replace(self, rows=self.rows[positions], columns=columns, ranks=self.ranks[positions])

    @property
    def times(self) -> Array:
        return self.columns[0]

    @cached_property
    def edges(self) -> Ints:
        """Positions at which a cut parts no equal times, with both ends."""
        return edges_of(self.times)

    @cached_property
    def resolution(self) -> float:
        """The usual step from one time to the next, in the user's own unit."""
        own = Span(1, self.unit)
        return float(self._step(own)) / self._scale(own)[1]

    def edge_before(self, position: int) -> int:
        return int(self.edges[np.searchsorted(self.edges, position, side="right") - 1])

    def edge_near(self, position: float) -> int:
        return int(self.edges[nearest(self.edges, position)])

    def back(self, position: int, span: Span) -> int:
        """Where the `span` of history that leads up to `position` starts. Equal times stay together."""
        if span.length == 0:
            return position
        scale, length = self._scale(span)
        # The end of the timeline lies one usual step after its last row.
        end = scale[position] if position < len(self) else scale[-1] + self._step(span)
        # Whole-number times are not turned into floats, which would blur nanosecond counts.
        start = end - (int(length) if scale.dtype.kind == "i" else length)
        return self.edge_before(int(np.searchsorted(scale, start)))

    def ahead(self, position: int, span: Span) -> int:
        """Where the `span` that starts at `position` ends. Equal times stay together."""
        scale, length = self._scale(span)
        end = scale[position] + (math.ceil(length) if scale.dtype.kind == "i" else length)
        return int(self.edges[np.searchsorted(self.edges, np.searchsorted(scale, end))])

    def steps_back(self, span: Span, most: int) -> list[int]:
        """Rising bounds of at most `most` blocks of `span` each, the last of which ends the timeline."""
        bounds = [len(self)]
        while len(bounds) <= most and bounds[0] > 0:
            bounds.insert(0, min(self.back(bounds[0], span), self.edge_before(bounds[0] - 1)))
        return bounds

    def between(self, start: int, stop: int) -> Span:
        """The time that positions `start` to `stop` cover, in the user's own unit."""
        own = Span(1, self.unit)
        scale, ticks = self._scale(own)
        first, last = (scale[p] if p < len(self) else scale[-1] + self._step(own) for p in (start, stop))
        return Span(float(last - first) / ticks, self.unit)

    def moment(self, position: int) -> float | datetime:
        """The time at a position as the user would write it. Dates with a zone are given in UTC."""
        value = self.times[position].item()
        if self.dated:
            return datetime(1970, 1, 1) + timedelta(microseconds=value)
        return value / _TICKS_A_SECOND if self.unit == "seconds" else value  # type: ignore[no-any-return]

    def _scale(self, span: Span) -> tuple[Array, float]:
        if span.unit == "rows":
            return self.ranks, span.length
        if span.unit != self.unit:
            ways = {
                "rows": "there is no time column. Name one, or give a row count",
                "units": "the time column holds numbers. Give a row count, or its own units as in '7 units'",
                "seconds": "the time column holds dates. Give a row count, or a duration such as '7d'",
            }
            raise InputError(f"Cannot measure {span}: {ways[self.unit]}.")
        return self.times, span.length * (_TICKS_A_SECOND if span.unit == "seconds" else 1)

    def _step(self, span: Span) -> Any:
        steps = np.diff(self.times[self.edges[-101:-1]])
        return 1 if span.unit == "rows" or not len(steps) else np.sort(steps)[(len(steps) - 1) // 2]


def edges_of(ordered: Array) -> Ints:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))


def nearest(ordered: Array, target: float) -> int:
    """The index of the value that is nearest to `target`."""
    above = int(np.clip(np.searchsorted(ordered, target), 1, len(ordered) - 1))
    return above - 1 if target - ordered[above - 1] < ordered[above] - target else above
