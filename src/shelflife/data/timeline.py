"""Put rows in time order, and measure along that order."""

import math
from bisect import bisect_right
from calendar import monthrange
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Ints
from shelflife.data.frames import check_length
from shelflife.data.spans import Span, Unit
from shelflife.errors import InputError

_TICKS_A_SECOND = 1_000_000
_MONTH = int(Span.parse("1mo").length) * _TICKS_A_SECOND
_EPOCH = datetime(1970, 1, 1)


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
    def of(cls, columns: Sequence[pl.Series], n_rows: int) -> Timeline:
        """From columns of numbers or dates. With none, the row order is time."""
        ranks = np.arange(n_rows)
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

    def take(self, positions: Ints | slice) -> Timeline:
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
        if self.dated and span.months:
            steps = round(self._step(span) / _MONTH) if self._slack and position == len(self) else 0
            start = _months_on(scale[-1] if steps else end, steps - span.months) - self._slack
            return self.edge_before(int(np.searchsorted(scale, start)))
        # Whole-number times are not turned into floats, which would blur nanosecond counts.
        start = end - (int(length) if scale.dtype.kind == "i" else length)
        return self.edge_before(int(np.searchsorted(scale, start)))

    def ahead(self, position: int, span: Span) -> int:
        """Where the `span` that starts at `position` ends. Equal times stay together."""
        scale, length = self._scale(span)
        end = scale[position] + (math.ceil(length) if scale.dtype.kind == "i" else length)
        if self.dated and span.months:
            end = _months_on(scale[position], span.months) - self._slack
        return int(self.edges[np.searchsorted(self.edges, np.searchsorted(scale, end))])

    def period_end(self, position: int, span: Span) -> int:
        """Like `ahead`, but whole months and days end where the calendar's do."""
        if not (self.dated and span.unit == "seconds" and (span.months or not span.length % 86_400)):
            return max(self.ahead(position, span), position + 1)
        first = np.datetime64(int(self.times[position]), "us").astype("M8[M]" if span.months else "M8[D]")
        step = (
            np.timedelta64(span.months, "M")
            if span.months
            else np.timedelta64(int(span.length // 86_400), "D")
        )
        end = (first + step).astype("M8[us]").astype(np.int64)
        return int(np.searchsorted(self.times, end))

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
        return self.moment_of(self.times[position])

    def after(self, moment: float | datetime) -> int:
        """The first position that is later than a moment."""
        return bisect_right(range(len(self)), moment, key=self.moment)

    def moment_of(self, time: Any) -> float | datetime:
        value = time.item()
        if self.dated:
            return _EPOCH + timedelta(microseconds=value)
        return value / _TICKS_A_SECOND if self.unit == "seconds" else value  # type: ignore[no-any-return]

    @cached_property
    def _slack(self) -> int:
        """Monthly stamps wander by a few days with the months' ends, weekends and summer time."""
        return _MONTH // 6 if self.resolution * _TICKS_A_SECOND > 0.9 * _MONTH else 0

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


def moment_text(value: float | datetime) -> str:
    if not isinstance(value, datetime):
        return f"{value:.12g}"
    return value.isoformat(" ", "minutes").removesuffix(" 00:00")


def _months_on(ticks: Any, months: int) -> int:
    """The same day and hour so many calendar months later, or that month's last day."""
    moment = _EPOCH + timedelta(microseconds=int(ticks))
    year, month = divmod(max(moment.year * 12 + moment.month - 1 + months, 12), 12)
    later = moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))
    return (later - _EPOCH) // timedelta(microseconds=1)


def edges_of(ordered: Array) -> Ints:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))


def nearest(ordered: Array, target: float) -> int:
    """The index of the value that is nearest to `target`."""
    above = int(np.clip(np.searchsorted(ordered, target), 1, len(ordered) - 1))
    return above - 1 if target - ordered[above - 1] < ordered[above] - target else above
