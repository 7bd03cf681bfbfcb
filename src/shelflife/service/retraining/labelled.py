"""The history and the labelled decisions as one table, in which no row counts twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from shelflife.cells.options import ReadOptions
from shelflife.data.times import Times
from shelflife.errors import InputError
from shelflife.evaluation.costs import class_index
from shelflife.service.registry import Served
from shelflife.service.store import log, stretches
from shelflife.service.store.database import Database
from shelflife.service.stored_rows import stated_times, table_columns, times_of, typed_frame, usable_amounts
from shelflife.study.given import GivenRoles
from shelflife.study.later import read_later_table, roles_in, rows_for
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows

# Beside the training table's columns. The last two number a decision and its label, and are 0 in the history.
FACTS = LABEL, TIME, SEQ, ARRIVAL = "\0label", "\0time", "\0seq", "\0arrival"
_DISTINCT = 0.99  # of rows with no time, for a repeat not to be chance


@dataclass(frozen=True)
class History:
    """The table that the original model was trained on."""

    files: tuple[str, ...]
    options: ReadOptions


def read_history(history: History, served: Served) -> pl.DataFrame:
    recipe = served.recipe
    time = recipe.date_parts or ([recipe.time_column.name] if recipe.time_column else [])
    X, y = read_later_table(history.files, history.options, recipe, recipe.roles.label or "label", time)
    try:
        spelt = {
            label: list(served.classes)[class_index(label, recipe.classes)]
            for label in y.drop_nulls().unique()
        }
    except InputError as error:
        raise InputError(f"--history does not go with this model. {error}") from error
    times = (
        Times.of(X, list(time), as_numbers=not recipe.dated).on_clock(recipe.zone).columns[0]
        if time
        else None
    )
    facts = {
        LABEL: y.replace_strict(spelt, default=None, return_dtype=pl.String),
        TIME: times,
        SEQ: 0,
        ARRIVAL: 0,
    }
    table = X.with_columns(**facts).drop_nulls([LABEL, TIME] if time else LABEL)
    return table.sort(TIME, maintain_order=True) if time else table


def labelled_decisions(database: Database, served: Served, decisions: int, labels: int) -> pl.DataFrame:
    """The first `decisions` decisions, with what the first `labels` labels said of them, unless it is set aside."""
    with database.reading() as connection:
        aside = set(stretches.labels_in(connection))
    parts, columns = [pl.DataFrame(schema={SEQ: pl.Int64, ARRIVAL: pl.Int64})], table_columns(served)
    for page in log.pages(database, decisions, labels, labelled=True):
        # Another file may have had other classes.
        if rows := [row for row in page if row.actual in served.codes and row.arrival not in aside]:
            table = typed_frame(rows, columns, served)
            facts = {
                LABEL: pl.Series([row.actual for row in rows]),
                TIME: times_of(rows, table, served),
                SEQ: pl.Series([row.seq for row in rows]),
                ARRIVAL: pl.Series([row.arrival for row in rows]),
            }
            parts.append(table.with_columns(**facts))
    return pl.concat(parts, how="diagonal_relaxed")


def joined_once(history: pl.DataFrame | None, stored: pl.DataFrame, served: Served) -> pl.DataFrame:
    """In time order. A row that is in both has its stored label, which may be a correction."""
    parts = [part for part in (history, stored) if part is not None and len(part)]
    is_timed = all(part[TIME].count() for part in parts)  # else they have only their order in common
    if len(parts) == 2 and not (is_timed and stored[TIME].min() > parts[0][TIME].max()):  # type: ignore[operator]
        parts = _without_overlap(parts[0], stored, served, is_timed)
    table = pl.concat([part if is_timed else part.drop(TIME) for part in parts], how="diagonal_relaxed")
    if not is_timed:
        return table.with_columns(**{TIME: None})
    return table.with_columns(pl.col(TIME).forward_fill().backward_fill()).sort(TIME, maintain_order=True)


def as_rows(table: pl.DataFrame, recipe: Recipe, set_aside: Sequence[int]) -> LabelledRows:
    """Through the same door as `update`. Roles that no row has a value for are done without.

    The decisions that are `set_aside` have had their labels, so they are no sign of labels that come late.
    """
    X, seqs, amount = table.drop(FACTS), table[SEQ].to_numpy(), recipe.roles.amount
    if amount in X.columns and X[amount].dtype.is_numeric():
        X = X.with_columns(pl.Series(amount, usable_amounts(X[amount]), nan_to_null=True))
    time = table[TIME].alias("") if table[TIME].n_unique() > 1 else None
    given = roles_in(recipe, X[[column.name for column in X if column.count()]], GivenRoles())
    privileged = [name for name in recipe.roles.privileged if X[name].count()] or None
    _, rows = rows_for(recipe, X, table[LABEL].alias(""), replace(given, time=time, privileged=privileged))
    stored, stated = np.unique(seqs[seqs > 0]), stated_times(X, recipe)
    places = stored - np.searchsorted(np.setdiff1d(set_aside, stored), stored)  # some were corrected since
    gaps = np.append(0, np.diff(places, prepend=places[:1] - 1) - 1)  # decisions with no label, before each
    return replace(
        rows,
        unlabelled=gaps[np.searchsorted(stored, seqs, "right")][rows.timeline.rows],
        timed_by_clock=None if stated is None else stated.is_null().to_numpy() & (seqs > 0),
    )


def _without_overlap(
    history: pl.DataFrame, stored: pl.DataFrame, served: Served, is_timed: bool
) -> list[pl.DataFrame]:
    past = _keys(history, served, is_timed)
    if not is_timed and past["row"].is_unique().mean() < _DISTINCT:  # type: ignore[operator]
        return [history, stored]
    logged = _keys(stored, served, is_timed).with_columns(stored[SEQ])
    seqs = past.join(logged, on=["row", "copy"], how="left", maintain_order="left")[SEQ]
    # Rows that the model had from the history before they were decided are no test of it.
    if is_timed:
        is_learnt = (history[TIME] <= served.original.data.end) | (history[TIME] < served.model.data.end)
    else:
        is_learnt = pl.int_range(len(history), eager=True) < served.original.data.rows
    learnt = pl.col(SEQ).is_in(seqs.filter(is_learnt & (seqs > served.seen_through)).implode())
    return [
        history.filter(seqs.is_null()),
        stored.with_columns(pl.when(learnt).then(0).otherwise(pl.col(SEQ, ARRIVAL)).name.keep()),
    ]


def _keys(table: pl.DataFrame, served: Served, is_timed: bool) -> pl.DataFrame:
    """A hash of each `row`, and which `copy` of it this is."""
    cells = [column.series(table[column.name]) for column in served.recipe.schema.columns] + [
        table[TIME]
    ] * is_timed
    # A stored date has been a float, and may be a microsecond off.
    cells = [
        each.dt.round("1ms").dt.epoch("ms")
        if each.dtype.is_temporal()
        else each.cast(pl.Float64)
        if each.dtype.is_numeric()
        else each
        for each in cells
    ]
    hashes = pl.DataFrame({str(at): each for at, each in enumerate(cells)}).hash_rows()
    return pl.DataFrame({"row": hashes}).with_columns(copy=pl.int_range(pl.len()).over("row"))
