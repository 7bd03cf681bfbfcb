"""All that is known of the service's health, gathered in a time that does not grow with the store."""

import time
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection, Row

from shelflife._support.arrays import Floats, Ints
from shelflife.data.frames import text_of
from shelflife.evaluation.decay import Cause, can_tell, find_decay
from shelflife.evaluation.estimate import CostEstimate
from shelflife.evaluation.figures import Figure, Figures, figures_of
from shelflife.evaluation.monitoring import FEWEST_ROWS
from shelflife.evaluation.objective import LossKind
from shelflife.report.words import LossWords
from shelflife.service.column_health import ColumnHealth, column_health
from shelflife.service.forgetting import deleted_so_far
from shelflife.service.health import (
    Age,
    Cost,
    LimitKept,
    age_of,
    cost_of,
    estimate_of,
    is_paused,
    limits_of,
    newest_decided,
)
from shelflife.service.label_coverage import LabelCoverage, label_coverage
from shelflife.service.label_flow import LabelFlow, label_flow
from shelflife.service.messages import ClassLabel, Retraining
from shelflife.service.outcomes import Outcomes, window_rows
from shelflife.service.registry import Registry, Served
from shelflife.service.shadow_verdict import Shadow, shadows_of
from shelflife.service.store import log, runs, stretches, versions
from shelflife.service.stored_rows import moment_at, moments_of

_RECENT = 20_000  # decisions
_PERIODS = 24
_LISTED = 10
_WEEK = 7 * 86_400


class ClassShares(Struct):
    """How often a class was decided lately and how many of those have a label; and how common it is."""

    label: ClassLabel
    decided: int
    labelled: int
    base_rate: float | None
    base_rate_in_training: float


class VersionCost(Struct):
    """The mean cost of a run of labelled decisions, and the band forecast for it. `model` made the last of them."""

    model: int
    first_decision: int
    last_decision: int
    rows: int
    loss: float
    start: datetime
    end: datetime
    low: float | None
    high: float | None


class Flagged(Struct):
    """The share of the newest decisions, with a label or without, that went to the watched class."""

    label: ClassLabel
    rows: int
    share: float
    forecast: Figure | None = None  # none under a safety margin, which it does not allow for


class Decayed(Struct):
    """The model in service has done worse from this decision on, counted in the order of storing."""

    since_decision: int
    cause: Cause
    since: datetime


class Version(Struct):
    """A model that the store keeps, and can go back to."""

    model: int
    origin: Literal["file", "retraining"]
    created_at: datetime


class Switch(Struct):
    """A version became active."""

    model: int
    cause: versions.Cause
    at: datetime
    after_decision: int


class SetAside(Struct):
    """A stretch of labels that retraining leaves out, unless it has been restored."""

    id: int
    at: datetime
    message: str
    restored: bool


class Outage(Struct):
    """Decisions could not be stored, and so were refused."""

    since: datetime
    cause: str
    requests: int = 0
    until: datetime | None = None


AlertKind = Literal[
    "store",
    "cost",
    "limit",
    "shelf_life",
    "missing",
    "unseen",
    "range",
    "flagged",
    "idle",
    "base_rate",
    "labels",
    "one_sided",
    "retraining",
    "shock",
    "set_aside",
    "approval",
    "paused",
]


class Alert(Struct):
    """Something that needs a look, and what to do about it."""

    kind: AlertKind
    message: str
    advice: str
    since: datetime | None = None


class Status(Struct):
    """The model in service against its forecast and shelf life, and what has changed in the rows."""

    model: int
    active_since: datetime
    decisions: int
    labels: int
    forgotten: int
    last_decision_at: datetime | None
    label_flow: LabelFlow
    label_coverage: LabelCoverage
    loss_kind: LossKind
    loss_is_error_rate: bool
    loss_name: str
    cost: Cost
    overall: VersionCost | None
    has_learnt_since: bool  # from all the labels that the cost is taken over
    estimate: CostEstimate | None
    limits: list[LimitKept]
    figures: Figures | None
    flagged: Flagged | None
    decay: Decayed | None
    age: Age
    classes: list[ClassShares]
    rows_watched: int
    columns: list[ColumnHealth]
    periods: list[VersionCost]
    versions: list[Version]
    switches: list[Switch]
    retrainings: list[Retraining]
    retraining_paused: bool
    shadow: Shadow | None  # the newest of `shadows`
    shadows: list[Shadow]
    set_aside: list[SetAside]
    is_idle: bool  # no decision has come for far longer than ever before
    outage: Outage | None = None
    alerts: list[Alert] = []


def measure_status(registry: Registry) -> Status:
    """Without its alerts."""
    served = registry.active()
    with registry.database.reading() as connection:
        head = versions.head(connection)
        outcomes, labels = Outcomes.with_coverage(connection, served, _RECENT)
        in_force, decided = outcomes.in_force(connection), newest_decided(connection, served, head)
        recent = in_force[-window_rows(served) :].predictions
        flow = label_flow(connection, outcomes, served, head)
        rows_watched, columns = column_health(connection, served)
        switches, deleted = versions.switches(connection, _LISTED), deleted_so_far(connection)
        loss, last = LossWords.of(served.model.data), next(iter(log.latest_decisions(connection, 1)), None)
        coverage = label_coverage(connection, served, labels, recent)
        # A window of a sample's labels holds too few checks.
        counted = in_force.predictions if coverage.sampled else recent
        # The checks stand for the unlabelled decisions among them already.
        awaited_after = int(recent.times[-1]) if coverage.sampled else head.decisions - _RECENT
        in_shadow = shadows_of(connection, registry, served, outcomes)
        status = Status(
            model=served.version,
            active_since=moment_at(switches[0].activated_at),
            decisions=head.decisions,
            labels=head.labels,
            forgotten=deleted.decisions if deleted else 0,
            last_decision_at=moment_at(last.decided_at) if last else None,
            label_flow=flow,
            label_coverage=coverage,
            loss_kind=loss.kind,
            loss_is_error_rate=loss.kind == LossKind.ERROR_RATE,
            loss_name=loss.noun,
            cost=cost_of(in_force, served),
            overall=_cost(outcomes) if len(outcomes) else None,
            has_learnt_since=bool(len(recent) and recent.times[-1] <= served.seen_through),
            estimate=None if coverage.one_sided else estimate_of(connection, in_force, served, awaited_after),
            limits=limits_of(in_force, decided, served),
            figures=figures_of(counted, served.model.recipe.classes) if len(recent) else None,
            flagged=_flagged(decided, served, last.margin if last else 0.0),
            decay=_decay(in_force),
            age=age_of(connection, served, head),
            classes=_classes(
                connection, outcomes, served, head.decisions if flow.stopped or not len(outcomes) else None
            ),
            rows_watched=rows_watched,
            columns=columns,
            periods=_periods(outcomes, [row.after_decision for row in switches if row.cause != "update"]),
            versions=[
                Version(
                    row.version,
                    "file" if row.family == row.version else "retraining",
                    moment_at(row.created_at),
                )
                for row in versions.kept_rows(connection)[: 3 * _LISTED]
            ],
            switches=list(map(switch_of, switches)),
            retrainings=[runs.described(row) for row in runs.latest(connection, _LISTED)],
            retraining_paused=is_paused(connection, head),
            shadow=next(iter(in_shadow), None),
            shadows=in_shadow,
            set_aside=set_aside(connection, _LISTED),
            is_idle=bool(last and _is_idle(last.decided_at, outcomes.decided_at)),
        )
        _date_by_the_rows(connection, served, status, recent.times)
    if status.label_coverage.one_sided:  # good news of the decisions before that is no news of today's
        status.cost.verdict = "above" if status.cost.verdict == "above" else "unknown"
        for limit in status.limits:
            limit.too_early |= limit.kind == "catch_at_least" and not limit.broken
    return status


def _date_by_the_rows(connection: Connection, served: Served, status: Status, recent: Ints) -> None:
    """A file of a month's rows is stored in a moment, so "since when" goes by the dates that the rows state."""
    spans: list[tuple[Cost | VersionCost, int, int]] = [
        (own, own.first_decision, own.last_decision) for own in (*status.periods, status.overall) if own
    ]
    if len(recent):
        spans.append((status.cost, int(recent[0]), int(recent[-1])))
    seqs = [seq for _, *ends in spans for seq in ends] + (
        [status.decay.since_decision] if status.decay else []
    )
    if not (rows := log.decisions_at(connection, seqs)):
        return
    moments = dict(zip((row.seq for row in rows), moments_of(rows, served), strict=True))
    for own, first, last in spans:
        if first in moments and last in moments:  # else it has just been forgotten
            own.start, own.end = sorted((moments[first], moments[last]))
    if status.decay:
        status.decay.since = moments.get(status.decay.since_decision, status.decay.since)


def switch_of(row: Row[Any]) -> Switch:
    return Switch(row.version, row.cause, moment_at(row.activated_at), row.after_decision)


def set_aside(connection: Connection, most: int | None = None) -> list[SetAside]:
    return [
        SetAside(row.seq, moment_at(row.set_aside_at), row.message, bool(row.restored_at))
        for row in stretches.latest(connection, most)
    ]


def _is_idle(last: float, decided_at: Floats) -> bool:
    """Until a week of decisions shows their pace, they may come once a month."""
    times = np.append(decided_at, last)
    longest = np.diff(times).max() if last - times[0] > _WEEK else 5 * _WEEK / 3
    return bool(time.time() - last > max(3 * longest, _WEEK))


def _flagged(decided: dict[str, int], served: Served, margin: float) -> Flagged | None:
    watched, rows, forecast = served.model.data.watched, sum(decided.values()), served.model.forecast
    if not rows or len(watched) != 1:
        return None
    expected = forecast.flagged if forecast and forecast.flagged.value is not None and not margin else None
    return Flagged(watched[0], rows, decided.get(text_of(watched[0]), 0) / rows, expected)


def _decay(in_force: Outcomes) -> Decayed | None:
    table = in_force.predictions
    if not (len(table) and can_tell(table) and (decay := find_decay(table))):
        return None
    return Decayed(int(table.times[decay.start]), decay.cause, moment_at(in_force.decided_at[decay.start]))


def _classes(
    connection: Connection, outcomes: Outcomes, served: Served, last: int | None
) -> list[ClassShares]:
    """Up to the `last` decision. By default that is the newest with a label: later ones have not had their chance."""
    last = int(outcomes.predictions.times[-1]) if last is None else last
    shares = log.labelled_shares(connection, last - _RECENT + 1, last)
    recent, data = outcomes.predictions[-window_rows(served) :], served.model.data
    rates = recent.class_shares.tolist() if len(recent) else [None] * len(served.classes)
    return [
        ClassShares(value, *shares.get(name, (0, 0)), rate, known)
        for (name, value), rate, known in zip(
            served.classes.items(), rates, data.class_shares.tolist(), strict=True
        )
    ]


def _periods(outcomes: Outcomes, breaks: list[int]) -> list[VersionCost]:
    """Of about equal size. None runs across the `breaks`, which are decision numbers."""
    size, periods = max(len(outcomes) // _PERIODS, 2 * FEWEST_ROWS), []
    edges = np.unique([0, *np.searchsorted(outcomes.predictions.times, breaks, side="right"), len(outcomes)])
    for start, stop in pairwise(edges):
        cuts = np.linspace(start, stop, max((stop - start) // size, 1) + 1).astype(int)
        periods += [_cost(outcomes[first:end]) for first, end in pairwise(cuts)]
    return periods


def _cost(own: Outcomes) -> VersionCost:
    first, last = own.predictions.times[[0, -1]].tolist()
    start, end = map(moment_at, own.decided_at[[0, -1]])
    low, _, high = own.band or (None, None, None)
    return VersionCost(
        int(own.versions[-1]), first, last, len(own), own.predictions.loss, start, end, low, high
    )
