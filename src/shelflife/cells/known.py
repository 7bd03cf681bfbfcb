"""Read a column whose kind training has fixed: numbers or dates, however they are spelt this time."""

from collections.abc import Collection, Mapping
from itertools import compress
from typing import Literal

import polars as pl

from shelflife.cells.inference import TEXT_TYPES, standard
from shelflife.cells.numerals import percent_signs
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells, first, marks_missing, nothing, sample
from shelflife.cells.readings import ONLY_A_POINT, Readings
from shelflife.cells.zones import on_clock

TYPES: dict[Literal["number", "date"], pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}
_WIDE = 32


class KnownColumn:
    """Call `survey` on all of the cells, then `settle`, and only then `read`."""

    def __init__(
        self, kind: Literal["number", "date"], trained: str | None, options: ReadOptions, *, stored: bool
    ) -> None:
        """`trained` is the spelling of the training table: a date format, or a decimal mark and any %."""
        self._had_percent_signs = (trained or "").endswith("%")
        self.readings = Readings(kind, options, stored, (trained or "").removesuffix("%") or None)
        self._spelling: str | None = None

    def survey(self, cells: Cells) -> None:
        values, kind = cells.values, self.readings.kind
        if values.dtype in TEXT_TYPES:
            cells = cells.holding(values.cast(pl.String))
            if len(some := sample(cells.values)) and not self.readings.narrow(cells, some):
                raise self.readings.misfit(cells)
        elif values.count() and (values.dtype in (pl.Date, pl.Datetime)) != (kind == "date"):
            raise cells.fault(first(values.is_not_null()), f"is not a {kind}, as it was in training.")
        if kind == "number" and (self._had_percent_signs or not self.readings.plain):
            self._check_percent(cells)

    @property
    def may_be_pointed(self) -> bool:
        """Whether cells such as 1.5 would pass `survey`."""
        own = self.readings
        return (
            own.kind == "number" and own.plain and not self._had_percent_signs and own.options.decimal != ","
        )

    def settle(self, proven: Collection[str | None], separator: str | None) -> None:
        if self.readings.fitting:
            self._spelling = self.readings.settle(proven, separator)

    def read(self, raw: pl.Series, zone: str | None) -> pl.Series:
        """Times come on the clock of `zone`."""
        dtype = TYPES[self.readings.kind]
        if raw.dtype not in TEXT_TYPES:
            return on_clock(standard(raw), zone).cast(dtype)
        if self._spelling is None:
            return nothing(raw).cast(dtype)
        return on_clock(self.readings.parse(raw.cast(pl.String), self._spelling), zone, raw).cast(dtype)

    def _check_percent(self, cells: Cells) -> None:
        """9.1% reads as 0.091, which is a hundred times off if the other table meant the same by 9.1."""
        if cells.values.dtype == pl.String and percent_signs(cells.values).any():
            if not self._had_percent_signs:
                problem = "has a percent sign, and the training file had none. Write it as it was there."
                raise cells.fault(first(percent_signs(cells.values)), problem)
        elif self._had_percent_signs:
            numbers = cells.values.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).abs()
            if (numbers > 1).sum() > numbers.count() / 2:
                problem = (
                    "has no percent sign, and the training file had. Add it, or write shares such as 0.091."
                )
                raise cells.fault(first(numbers > 1), problem)


# A call for each column of a very wide file takes far longer than its cells do. So these two take the usual
# columns, of numbers as a program writes them, all at once.
def survey_pointed(frame: pl.DataFrame, columns: Mapping[str, KnownColumn]) -> set[str]:
    """Survey the columns that hold nothing but plain numbers, and prove a decimal point. Returns their names."""
    if not (names := _candidates(frame, columns)):
        return set()
    unread = pl.all().filter(pl.all().cast(pl.Float64, strict=False).is_null())
    proves_point = pl.all().head(20).str.contains(ONLY_A_POINT).any() & marks_missing(unread).all()
    found = set(compress(names, _numbered(frame, names).select(proves_point).row(0)))
    for name in found:
        columns[name].readings.fitting = ["."]
    return found


def read_pointed(frame: pl.DataFrame, columns: Mapping[str, KnownColumn]) -> dict[str, pl.Series]:
    """The values of the columns that were found plain from end to end."""
    names = [name for name in _candidates(frame, columns) if columns[name].readings.fitting == ["."]]
    numbers = _numbered(frame, names).select(pl.all().cast(pl.Float64, strict=False).fill_nan(None))
    return dict(zip(names, numbers, strict=True))


def _candidates(frame: pl.DataFrame, columns: Mapping[str, KnownColumn]) -> list[str]:
    texts = (own.name for own in frame if frame.width > _WIDE and own.dtype == pl.String)
    return [name for name in texts if name in columns and columns[name].may_be_pointed]


def _numbered(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Without their names, which Polars could take for patterns."""
    return pl.DataFrame([frame.get_column(name).alias(str(at)) for at, name in enumerate(names)])
