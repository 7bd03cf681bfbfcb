"""Choose the one spelling under which a whole column of numbers or dates is read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal, NamedTuple

import polars as pl

from shelflife.cells.dates import check_one_zone, day_comes_first, likely_formats, parse_dates
from shelflife.cells.numerals import CLOCK, MARKS, check_one_unit, holds_under, parse_numbers, plain_numbers
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells, first, misfits, nothing, sample
from shelflife.errors import InputError, argument

ONLY_A_POINT = r"\.(?:[0-9]{1,2}|[0-9]{4,})$|^-?0\."  # which no thousands mark could be


class Doubt(NamedTuple):
    cell: str
    sentence: str


@dataclass
class Readings:
    """The spellings that fit every cell of a column so far, and the cells on which they disagree."""

    kind: Literal["number", "date"]
    options: ReadOptions
    stored: bool = False  # the file's format fixes the decimal point
    trained: str | None = None  # the column's spelling in the training file
    plain: bool = True  # every number so far is written as a program writes it
    fitting: list[str] = field(default_factory=list)
    doubts: dict[tuple[str, str], Doubt] = field(default_factory=dict)

    def candidates(self, some: pl.Series) -> Sequence[str]:
        if self.fitting:
            return self.fitting
        if self.kind == "date":
            formats = likely_formats(some, self.options.date_format)
            own = self.trained and self.trained not in formats and formats != [self.options.date_format]
            return [*formats, self.trained] if self.trained and own else formats
        if some.str.contains(":", literal=True).sum() > len(some) / 2:
            return [CLOCK]
        if self.stored or self.options.decimal:
            return ["."] if self.stored else [str(self.options.decimal)]
        return ["."] if some.str.contains(ONLY_A_POINT).sum() > len(some) / 2 else MARKS

    def parse(self, text: pl.Series, spelling: str) -> pl.Series:
        return (parse_dates if self.kind == "date" else parse_numbers)(text, spelling)

    def narrow(self, cells: Cells, some: pl.Series) -> dict[str, pl.Series]:
        """The cells' values under each spelling that still fits. If none does, nothing changes."""
        plain = plain_numbers(cells.values) if self.kind == "number" else None
        found = {}
        for spelling in self.candidates(some):
            if plain is not None and holds_under(plain, spelling):
                found[spelling] = plain
            elif self.parse(some, spelling).null_count() == 0:
                values = self.parse(cells.values, spelling)
                if not len(misfits(cells.values, values)):
                    found[spelling] = values
        if not found:
            return found
        self.fitting = list(found)
        if plain is None:
            self.plain = False
            (check_one_zone if self.kind == "date" else check_one_unit)(cells, found[self.fitting[0]])
        for one, other in combinations(found, 2):
            if (one, other) not in self.doubts and (differ := found[one] != found[other]).any():
                index = first(differ)
                meanings = " or ".join(_meaning(found[spelling][index]) for spelling in (one, other))
                sentence = f"{cells.quote(index)} could be {meanings}."
                self.doubts[one, other] = Doubt(cells.values[index], sentence)
        return found

    def closest(self, cells: Cells, some: pl.Series) -> tuple[str, pl.Series]:
        """The spelling that fits most cells, and the positions of those that it does not fit."""
        text = cells.values
        tries = [(spelling, misfits(text, self.parse(text, spelling))) for spelling in self.candidates(some)]
        return min(tries or [("", misfits(text, nothing(text)))], key=lambda attempt: len(attempt[1]))

    def misfit(self, cells: Cells, advice: str = "") -> InputError:
        spelling, unread = self.closest(cells, sample(cells.values))
        others = f" (nor are {len(unread) - 1:,} more)" if len(unread) > 1 else ""
        if self.kind == "date":
            wanted = f"a date like the others ({spelling})" if spelling else "a date in a known format"
            remedy = f"Correct it, or give the format, as in {argument('date_format', '%d/%m/%Y %H:%M')}."
        elif any(parse_numbers(cells.values[unread[:1]], mark).count() for mark in MARKS):
            wanted = f"a number with {spelling!r} as its decimal mark"
            remedy = f"Write the whole column one way, and name the mark with {argument('decimal')}."
        else:
            wanted = "a number"
            remedy = "Correct or empty the cell, or delete the row if it holds units or totals."
        return cells.fault(unread[0], f"is not {wanted}{others}. {remedy}{advice}")

    @property
    def proven(self) -> str | None:
        """The spelling that the cells themselves allow, if there is only one."""
        return self.fitting[0] if len(self.fitting) == 1 and not self.stored else None

    @property
    def doubt(self) -> Doubt | None:
        return next(
            (self.doubts[pair] for pair in combinations(self.fitting, 2) if pair in self.doubts), None
        )

    def settle(self, proven: Collection[str | None], separator: str | None) -> str:
        """`proven` holds the spellings of the file's other columns."""
        if not (doubt := self.doubt):
            return self.fitting[0]
        trained = self.trained
        if self.kind == "number":
            if choice := _mark(doubt.cell, set(MARKS).intersection(proven), separator, trained):
                return choice
            raise InputError(
                f"{doubt.sentence} Name the decimal mark: {argument('decimal', '.')} or {argument('decimal', ',')}."
            )
        order = day_comes_first(self.options.date_format)
        alike = [spelling for spelling in self.fitting if day_comes_first(spelling) == order]
        if order is not None and len(alike) == 1:
            return alike[0]
        orders = {day_comes_first(spelling) for spelling in (*proven, trained)} - {None}
        if trained in self.fitting and len(orders) < 2:
            return trained
        choices = " or ".join(argument("date_format", spelling) for spelling in self.fitting)
        raise InputError(f"{doubt.sentence} Say which with {choices}.")


def _mark(cell: str, proven: set[str], separator: str | None, trained: str | None) -> str | None:
    """The decimal mark of a column of cells such as 1.234, if what else is known points one way."""
    if separator == ",":  # such a file has decimal points, unless something speaks for quoted commas
        if proven == {","}:
            return "," if "," in cell else None
        return None if "," in cell and ("," in proven or (trained == "," and not proven)) else "."
    if proven:
        return proven.pop() if len(proven) == 1 else None
    return trained if trained in MARKS else None


def _meaning(value: object) -> str:
    return f"{value:%d %B %Y}".lstrip("0") if hasattr(value, "year") else f"{value:.15g}"
