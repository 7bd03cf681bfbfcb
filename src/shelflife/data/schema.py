"""The schema: how a frame or a JSON row becomes the numbers that learners read."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Floats, Mask, PlainData
from shelflife.data.frames import as_frame, as_matrix, has_names, is_frame, only, positional_names, text_of
from shelflife.errors import InputError, listing, suggestion

MAX_CATEGORIES = 1000  # a column's most common values; rarer ones count as unseen
MICROSECONDS_A_DAY = 86_400e6

Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    """One feature. A category is coded by its place in `categories`, a date in days since 1970 (UTC)."""

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    missing_share: float = 0.0
    spelling: str | None = None  # the training file's decimal mark or date format

    @classmethod
    def infer(cls, series: pl.Series, *, categorical: bool = False) -> Self:
        name, dtype, series = series.name, series.dtype, series.alias("")
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            raise InputError(f"Column {name!r} holds {dtype} values. Flatten it or leave it out.")
        present = (series.fill_nan(None) if dtype.is_float() else series).drop_nulls()
        missing_share = 1 - len(present) / max(len(series), 1)
        if not categorical and dtype in (pl.Date, pl.Datetime):
            return cls(name, "date", missing_share=missing_share)
        if not categorical and (dtype.is_numeric() or dtype in (pl.Duration, pl.Time, pl.Null)):
            return cls(name, "number", missing_share=missing_share)
        counts = present.alias("value").value_counts().sort(["count", "value"], descending=[True, False])
        common = {text_of(value) for value in counts["value"].head(MAX_CATEGORIES)}
        return cls(name, "category", tuple(sorted(common)), missing_share)

    @cached_property
    def codes(self) -> dict[str, float]:
        codes = {category: float(code) for code, category in enumerate(self.categories)}
        if codes.keys() <= {"false", "true"}:  # other tools write these as 0 and 1
            codes |= {str(int(word == "true")): code for word, code in codes.items()}
        return codes

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.categories)

    def encode_value(self, value: object) -> float:
        """The number for one cell: NaN if it is missing or a category that training never saw."""
        if value is None:
            return math.nan
        if self.kind == "category" and isinstance(value, str | int | float):
            return self.codes.get(text_of(value), math.nan)
        if self.kind == "number" and isinstance(value, int | float) and not isinstance(value, bool):
            return float(value) if abs(value) < 1e308 else math.nan
        if self.kind == "date" and isinstance(value, str):
            try:
                moment = datetime.fromisoformat(
                    f"{value}-01" if re.fullmatch(r"\d{4}-\d\d", value) else value
                )
            except ValueError:
                raise self._wrong_type(value) from None
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6 / MICROSECONDS_A_DAY
        raise self._wrong_type(value)

    def encode(self, series: pl.Series) -> Floats:
        dtype, series = series.dtype, series.alias("")
        if self.kind == "date" and dtype in (pl.Date, pl.Datetime):
            return (series.dt.epoch("us") / MICROSECONDS_A_DAY).to_numpy()
        if self.kind == "number" and dtype in (pl.Duration, pl.Time):
            return (series.cast(pl.Duration("us")).dt.total_microseconds() / 1e6).to_numpy()
        if self.kind == "number" and (dtype.is_numeric() or dtype == pl.Boolean):
            return _finite(series.cast(pl.Float64).to_numpy())
        if self.kind == "category" and dtype == pl.String and len(self.codes) == len(self.categories):
            return series.cast(self._enum, strict=False).to_physical().cast(pl.Float64).to_numpy()
        if dtype.is_temporal() or dtype in (pl.Categorical, pl.Enum, pl.Decimal):
            series = series.cast(pl.String)
        distinct = series.drop_nulls().unique(maintain_order=True)
        if distinct.is_empty():
            return np.full(len(series), np.nan)
        codes = [self.encode_value(value) for value in distinct]
        return series.replace_strict(distinct, codes, default=None, return_dtype=pl.Float64).to_numpy()

    def _wrong_type(self, value: object) -> InputError:
        wanted = {"number": "a number", "category": "text", "date": "a date such as 2024-01-31"}[self.kind]
        return InputError(f"Column {self.name!r} must be {wanted} or missing, got {value!r:.60}.")


@dataclass(frozen=True)
class Schema:
    """The feature columns of a model, fixed at training so that nothing is guessed later."""

    columns: tuple[Column, ...]
    named: bool = True  # False when trained on an array: columns are then matched by position

    @classmethod
    def infer(cls, table: Any, categorical: Collection[str] = ()) -> Self:
        if (matrix := _numeric_matrix(table)) is not None and not categorical:
            names = positional_names(matrix.shape[1])
            shares = np.isnan(matrix).sum(axis=0) / max(len(matrix), 1)
            pairs = zip(names, shares.tolist(), strict=True)
            return cls(tuple(Column(name, "number", missing_share=share) for name, share in pairs), False)
        frame = as_frame(table)
        for name in set(categorical) - set(frame.columns):
            raise InputError(f"There is no column {name!r}. {suggestion(name, frame.columns)}")
        columns = (Column.infer(series, categorical=series.name in categorical) for series in frame)
        return cls(tuple(columns), has_names(table))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def categorical(self) -> Mask:
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return dict(zip(self.names, self.columns, strict=True))

    @cached_property
    def _all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    def encode(self, table: Any, owner: str = "the model") -> "Features":
        """Features for a frame or array. Named columns may come in any order; extra ones are ignored."""
        if isinstance(table, Features):
            return table
        matrix = _numeric_matrix(table)
        if matrix is not None and self._all_numbers:
            self._check_width(matrix.shape[1], owner)
            return Features(np.ascontiguousarray(_finite(matrix)), self)
        frame = self.select(table, owner)
        if self._all_numbers and set(frame.dtypes) <= {pl.Float64(), pl.Int64()}:
            return Features(_finite(frame.to_numpy(order="c").astype(np.float64, copy=False)), self)
        values = np.empty(frame.shape)
        for position, (column, series) in enumerate(zip(self.columns, frame, strict=True)):
            values[:, position] = column.encode(series)
        return Features(values, self)

    def select(self, table: Any, owner: str = "the model") -> pl.DataFrame:
        """This schema's columns of the table, in order and not yet encoded."""
        frame = as_frame(table)
        present = set(frame.columns)
        absent = [name for name in self.names if name not in present]
        if has_names(table) and not absent:
            return only(frame, self.names)
        if has_names(table) and self.named:
            unused = [name for name in frame.columns if name not in self.by_name]
            hint = "".join(f" Did you mean {name!r}?" for name in get_close_matches(absent[0], unused, n=1))
            raise InputError(f"The table lacks {listing(absent)}, which {owner} was trained on.{hint}")
        self._check_width(frame.width, owner)
        return frame.rename(dict(zip(frame.columns, self.names, strict=True)))

    def encode_row(self, row: Mapping[str, object]) -> list[float]:
        """Features for one JSON row. An absent field is missing; an unknown field is an error."""
        if not row.keys() <= self.by_name.keys():
            unknown = next(name for name in row if name not in self.by_name)
            raise InputError(f"The model has no column {unknown!r:.60}. {suggestion(unknown, self.names)}")
        return [column.encode_value(row.get(column.name)) for column in self.columns]

    def stack(self, rows: Sequence[Sequence[float]]) -> "Features":
        """Features from the results of `encode_row`."""
        return Features(np.array(rows, dtype=np.float64).reshape(len(rows), len(self.columns)), self)

    def to_data(self) -> PlainData:
        return {"columns": [asdict(column) for column in self.columns], "named": self.named}

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        columns = (Column(**{**item, "categories": tuple(item["categories"])}) for item in data["columns"])
        return cls(tuple(columns), data["named"])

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

    @classmethod
    def of(cls, table: Any, categorical: Collection[str] = ()) -> "Features":
        """Infer a schema from a training table and encode it. Features pass through."""
        if isinstance(table, Features):
            return table
        features = Schema.infer(table, categorical).encode(table)
        for count, what in zip(features.values.shape, ("sample", "feature"), strict=True):
            if count == 0:
                shape = features.values.shape
                raise InputError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
        return features

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Features":
        return Features(self.values[rows], self.schema)


def _numeric_matrix(table: Any) -> Floats | None:
    """The table as floats if it is a plain array of numbers, which needs no trip through Polars."""
    if is_frame(table) or isinstance(table, pl.LazyFrame):
        return None
    matrix = as_matrix(table)
    return matrix.astype(np.float64, copy=False) if matrix.dtype.kind in "biuf" else None


def _finite(values: Floats) -> Floats:
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values
