"""Stretches of time as users give them: a row count or a duration."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral
from typing import Literal, Self

from shelflife.errors import InputError

Unit = Literal["rows", "seconds", "units"]  # "units" are those of a time column that holds numbers

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SECONDS |= {"month": 2_629_800, "year": 31_557_600}  # averages over the calendar
_SHORT = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]*)")


@dataclass(frozen=True)
class Span:
    """A length of history.

    >>> str(Span.parse("36h")), str(Span.parse(500))
    ('36 hours', '500 rows')
    """

    length: float
    unit: Unit

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", float(self.length))  # so that 500 and "500" are stored alike

    @classmethod
    def parse(cls, value: SpanLike, name: str = "A span", *, zero_allowed: bool = False) -> Span:
        span = value if isinstance(value, Span) else cls._read(value)
        if span is None or span.length < 0 or (span.unit == "rows" and span.length % 1):
            raise InputError(
                f"{name} must be a row count such as 500, a duration such as '30d' (s, min, h, d, w, mo, y), "
                f"or '7 units' of a time column that holds numbers. Got {value!r}."
            )
        if span.length == 0 and not zero_allowed:
            raise InputError(f"{name} must be more than zero.")
        return span

    @classmethod
    def _read(cls, value: object) -> Self | None:
        if getattr(getattr(value, "dtype", None), "kind", "") == "m":  # NumPy's timedelta64
            value = value.astype("m8[us]").item()  # type: ignore[attr-defined]
        if isinstance(value, timedelta):
            return cls(value.total_seconds(), "seconds")
        if isinstance(value, Integral):
            return cls(int(value), "rows")
        if not (match := _SPAN.fullmatch(str(value).strip().lower())):
            return None
        number, word = float(match[1]), _SHORT.get(match[2], match[2].removesuffix("s"))
        if word in _SECONDS:
            return cls(number * _SECONDS[word], "seconds")
        return {"": cls(number, "rows"), "row": cls(number, "rows"), "unit": cls(number, "units")}.get(word)

    @property
    def months(self) -> int:
        """A whole number of months or years follows the calendar. Any other span has 0."""
        months, rest = divmod(self.length, _SECONDS["month"])
        return int(months) if self.unit == "seconds" and not rest else 0

    def as_argument(self) -> str:
        """Rounded up, in the words that `parse` reads."""
        if self.unit != "seconds":
            return f"{math.ceil(self.length)} {self.unit}"
        word, seconds = natural_unit(min(self.length, 2 * _SECONDS["day"]))
        return f"{math.ceil(self.length / seconds)}{next(short for short in _SHORT if _SHORT[short] == word)}"

    def __str__(self) -> str:
        if self.unit == "rows":
            return _counted(round(self.length), "row")
        if self.unit == "units":
            return _counted(self.length, "time unit")
        word, seconds = natural_unit(self.length)
        return _counted(self.length / seconds, word)


type SpanLike = int | str | timedelta | Span


def in_own_units(spans: Iterable[Span | None]) -> bool:
    """Whether any counts in the units of a column of numbers, which must then stay numbers."""
    return any(span and span.length and span.unit == "units" for span in spans)


def natural_unit(seconds: float) -> tuple[str, int]:
    """The unit in which a person would state this duration, and its length in seconds."""
    for word, least in (("year", 2), ("month", 3), ("day", 2), ("hour", 2), ("minute", 2)):
        if seconds >= least * _SECONDS[word]:
            return word, _SECONDS[word]
    return "second", 1


def _counted(number: float, word: str) -> str:
    decimals = 0 if number >= 10 or number == 0 else 1 - math.floor(math.log10(number))
    text = f"{round(number, decimals):,.12g}"
    return f"{text} {word}{'' if text == '1' else 's'}"
