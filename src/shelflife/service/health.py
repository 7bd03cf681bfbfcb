"""Measure the active model against what was promised for it."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct, json
from sqlalchemy import Connection, select

from shelflife._support.arrays import Floats, Ints
from shelflife.data.frames import text_of
from shelflife.data.spans import Span
from shelflife.questions.forecast import Forecast
from shelflife.questions.shelf_life import ShelfLife
from shelflife.service.served import Served, in_rows
from shelflife.service.store import log, versions
from shelflife.service.store.tables import retrainings
from shelflife.service.stored_rows import SECONDS_A_DAY, number_of

FEWEST_ROWS = 50  # to judge a cost or a share by
_WINDOW_LIMITS = (500, 10_000)
_CELLS = 100_000  # how much of the newest rows is read to watch the columns
_NOTABLE_SHIFT = 0.1


class Cost(Struct):
    """The mean cost per row of the active version's newest labelled decisions, and its forecast."""

    rows: int
    loss: float | None
    forecast: float | None
    low: float | None
    high: float | None
    verdict: Literal["above", "within", "below", "unknown"]


class Age(Struct):
    """How far the stream has moved on since training. `shelf_life` is null if no decay was measured."""

    age: float
    shelf_life: float | None
    unit: Literal["rows", "seconds", "units"]
    expired: bool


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
    """Labelled decisions, oldest first, each priced at the active model's costs."""

    seqs: Ints
    versions: Ints
    actual: Ints
    costs: Floats

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]], served: Served) -> Self:
        codes, decider = served.codes, served.model.decider_
        rows = [row for row in rows if row[2] in codes and row[4] in codes]
        table = np.array([(row[0], row[1], codes[row[2]], codes[row[4]]) for row in rows], dtype=np.int64)
        seqs, made_by, decided, actual = table.reshape(-1, 4).T
        amounts = None
        if decider.typical_amount is not None:
            amounts = np.array([decider.typical_amount if row[3] is None else row[3] for row in rows])
            amounts = amounts.clip(max=1e100)  # so that one absurd amount overflows no sum of squares
        return cls(seqs, made_by, actual, decider.costs.incurred(actual, decided, amounts))


def window_rows(served: Served) -> int:
    """How many labelled decisions the cost is taken over: the forecast's horizon, within limits."""
    forecast, model = served.model.forecast_, served.model
    rows = (
        in_rows(forecast.horizon, model).length if isinstance(forecast, Forecast) else model.data_.rows / 10
    )
    return int(np.clip(rows, *_WINDOW_LIMITS))


def cost_of(outcomes: Outcomes, served: Served) -> Cost:
    costs, forecast = (
        outcomes.costs[outcomes.versions == served.version][-window_rows(served) :],
        served.model.forecast_,
    )
    loss = float(costs.mean()) if len(costs) else None
    if not isinstance(forecast, Forecast):
        return Cost(len(costs), loss, None, None, None, "unknown")
    cost = Cost(len(costs), loss, forecast.loss, forecast.low, forecast.high, "unknown")
    if loss is not None and len(costs) >= FEWEST_ROWS:
        # The band is looked at again and again, so the mean must clear it by its own standard error.
        # With few rows that error is larger, and it counts double.
        leeway = costs.std(ddof=1) / math.sqrt(len(costs)) * (1 if len(costs) >= window_rows(served) else 2)
        is_below = loss + leeway < forecast.low and len(costs) >= window_rows(served)
        cost.verdict = "above" if loss - leeway > forecast.high else "below" if is_below else "within"
    return cost


def age_of(connection: Connection, served: Served, head: versions.Head) -> Age:
    """In the model's own time where decisions state it or the clock can stand in, else in decisions."""
    model, keeps = served.model, _keeps(served)
    gap, end, unit = Span.parse(model.gap, zero_allowed=True), model.data_.end, model.data_.span.unit
    now = None if unit == "rows" else _stream_time(connection, served)
    # A shelf life is counted from when a model could first be had: one gap after its newest row.
    if now is None:
        unit, keeps = "rows", keeps and in_rows(keeps, model)
        lateness = 0 if served.version == served.family else in_rows(gap, model).length
        age = head.decisions - served.seen_through - lateness
    else:
        age = now - (end.replace(tzinfo=UTC).timestamp() if isinstance(end, datetime) else end)
        age -= gap.length * (1 if gap.unit == unit else model.data_.span.length / model.data_.rows)
    return Age(max(age, 0), keeps.length if keeps else None, unit, keeps is not None and age >= keeps.length)


def column_health(connection: Connection, served: Served) -> tuple[int, list[ColumnHealth]]:
    """How many of the newest rows were looked at, and what they show of each feature."""
    columns = served.model.decider_.schema.columns
    stored = log.latest_decisions(connection, int(np.clip(_CELLS // len(columns), 100, 1000)))
    rows, found = [json.decode(row.features) for row in stored], []
    for column in columns:
        present = [value for row in rows if (value := row.get(column.name)) is not None]
        counts = Counter(map(text_of, present) if column.kind == "category" else ())
        unseen = Counter({text: count for text, count in counts.items() if text not in column.codes})
        missing, new = (count / max(len(rows), 1) for count in (len(rows) - len(present), unseen.total()))
        usual, examples = column.missing_share, [text[:80] for text, _ in unseen.most_common(3)]
        health = ColumnHealth(column.name, missing, usual, new, examples, None)
        if len(rows) >= FEWEST_ROWS:
            chance = 3 * math.sqrt(usual * (1 - usual) / len(rows))
            is_missing = missing - usual > max(_NOTABLE_SHIFT, chance)
            health.alert = "missing" if is_missing else "unseen" if new > _NOTABLE_SHIFT else None
        found.append(health)
    return len(rows), found


def staleness(
    connection: Connection, served: Served, head: versions.Head
) -> Literal["cost", "shelf_life"] | None:
    outcomes = Outcomes.of(log.latest_outcomes(connection, window_rows(served)), served)
    if cost_of(outcomes, served).verdict == "above":
        return "cost"
    return "shelf_life" if age_of(connection, served, head).expired else None


def is_paused(connection: Connection, head: versions.Head) -> bool:
    """A rollback stops automatic retraining, which would undo it, until someone asks for a retraining."""
    if versions.activation_row(connection, head.activation).cause != "rollback":
        return False
    since = select(retrainings.c.seq).where(retrainings.c.activation == head.activation)
    return connection.execute(since.limit(1)).first() is None


def _keeps(served: Served) -> Span | None:
    """A retraining has shown that the data move, so its model is trusted no further than its forecast reaches."""
    model = served.model
    keeps = model.shelf_life_.keeps if isinstance(model.shelf_life_, ShelfLife) else None
    if served.version == served.family or not isinstance(model.forecast_, Forecast):
        return keeps
    horizon, span = model.forecast_.horizon, model.data_.span
    if horizon.unit != span.unit:
        horizon = Span(horizon.length * span.length / model.data_.rows, span.unit)
    return keeps if keeps and keeps.length < horizon.length else horizon


def _stream_time(connection: Connection, served: Served) -> float | None:
    """The middle time of the last few rows, so that one wrong clock does not age the model."""
    is_dated, column = isinstance(served.model.data_.end, datetime), served.time_column
    if column:
        stated = [json.decode(row.features).get(column.name) for row in log.latest_decisions(connection, 9)]
        if times := sorted(t for value in stated if not math.isnan(t := number_of(column, value))):
            return times[len(times) // 2] * (SECONDS_A_DAY if is_dated else 1)
    return time.time() if is_dated else None
