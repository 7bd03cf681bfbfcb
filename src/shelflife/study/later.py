"""The door for later rows, from Python, a file or the store. The recipe is settled: no column is typed anew."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array
from shelflife._support.forks import require_polars
from shelflife.cells.options import ReadOptions
from shelflife.data.column import Column
from shelflife.data.frames import as_frame, columns_of, has_names, is_frame, is_pandas, text_of
from shelflife.data.schema import Schema
from shelflife.data.times import Times
from shelflife.errors import InputError, argument
from shelflife.evaluation.costs import class_index
from shelflife.evaluation.objective import Objective
from shelflife.files.reader import load_table, stream_table
from shelflife.learners.registry import learner_for
from shelflife.study.dormant import dormant_columns
from shelflife.study.given import GivenRoles, check_indexes
from shelflife.study.intake import rows_and_roles
from shelflife.study.own_table import OwnTable
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows

_FEWEST_OF_A_LOOKALIKE = 10  # rows, for a class that is spelt almost like another to be no typing error


def read_later_table(
    files: Sequence[str], options: ReadOptions, recipe: Recipe, label: str, time: Sequence[str]
) -> tuple[pl.DataFrame, pl.Series]:
    """X and y. Features are read as `predict` reads them, and the other columns as in training."""
    roles, schema = recipe.roles, recipe.schema
    if "-" in files:
        raise InputError("The history is read twice, so it must be a file.")
    named = (roles.amount, roles.weight, roles.group, roles.correcting_group, *roles.privileged)
    others = list(dict.fromkeys(name for name in named if name and name not in schema.names))
    groups = [name for name in others if name in (roles.group, roles.correcting_group) and name not in time]
    table = load_table(files, options, label=label, time=time, categorical=groups, features=(), keep=others)
    dormant = [column for column in dormant_columns(recipe) if column.name not in others]
    X = pl.concat(stream_table(files, options, schema, others=dormant), how="diagonal")
    X = X.with_columns(table.frame[table.name(name)].alias(name) for name in dict.fromkeys([*others, *time]))
    if (
        time
        and (column := recipe.time_column)
        and X[column.name].dtype.is_temporal() != (column.kind == "date")
    ):
        X = X.with_columns(
            pl.concat(stream_table(files, options, Schema((column,))))
        )  # it only looks like a date
    return X, table.frame[table.name(label)]


def roles_in(recipe: Recipe, X: Any, given: GivenRoles) -> GivenRoles:
    """A role that is not given is taken from the columns that had it in training."""
    roles, present = recipe.roles, set(columns_of(X) if has_names(X) else ())

    def held(*names: str | None) -> Any:
        return (names[0] if len(names) == 1 else list(names)) if names and set(names) <= present else None

    usual = GivenRoles(
        time=held(*roles.time),
        amounts=held(roles.amount),
        sample_weight=held(roles.weight),
        groups=held(roles.group),
        privileged=held(*roles.privileged),
        correcting_groups=held(roles.correcting_group),
    )
    given = replace(usual, **{name: value for name, value in vars(given).items() if value is not None})
    return replace(given, amounts=None) if recipe.typical_amount is None else given


def check_roles(recipe: Recipe, given: GivenRoles) -> None:
    for name in recipe.roles.given:
        if getattr(given, name) is None:
            raise InputError(
                f"The model was trained with {name.replace('_', ' ')} values, and this table has none. "
                f"Give {argument(name)} as in training."
            )


def rows_for(recipe: Recipe, X: Any, y: Any, given: GivenRoles) -> tuple[Recipe, LabelledRows]:
    """The recipe comes back with any class that is new."""
    require_polars("Training")
    frame = as_frame(X)
    X = frame if is_frame(X) and not is_pandas(X) else X
    check_indexes(X, {"y": y, **vars(given)})
    times = Times.of(X, given.time, as_numbers=not recipe.dated).on_clock(recipe.zone)
    rows, _, _ = rows_and_roles(
        OwnTable(learner_for(recipe.settings.estimator), X), frame, y, given, times, recipe.settings, 1
    )
    classes = _with_new_classes(recipe.classes, rows)
    labels = np.array([class_index(label, classes) for label in rows.classes.tolist()])[rows.labels]
    if len(classes) > len(recipe.classes):
        recipe = _for_classes(recipe, classes, np.bincount(labels, rows.weights, len(classes)))
    cells = recipe.schema.select(recipe.features_of(X))
    features = pl.DataFrame(list(map(Column.series, recipe.schema.columns, cells, strict=True)))
    features = features.with_columns(
        frame[column.name] for column in dormant_columns(recipe) if column.name in frame.columns
    )
    return recipe, replace(
        rows, classes=classes, labels=labels, features=features, notes=times.notes + rows.notes
    )


def _with_new_classes(classes: Array, rows: LabelledRows) -> Array:
    known, new = [text_of(label).casefold() for label in classes.tolist()], []
    for label, count in zip(rows.classes.tolist(), np.bincount(rows.labels), strict=True):
        try:
            class_index(label, classes)
        except InputError as error:
            cutoff = 0.7 if count < _FEWEST_OF_A_LOOKALIKE else 1
            is_typo = get_close_matches(text_of(label).strip().casefold(), known, cutoff=cutoff)
            if is_typo or isinstance(label, str) != (classes.dtype.kind == "U"):
                raise InputError(
                    f"{error} Correct the label, or train a new model if the class is new."
                ) from None
            new.append(label)
    return np.union1d(classes, new) if new else classes


def _for_classes(recipe: Recipe, classes: Array, counts: Array) -> Recipe:
    settings, old = recipe.settings, recipe.classes.tolist()
    # A matrix has no room for another class.
    if settings.costs is not None and not isinstance(settings.costs, dict):
        cells = {
            (old[true], old[decided]): cost for (true, decided), cost in np.ndenumerate(recipe.costs.matrix)
        }
        settings = replace(settings, costs={cell: float(cost) for cell, cost in cells.items()})
    stated = settings.costs, settings.catch_at_least, settings.flag_at_most
    objective = Objective.parse(*stated, classes, counts, with_amounts=recipe.typical_amount is not None)
    return replace(recipe, settings=settings, classes=classes, costs=objective.costs, limits=objective.limits)
