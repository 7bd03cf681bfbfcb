"""The door: the user's table and arguments become a recipe and its rows. Nothing past here sees `X` or guesses."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.forks import require_polars
from shelflife.data.column import Column
from shelflife.data.folds import group_codes, groups_recur
from shelflife.data.frames import (
    as_frame,
    as_series,
    check_column,
    check_length,
    has_names,
    is_frame,
    is_pandas,
    name_of,
    without,
)
from shelflife.data.roles import columns_equal_to, columns_named, names_in
from shelflife.data.schema import Schema, check_not_empty
from shelflife.data.timeline import Timeline, time_columns
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError
from shelflife.evaluation.costs import Costs
from shelflife.learners.registry import learner_for
from shelflife.study.labels import checked_labels, coded
from shelflife.study.own_table import OwnTable
from shelflife.study.recipe import Recipe, Roles, Settings
from shelflife.study.rows import LabelledRows
from shelflife.study.selection import date_columns, useless_columns

_PRIVILEGED = "it is privileged: known only after the decision"


@dataclass(frozen=True, kw_only=True)
class GivenRoles:
    """What is known of each row besides its features. Each is the values, or the name(s) of columns of X."""

    time: Any = None
    amounts: Any = None
    groups: Any = None
    privileged: Any = None
    correcting_groups: Any = None


def resolve(X: Any, y: Any, given: GivenRoles, settings: Settings) -> tuple[Recipe, LabelledRows]:
    """`X` may also be a `TypedTable`, which has its types already and brings the notes of its reading."""
    require_polars("Training")
    is_typed, read = (True, X) if isinstance(X, TypedTable) else (False, TypedTable(as_frame(X)))
    X, frame = X if is_pandas(X) or not (is_typed or is_frame(X)) else read.frame, read.frame
    check_not_empty(frame.shape if frame.width else np.shape(X))
    for name in settings.categorical:
        check_column(name, frame.columns)
    rows, classes, roles = _rows_and_roles(X, frame, y, given)

    own = OwnTable(learner_for(settings.estimator), X)
    left_out = _with_another_job(X, frame, roles, given, picks_columns=own.picks_columns)
    features = without(frame, left_out)
    categorical = {*settings.categorical, *own.named_categories(features.columns)}
    typed = TypedTable(features) if is_typed or own.picks_columns else TypedTable.of(features, categorical)
    typed = replace(typed, spellings=read.spellings | typed.spellings)
    useless = {}
    if has_names(X) and not own.picks_columns:
        useless = useless_columns(typed.frame, rows.timeline, keep=[roles.amount or "", *categorical])

    def schema_without(names: Any) -> Schema:
        return Schema.typed_as(
            replace(typed, frame=without(typed.frame, names)), categorical, named=has_names(X)
        )

    # An estimator that reads the table gets all of it, but for text identifiers, which it could not have taken.
    unreadable = {
        name: why
        for name, why in useless.items()
        if typed.frame[name].dtype == pl.String and "identifies" in why
    }
    form = own.form(schema_without(unreadable), typed.frame, rows, classes) if features.width else None
    dropped = useless if form is None else unreadable
    schema, left_out = schema_without(dropped), left_out | dropped
    if not schema.columns:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:5])
        raise InputError(f"No column is left to learn from ({reasons}). Add columns known at decision time.")

    notes = [*read.notes, *typed.notes]
    notes += [
        f"Your estimator gets column {name!r} too, though {why}. It may do better without."
        for name, why in useless.items()
        if name not in dropped and typed.frame[name].n_unique() > 1
    ]
    if given.time is None and (dated := date_columns(frame)):
        notes.append(
            f"No time column was named, so the row order stands for time. Did you mean {dated[0]!r}?"
        )
    costs = Costs.parse(
        settings.costs, classes, np.bincount(rows.labels), with_amounts=rows.amounts is not None
    )
    states_time = roles.time and (rows.timeline.dated or rows.timeline.unit == "units")
    recipe = Recipe(
        settings=replace(settings, costs=costs.as_stated(settings.costs, classes)),
        roles=replace(roles, amount_known=roles.amount not in (*left_out, *roles.privileged)),
        schema=schema,
        form=form,
        time_column=Column(roles.time[0], "date" if rows.timeline.dated else "number")
        if states_time
        else None,
        dated=rows.timeline.dated,
        classes=classes,
        costs=costs,
        typical_amount=None,
        columns=tuple(frame.columns),
        left_out=read.left_out | left_out,
    )
    own_cells = None if form is None else own.cells(schema, typed.frame)
    return recipe, replace(rows, features=typed.frame, own_cells=own_cells, notes=tuple(notes))


def _rows_and_roles(
    X: Any, frame: pl.DataFrame, y: Any, given: GivenRoles
) -> tuple[LabelledRows, Any, Roles]:
    y = columns_named(X, y) if isinstance(y, str) else y
    if getattr(y, "shape", None) == (len(frame), 1):
        y = y.iloc[:, 0] if is_pandas(y) else as_frame(y).to_series() if is_frame(y) else y[:, 0]
    labels, times = checked_labels(y, len(frame)), time_columns(columns_named(X, given.time))
    timeline = _timeline_of_labelled(times, labels)
    classes, codes = coded(labels, y, timeline.rows)

    periods = given.correcting_groups if isinstance(given.correcting_groups, int) else None
    if periods is not None and periods < 1:
        raise InputError(f"The number of correcting periods must be at least 1, got {periods}.")
    amounts, groups, correcting = (
        None if role is None else _role_frame(X, role, what, len(frame)).to_series()
        for what, role in (
            ("amounts", given.amounts),
            ("groups", given.groups),
            ("correcting groups", None if periods else given.correcting_groups),
        )
    )
    privileged = (
        None if given.privileged is None else _role_frame(X, given.privileged, "privileged", len(frame))
    )
    amount = None
    if (
        amounts is not None
    ):  # the very same values may stand among the features, or among the privileged columns
        homes = [frame] if privileged is None else [frame, privileged]
        amount = next(
            iter(
                _names(X, given.amounts) * isinstance(given.amounts, str)
                or [name for home in homes for name in columns_equal_to(home, amounts)]
            ),
            None,
        )
    roles = Roles(
        label=next(iter(_names(X, y)), None),
        time=_names(X, given.time),
        amount=amount,
        group=next(iter(_names(X, given.groups)), None),
        privileged=() if privileged is None else tuple(privileged.columns),
        correcting_group=next(iter(_names(X, given.correcting_groups)), None),
        correcting_periods=periods,
        groups_recur=groups is not None and groups_recur(group_codes(groups, len(frame))[timeline.rows]),
    )
    rows = LabelledRows(
        timeline=timeline,
        labels=codes,
        features=frame,
        amounts=amounts,
        groups=groups,
        correcting_groups=correcting,
        privileged=privileged,
        without_label=labels.null_count(),
        without_time=len(labels) - labels.null_count() - len(timeline),
    )
    return rows, classes, roles


def _names(X: Any, role: Any) -> tuple[str, ...]:
    """The names of a role's columns, whether it came by name or as values that carry theirs."""
    if is_frame(role):
        return tuple(map(name_of, role.columns)) if has_names(role) else ()
    name = getattr(role, "name", None)
    return tuple(names_in(X, role) or ([] if name in (None, "") else [name_of(name)]))


def _timeline_of_labelled(times: list[pl.Series], labels: pl.Series) -> Timeline:
    """The order of the rows that have a label and a time."""
    usable = labels.is_not_null()
    for column in times:
        check_length(len(labels), len(column), "times")
        usable &= column.is_not_null()
    if not usable.any():
        raise InputError(f"No row has a label{' and a time' if times else ''}. Check the column names.")
    if usable.all():
        return Timeline.of(times or None, len(labels))
    rows = usable.arg_true().to_numpy().astype(np.int64)
    timeline = Timeline.of([column.filter(usable) for column in times] or None, len(rows))
    return replace(timeline, rows=rows[timeline.rows])


def _role_frame(X: Any, role: Any, what: str, n_rows: int) -> pl.DataFrame:
    values = columns_named(X, role)
    if len(getattr(values, "shape", ())) == 2 or (len(values) and np.ndim(next(iter(values))) == 1):
        frame = as_frame(values)
        if not has_names(values):
            frame = pl.DataFrame([column.alias(f"{what} {at + 1}") for at, column in enumerate(frame)])
    else:
        frame = as_series(values, next(iter(_names(X, values)), what)).to_frame()
    check_length(n_rows, len(frame), f"{what} values")
    return frame


def _with_another_job(
    X: Any, frame: pl.DataFrame, roles: Roles, given: GivenRoles, *, picks_columns: bool
) -> dict[str, str]:
    """The columns of X that are no features, each with its reason."""

    def columns(role: Any) -> list[str]:
        """Values count too if they are a slice of X, except for a pipeline, which may count on that column."""
        if names_in(X, role) or role is None or picks_columns or isinstance(role, int):
            return names_in(X, role)
        return [name for name in _names(X, role) if name in frame.columns]

    left_out = dict.fromkeys(columns(given.correcting_groups), "it names the correcting group")
    # A group that will turn up in service is worth learning.
    left_out |= dict.fromkeys(
        () if roles.groups_recur or picks_columns else columns(given.groups), "it names the group"
    )
    left_out |= dict.fromkeys(columns(given.time), "it is the time")
    if has_names(X) and given.privileged is not None:
        for column in _role_frame(X, given.privileged, "privileged", len(frame)):
            names = [column.name] if names_in(X, given.privileged) else columns_equal_to(frame, column)
            left_out |= dict.fromkeys(names, _PRIVILEGED)
    if has_names(X) and roles.label in frame.columns:
        left_out[str(roles.label)] = "it is the label"
    return left_out
