"""The one row encoder: how a file's batch, a frame, an array or JSON rows become the numbers that learners read."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Floats, Mask, PlainData
from shelflife._support.forks import require_polars
from shelflife._support.plain import plain, rebuilt
from shelflife.cells.names import Names
from shelflife.data.column import Column, finite
from shelflife.data.frames import as_frame, as_matrix, columns_of, has_names, is_frame, positional_names
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError, listing

Required = Mapping[str, Collection[str]]  # by column, the categories to keep however rare they are


@dataclass(frozen=True)
class Records:
    """Rows as JSON has them. An absent field is missing."""

    rows: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Schema:
    """The feature columns of a model, fixed at training so that nothing is guessed later."""

    columns: tuple[Column, ...]
    named: bool = True  # False when trained on an array: columns are then matched by position

    @classmethod
    def infer(cls, table: Any, required: Required | None = None) -> Self:
        if (matrix := _numeric_matrix(table)) is not None:
            shares = np.isnan(matrix).sum(axis=0) / max(len(matrix), 1)
            pairs = zip(positional_names(len(shares)), shares.tolist(), strict=True)
            return cls(tuple(Column(name, "number", missing_share=share) for name, share in pairs), False)
        require_polars("Training")
        typed = TypedTable(as_frame(table)).with_text_read()
        return cls.typed_as(typed, named=has_names(table)).fitted(typed.frame, required)

    @classmethod
    def typed_as(cls, table: TypedTable, categorical: Collection[str] = (), *, named: bool = True) -> Self:
        """The kinds of the columns. It has no categories until it is `fitted`."""
        columns = (
            Column.typed_as(
                cells, categorical=cells.name in categorical, spelling=table.spellings.get(cells.name)
            )
            for cells in table.frame
        )
        return cls(tuple(columns), named)

    def on_clock(self, zone: str | None) -> Self:
        """Dates with a zone go on the clock of the rows' time, if that has one, so that distances are right."""
        columns = (replace(c, zone=c.zone and zone) if c.kind == "date" else c for c in self.columns)
        return replace(self, columns=tuple(columns)) if zone else self

    def fitted(self, frame: pl.DataFrame, required: Required | None = None) -> Self:
        columns = (c.fitted(frame[c.name], (required or {}).get(c.name, ())) for c in self.columns)
        return replace(self, columns=tuple(columns))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def categorical(self) -> Mask:
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return dict(zip(self.names, self.columns, strict=True))

    def encode(self, table: Any, owner: str = "the model") -> Features:
        """Named columns may come in any order, and extra ones are ignored."""
        if isinstance(table, Features):
            return table
        if isinstance(table, Records):
            return self._encode_records(table.rows)
        if (matrix := _numeric_matrix(table)) is not None and self._all_numbers:
            self._check_width(matrix.shape[1], owner)
            return Features(np.ascontiguousarray(finite(matrix)), self)
        encoded = [
            column.encode(cells)
            for column, cells in zip(self.columns, self.select(table, owner), strict=True)
        ]
        unseen = {name: rows for name, (_, rows) in zip(self.names, encoded, strict=True) if rows is not None}
        return Features(_side_by_side([values for values, _ in encoded]), self, self._unseen(unseen))

    def select(self, table: Any, owner: str = "the model") -> list[Any]:
        """The cells of each of this schema's columns, as they came."""
        if isinstance(table, Records):
            return [[row.get(name) for row in table.rows] for name in self.names]
        given = columns_of(table)
        if self.named and not is_frame(table):
            self._check_width(len(given), owner)
            return list(given.values())
        if not has_names(table) and self.named:  # numbered columns
            given = dict(zip(map(str, range(len(given))), given.values(), strict=True))
        cells = list(given.values())
        if (positions := self.positions(Names(list(given)))) is None:
            if self.named and has_names(table):
                raise self._lacking(list(given), owner)
            self._check_width(len(cells), owner)
        return [cells[position] for position in positions or range(len(cells))]

    def positions(self, names: Names) -> list[int] | None:
        """Where each column is, if all are there by name. x0, x1, ... are also found as 0, 1, ..."""
        if not self.named and sum(name.startswith("x") for name in names.columns) > len(self.names):
            return None  # an array that is too wide
        for wanted in [self.names] if self.named else [self.names, [name[1:] for name in self.names]]:
            if all(map(names.matches, wanted)):
                return names.positions(wanted)
        return None

    def to_data(self) -> PlainData:
        return dict(plain(self))

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        return rebuilt(data, cls)

    @cached_property
    def _all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    def _encode_records(self, rows: Sequence[Mapping[str, Any]]) -> Features:
        """Row by row, since requests hold few rows and any work for each column would outweigh them."""
        cells = [[column.encode_cell(row.get(column.name)) for column in self.columns] for row in rows]
        unseen = {}
        for at in np.flatnonzero(self.categorical).tolist():
            column = self.columns[at]
            found = [
                math.isnan(own[at]) and column.category(row.get(column.name)) is not None
                for own, row in zip(cells, rows, strict=True)
            ]
            if any(found):
                unseen[column.name] = np.array(found)
        return Features(
            np.array(cells, dtype=np.float64).reshape(len(rows), len(self.columns)),
            self,
            self._unseen(unseen),
        )

    def _unseen(self, unlisted: dict[str, Mask]) -> dict[str, Mask]:
        """What a capped list lacks may only be rare, unless there is much more of it than expected."""
        return {
            name: rows
            for name, rows in unlisted.items()
            if not (column := self.by_name[name]).is_capped
            or column.too_many_unlisted(int(rows.sum()), len(rows))
        }

    def _lacking(self, given: list[str], owner: str) -> InputError:
        names = Names(given)
        absent = [name for name in self.names if not names.matches(name)]
        unused = [name for name in given if name not in self.by_name]
        hint = "".join(f" Did you mean {name!r}?" for name in get_close_matches(absent[0], unused, n=1))
        return InputError(f"The table lacks {listing(absent)}, which {owner} was trained on.{hint}")

    def _check_width(self, width: int, owner: str) -> None:
        if width != len(self.columns):
            raise InputError(
                f"X has {width} features, but {owner} is expecting {len(self.columns)} features as input."
            )


@dataclass(frozen=True, eq=False)
class Features:
    """Encoded rows: a C-ordered float64 matrix in which NaN is missing, unseen or infinite."""

    values: Floats
    schema: Schema
    unseen: dict[str, Mask] = field(default_factory=dict)  # for each column with such categories, their rows
    timeless: Mask | None = None  # where columns are derived from the time: the rows that state none

    @classmethod
    def of(cls, table: Any, required: Required | None = None) -> Features:
        """Infer a schema from a training table and encode it. Features pass through."""
        if isinstance(table, Features):
            return table
        check_not_empty(table.shape if is_frame(table) else as_matrix(table).shape)
        return Schema.infer(table, required).encode(table)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Features:
        return Features(self.values[rows], self.schema)


def check_not_empty(shape: tuple[int, ...]) -> None:
    """In the words that scikit-learn's users know."""
    for count, what in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise InputError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")


def _numeric_matrix(table: Any) -> Floats | None:
    """The table as floats if it is a plain array of numbers."""
    if is_frame(table):
        return None
    matrix = as_matrix(table)
    return matrix.astype(np.float64, copy=False) if matrix.dtype.kind in "biuf" else None


def _side_by_side(columns: list[Floats]) -> Floats:
    """A block of rows at a time, which stays in the processor's cache."""
    values, step = np.empty((len(columns[0]), len(columns))), max(50_000 // len(columns), 2048)
    for start in range(0, len(values), step):
        values[start : start + step] = np.array([column[start : start + step] for column in columns]).T
    return values
