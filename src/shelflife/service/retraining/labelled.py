"""The history and the labelled decisions as one table, in which no row counts twice."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from shelflife.cells.options import ReadOptions
from shelflife.data.frames import text_of
from shelflife.data.times import Times
from shelflife.errors import InputError
from shelflife.evaluation.costs import class_index
from shelflife.history.findings import Finding
from shelflife.history.one_sided import unseen_words
from shelflife.service.registry import Served
from shelflife.service.store import log, stretches
from shelflife.service.store.database import Database
from shelflife.service.stored_labels import StoredLabels, arrival_of, decided_in
from shelflife.service.stored_rows import stated_times, table_columns, times_of, typed_frame, usable_amounts
from shelflife.service.stream_time import past_the_gap
from shelflife.study.given import GivenRoles
from shelflife.study.later import read_later_table, roles_in, rows_for
from shelflife.study.partial_labels import accounted_for
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows

# Beside the training table's columns. The last two number a decision and its label, and are 0 in the history.
FACTS = LABEL, TIME, WEIGHT, SAMPLING, SEQ, ARRIVAL = tuple(
    f"\0{name}" for name in ("label", "time", "weight", "sampling", "seq", "arrival")
)
_DISTINCT = 0.99  # of rows with no time, for a repeat not to be chance
_PAGE = 20_000


@dataclass(frozen=True)
class History:
    """The table that the original model was trained on."""

    files: tuple[str, ...]
    options: ReadOptions


def read_history(history: History, served: Served) -> pl.DataFrame:
    recipe = served.recipe
    if "sample_weight" in recipe.roles.given and not recipe.roles.weight:
        raise InputError(
            "The model was trained with weights that are in no column, so --history cannot supply them. "
            "Put them in a column of the table, and train it again with that column's name."
        )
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
        WEIGHT: 1.0,
        SAMPLING: 1.0,
        SEQ: 0,
        ARRIVAL: 0,
    }
    table = X.with_columns(**facts)
    table = table.drop_nulls(TIME).sort(TIME, maintain_order=True) if time else table
    return _accounted_for(table, recipe) if y.has_nulls() or recipe.roles.weight else table


def _accounted_for(history: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """The rows that training would use, with its labels and weights. One-sided ones can take part in no test."""
    weight = recipe.roles.weight
    rows = accounted_for(recipe, _through_the_door(history, recipe, history[weight] if weight else None))
    labels = pl.Series(list(map(text_of, recipe.classes.tolist()))).gather(rows.labels)
    factors = {
        name: 1.0 if own is None else own for name, own in ((WEIGHT, rows.weights), (SAMPLING, rows.sampling))
    }
    used = history[rows.timeline.rows].with_columns(**{LABEL: labels}, **factors)
    return used.drop(weight or []).head(0 if rows.whole else len(used))


def usable_labels(database: Database, served: Served, decisions: int, labels: int) -> StoredLabels:
    """Of the first `decisions` decisions, by what the first `labels` labels said of them, unless it is set aside."""
    mature_by = np.inf
    with database.reading() as connection:
        aside = set(stretches.labels_in(connection))
        if served.recipe.settings.silence is not None:
            decisions, mature_by = past_the_gap(connection, served, decisions)
    parts = []
    for first in range(1, decisions + 2, _PAGE):
        with database.reading() as connection:
            last = min(first + _PAGE - 1, decisions)
            rows = log.labelling(connection, first, last, labels, with_features=mature_by < np.inf)
        parts.append(decided_in(rows, served, mature_by, aside)[1])
    return StoredLabels.of(parts, served)


def labelled_decisions(database: Database, served: Served, usable: StoredLabels, labels: int) -> pl.DataFrame:
    parts, columns = [pl.DataFrame(schema={SEQ: pl.Int64, ARRIVAL: pl.Int64})], table_columns(served)
    used, names = np.flatnonzero(weights := usable.weights), pl.Series(list(served.classes))
    places = dict(zip(usable.seqs[used].tolist(), used.tolist(), strict=True))
    for page in log.pages(database, max(places, default=0), labels, labelled=usable.decided.silent is None):
        if rows := [row for row in page if row.seq in places]:
            table, at = typed_frame(rows, columns, served), [places[row.seq] for row in rows]
            facts = {
                LABEL: names.gather(usable.decided.labels[at]),
                TIME: times_of(rows, table, served),
                WEIGHT: pl.Series(weights[at]),
                SAMPLING: pl.Series(weights[at]),
                SEQ: pl.Series([row.seq for row in rows]),
                ARRIVAL: pl.Series(list(map(arrival_of, rows))),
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


def as_rows(table: pl.DataFrame, recipe: Recipe, usable: StoredLabels) -> LabelledRows:
    rows, seqs = _through_the_door(table, recipe, table[WEIGHT]), table[SEQ].to_numpy()
    stored, stated = np.unique(seqs[seqs > 0]), stated_times(table, recipe)
    places = np.searchsorted(usable.seqs, stored)
    gaps = np.append(0, np.diff(places, prepend=places[:1] - 1) - 1)  # decisions with no label, before each
    if left_out := np.count_nonzero(usable.coverage.weights[usable.coverage.one_sided]):
        message = f"{left_out:,} labels were left out: among their decisions, "
        message += f"{unseen_words(usable.coverage.unseen)}."
        rows = rows.with_finding(Finding("one_sided_stretch", "warning", message, int(left_out)))
    return replace(
        rows,
        unlabelled=gaps[np.searchsorted(stored, seqs, "right")][rows.timeline.rows]
        if usable.is_even
        else None,
        sampling=table[SAMPLING].to_numpy()[rows.timeline.rows],
        timed_by_clock=None if stated is None else stated.is_null().to_numpy() & (seqs > 0),
    )


def _through_the_door(table: pl.DataFrame, recipe: Recipe, weights: pl.Series | None) -> LabelledRows:
    """The same as `update` uses. Roles that no row has a value for are done without."""
    X, amount = table.drop(FACTS), recipe.roles.amount
    if amount in X.columns and X[amount].dtype.is_numeric():
        X = X.with_columns(pl.Series(amount, usable_amounts(X[amount]), nan_to_null=True))
    given = replace(
        roles_in(recipe, X[[column.name for column in X if column.count()]], GivenRoles()),
        time=table[TIME].alias("") if table[TIME].n_unique() > 1 else None,
        privileged=[name for name in recipe.roles.privileged if X[name].count()] or None,
        sample_weight=None if weights is None else weights.to_numpy(),
    )
    gap = recipe.settings.gap
    if given.time is None and gap.unit != "rows":  # with no time, silence cannot be told from youth
        recipe = replace(recipe, settings=replace(recipe.settings, silence=None))
    return rows_for(recipe, X, table[LABEL].alias(""), given)[1]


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
