"""Numbers as people write them."""

import polars as pl

from shelflife.cells.raw import Cells, first, misfits, trimmed

MARKS = (".", ",")
CLOCK = "%H:%M:%S"  # a time of day or a duration, read as seconds

_PERCENT = "%\uff05\ufe6a"
_SYMBOL = rf"[\p{{Sc}}{_PERCENT}]"
_CLOCK = r"^([0-9]{1,4}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?\s?([AaPp][Mm])?$"


def parse_numbers(text: pl.Series, spelling: str) -> pl.Series:
    """Integers if every cell is one, or else floats; null where a cell does not fit the spelling."""
    if spelling == CLOCK:
        return _seconds(text)
    values = plain_numbers(text)
    return values if values is not None and holds_under(values, spelling) else _written_out(text, spelling)


def plain_numbers(text: pl.Series) -> pl.Series | None:
    """The values if all are written as a program writes them, which is the usual case and the fast one."""
    head = text.head(50)
    has_fractions = (
        head.cast(pl.Int64, strict=False).count() < without_nan(head.cast(pl.Float64, strict=False)).count()
    )
    values = None if has_fractions else _cast(text, pl.Int64)
    values = _cast(text, pl.Float64) if values is None else values
    return None if values is None else without_nan(values)


def holds_under(plain: pl.Series, spelling: str) -> bool:
    return spelling == "." or (spelling == "," and plain.dtype.is_integer())


def without_nan(values: pl.Series) -> pl.Series:
    return values.fill_nan(None) if values.dtype.is_float() and values.is_nan().any() else values


def _cast(text: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    for cells in (text.head(50), text):
        values = cells.cast(dtype, strict=False)
        if len(misfits(cells, values)):
            return None
    return values


def _written_out(text: pl.Series, mark: str) -> pl.Series:
    """Thousands marks, currency and percent signs, and the ways of writing a minus."""
    group, point = (",", r"\.") if mark == "." else (r"\.", ",")
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+" for gap in (group, " ", "['’]"))
    lakhs = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+,[0-9]{{3}}" if mark == "." else grouped
    digits = rf"(?:(?:[0-9]+|{grouped}|{lakhs})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    plain = trimmed(text)
    percent = percent_signs(plain)
    if plain.str.contains(r"[^0-9.,+\-]|-$").any():
        plain = (
            plain.str.replace(r"\p{No}", "?")  # or 10³ would become 103
            .str.normalize("NFKC")
            .str.replace("[−–]", "-")
            .str.replace(rf"^([(+-]?) ?\p{{Sc}} ?| ?{_SYMBOL}(\)?)$", "${1}${2}")
            .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
        )
    fits = plain.str.contains(rf"^[+-]?(?:{digits}|(?i:inf|infinity))$")
    plain = plain.set(~fits.fill_null(False), None).str.replace_all(f"{group}|[ '’]", "")
    plain = plain.str.replace(",", ".", literal=True)
    values = _cast(plain, pl.Int64)
    if values is None or percent.any():
        values = plain.cast(pl.Float64, strict=False)
    if percent.any():  # shifting the exponent is exact, where dividing by 100 is not
        values = (plain + "e-2").cast(pl.Float64, strict=False).zip_with(percent, values)
    return values


def _seconds(text: pl.Series) -> pl.Series:
    hours, minutes, seconds, half = trimmed(text).str.extract_groups(_CLOCK).struct.unnest()
    hour = hours.cast(pl.Float64)
    hour = (hour % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Float64)).zip_with(
        half.is_not_null(), hour
    )
    rest = seconds.str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    return (3600 * hour + 60 * minutes.cast(pl.Float64) + rest).alias(text.name)


def percent_signs(text: pl.Series) -> pl.Series:
    return text.cast(pl.String).str.contains(f"[{_PERCENT}]").fill_null(False)


def check_one_unit(cells: Cells, values: pl.Series) -> None:
    """Dollars among euros, or percentages among plain numbers, cannot share a column."""
    text = cells.values
    symbols = text.str.extract(f"({_SYMBOL})").set(values.fill_null(0) == 0, None)
    if symbols.null_count() == len(symbols):
        return
    symbols = symbols.str.normalize("NFKC")
    start = first(symbols.is_not_null())
    other = (symbols.fill_null("") if symbols[start] == "%" else symbols) != symbols[start]
    if (other := other & (values != 0)).any():
        problem = f"is not in the unit of {text[start]!r:.40} ({cells.where(start)}). Use one unit a column."
        raise cells.fault(first(other), problem)
