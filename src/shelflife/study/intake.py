"""The door: the user's table and arguments become a recipe and its rows. Nothing past here sees `X` or guesses."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.forks import require_polars
from shelflife.cells.left_out import LeftOut
from shelflife.data.column import Column
from shelflife.data.derived import CYCLES
from shelflife.data.folds import group_codes, groups_recur
from shelflife.data.frames import (
    as_frame,
    check_column,
    has_names,
    is_frame,
    is_pandas,
    without,
)
from shelflife.data.roles import columns_equal_to, columns_named, names_in
from shelflife.data.schema import check_not_empty
from shelflife.data.spans import Span, in_own_units
from shelflife.data.timeline import Timeline
from shelflife.data.times import Times, time_values
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError
from shelflife.evaluation.objective import Objective
from shelflife.learners.registry import learner_for
from shelflife.study.dates import derived_columns
from shelflife.study.features import ChosenFeatures
from shelflife.study.given import Given, GivenRoles, check_indexes, names_of
from shelflife.study.labels import checked_labels, labelled_rows
from shelflife.study.own_table import OwnTable
from shelflife.study.recipe import Recipe, Roles, Settings
from shelflife.study.row_order import checked_order
from shelflife.study.rows import LabelledRows
from shelflife.study.selection import date_columns


def resolve(X: Any, y: Any, given: GivenRoles, settings: Settings) -> tuple[Recipe, LabelledRows]:
    """`X` may also be a `TypedTable`, which has its types already and brings the notes of its reading."""
    require_polars("Training")
    is_typed = isinstance(X, TypedTable)
    table = X if is_typed else TypedTable(as_frame(X))
    frame = table.frame
    X = frame if is_typed or (is_frame(X) and not is_pandas(X)) else X
    check_not_empty(frame.shape if frame.width else np.shape(X))
    for name in settings.categorical:
        check_column(name, frame.columns)

    learner = learner_for(settings.estimator)
    own = OwnTable(learner, X)
    check_indexes(X, {"y": y, **vars(given)})
    times = Times.of(X, given.time, as_numbers=in_own_units([settings.horizon, settings.gap]))
    rows, roles, left_out = rows_and_roles(own, frame, y, given, times.on_clock(times.zone), settings)
    table = replace(table, frame=without(frame, left_out), left_out=table.left_out | left_out)
    categorical = {*settings.categorical, *own.named_categories(table.frame.columns)}
    if roles.amount in table.frame.columns and roles.amount not in categorical and not own.picks_columns:
        table = _with_amounts_as_numbers(table, str(roles.amount))
    table = table if is_typed or own.picks_columns else table.with_text_read(categorical)
    if not times.columns:
        rows = checked_order(rows, table.frame, named=has_names(X), seed=settings.random_state)
    time_column = _time_column(roles, times, rows, table)
    stated_time = (
        _stated_time(X, frame, times, time_column) if learner.takes_derived and rows.timeline.dated else ()
    )
    chosen = ChosenFeatures.of(table, own, rows, categorical, roles.amount, learner if stated_time else None)
    table, notes = chosen.table, chosen.table.notes + times.notes
    if not chosen.schema.columns:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(table.left_out.items())[:5])
        raise InputError(f"No column is left to learn from ({reasons}). Add columns known at decision time.")
    if not times.columns and (dated := date_columns(frame)):
        notes += (f"No time column was named, so the row order stands for time. Did you mean {dated[0]!r}?",)

    _check_horizon(settings.horizon, rows.timeline)
    stated = settings.costs, settings.catch_at_least, settings.flag_at_most
    objective = Objective.parse(
        *stated,
        rows.classes,
        rows.class_totals,
        with_amounts=rows.amounts is not None,
        unlabelled=rows.passed_over,
    )
    costs, limits = objective.costs, objective.limits
    restated: dict[str, Any] = {
        limit.kind: {rows.classes[limit.code].item(): limit.share} for limit in limits
    }
    derived = None
    if stated_time:
        derived = derived_columns(
            stated_time,
            chosen.distances,
            CYCLES,
            frame.columns,
            times.zone,
        )
    derived_names = [column.name for column in derived.columns] if derived else []
    for name in settings.known:
        check_column(name, [*frame.columns, *derived_names, *["amounts"] * (rows.amounts is not None)])
    recipe = Recipe(
        settings=replace(settings, costs=costs.as_stated(settings.costs, rows.classes), **restated),
        roles=roles,
        schema=chosen.schema.on_clock(times.zone if chosen.distances else None),
        form=chosen.form,
        time_column=time_column,
        date_parts=times.date_parts if roles.time else (),
        dated=rows.timeline.dated,
        zone=times.zone,
        classes=rows.classes,
        costs=costs,
        limits=limits,
        typical_amount=None,
        columns=tuple(frame.columns),
        left_out=table.left_out,
    )
    own_cells = own.cells(chosen.schema, table.frame) if chosen.form else None
    return recipe, replace(
        rows, features=table.frame, own_cells=own_cells, notes=notes + rows.notes, derivable=derived
    )


def _check_horizon(horizon: Span | None, timeline: Timeline) -> None:
    if horizon and timeline.back(len(timeline), horizon) < len(timeline) / 2:
        raise InputError(
            f"The horizon of {horizon} is more than half of the history, so it cannot be tested. Shorten it."
        )


def _with_amounts_as_numbers(table: TypedTable, name: str) -> TypedTable:
    """A few prices held as text would else pass for codes, and a new price for an unseen one."""
    cells = table.frame[name]
    is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    if (
        not is_text
        or (numbers := cells.alias("").cast(pl.String).cast(pl.Int64, strict=False)).count() < cells.count()
    ):
        return table
    return replace(table, frame=table.frame.with_columns(numbers.alias(name)))


def _time_column(roles: Roles, times: Times, rows: LabelledRows, table: TypedTable) -> Column | None:
    if not roles.time or times.date_parts or times.are_ranks:
        return None
    if rows.timeline.dated:
        spelling = times.spelling or table.spellings.get(roles.time[0])
        return Column(roles.time[0], "date", spelling=spelling, zone=times.zone)
    return Column(roles.time[0], "number") if rows.timeline.unit == "units" else None


def _stated_time(X: Any, frame: pl.DataFrame, times: Times, column: Column | None) -> tuple[Column, ...]:
    """Where new rows will state their date. Nowhere, if it was given apart from the table."""
    if times.date_parts:
        is_in_table = has_names(X) and set(times.date_parts) <= set(frame.columns)
        return tuple(Column(name, "category") for name in times.date_parts if is_in_table)
    if column and has_names(X) and column.name in frame.columns:
        return (column,)
    if time_values(X, None) is None or (not column and "time" in frame.columns):
        return ()
    return (column or Column("time", "date"),)  # a pandas index


def rows_and_roles(
    own: OwnTable,
    frame: pl.DataFrame,
    y: Any,
    given: GivenRoles,
    times: Times,
    settings: Settings,
    least_classes: int = 2,
) -> tuple[LabelledRows, Roles, dict[str, LeftOut]]:
    """Also the columns of X that are no features, each with its reason."""
    X = own.X
    y = columns_named(X, y) if isinstance(y, str) else y
    if getattr(y, "shape", None) == (len(frame), 1):
        y = y.iloc[:, 0] if is_pandas(y) else as_frame(y).to_series() if is_frame(y) else y[:, 0]
    labels, time = checked_labels(y, len(frame)), time_values(X, given.time)
    weight = Given.of(X, frame, given.sample_weight, "weights")
    rows = labelled_rows(labels, y, times, weight.series, settings.silence, settings.gap, least_classes)
    timeline = rows.timeline

    periods = int(given.correcting_groups) if isinstance(given.correcting_groups, int | np.integer) else None
    if periods is not None and periods < 1:
        raise InputError(f"The number of correcting periods must be at least 1, got {periods}.")
    label = Given.of(X, frame, y, "labels") if names_of(y) else Given()
    amounts = Given.of(X, frame, given.amounts, "amounts")
    groups = Given.of(X, frame, given.groups, "groups")
    privileged = Given.of(X, frame, given.privileged, "privileged values", several=True)
    correcting = Given.of(X, frame, None if periods else given.correcting_groups, "correcting groups")
    recur = groups.series is not None and groups_recur(group_codes(groups.series, len(frame))[timeline.rows])

    # A group that will turn up in service is worth learning, and a pipeline may count on any column not named.
    left_out = dict.fromkeys(correcting.own_columns, LeftOut.CORRECTING_GROUP)
    left_out |= dict.fromkeys(() if recur or own.picks_columns else groups.own_columns, LeftOut.GROUP)
    if names_in(X, given.time) or not own.picks_columns:
        left_out |= {name: LeftOut.TIME for name in names_of(time) if name in frame.columns}
    if has_names(X):
        left_out |= dict.fromkeys(privileged.copies, LeftOut.PRIVILEGED)
    left_out |= dict.fromkeys(weight.own_columns, LeftOut.WEIGHT)
    left_out |= dict.fromkeys(label.own_columns, LeftOut.LABEL)

    late = []  # the privileged columns that hold the amounts
    if amounts.series is not None and privileged.values is not None:
        late = columns_equal_to(privileged.values, amounts.series)
    amount = next(iter([*amounts.copies, *(name for name in late if name in privileged.names)]), None)
    roles = Roles(
        label=label.name,
        time=names_of(time),
        amount=amount,
        weight=weight.name,
        group=groups.name,
        privileged=privileged.names,
        correcting_group=correcting.name,
        correcting_periods=periods,
        given=tuple(
            name
            for name, role in (
                ("amounts", amounts),
                ("groups", groups),
                ("privileged", privileged),
                ("correcting_groups", correcting),
                ("sample_weight", weight),
            )
            if role.values is not None
        ),
        amount_known=not late and amount not in left_out,
        groups_recur=recur,
    )
    rows = replace(
        rows,
        features=frame,
        amounts=amounts.series,
        groups=groups.series,
        correcting_groups=correcting.series,
        privileged=privileged.values,
    )
    return rows, roles, left_out
