"""Read a column whose kind training has fixed: numbers or dates, however they are spelt this time."""

from collections.abc import Collection
from typing import Literal

import polars as pl

from shelflife.cells.inference import TEXT_TYPES, standard
from shelflife.cells.numerals import percent_signs
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells, first, nothing, sample
from shelflife.cells.readings import Readings

TYPES: dict[Literal["number", "date"], pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}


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

    def settle(self, proven: Collection[str | None], separator: str | None) -> None:
        if self.readings.fitting:
            self._spelling = self.readings.settle(proven, separator)

    def read(self, raw: pl.Series) -> pl.Series:
        dtype = TYPES[self.readings.kind]
        if raw.dtype not in TEXT_TYPES:
            return standard(raw).cast(dtype)
        if self._spelling is None:
            return nothing(raw).cast(dtype)
        return self.readings.parse(raw.cast(pl.String), self._spelling).cast(dtype)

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
