"""All that is known of the service's health, gathered in a time that does not grow with the store."""

from datetime import UTC, datetime
from typing import Literal

import numpy as np
from msgspec import Struct

from shelflife.data.spans import Span
from shelflife.evaluation.decay import Cause, can_tell, find_decay
from shelflife.evaluation.estimate import CostEstimate
from shelflife.evaluation.figures import Figures, figures_of
from shelflife.evaluation.monitoring import FEWEST_ROWS, base_rate_moved
from shelflife.report.words import DECAY_CAUSES, LossWords, label, percent
from shelflife.service.health import (
    Age,
    ColumnHealth,
    Cost,
    LimitKept,
    Outcomes,
    age_of,
    column_health,
    cost_of,
    estimate_of,
    is_paused,
    limits_of,
    window_rows,
)
from shelflife.service.messages import ClassLabel, Retraining
from shelflife.service.registry import Registry, Served
from shelflife.service.store import log, runs, versions

_RECENT = 20_000  # decisions
_PERIODS = 24
_LISTED = 10


class ClassShares(Struct):
    """How often a class was decided lately and how many of those have a label; and how common it is."""

    label: ClassLabel
    decided: int
    labelled: int
    base_rate: float | None
    base_rate_in_training: float


class VersionCost(Struct):
    """The mean cost of a run of labelled decisions, all made by one version."""

    model: int
    first_decision: int
    last_decision: int
    rows: int
    loss: float


class Decayed(Struct):
    """The active version has done worse from this decision on, counted in the order of storing."""

    since_decision: int
    cause: Cause


class Version(Struct):
    """A model that the store keeps."""

    model: int
    origin: Literal["file", "retraining"]
    created_at: datetime


class Alert(Struct):
    """Something that needs a look."""

    kind: Literal[
        "cost", "limit", "shelf_life", "missing", "unseen", "base_rate", "labels", "retraining", "paused"
    ]
    message: str


class Status(Struct):
    """The active version against its forecast and shelf life, and what has changed in the rows."""

    model: int
    active_since: datetime
    decisions: int
    labels: int
    loss_is_error_rate: bool
    loss_name: str
    cost: Cost
    estimate: CostEstimate | None
    limits: list[LimitKept]
    figures: Figures | None
    decay: Decayed | None
    age: Age
    classes: list[ClassShares]
    rows_watched: int
    columns: list[ColumnHealth]
    periods: list[VersionCost]
    versions: list[Version]
    retrainings: list[Retraining]
    retraining_paused: bool
    alerts: list[Alert]


def gather_status(registry: Registry) -> Status:
    with registry.database.reading() as connection:
        head = versions.head(connection)
    served = registry.get(head.version) if head.version else registry.active()
    with registry.database.reading() as connection:
        outcomes = Outcomes.latest(connection, served, _RECENT)
        own = outcomes.of_version(served.version)
        decay = find_decay(own) if len(own) and can_tell(own) else None
        rows_watched, columns = column_health(connection, served)
        status = Status(
            model=served.version,
            active_since=_moment(versions.activation_row(connection, head.activation).activated_at),
            decisions=head.decisions,
            labels=head.labels,
            loss_is_error_rate=LossWords.of(served.model.data).noun == "error rate",
            loss_name=LossWords.of(served.model.data).noun,
            cost=cost_of(outcomes, served),
            estimate=estimate_of(connection, outcomes, served, _RECENT),
            limits=limits_of(outcomes, served),
            figures=figures_of(own[-window_rows(served) :], served.model.recipe.classes)
            if len(own)
            else None,
            decay=Decayed(int(own.times[decay.start]), decay.cause) if decay else None,
            age=age_of(connection, served, head),
            classes=_classes(outcomes, log.labelled_shares(connection, _RECENT), served),
            rows_watched=rows_watched,
            columns=columns,
            periods=_periods(outcomes),
            versions=[
                Version(
                    row.version,
                    "file" if row.family == row.version else "retraining",
                    _moment(row.created_at),
                )
                for row in versions.model_rows(connection, _LISTED)
            ],
            retrainings=[runs.described(row) for row in runs.latest(connection, _LISTED)],
            retraining_paused=is_paused(connection, head),
            alerts=[],
        )
    status.alerts = _model_alerts(status) + _row_alerts(
        status, min(len(outcomes.versions), window_rows(served))
    )
    return status


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _classes(outcomes: Outcomes, shares: dict[str, tuple[int, int]], served: Served) -> list[ClassShares]:
    recent, data = outcomes.predictions[-window_rows(served) :], served.model.data
    rates = recent.class_shares.tolist() if len(recent) else [None] * len(served.classes)
    return [
        ClassShares(value, *shares.get(name, (0, 0)), rate, known / data.rows)
        for (name, value), rate, known in zip(served.classes.items(), rates, data.class_counts, strict=True)
    ]


def _periods(outcomes: Outcomes) -> list[VersionCost]:
    made_by, periods = outcomes.versions, []
    size = max(len(made_by) // _PERIODS, 2 * FEWEST_ROWS)
    for stretch in np.split(np.arange(len(made_by)), np.flatnonzero(np.diff(made_by)) + 1):
        for rows in np.array_split(stretch, max(len(stretch) // size, 1)) if len(stretch) else ():
            own = outcomes.predictions[rows]
            periods.append(
                VersionCost(int(made_by[rows[0]]), int(own.times[0]), int(own.times[-1]), len(own), own.loss)
            )
    return periods[-2 * _PERIODS :]


def _model_alerts(status: Status) -> list[Alert]:
    loss, cost, age, alerts = LossWords(status.loss_name), status.cost, status.age, []
    why = (
        f" Since about decision {status.decay.since_decision:,}, {DECAY_CAUSES[status.decay.cause]}."
        if status.decay
        else ""
    )
    if cost.verdict == "above":
        figures = f"{loss(cost.loss or 0)}, where the forecast allowed up to {loss(cost.high or 0)}"
        alerts.append(Alert("cost", f"The {loss.noun} is {figures}.{why}"))
    for own in (own for own in status.limits if own.broken):
        did = (
            f"It catches {percent(own.share)} of"
            if own.kind == "catch_at_least"
            else f"It flags {percent(own.share)} of rows as"
        )
        alerts.append(
            Alert("limit", f"{did} {label(own.label)}, and the limit is {percent(own.limit)}.{why}")
        )
    if age.expired:
        spans = Span(age.age, age.unit), Span(age.shelf_life or 0, age.unit)
        alerts.append(Alert("shelf_life", "The model's age is {}, past its shelf life of {}.".format(*spans)))
    if status.retrainings and status.retrainings[0].state == "failed":
        alerts.append(Alert("retraining", f"The last retraining failed. {status.retrainings[0].message}"))
    if status.retraining_paused:
        text = "Automatic retraining is paused after a rollback. Ask for a retraining to resume it."
        alerts.append(Alert("paused", text))
    return alerts


def _row_alerts(status: Status, labelled_rows: int) -> list[Alert]:
    alerts = []
    for column in status.columns:
        if column.alert == "missing":
            shares = (
                f"{percent(column.missing)} of recent rows, against {percent(column.missing_in_training)}"
            )
            alerts.append(
                Alert("missing", f"Column {label(column.name)} is missing in {shares} in training.")
            )
        elif column.alert == "unseen":
            text = f"has a category that training never saw in {percent(column.unseen)} of recent rows"
            alerts.append(Alert("unseen", f"Column {label(column.name)} {text}."))
    judged = [item for item in status.classes if item.decided >= FEWEST_ROWS]
    best = max((item.labelled / item.decided for item in judged), default=0)
    thin = [item for item in judged if best > 0.05 and item.labelled / item.decided < best / 2]
    for item in thin:
        share = (
            f"Only {percent(item.labelled / item.decided)} of the {label(item.label)} decisions have a label"
        )
        alerts.append(
            Alert("labels", f"{share}, so the measured cost and any retraining see a slanted sample.")
        )
    rarer = sorted(status.classes, key=lambda item: item.base_rate_in_training)[:-1]  # the last mirrors them
    for item in () if thin else rarer:
        now, then = item.base_rate or 0, item.base_rate_in_training
        if base_rate_moved(now, then, labelled_rows):
            shares = f"{percent(now)} of recent labels, against {percent(then)} in training"
            alerts.append(Alert("base_rate", f"Class {label(item.label)} makes up {shares}."))
    return alerts
