"""From stored JSON back to typed columns, for retraining and for export."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl
from msgspec import json
from sqlalchemy import Row

from shelflife.data.frames import text_of
from shelflife.data.schema import Column
from shelflife.errors import InputError
from shelflife.service.served import Served

SECONDS_A_DAY = 86_400


def table_columns(served: Served) -> list[Column]:
    """The original's features, then its other columns that have a role. Those of unknown type are text."""
    roles, columns = served.original.columns_, dict(served.original.decider_.schema.by_name)
    if served.time_column:
        columns.setdefault(served.time_column.name, served.time_column)
    if roles.amount:
        columns.setdefault(roles.amount, Column(roles.amount, "number"))
    for name in filter(None, (roles.group, roles.correcting_group, *roles.privileged)):
        columns.setdefault(name, Column(name, "category"))
    return list(columns.values())


def typed_frame(rows: Sequence[Row[Any]], columns: Sequence[Column], served: Served) -> pl.DataFrame:
    cells = [json.decode(row.features) for row in rows]
    for row, known in zip(rows, cells, strict=True):
        if row.privileged:  # what came with a label must never pass for a feature
            later = json.decode(row.privileged)
            known |= {name: later[name] for name in served.original.columns_.privileged if name in later}
    return pl.DataFrame([_typed(column, [row.get(column.name) for row in cells]) for column in columns])


def times_of(rows: Sequence[Row[Any]], frame: pl.DataFrame, served: Served) -> pl.Series:
    """Each row's own time. Where dates are wanted and a row gave none, it is the time of the decision."""
    given = frame[served.time_column.name] if served.time_column else None
    if not isinstance(served.original.data_.end, datetime):
        return pl.Series([None] * len(rows), dtype=pl.Float64) if given is None else given
    decided = datetimes([row.decided_at for row in rows])
    return decided if given is None else given.fill_null(decided)


def datetimes(seconds: Sequence[float | None] | pl.Series) -> pl.Series:
    return (pl.Series(seconds, dtype=pl.Float64) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def number_of(column: Column, value: Any) -> float:
    """A value stored under another model file may have the wrong type. It then counts as missing."""
    try:
        return column.encode_value(value)
    except InputError:
        return math.nan


def _typed(column: Column, values: list[Any]) -> pl.Series:
    if column.kind == "category":
        return pl.Series(
            column.name, [None if value is None else text_of(value) for value in values], pl.String
        )
    numbers = pl.Series([number_of(column, value) for value in values], dtype=pl.Float64).fill_nan(None)
    return (datetimes(numbers * SECONDS_A_DAY) if column.kind == "date" else numbers).alias(column.name)
