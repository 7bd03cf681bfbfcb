"""Local clocks. A column's type carries its zone, and a model reads every time on the clock it was trained on.

That clock is a zone's name, or None if the training times had no zone: each time then keeps its own clock.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

_HOUR = 3600 * 10**6
_FIXED = "Etc/GMT"  # such a zone may be one season of a place, whose other season is an hour off
_OFFSET = r"([+-])([0-9]{2}):?([0-9]{2})?(?: [0-9]{4})?\s*$"
# One place for each calendar of summer time, and for each offset that is no whole hour.
_PLACES = """
    Europe/Berlin Europe/London Europe/Athens Atlantic/Azores America/New_York America/Chicago America/Denver
    America/Los_Angeles America/Anchorage America/Halifax America/St_Johns America/Mexico_City America/Havana
    America/Sao_Paulo America/Santiago America/Asuncion Australia/Sydney Australia/Darwin Australia/Adelaide
    Pacific/Auckland Asia/Kolkata Asia/Kathmandu Asia/Yangon Asia/Tehran Asia/Kabul Asia/Jerusalem Asia/Beirut
    Europe/Chisinau Europe/Moscow Europe/Istanbul Africa/Cairo Africa/Casablanca
"""


def zone_of(cells: Any) -> Any:
    """The zone in the type of a Polars or pandas column, or None."""
    dtype = getattr(cells, "dtype", None)
    return getattr(dtype, "time_zone", None) or getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)


def offsets_of(cells: pl.Series) -> pl.Series:
    """In microseconds, from times with a zone or from their text."""
    if zone_of(cells):
        return (cells.dt.base_utc_offset() + cells.dt.dst_offset()).dt.total_microseconds()
    sign, hours, minutes = cells.cast(pl.String).str.extract_groups(_OFFSET).struct.unnest()
    size = hours.cast(pl.Int64) * _HOUR + minutes.cast(pl.Int64).fill_null(0) * (_HOUR // 60)
    return (-size).zip_with(sign == "-", size).fill_null(0)


def in_local_zone(times: pl.Series, offsets: pl.Series, stated: str | None = None) -> pl.Series:
    """The same instants in a zone that has these offsets, since a column can have only one. UTC if none has."""
    known, offsets = times.drop_nulls(), offsets.filter(times.is_not_null())
    hours = offsets[0] // _HOUR if len(offsets) else 0
    passes = slice(None, None, len(known) // 100 + 1), slice(None)  # a few rows rule out most zones
    for zone in filter(None, [stated, f"{_FIXED}{-hours:+}" if hours else "UTC", *_PLACES.split()]):
        with suppress(pl.exceptions.ComputeError):  # a name that Polars does not know
            if all((offsets_of(known[at].dt.convert_time_zone(zone)) == offsets[at]).all() for at in passes):
                return times.dt.convert_time_zone(zone)
    return times.dt.convert_time_zone("UTC")


def zone_called(name: str) -> str:
    """Polars' name for a zone such as +05:30 or dateutil/Europe/Oslo."""
    name, moment = name.removeprefix("dateutil/"), pl.Series([datetime(2025, 1, 1, tzinfo=UTC)])
    with suppress(pl.exceptions.ComputeError):
        return str(zone_of(moment.dt.convert_time_zone(name)))
    return str(zone_of(in_local_zone(moment, offsets_of(pl.Series([name])))))


def on_clock(times: pl.Series, zone: str | None, cells: pl.Series | None = None) -> pl.Series:
    """The times with no zone, as that clock shows them. `cells` is the text that they were read from."""
    if not zone_of(times):
        return times
    times, cells = times.dt.cast_time_unit("us"), times if cells is None else cells
    shift = offsets_of(times.dt.convert_time_zone(zone) if zone else cells)
    if zone and zone.startswith(_FIXED):
        stated = offsets_of(cells)
        shift = stated.zip_with((stated != 0) & ((stated - shift).abs() <= _HOUR), shift)
    return (times.to_physical() + shift).cast(pl.Datetime("us"))


def clock_offset(moment: datetime, zone: str | None) -> timedelta:
    """How far `on_clock` puts one time ahead of UTC."""
    stated = moment.utcoffset() or timedelta()
    if moment.tzinfo is None or zone == "UTC":
        return timedelta()
    if zone is None or not 1 < moment.year < 9999:  # placeholders would overflow
        return stated
    shift = moment.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()
    is_season = zone.startswith(_FIXED) and stated and abs(stated - shift) <= timedelta(hours=1)
    return stated if is_season else shift


def clock_name(zone: str | None) -> str:
    if zone and zone.startswith(_FIXED) and (hours := zone.removeprefix(_FIXED)):
        return f"local time at UTC{-int(hours):+}"  # the names of these zones have the sign reversed
    return f"{zone!a} time" if zone else "the training table's local time"
