"""Dates as people write them. A spelling is the format of the date; any usual time of day may follow it."""

import re
from functools import cache

import polars as pl

from shelflife.cells.raw import Cells, first, misfits, trimmed
from shelflife.errors import InputError, argument

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEK, _QUARTER = "%G-W%V", "%Y-Q%q"
FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y%m%d", "%Y-%B-%d"),
    *("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y", "%d. %m. %Y", "%d/%m/%y", "%d-%m-%y", "%d.%m.%y"),
    *("%m/%d/%Y", "%m-%d-%Y", "%m.%d.%Y", "%m/%d/%y", "%m-%d-%y", "%y/%m/%d", "%y-%m-%d"),
    *("%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d%B%Y", "%d %B %y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y"),
    *("%A, %d %B %Y", "%A, %B %d, %Y", "%A %B %d %Y"),
    *("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%B %Y", "%B-%Y", "%B-%y", _WEEK, _QUARTER),
)

_MONTHS = f"(?:{'|'.join(name[:3] for name in MONTH_NAMES)})[a-z]*"
_SHAPES = {
    "Y": "(?:[12][0-9]{3}|9999)",
    "G": "[12][0-9]{3}",
    "y": "[0-9]{2}",
    "B": _MONTHS,
    "A": "[a-z]{3,9}",
}
# Fixed widths and a literal Z come first: Polars reads those several times faster.
_CLOCKS = ("%H:%M:%S", "%H:%M:%S.%3f", "%H:%M:%S.%6f", "%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
_ZONE = r"(?i)(?::[0-9]{2}|[.,][0-9]+|T[0-9]{6}|[ap]m) ?(?:Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?)$"
_ENDINGS = (
    "",
    *(f"{gap}{clock}{zone}" for zone in ("", "Z", "%#z") for gap in "T " for clock in _CLOCKS),
    *("T%H%M%S", "T%H%M%S%#z", "%H%M%S", ":%H:%M:%S", ":%H:%M:%S %#z"),
)
_YEAR_1000 = -30_610_224_000 * 10**6


@cache
def _starts_like(*spellings: str) -> re.Pattern[str]:
    return re.compile("|".join(map(_shape, spellings)), re.IGNORECASE)


def _shape(spelling: str) -> str:
    """A pattern for the start of a cell, stricter than the parser, which takes 1.2.3 for a date."""
    if spelling == "%Y%m%d":
        return r"(?:19|20)[0-9]{6}(?:\z|[T ]|[0-9]{6}\z)"
    width = "{2}" if spelling in ("%d.%m.%y", "%Y-%m", "%Y/%m") else "{1,2}"
    pattern = spelling.replace(".", r"\.").replace("-Q", "[- ]?Q").replace(" ", " +")
    return re.sub("%(.)", lambda code: _SHAPES.get(code[1], f"[0-9]{width}"), pattern) + r"(?:\z|[T ,:])"


def likely_formats(some: pl.Series, asked: str | None) -> list[str]:
    """The formats that some of these cells could be in. The user's own comes alone if it fits any."""
    if asked and parse_dates(some, asked).count():
        return [asked]
    # Polars would compile all these patterns anew for each column, which takes far longer than matching a sample.
    cells = list(filter(_starts_like(*FORMATS).match, some.drop_nulls().unique()))
    return [spelling for spelling in FORMATS if cells and any(map(_starts_like(spelling).match, cells))]


def parse_dates(text: pl.Series, spelling: str) -> pl.Series:
    """Datetimes, in UTC where cells give offsets; null where a cell does not fit the spelling."""
    if spelling == _WEEK:
        return _parse(trimmed(text) + "-1", f"{_WEEK}-%u")
    if spelling == _QUARTER:
        quarters = trimmed(text).str.replace(r"^([0-9]{4})[- ]?[Qq]([1-4])$|.*", "${1}Q${2}")
        return _parse(
            quarters.str.replace_many(["Q1", "Q2", "Q3", "Q4"], ["-01", "-04", "-07", "-10"]), "%Y-%m"
        )
    has_clock = "%d" not in spelling or re.search("%[HITRXcs+]", spelling)
    formats = [spelling] if has_clock else [spelling + ending for ending in _ENDINGS]
    start = text.drop_nulls().head(1)
    gap = "T" if start.str.contains("[0-9]T[0-9]").any() else " "
    formats.sort(key=lambda form: not form.startswith(spelling + gap) and form != spelling)
    usual = next((form for form in formats if _parse(start, form).count()), spelling)
    values = _parse(text, usual)
    if not len(unread := misfits(text, values)):
        return values
    zone = values.dtype.time_zone if isinstance(values.dtype, pl.Datetime) else None
    values, rest = values.dt.replace_time_zone(None), _tidied(text.gather(unread))
    for form in formats:
        if (found := _parse(rest, form)).count():
            zone = zone or getattr(found.dtype, "time_zone", None)
            read = found.is_not_null()
            values = values.scatter(unread.filter(read), found.drop_nulls().dt.replace_time_zone(None))
            unread, rest = unread.filter(~read), rest.filter(~read)
        if rest.is_empty():
            break
    return values.dt.replace_time_zone(zone)


def _tidied(text: pl.Series) -> pl.Series:
    return (
        trimmed(text)
        .str.replace(r",?\s+([0-9]{1,2}:)", " ${1}")
        .str.replace(r"(:[0-9]{2}),([0-9])", "${1}.${2}")
        .str.replace(r"(?i)([0-9])\s?([ap]m)\b", "${1} ${2}")
        .str.replace(r" ?(?:UTC|GMT)$", "Z")
        .str.replace(r" (?:UTC|GMT)?([+-][0-9:]+|Z)$", "${1}")
    )


def _parse(text: pl.Series, form: str) -> pl.Series:
    try:
        chrono = form.replace(".%f", "%.f").replace("%f", "%6f")  # from Python's codes
        values = text.str.to_datetime(chrono, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{argument('date_format', form)} cannot be used. {reason}") from error
    if re.search("[^%]Z$", form):
        values = values.dt.replace_time_zone("UTC")
    if "%Y" in form and (values.to_physical() < _YEAR_1000).any():
        return values.set(values.dt.year() < 1000, None)  # %Y also takes the 98 of 1/2/98 for a year
    return values


def check_one_zone(cells: Cells, values: pl.Series) -> None:
    """A time with no offset cannot be put in order among times that have one."""
    if not getattr(values.dtype, "time_zone", None) or cells.values.str.ends_with("Z").all():
        return
    zoned = trimmed(cells.values).str.contains(_ZONE)
    if zoned.any() and (local := ~zoned & values.is_not_null()).any():
        other = first(zoned)
        problem = f"has no UTC offset, but {cells.values[other]!r} ({cells.where(other)}) has one."
        raise cells.fault(first(local), f"{problem} Give every time an offset, or none.")


def day_comes_first(spelling: str | None) -> bool | None:
    """None for a spelling that cannot be misread, and so says nothing about those that can."""
    start = re.match(r"%([dm])\W+%[dm]", spelling or "")
    return start[1] == "d" if start else None
