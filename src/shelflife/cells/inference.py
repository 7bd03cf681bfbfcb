"""Decide from all of a column's cells whether it holds numbers, dates or text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from shelflife.cells.dates import MONTH_NAMES
from shelflife.cells.numerals import percent_signs, without_nan
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import (
    ALWAYS_MISSING,
    Cells,
    category_key,
    first,
    is_missing,
    misfits,
    nothing,
    present,
    respelt,
    sample,
    trimmed,
    untidy,
)
from shelflife.cells.readings import Readings
from shelflife.cells.zones import in_local_zone, offsets_of, zone_of
from shelflife.errors import argument

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_FEW_VALUES = 12  # a column with no more distinct numbers than this may be a scale or a set of codes
_SLIP_RARITY = 5  # a spelling this many times rarer than its twin is a slip
_MONTHS = {name[:size].lower(): str(at) for at, name in enumerate(MONTH_NAMES, 1) for size in (3, 4, 9)}
# Beside these, NA is no code like them: it is how R writes that there is no answer.
_ANSWERS = ["TRUE", "FALSE", "YES", "NO", "OK", "NOK", "NG", "PASS", "FAIL", "GOOD", "BAD", "FRAUD", "LEGIT"]
_ANSWERS += ["POS", "NEG", "ON", "OFF", "LOW", "MED", "MID", "HIGH"]
_PADDED_CODE = r"^\s*0[0-9]+\s*$"
_DIGITS, _LETTERED = "^[0-9]+$", "(?i)^[a-z0-9_/-]*(?:[a-z][_/-]?[0-9]|[0-9][_/-]?[a-z])[a-z0-9_/-]*$"
_WITH_UNIT = r"^[+-]?[0-9][0-9.,]*(?:[.,][0-9]+ ?| )([\p{L}°µ][\p{L}°/²³]{0,7})$"


@dataclass(frozen=True)
class Typed:
    """A finished column, or its values under each spelling that fits while the choice is still open."""

    values: pl.Series
    readings: Readings | None = None
    choices: dict[str, pl.Series] = field(default_factory=dict)
    note: str | None = None


def feature(cells: Cells, options: ReadOptions, *, stored: bool) -> Typed:
    if cells.values.dtype != pl.String:
        return Typed(standard(cells.values))
    some = sample(cells.values)
    if some.is_empty():
        return Typed(category(cells))
    numbers, dates = Readings("number", options, stored), Readings("date", options)
    if some.str.contains(_PADDED_CODE).any():
        return _codes(cells, "leading zeros") if some.str.contains("^[0-9.,]+$").all() else _text(cells)
    if found := numbers.narrow(cells, some):
        return _numbers(cells, Typed(found[numbers.fitting[0]], numbers, found))
    if some.str.contains(r"\d").any():
        if found := dates.narrow(cells, some):
            return Typed(found[dates.fitting[0]], dates, found)
        _refuse_broken_dates(cells, some, dates)
        if _are_codes(cells, some):
            return _codes(cells, "letters among their digits")
        _refuse_broken_numbers(cells, some, numbers)
        _refuse_units(cells, some)
    truths = _truths(cells.values, some)
    return _text(cells) if truths is None else Typed(truths)


def time(cells: Cells, options: ReadOptions, *, stored: bool) -> Typed:
    dtype = cells.values.dtype
    spelt = dtype in (*TEXT_TYPES, pl.Boolean) or (options.date_format and dtype.is_integer())
    if not spelt:
        return Typed(standard(cells.values))
    given, cells = cells.values, cells.holding(cells.values.cast(pl.String))
    some = sample(cells.values)
    if some.is_empty():
        return Typed(nothing(cells.values))
    numbers, dates = Readings("number", options, stored), Readings("date", options)
    asked = options.date_format and dates.parse(some, options.date_format).count()
    for readings in (dates,) if asked else (numbers, dates):
        if found := readings.narrow(cells, some):
            return Typed(found[readings.fitting[0]], readings, found)
    if dtype == pl.Enum:  # an ordered category
        return Typed(given.to_physical().cast(pl.Int64))
    months = month_numbers(cells.values).cast(pl.Int64, strict=False)
    if not len(misfits(cells.values, months)):
        return Typed(months)
    counted = not asked and _share_read(numbers, some) > max(_share_read(dates, some), 0.5)
    raise (numbers if counted else dates).misfit(cells)


def month_numbers(values: pl.Series) -> pl.Series:
    """English month names, whole or short, as the text of their numbers. Other cells stay."""
    if values.dtype != pl.String:
        return values
    return trimmed(values.alias("")).str.to_lowercase().str.strip_suffix(".").replace(_MONTHS)


def settled(
    raw: Sequence[pl.Series], typed: Sequence[Typed], separator: str | None
) -> tuple[list[pl.Series], dict[str, str]]:
    """The columns of one table, each under the spelling that it and the others point to; and the unusual ones."""
    proven = {column.readings.proven for column in typed if column.readings}
    finished, spellings = [], {}
    for text, column in zip(raw, typed, strict=True):
        values = column.values
        if readings := column.readings:
            spelling = readings.settle(proven, separator)
            values, spellings[text.name] = column.choices[spelling], _unusual(spelling, readings, text)
            if zone_of(values):
                values = in_local_zone(values, offsets_of(text.alias("")))
        finished.append(values.alias(text.name))
    return finished, {name: spelling for name, spelling in spellings.items() if spelling}


def _unusual(spelling: str, readings: Readings, raw: pl.Series) -> str:
    """Empty for ISO dates and plain numbers, so that a clean file and its frame give the same model."""
    if spelling == "%Y-%m-%d" or (spelling == "." and readings.plain):
        return ""
    shown = spelling if readings.doubt or len(readings.fitting) == 1 else ""  # integers show no mark
    percent = readings.kind == "number" and not readings.plain and percent_signs(raw.alias("")).any()
    return f"{shown}%" if percent else shown


def standard(values: pl.Series) -> pl.Series:
    """A column that came with a type, in the types that text is read into. Most need no copy."""
    dtype = values.dtype
    if dtype == pl.Date:
        return values.cast(pl.Datetime("us"))
    if dtype in (pl.Time, pl.Duration):
        return values.cast(pl.Duration("ns") if dtype == pl.Time else dtype).dt.total_microseconds() / 1e6
    if isinstance(dtype, pl.Decimal):
        whole = values.cast(pl.Int64, strict=False) if dtype.scale == 0 else values.cast(pl.Float64)
        return whole if whole.null_count() == values.null_count() else values.cast(pl.String)
    return values.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else without_nan(values)


def as_text(values: pl.Series) -> pl.Series:
    """Any column as text, with 3.0 written as 3."""
    if values.dtype in (pl.Time, pl.Duration, pl.Decimal):
        values = standard(values)
    text = without_nan(values).cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def verbatim(cells: Cells) -> pl.Series:
    """Text in which only an empty cell is missing, for columns that the user calls categorical."""
    text = as_text(cells.values)
    cells.holding(text).check_lengths()
    distinct = untidy(text)
    return respelt(text, distinct, trimmed(distinct).replace("", None))


def category(cells: Cells, *, keep_na: bool | None = None) -> pl.Series:
    """Text with missing values as null. NA is a value where others are like it, such as EU and APAC."""
    cells.check_lengths()
    distinct = untidy(cells.values)
    names = trimmed(distinct).str.normalize("NFC").str.replace_all("[\xa0\u202f]", " ")
    missing = is_missing(names, ALWAYS_MISSING)
    if (is_na := (names == "NA").fill_null(False)).any():
        if keep_na is None:
            others = present(cells.values.unique())
            keep_na = (others.str.contains("^[A-Z]{2,5}$") & ~others.is_in(_ANSWERS)).any()
        missing = missing if keep_na else missing | is_na
    return respelt(cells.values, distinct, names.set(missing, None))


def _truths(text: pl.Series, some: pl.Series) -> pl.Series | None:
    if not some.str.to_lowercase().is_in(["true", "false"]).all():
        return None
    spelt = (distinct := text.unique()).filter(~is_missing(distinct))
    words = trimmed(spelt).str.to_lowercase()
    if not words.is_in(["true", "false"]).all():
        return None
    return text.replace_strict(spelt, words == "true", default=None, return_dtype=pl.Boolean)


def _text(cells: Cells) -> Typed:
    """Categories, with a rare slip such as 'ca' among many 'CA' put right."""
    cells.check_lengths()
    distinct = untidy(cells.values)
    names = category(cells.holding(distinct))
    text = respelt(cells.values, distinct, names)
    if not category_key(names.drop_nulls().unique()).is_duplicated().any():
        return Typed(text)
    counts = text.drop_nulls().alias("name").value_counts().sort("count", "name", descending=True)
    slips = (
        counts.with_columns(key=category_key(counts["name"]))
        .with_columns(usual=pl.first("name").over("key"))
        .filter(pl.col("count") * _SLIP_RARITY <= pl.first("count").over("key"))
    )
    if slips.is_empty():
        return Typed(text)
    more = f", and {slips.height - 1:,} more like it" if slips.height > 1 else ""
    note = (
        f"Took {slips['name'][0]!r:.60} in column {cells.name!r} for {slips['usual'][0]!r:.60}{more}. "
        f"To keep them apart, name the column with {argument('categorical')}."
    )
    return Typed(respelt(text, slips["name"], slips["usual"]), note=note)


def _numbers(cells: Cells, typed: Typed) -> Typed:
    """The numbers, unless reading them as such would lose digits."""
    if typed.values.dtype.is_integer():
        text = cells.values
        padded = text.filter((text < "1") & (text != "0")).str.contains(_PADDED_CODE)
        return _codes(cells, "leading zeros") if padded.any() else typed
    extremes = (typed.values.min(), typed.values.max())
    too_long = any(abs(end) >= 2**63 for end in extremes if isinstance(end, float))
    if too_long and present(cells.values).str.contains("^[+-]?[0-9]+$").all():
        return _codes(cells, "more digits than a number can hold")
    return typed


def _codes(cells: Cells, reason: str) -> Typed:
    return Typed(category(cells), note=f"Column {cells.name!r} is read as text: it has values with {reason}.")


def _are_codes(cells: Cells, some: pl.Series) -> bool:
    """Whole numbers among which some, such as 85099C or V4581, have letters that are no unit and no slip."""
    if not some.str.contains(_DIGITS).any():
        return False
    text = present(cells.values)
    widths = text.filter(is_whole := text.str.contains(_DIGITS)).str.len_bytes()
    words = text.filter(~is_whole)
    codes = words.filter(words.str.contains(_LETTERED) & words.cast(pl.Float64, strict=False).is_null())
    if len(codes) <= len(words) / 2 or codes.n_unique() < 3:
        return False
    # Serial numbers have one length, which their letters add to. Other codes must be common, and in capitals.
    width = widths.mode().max()
    if ((widths == width) & (widths > 4)).sum() > 0.9 * len(widths):
        return (codes.str.count_matches("[0-9]") >= width).sum() > len(codes) / 2
    capitals = codes.filter(codes == codes.str.to_uppercase())
    is_no_unit = capitals.str.contains("^[A-Z][0-9]").all() or capitals.str.extract("([A-Z]+)").n_unique() > 3
    return len(capitals) > max(len(text) / 100, len(codes) / 2) and is_no_unit


def _share_read(readings: Readings, some: pl.Series) -> float:
    counts = (readings.parse(some, spelling).count() for spelling in readings.candidates(some))
    return max(counts, default=0) / len(some)


def _refuse_broken_dates(cells: Cells, some: pl.Series, dates: Readings) -> None:
    """Dates with a fault, or in several formats, must not pass for categories."""
    formats = dates.candidates(some)
    whole = [dates.parse(some, form).is_not_null() for form in formats if "%d" in form and form != "%Y%m%d"]
    in_any = pl.select(pl.any_horizontal(whole).sum()).item() / len(some) if whole else 0
    if in_any > 0.5 or (formats != ["%Y%m%d"] and _share_read(dates, some) >= 0.9):
        raise dates.misfit(cells, _as_category())


def _refuse_broken_numbers(cells: Cells, some: pl.Series, numbers: Readings) -> None:
    """Tell measurements with words among them from categories of which some are digits."""
    spellings = {*numbers.candidates(some), ".", ","}
    if not any(numbers.parse(some, spelling).count() for spelling in spellings):
        return
    text, counts = present(cells.values).alias("cell").value_counts()
    is_number = pl.select(
        pl.any_horizontal(numbers.parse(text, s).is_not_null() for s in spellings)
    ).to_series()
    words, total, distinct_words = int(counts.filter(~is_number).sum()), int(counts.sum()), (~is_number).sum()
    stray = words <= max(2, total / 100) and words < total / 2
    measured = is_number.sum() > _FEW_VALUES and (words <= total / 10 or distinct_words <= 5)
    if stray or measured:
        raise numbers.misfit(cells, _as_category())


def _refuse_units(cells: Cells, some: pl.Series) -> None:
    units = some.str.extract(_WITH_UNIT).drop_nulls()
    if len(units) > len(some) / 2 and units.n_unique() <= 3 and some.n_unique() > _FEW_VALUES:
        index = first(trimmed(cells.values).str.contains(_WITH_UNIT))
        raise cells.fault(index, f"is a number with a unit. Move the unit to the header.{_as_category()}")


def _as_category() -> str:
    return f" If the column holds categories, name it with {argument('categorical')}, or else leave it out."
