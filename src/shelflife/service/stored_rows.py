"""From stored JSON back to typed columns, for the status, retraining and export."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from msgspec import json
from sqlalchemy import Row

from shelflife._support.arrays import Floats
from shelflife.cells.zones import clock_offset, on_clock
from shelflife.data.column import Column
from shelflife.data.frames import text_of
from shelflife.data.spans import Span
from shelflife.data.times import date_from
from shelflife.errors import InputError
from shelflife.evaluation.costs import LARGEST
from shelflife.service.registry import Served
from shelflife.study.dormant import dormant_columns
from shelflife.study.recipe import Recipe


def table_columns(served: Served) -> list[Column]:
    """The recipe's features, then its other columns that have a role or may yet become features."""
    recipe, roles = served.recipe, served.recipe.roles
    names = [
        *recipe.schema.names,
        recipe.time_column.name if recipe.time_column else None,
        *recipe.date_parts,
        *(column.name for column in recipe.derived_from),
        roles.amount,
        roles.group,
        roles.correcting_group,
        *roles.privileged,
        *(column.name for column in dormant_columns(recipe)),
    ]
    return [served.fields.get(name, Column(name, "category")) for name in dict.fromkeys(names) if name]


def typed_frame(rows: Sequence[Row[Any]], columns: Sequence[Column], served: Served) -> pl.DataFrame:
    cells = [json.decode(row.features) for row in rows]
    for row, known in zip(rows, cells, strict=True):
        if row.privileged:  # what came with a label must never pass for a feature
            later = json.decode(row.privileged)
            known |= {name: later[name] for name in served.recipe.roles.privileged if name in later}
    return pl.DataFrame([typed(column, [row.get(column.name) for row in cells]) for column in columns])


def typed(column: Column, cells: Sequence[Any]) -> pl.Series:
    """A value stored under another model file may have the wrong type. It then counts as missing."""
    if column.kind == "category":
        return pl.Series(column.name, [None if cell is None else text_of(cell) for cell in cells], pl.String)

    def number(cell: Any) -> float:
        try:
            return column.number(cell)
        except InputError:
            return math.nan

    return pl.Series(
        column.name, column.from_numbers(np.array(list(map(number, cells)), float)), nan_to_null=True
    )


def usable_amounts(amounts: pl.Series) -> Floats:
    """One stored amount that is out of range must not spoil all that comes after, so it counts as missing."""
    values = amounts.cast(pl.Float64).to_numpy()
    return np.where((values >= 0) & (values <= LARGEST), values, np.nan)


def stated_times(frame: pl.DataFrame, recipe: Recipe) -> pl.Series | None:
    if recipe.date_parts:
        return date_from([frame[name] for name in recipe.date_parts]).alias("")
    column = recipe.time_column or next(iter(recipe.derived_from), None)
    return frame[column.name].alias("") if column and column.name in frame.columns else None


def times_of(rows: Sequence[Row[Any]], frame: pl.DataFrame, served: Served) -> pl.Series:
    """Each row's own time. Where dates are wanted and a row gave none, it is the time of the decision."""
    given = stated_times(frame, served.recipe)
    if not served.recipe.dated:
        return pl.Series([None] * len(rows), dtype=pl.Float64) if given is None else given
    decided = datetimes([row.decided_at for row in rows]).dt.replace_time_zone("UTC")
    decided = on_clock(decided, served.recipe.zone)
    return decided if given is None else given.fill_null(decided)


def times_stated_in(rows: Sequence[Row[Any]], served: Served) -> pl.Series | None:
    recipe, cells = served.recipe, [json.decode(row.features) for row in rows]
    columns = (
        [recipe.time_column] if recipe.time_column else [served.fields[name] for name in recipe.date_parts]
    )
    return stated_times(
        pl.DataFrame([typed(own, [row.get(own.name) for row in cells]) for own in columns]), recipe
    )


def moments_of(rows: Sequence[Row[Any]], served: Served) -> list[datetime]:
    """In UTC: the date that each row states, or else when it was decided."""
    stated = times_stated_in(rows, served) if served.recipe.dated else None
    moments = [moment_at(row.decided_at) for row in rows]
    for at, own in enumerate(
        () if stated is None else stated.cast(pl.Datetime("us")).dt.replace_time_zone("UTC")
    ):
        if own and 1 < own.year < 9999:
            moments[at] = (own - clock_offset(own, served.recipe.zone)).astimezone(UTC)
    return moments


def datetimes(seconds: Sequence[float | None]) -> pl.Series:
    return (pl.Series(seconds, dtype=pl.Float64) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def seconds_of(moment: str, option: str) -> float:
    """A time, in UTC unless it has an offset, or a duration before now."""
    with suppress(ValueError):
        parsed = datetime.fromisoformat(moment)
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    with suppress(InputError):
        if (span := Span.parse(moment, option)).unit == "seconds":
            return time.time() - span.length
    raise InputError(
        f"{option} takes a time such as 2026-03-01T12:00Z, or an age such as 90d. Got {moment!r}."
    )


def moment_at(seconds: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=float(seconds))
