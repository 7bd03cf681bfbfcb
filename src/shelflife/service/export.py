"""The log as a table that `shelflife audit` and `shelflife train` read."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from msgspec import json
from sqlalchemy import Row

from shelflife._support.atomic import replacing
from shelflife.errors import InputError
from shelflife.service.registry import Registry, Served
from shelflife.service.retraining.labelled import (
    FACTS,
    LABEL,
    TIME,
    WEIGHT,
    History,
    joined_once,
    labelled_decisions,
    read_history,
    usable_labels,
)
from shelflife.service.store import log, versions
from shelflife.service.store.database import Database
from shelflife.service.stored_rows import datetimes, seconds_of, table_columns, times_of, typed_frame


def exported(
    registry: Registry, *, details: bool = False, known_at: str | None = None
) -> Iterator[pl.DataFrame]:
    """Every decision in order, with the training table's columns and the label if there is one.

    The `details` of the decisions are left out unless asked for: an audit would take them for features.
    """
    served = registry.active()
    with registry.database.reading() as connection:
        head = versions.head(connection)
        last, labels = (
            log.known_at(connection, seconds_of(known_at, "--known-at"))
            if known_at
            else (head.decisions, head.labels)
        )
        is_empty = not log.latest_decisions(connection, 1, last)
    if is_empty:
        raise InputError(f"The store has no decisions{' from before that time' * bool(known_at)}.")
    columns = table_columns(served)
    if details:
        others = served.fields.keys() - {column.name for column in columns}
        columns += [column for name, column in served.fields.items() if name in others]
    for rows in log.pages(registry.database, last, labels, labelled=False):
        frame = typed_frame(rows, columns, served)
        added = {
            served.recipe.roles.label or "label": pl.Series([row.actual for row in rows], dtype=pl.String)
        }
        if served.recipe.time_column:
            frame = frame.with_columns(times_of(rows, frame, served).alias(served.recipe.time_column.name))
        elif served.recipe.dated and not served.recipe.date_parts:
            added["time"] = times_of(rows, frame, served)
        for name, values in [*added.items(), *(_details(rows, served).items() if details else ())]:
            frame = _with_column(frame, name, values)
        yield frame


def with_history(registry: Registry, history: History) -> pl.DataFrame:
    """The table that a retraining would start from: the history and the labelled decisions, each row once."""
    served = registry.active()
    with registry.database.reading() as connection:
        head = versions.head(connection)
    usable = usable_labels(registry.database, served, head.decisions, head.labels)
    stored = labelled_decisions(registry.database, served, usable, head.labels)
    rows, recipe = joined_once(read_history(history, served), stored, served), served.recipe
    frame = rows.drop(FACTS)
    if recipe.time_column:
        frame = frame.with_columns(rows[TIME].alias(recipe.time_column.name))
    if recipe.roles.weight or (rows[WEIGHT] != 1).any():
        frame = _with_column(frame, name := recipe.roles.weight or "weight", rows[WEIGHT])
        if not recipe.roles.weight:
            warnings.warn(
                f"Some labels are a sample. Give --weight {name} to whatever reads this table.", stacklevel=2
            )
    return _with_column(frame, recipe.roles.label or "label", rows[LABEL])


def export_model(database: Database, version: int, path: str) -> None:
    with database.reading() as connection:
        versions.check_version(connection, version)
        content = versions.model_row(connection, version).file
    with replacing(path) as file:
        file.write(content)


def _with_column(frame: pl.DataFrame, name: str, values: pl.Series) -> pl.DataFrame:
    while name in frame.columns:
        name += "_"
    return frame.with_columns(values.alias(name))


def _details(rows: Sequence[Row[Any]], served: Served) -> dict[str, pl.Series]:
    shares = [json.decode(row.probabilities) for row in rows]
    return {
        "id": pl.Series([row.id for row in rows]),
        "decided_at": datetimes([row.decided_at for row in rows]),
        "model": pl.Series([row.version for row in rows]),
        "decision": pl.Series([row.label for row in rows]),
        **{
            f"probability_{c}": pl.Series([row.get(c) for row in shares], dtype=pl.Float64)
            for c in served.classes
        },
        "check": pl.Series([bool(row.checked) for row in rows]),
        "check_chance": pl.Series([row.check_chance for row in rows], dtype=pl.Float64),
        "labelled_at": datetimes([row.arrived_at for row in rows]),
    }
