"""Which columns are features, of what kind, and in what form the learner gets them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from shelflife.cells.left_out import LeftOut
from shelflife.data.column import Column
from shelflife.data.forms import TableForm
from shelflife.data.frames import has_names, without
from shelflife.data.schema import Schema
from shelflife.data.typed_table import TypedTable
from shelflife.learners.base import Learner
from shelflife.study.dates import distances_in
from shelflife.study.own_table import OwnTable
from shelflife.study.rows import LabelledRows
from shelflife.study.selection import useless_columns


@dataclass(frozen=True, eq=False)
class ChosenFeatures:
    table: TypedTable
    schema: Schema
    form: TableForm | None
    distances: list[Column]

    @classmethod
    def of(
        cls,
        table: TypedTable,
        own: OwnTable,
        rows: LabelledRows,
        categorical: Collection[str],
        keep: Any,
        derives: Learner | None,
    ) -> Self:
        """`derives` is the learner, if dates may become distances from the rows' time."""

        def schema_without(names: Collection[str]) -> Schema:
            kept = replace(table, frame=without(table.frame, names))
            return Schema.typed_as(kept, categorical, named=has_names(own.X))

        useless = {}
        if has_names(own.X) and not own.picks_columns:
            useless = useless_columns(table.frame, rows.timeline, keep=[keep, *categorical])
        distances = []
        if derives and has_names(own.X):
            dates = [column.name for column in table.frame if column.dtype in (pl.Date, pl.Datetime)]
            others = set(table.frame.columns) - set(dates)
            distances = distances_in(
                table.frame, rows.timeline, schema_without(others), derives.needs_as_dates(dates)
            )
            useless = {
                name: why
                for name, why in useless.items()
                if why != LeftOut.REPEATS_TIME or all(name != own.name for own in distances)
            }
        # An estimator that reads the table gets all of it, but for text identifiers, which it could not have taken.
        dropped: dict[str, LeftOut] = {
            name: why
            for name, why in useless.items()
            if why == LeftOut.IDENTIFIER and table.frame[name].dtype == pl.String
        }
        form = own.form(schema_without(dropped), table.frame, rows)
        dropped = dropped if form else useless
        notes = tuple(
            f"Your estimator gets column {name!r} too, though it looks like an id or a clock. It may do better without."
            for name in useless
            if name not in dropped and table.frame[name].n_unique() > 1
        )
        return cls(
            replace(table, left_out=table.left_out | dropped, notes=table.notes + notes),
            schema_without(dropped),
            form,
            [column for column in distances if column.name not in dropped],
        )
