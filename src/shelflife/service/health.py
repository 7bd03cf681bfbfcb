"""Measure the active model against what was promised for it."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from msgspec import Struct, json
from sqlalchemy import Connection, select

from shelflife._support.arrays import Floats, Ints
from shelflife.data.column import Column
from shelflife.data.spans import Span
from shelflife.evaluation.amounts import filled
from shelflife.evaluation.estimate import CostEstimate, estimate_awaited
from shelflife.evaluation.limits import LimitKind
from shelflife.evaluation.monitoring import Standing, share_rose, standing, strain_of
from shelflife.evaluation.predictions import Predictions
from shelflife.model.trained import Decisions
from shelflife.service.messages import ClassLabel
from shelflife.service.registry import Served
from shelflife.service.store import log, versions
from shelflife.service.store.tables import retrainings
from shelflife.service.stored_rows import stated_times, typed, usable_amounts

_WINDOW_LIMITS = (500, 10_000)
_CELLS = 100_000  # how much of the newest rows is read to watch the columns


class Cost(Struct):
    """The mean cost per row of the active version's newest labelled decisions, and its forecast."""

    rows: int
    loss: float | None
    forecast: float | None
    low: float | None
    high: float | None
    verdict: Standing


class Age(Struct):
    """How far the stream has moved on since training. `shelf_life` is null if no decay was measured."""

    age: float
    shelf_life: float | None
    unit: Literal["rows", "seconds", "units"]
    expired: bool


class LimitKept(Struct):
    """A limit, and the share caught or flagged among the same decisions as the cost."""

    kind: LimitKind
    label: ClassLabel
    limit: float
    share: float | None
    broken: bool


class ColumnHealth(Struct):
    """The shares of the newest rows in which a feature is missing, or is a category unseen in training."""

    name: str
    missing: float
    missing_in_training: float
    unseen: float
    commonest_unseen: list[str]
    alert: Literal["missing", "unseen"] | None


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The newest labelled decisions, priced at the active model's costs, and the version that made each."""

    predictions: Predictions
    versions: Ints

    @classmethod
    def latest(cls, connection: Connection, served: Served, most: int) -> Self:
        codes, recipe = served.codes, served.model.recipe
        rows = [
            row for row in log.latest_outcomes(connection, most) if row.label in codes and row.actual in codes
        ]
        table = np.array(
            [(row.seq, row.version, codes[row.label], codes[row.actual]) for row in rows], np.int64
        )
        seqs, made_by, decided, actual = table.reshape(-1, 4).T
        amounts = None
        if (
            recipe.typical_amount is not None
        ):  # one that came with the label outranks the one that was assumed
            name = recipe.roles.amount
            cells = [json.decode(row.privileged or "{}").get(name, row.amount) for row in rows]
            amounts = filled(usable_amounts(typed(Column("", "number"), cells)), recipe.typical_amount)
        return cls(
            served.model.predictions(Decisions(decided, _probabilities(rows, served), amounts), actual, seqs),
            made_by,
        )

    def of_version(self, version: int) -> Predictions:
        return self.predictions[self.versions == version]


def window_rows(served: Served) -> int:
    """How many labelled decisions the cost is taken over: the forecast's horizon, within limits."""
    forecast, data = served.model.forecast, served.model.data
    return int(
        np.clip(data.in_rows(forecast.horizon).length if forecast else data.rows / 10, *_WINDOW_LIMITS)
    )


def cost_of(outcomes: Outcomes, served: Served) -> Cost:
    recent, forecast = (
        outcomes.of_version(served.version)[-window_rows(served) :],
        served.model.forecast,
    )
    loss = recent.loss if len(recent) else None
    if not forecast:
        return Cost(len(recent), loss, None, None, None, "unknown")
    verdict = standing(recent, forecast.low, forecast.high, window_is_full=len(recent) >= window_rows(served))
    return Cost(len(recent), loss, forecast.loss, forecast.low, forecast.high, verdict)


def estimate_of(connection: Connection, outcomes: Outcomes, served: Served, most: int) -> CostEstimate | None:
    """For the active version's recent decisions that still wait for a label."""
    model = served.model
    if not (rows := log.latest_awaited(connection, served.version, most)):
        return None
    codes, seqs = np.array([(served.codes[row.label], row.seq) for row in rows]).T
    amounts = None if model.recipe.typical_amount is None else np.array([row.amount for row in rows])
    awaited = model.predictions(Decisions(codes, _probabilities(rows, served), amounts), codes, seqs)
    return estimate_awaited(
        awaited, outcomes.of_version(served.version), model.track_record, model.recipe.classes
    )


def limits_of(outcomes: Outcomes, served: Served) -> list[LimitKept]:
    recent, found = outcomes.of_version(served.version)[-window_rows(served) :], []
    for limit in served.model.recipe.limits:
        strain, is_broken = strain_of(recent, limit)
        share = 1 - strain if strain is not None and limit.is_catch else strain
        found.append(
            LimitKept(limit.kind, list(served.classes.values())[limit.code], limit.share, share, is_broken)
        )
    return found


def age_of(connection: Connection, served: Served, head: versions.Head) -> Age:
    """In the model's own time where decisions state it or the clock can stand in, else in decisions."""
    data, gap, keeps = served.model.data, served.model.recipe.settings.gap, _keeps(served)
    unit = data.span.unit
    now = None if unit == "rows" else _stream_time(connection, served)
    # A shelf life is counted from when a model could first be had: one gap after its newest row.
    if now is None:
        unit, keeps = "rows", keeps and data.in_rows(keeps)
        lateness = 0 if served.version == served.family else data.in_rows(gap).length
        age = head.decisions - served.seen_through - lateness
    else:
        age = now - _seconds(data.end) - data.in_time(gap).length
    return Age(max(age, 0), keeps.length if keeps else None, unit, keeps is not None and age >= keeps.length)


def column_health(connection: Connection, served: Served) -> tuple[int, list[ColumnHealth]]:
    """How many of the newest rows were looked at, and what they show of each feature."""
    columns = (*served.model.recipe.schema.columns, *served.model.recipe.derived_from)
    stored = log.latest_decisions(connection, int(np.clip(_CELLS // len(columns), 100, 1000)))
    rows, found = [json.decode(row.features) for row in stored], []
    for column in columns:
        cells, unseen = [row.get(column.name) for row in rows], Counter[str]()
        if column.kind == "category":
            words = Counter(column.tidy(cells).tolist())
            absent = words.pop(None, 0)
            unseen.update({word: count for word, count in words.items() if word not in column.codes})
        else:
            absent = typed(column, cells).null_count()
        missing, new = (count / max(len(rows), 1) for count in (absent, unseen.total()))
        examples = [text[:80] for text, _ in unseen.most_common(3)]
        health = ColumnHealth(column.name, missing, column.missing_share, new, examples, None)
        if share_rose(missing, column.missing_share, len(rows)):
            health.alert = "missing"
        elif share_rose(new, 0, len(rows)):
            health.alert = "unseen"
        found.append(health)
    return len(rows), found


def staleness(
    connection: Connection, served: Served, head: versions.Head
) -> Literal["cost", "shelf_life"] | None:
    outcomes = Outcomes.latest(connection, served, window_rows(served))
    if cost_of(outcomes, served).verdict == "above" or any(own.broken for own in limits_of(outcomes, served)):
        return "cost"
    return "shelf_life" if age_of(connection, served, head).expired else None


def is_paused(connection: Connection, head: versions.Head) -> bool:
    """A rollback stops automatic retraining, which would undo it, until someone asks for a retraining."""
    if versions.activation_row(connection, head.activation).cause != "rollback":
        return False
    since = select(retrainings.c.seq).where(retrainings.c.activation == head.activation)
    return connection.execute(since.limit(1)).first() is None


def _probabilities(rows: Sequence[Any], served: Served) -> Floats:
    stated = json.decode(f"[{','.join(row.probabilities for row in rows)}]")
    return np.array([[own.get(name, 0.0) for name in served.codes] for own in stated]).reshape(
        -1, len(served.codes)
    )


def _keeps(served: Served) -> Span | None:
    """A retraining has shown that the data move, so its model is trusted no further than its forecast reaches."""
    model = served.model
    keeps = model.shelf_life.keeps if model.shelf_life else None
    if served.version == served.family or not model.forecast:
        return keeps
    horizon = model.data.in_time(model.forecast.horizon)
    return keeps if keeps and keeps.length < horizon.length else horizon


def _stream_time(connection: Connection, served: Served) -> float | None:
    """The middle time of the last few rows, so that one wrong clock does not age the model."""
    recipe, rows = served.recipe, [json.decode(row.features) for row in log.latest_decisions(connection, 9)]
    columns = (
        [recipe.time_column] if recipe.time_column else [served.fields[name] for name in recipe.date_parts]
    )
    stated = stated_times(
        pl.DataFrame([typed(own, [row.get(own.name) for row in rows]) for own in columns]), recipe
    )
    if stated is not None and (times := sorted(stated.drop_nulls())):
        return _seconds(times[len(times) // 2])
    return time.time() if served.recipe.dated else None


def _seconds(moment: float | datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp() if isinstance(moment, datetime) else moment
