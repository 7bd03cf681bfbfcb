"""How far the stream of decisions has come, in the rows' own time."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection

from shelflife._support.arrays import Floats
from shelflife.cells.zones import clock_offset
from shelflife.service.registry import Served
from shelflife.service.store import log
from shelflife.service.stored_rows import moment_at, times_stated_in

_LAST_FEW = 9


def stream_time(connection: Connection, served: Served, through: int) -> float | None:
    """The middle time of the last few rows up to a decision, so that one wrong clock does not age the model."""
    recipe, stored = served.recipe, log.latest_decisions(connection, _LAST_FEW, through)
    if not stored:
        return None
    stated = times_stated_in(stored, served)
    if stated is not None and (times := sorted(stated.drop_nulls())):
        return seconds_in(times[len(times) // 2])
    now = datetime.now(UTC)
    return (now + clock_offset(now, recipe.zone)).timestamp() if recipe.dated else None


def seconds_in(moment: float | datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp() if isinstance(moment, datetime) else moment


def row_times(rows: Sequence[Any], served: Served) -> Floats:
    """As `stream_time` counts. A row that states no date has that of its decision; else it has NaN."""
    times, stated = np.full(len(rows), np.nan), times_stated_in(rows, served)
    if stated is not None:
        times = (
            stated.dt.epoch("us").to_numpy() / 1e6 if stated.dtype.is_temporal() else stated.to_numpy() * 1.0
        )
    if served.recipe.dated and rows:
        offset = clock_offset(moment_at(rows[-1].decided_at), served.recipe.zone).total_seconds()
        return np.where(np.isnan(times), np.array([row.decided_at for row in rows]) + offset, times)
    return times


def past_the_gap(connection: Connection, served: Served, last: int) -> tuple[int, float]:
    """The newest decision whose gap is over, and the latest time that such a row can have."""
    gap = served.recipe.settings.gap
    if not gap.length or gap.unit == "rows" or (now := stream_time(connection, served, last)) is None:
        return max(last - int(served.model.data.in_rows(gap).length), 0), np.inf

    def time_at(seq: int) -> float:
        times = row_times(log.latest_decisions(connection, _LAST_FEW, seq), served)
        return float(np.median(known)) if len(known := times[~np.isnan(times)]) else -np.inf

    return bisect_right(range(1, last + 1), now - gap.length, key=time_at), now - gap.length
