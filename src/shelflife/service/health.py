"""Measure the model in service against what was promised for it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from sqlalchemy import Column, Connection, select

from shelflife.evaluation.estimate import CostEstimate, estimate_awaited
from shelflife.evaluation.limits import LimitKind, lots_by_place
from shelflife.evaluation.monitoring import LimitCheck, Standing, standing
from shelflife.model.trained import Decisions
from shelflife.service.messages import ClassLabel
from shelflife.service.outcomes import Outcomes, window_rows
from shelflife.service.registry import Served
from shelflife.service.store import log, versions
from shelflife.service.store.tables import decisions, retrainings
from shelflife.service.stored_labels import probabilities_of
from shelflife.service.stored_rows import moment_at
from shelflife.service.stream_time import seconds_in, stream_time

PAUSE, DAY = 3600, 86_400  # seconds: either ends a run of decisions
_MOST_TIMED, _MOST_COUNTED = 1000, 20_000  # decisions


class Cost(Struct):
    """The mean cost per row of the newest labelled decisions, when those were made, and their forecast."""

    rows: int
    loss: float | None
    forecast: float | None
    low: float | None
    high: float | None
    verdict: Standing
    start: datetime | None = None
    end: datetime | None = None
    models: list[int] = []  # the versions that made them


class Age(Struct):
    """How far the stream has moved on since training.

    `shelf_life` is null if no decay was measured. `steady_for` is then the age up to which training saw none, and is
    null too if training could not tell.
    """

    age: float
    shelf_life: float | None
    unit: Literal["rows", "seconds", "units"]
    expired: bool
    steady_for: float | None = None
    trained_to: datetime | None = None  # the date of the newest row that it learnt from


class LimitKept(Struct):
    """A limit, and the share caught among the same decisions as the cost, or flagged among the newest of all.

    It is `too_early` to call it kept or broken while too few rows count towards it.
    """

    kind: LimitKind
    label: ClassLabel
    limit: float
    share: float | None
    broken: bool
    too_early: bool = False


def cost_of(in_force: Outcomes, served: Served) -> Cost:
    recent, forecast = in_force[-window_rows(served) :], served.model.forecast
    band = recent.band or (forecast and (forecast.low, forecast.loss, forecast.high))
    cost = Cost(len(recent), None, None, None, None, "unknown", models=np.unique(recent.versions).tolist())
    if len(recent):
        cost.loss = recent.predictions.loss
        cost.start, cost.end = map(moment_at, recent.decided_at[[0, -1]])
    if band:
        cost.low, cost.forecast, cost.high = band
        cost.verdict = standing(
            recent.predictions, band[0], band[2], window_is_full=len(recent) >= window_rows(served)
        )
    return cost


def estimate_of(
    connection: Connection, in_force: Outcomes, served: Served, after: int
) -> CostEstimate | None:
    """For the decisions after a number that still wait for a label."""
    model, start = served.model, versions.last_activation(connection, *versions.BY_HAND).after_decision
    if not (
        rows := [row for row in log.awaited_after(connection, max(after, start)) if row.label in served.codes]
    ):
        return None
    codes, seqs = np.array([(served.codes[row.label], row.seq) for row in rows]).T
    typical = model.recipe.typical_amount
    amounts = (
        None if typical is None else np.array([typical if row.amount is None else row.amount for row in rows])
    )
    awaited = model.predictions(Decisions(codes, probabilities_of(rows, served), amounts), codes, seqs)
    return estimate_awaited(awaited, in_force.predictions, model.track_record, model.recipe.classes)


def run_start(connection: Connection, last: int) -> int:
    """The first decision of the run that leads up to this one: since a pause, or else for a day."""
    if not (newest := log.latest_decisions(connection, 1, last)):
        return 1
    first = log.decided_by(connection, newest[0].decided_at - DAY, last) + 1
    times = [row.decided_at for row in spread(connection, first, last, _MOST_TIMED, decisions.c.decided_at)]
    pauses = np.flatnonzero(np.diff(times) > PAUSE)
    return log.decided_by(connection, times[pauses[-1] + 1] - PAUSE, last) + 1 if len(pauses) else first


def spread(connection: Connection, first: int, last: int, most: int, *columns: Column[Any]) -> Sequence[Any]:
    """These decisions in order; or an even sample of them, by lot so that it falls in step with no pattern."""
    query = select(*columns).order_by(decisions.c.seq)
    if (count := last - first + 1) <= most:
        return connection.execute(query.where(decisions.c.seq.between(first, last))).all()
    seqs = first + ((np.arange(most) + lots_by_place(most)) * count / most).astype(np.int64)
    return connection.execute(query.where(decisions.c.seq.in_(seqs.tolist()))).all()


def newest_decided(connection: Connection, served: Served, head: versions.Head) -> dict[str, int]:
    """How often each class was decided in the newest window, with a label or without."""
    first = head.decisions - window_rows(served) + 1
    if first > 1 and any(not limit.is_catch for limit in served.model.recipe.limits):
        first = run_start(connection, first)  # the end of a sorted file is no fair sample of it
    first = max(first, versions.last_activation(connection, *versions.BY_HAND).after_decision + 1)
    rows = spread(connection, first, head.decisions, _MOST_COUNTED, decisions.c.label)
    scale = max((head.decisions - first + 1) / _MOST_COUNTED, 1)
    return {name: round(count * scale) for name, count in Counter(row.label for row in rows).items()}


def limits_of(in_force: Outcomes, decided: dict[str, int], served: Served) -> list[LimitKept]:
    found, window, rows = [], window_rows(served), sum(decided.values())
    for limit in served.model.recipe.limits:
        name, label = list(served.classes.items())[limit.code]
        if limit.is_catch:
            check = LimitCheck.of_table(limit, in_force[-window:].predictions)
        else:  # flags need no label, and a long run is judged no more strictly than a window
            scale = window / max(rows, window)
            check = LimitCheck.of(limit, decided.get(name, 0) * scale, rows * scale)
        found.append(
            LimitKept(limit.kind, label, limit.share, check.share, check.is_broken, check.is_too_early)
        )
    return found


def age_of(connection: Connection, served: Served, head: versions.Head) -> Age:
    """In the model's own time where decisions state it or the clock can stand in, else in decisions."""
    data, gap, life = served.model.data, served.model.recipe.settings.gap, served.model.shelf_life
    spans = (life.keeps, life.observed if life.is_steady else None) if life else (None, None)
    unit, end = data.span.unit, seconds_in(data.end)
    now = None if unit == "rows" else stream_time(connection, served, head.decisions)
    # A shelf life is counted from when a model could first be had: one gap after its newest row.
    if now is None and (unit == "rows" or head.decisions):
        unit, spans = "rows", (spans[0] and data.in_rows(spans[0]), spans[1] and data.in_rows(spans[1]))
        lateness = 0 if served.version == served.family else data.in_rows(gap).length
        age = head.decisions - served.seen_through - lateness
    else:
        if served.version != served.family:  # one row with a date in the future must not stop the clock
            end = min(end, stream_time(connection, served, served.seen_through) or end)
        age = 0 if now is None else now - end - data.in_time(gap).length
    keeps, steady_for = (span.length if span else None for span in spans)
    trained_to = moment_at(end) if isinstance(data.end, datetime) else None
    return Age(max(age, 0), keeps, unit, keeps is not None and age >= keeps, steady_for, trained_to)


def staleness(
    connection: Connection, served: Served, head: versions.Head
) -> Literal["cost", "shelf_life"] | None:
    in_force = Outcomes.latest(connection, served, window_rows(served)).in_force(connection)
    limits = limits_of(in_force, newest_decided(connection, served, head), served)
    is_costly = cost_of(in_force, served).verdict == "above" or any(own.broken for own in limits)
    if is_costly and (not len(in_force) or in_force.predictions.times[-1] > served.seen_through):
        return "cost"
    return "shelf_life" if age_of(connection, served, head).expired else None


def is_paused(connection: Connection, head: versions.Head) -> bool:
    """A rollback stops automatic retraining, which would undo it, until someone asks for a retraining."""
    if versions.activation_row(connection, head.activation).cause != "rollback":
        return False
    since = select(retrainings.c.seq).where(retrainings.c.activation == head.activation)
    return connection.execute(since.limit(1)).first() is None
