"""One column of a model. This is the only place where a cell, from a file, a frame or JSON, gets its meaning."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Mask
from shelflife._support.forks import require_polars
from shelflife.cells.inference import as_text
from shelflife.cells.known import KnownColumn
from shelflife.cells.number_dates import dates_like, is_epoch
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import ALWAYS_MISSING, BLANKS, MISSING, Cells, word_key
from shelflife.cells.zones import clock_offset, on_clock, zone_of
from shelflife.data.frames import as_series, factorised, text_of, typed_values
from shelflife.errors import InputError

MAX_CATEGORIES = 1000  # a column's most common values; rarer ones count as missing
MICROSECONDS_A_DAY = 86_400e6

Kind = Literal["number", "category", "date"]
Measure = Literal["days earlier", "days later", "hour", "weekday", "month"]

_PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_CODE = re.compile(r"[+-]?[0-9]{1,40}(?:\.[0-9]*|,[0-9]{1,2}|,[0-9]{4,})?(?:e[+-][0-9]{1,2})?")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DIGITS_FORMAT = re.compile(r"(?!%Y%m)(?:%[YyjmdHMS])+")
_NUMBERS = (float, int, np.number, Decimal)
_NOT_A_CATEGORY = frozenset(ALWAYS_MISSING)


@dataclass(frozen=True)
class Column:
    """A category is coded by its place in `categories`, a date in days since 1970, a duration in seconds."""

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    missing_share: float = 0.0
    spelling: str | None = None  # the training table's decimal mark or date format
    measure: Measure | None = None  # what it measures of the row's time, if it is derived from that
    time: tuple[str, ...] = ()  # the columns that state that time
    zone: str | None = "UTC"  # the clock of its dates, as `cells.zones` has it
    unlisted_share: float | None = None  # of new rows, to expect outside `categories`; old files lack it
    usual: tuple[float, float, float] | None = None  # of numbers: a low, the median and a high; likewise

    @classmethod
    def typed_as(cls, series: pl.Series, *, categorical: bool = False, spelling: str | None = None) -> Self:
        name, dtype = series.name, series.dtype
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            raise InputError(f"Column {name!r} holds {dtype} values. Flatten it or leave it out.")
        if categorical or not (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Null):
            return cls(name, "category")
        if dtype in (pl.Date, pl.Datetime):
            return cls(name, "date", spelling=spelling, zone=zone_of(series))
        has_points = dtype.is_float() and (np.modf(series.head(1000).to_numpy())[0] > 0).any()
        return cls(name, "number", spelling=spelling or ("." if has_points else None))

    def fitted(self, series: pl.Series, required: Collection[str] = ()) -> Self:
        """With the categories and shares of these training rows, in time order. `required` ones stay, however rare."""
        values = as_series(series, "value")
        column = replace(self, missing_share=values.null_count() / max(len(values), 1))
        if self.kind != "category":
            is_measure = self.kind == "number" and values.dtype.is_numeric()
            return replace(column, usual=_usual(values) if is_measure else None)
        values = values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum) else values
        counts = _counted(values)
        listed = set(map(text_of, counts["value"][:MAX_CATEGORIES]))
        if required:
            every = replace(self, categories=tuple(map(text_of, counts["value"])))
            listed.update(set(every.categories).intersection(map(every.category, required)))
        share = max(int(counts["count"][MAX_CATEGORIES:].sum()) / max(len(values), 1), _share_new(values))
        return replace(column, categories=tuple(sorted(listed)), unlisted_share=share)

    @property
    def is_capped(self) -> bool:
        """Whether training may have seen values that are not among the categories."""
        return len(self.categories) >= MAX_CATEGORIES

    def too_many_unlisted(self, count: int, rows: int) -> bool:
        """Whether so many rows outside the categories are ten points more than expected, and more than chance."""
        share = float(self.is_capped) if self.unlisted_share is None else self.unlisted_share
        return rows >= 50 and count / rows - share > max(0.1, 3 * math.sqrt(share * (1 - share) / rows))

    def far_out(self, numbers: Floats) -> Mask:
        """Beyond the usual range by half its width, or under half of a low that is positive."""
        low, _, high = self.usual or (-math.inf, 0, math.inf)
        reach = (high - low) / 2 or math.inf  # a column that is nearly always the same has no scale
        return (numbers > high + reach) | (numbers < (max(low - reach, low / 2) if low > 0 else low - reach))

    @cached_property
    def codes(self) -> dict[str | None, float]:
        return {category: float(code) for code, category in enumerate(self.categories)}

    def category(self, cell: object) -> str | None:
        """The cell as training spelt it: " bga" is BGA, and 1010 is 01010. An unseen one is only trimmed."""
        if cell is None or (text := text_of(cell)) in self.codes:
            return None if cell is None else text
        if (text := text.strip(BLANKS)) in self.codes:
            return text
        return self._by_key.get(_key(text), None if text.lower() in _NOT_A_CATEGORY or text == "NA" else text)

    def number(self, cell: object) -> float:
        """One cell of a column of numbers or dates. NaN if it is missing or infinite."""
        if cell is None:
            return math.nan
        if isinstance(cell, str):
            return self._spelt_out(cell)
        if self.kind == "date" and isinstance(cell, date):
            return _days(cell, self.zone)
        if self.kind == "number" and isinstance(cell, _NUMBERS) and not isinstance(cell, bool):
            return float(cell) if -1e308 < cell < 1e308 else math.nan
        if self.kind == "date" and isinstance(cell, int | float) and 0 < cell < 1e19:  # such as 20240131
            if self._date_digits and cell < 10**self._date_digits:
                return self._spelt_out(text_of(cell).zfill(self._date_digits))
            moment = dates_like(cell, np.array([cell], dtype=np.float64))[0].item()
            if moment:
                return _days(moment.replace(tzinfo=UTC if is_epoch(cell) else None), self.zone)
        if self.kind == "number" and isinstance(cell, timedelta):
            return cell.total_seconds()
        if self.kind == "number" and isinstance(cell, time):
            return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
        raise self._wrong_type(cell)

    def encode_cell(self, cell: object) -> float:
        return self.codes.get(self.category(cell), math.nan) if self.kind == "category" else self.number(cell)

    def encode(self, cells: Any) -> tuple[Floats, Mask | None]:
        """The numbers for a column of any library, and where it has categories that training never saw."""
        if self.kind != "category":
            return self._numbers(cells), None
        distinct, places = factorised(cells)
        names = list(map(self.category, distinct))
        codes = np.array([self.codes.get(name, math.nan) for name in names])
        unseen = np.isnan(codes) & np.array([name is not None for name in names], dtype=bool)
        return codes[places], unseen[places] if unseen.any() else None

    def tidy(self, cells: Any) -> Array:
        """Floats, times or text. Unlike `encode` it keeps unseen categories."""
        if self.kind == "category":
            distinct, places = factorised(cells)
            return np.array(list(map(self.category, distinct)), dtype=object)[places]
        return self.from_numbers(self._numbers(cells))

    def series(self, cells: Any) -> pl.Series:
        """The same as a column that training can read."""
        if self.kind != "category":
            return pl.Series(self.name, self.tidy(cells), nan_to_null=True)
        distinct, places = factorised(cells)
        return pl.Series(self.name, list(map(self.category, distinct)), pl.String).gather(places)

    def from_numbers(self, numbers: Floats) -> Array:
        return (numbers * MICROSECONDS_A_DAY).round().astype("M8[us]") if self.kind == "date" else numbers

    def _numbers(self, cells: Any) -> Floats:
        values = None if zone_of(cells) and self.kind == "date" else typed_values(cells)
        if values is None:
            if not isinstance(cells, list) and len(cells) > 1:
                with suppress(RuntimeError):  # in a forked worker, each cell speaks for itself
                    series = as_series(cells, self.name)
                    if zone_of(cells) or not zone_of(series):  # objects have an offset each
                        return self._read_together(series)
            distinct, places = factorised(cells)
            return np.array(list(map(self.number, distinct)), dtype=np.float64)[places]
        kind = values.dtype.kind
        if self.kind == "date" and kind in "iuf" and (found := values[values > 0]).size:  # such as 20240131
            if self._date_digits and np.median(found) < 10**self._date_digits:
                require_polars(f"Reading column {self.name!r} as dates")
                digits = as_text(pl.Series(values)).str.zfill(self._date_digits)
                return self._read_together(digits.alias(self.name))
            dates = dates_like(usual := float(np.median(found)), values.astype(np.float64))
            if is_epoch(usual) and self.zone not in (None, "UTC"):
                dates = on_clock(as_series(dates).dt.replace_time_zone("UTC"), self.zone).to_numpy()
            values, kind = (values, kind) if np.isnat(dates).all() else (dates, "M")
        if (kind == "M") != (self.kind == "date") and not (missing := np.isnan(values)).all():
            raise self._wrong_type(values[missing.argmin()].item())
        if kind in "Mm":
            ticks = np.where(np.isnat(values), np.nan, values.astype(f"{kind}8[us]").view(np.int64))
            return ticks / (MICROSECONDS_A_DAY if kind == "M" else 1e6)
        return finite(values.astype(np.float64, copy=False))

    def _read_together(self, series: pl.Series) -> Floats:
        """Text by the rules of a file, where one cell can settle the spelling of the others."""
        assert self.kind != "category"
        reader = KnownColumn(self.kind, self.spelling, ReadOptions(), stored=False)
        reader.survey(Cells.in_memory(series))
        reader.settle((), "," if self.spelling != "," else None)
        return self._numbers(reader.read(series.alias(""), self.zone))

    def _spelt_out(self, cell: str) -> float:
        text = cell.strip(BLANKS)
        if text.lower() in MISSING:
            return math.nan
        if self.spelling in (None, ".") and _PLAIN_NUMBER.fullmatch(text):
            return self.number(float(text))
        if self.kind == "date" and not text.isdigit():  # ISO would take 1701011200000 for the year 1701
            with suppress(ValueError):
                return _days(datetime.fromisoformat(text), self.zone)
        require_polars(f"Reading {text!r:.40} as a {self.kind}")
        try:
            return self._read_alone(text[:100])
        except InputError:
            raise self._wrong_type(cell) from None

    @lru_cache(maxsize=4096)  # noqa: B019  (a column of numbers is small, and compares by value)
    def _read_alone(self, text: str) -> float:
        return float(self._read_together(pl.Series(self.name, [text]))[0])

    @cached_property
    def _date_digits(self) -> int:
        """How many digits training's dates had, if they were only digits and could be misread, as 200112; or 0."""
        if not (self.spelling and _DIGITS_FORMAT.fullmatch(self.spelling)):
            return 0
        return len(date(2000, 1, 1).strftime(self.spelling))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        """Categories by what is left of them however they are typed, except where two would be alike."""
        alike: dict[str, list[str]] = {}
        for category in self.categories:
            alike.setdefault(_key(category.strip(BLANKS)), []).append(category)
        return {key: categories[0] for key, categories in alike.items() if len(categories) == 1}

    def _wrong_type(self, cell: object) -> InputError:
        wanted = "a number" if self.kind == "number" else "a date such as 2024-01-31"
        return InputError(f"Column {self.name!r} must be {wanted} or missing, got {cell!r:.60}.")


def finite(values: Floats) -> Floats:
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _usual(values: pl.Series) -> tuple[float, float, float] | None:
    """All but a hundredth at either end. The newest rows count too, however few: they may be the new normal."""
    parts = values.gather_every(len(values) // 5000 + 1), values.tail(200)
    every, newest = (own[np.isfinite(own)] for own in (part.cast(pl.Float64).to_numpy() for part in parts))
    if not len(every):
        return None
    low, median, high = np.quantile(every, [0.01, 0.5, 0.99]).tolist()
    lately = np.quantile(newest, [0.1, 0.9]).tolist() if len(newest) else [median]
    return min(low, *lately), median, max(high, *lately)


def _counted(values: pl.Series) -> pl.DataFrame:
    return values.drop_nulls().value_counts().sort(["count", "value"], descending=[True, False])


def _share_new(values: pl.Series) -> float:
    """Of the newest fifth, the rows that a list from the others lacks. A value that is common there is no tail."""
    earlier, newest = values[: len(values) * 4 // 5], values[len(values) * 4 // 5 :]
    counts = _counted(newest).join(_counted(earlier)[:MAX_CATEGORIES], on="value", how="anti")["count"]
    return int(counts.filter(counts <= max(1, len(newest) / 100)).sum()) / max(len(newest), 1)


def _days(moment: date, zone: str | None = "UTC") -> float:
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return round((seconds + clock_offset(moment, zone).total_seconds()) * 1e6) / MICROSECONDS_A_DAY


def _key(text: str) -> str:
    """Codes come back from other programs as numbers, truths and dates of every spelling."""
    key = word_key(text)
    if _CODE.fullmatch(key):
        number = Decimal(key.replace(",", "."))
        return str(int(number)) if number == int(number) else f"{float(number):.7g}"  # as float32 keeps it
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return f"day {_days(datetime.fromisoformat(text))}"
    return {"true": "1", "false": "0"}.get(key, key)
