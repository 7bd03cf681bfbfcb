"""The status in plain sentences. The page and the terminal both show these."""

from collections.abc import Iterator
from dataclasses import dataclass

from shelflife.data.spans import Span
from shelflife.evaluation.monitoring import FEWEST_ROWS
from shelflife.report.estimate import estimate_answer
from shelflife.report.summary import Tone
from shelflife.report.words import LossWords, counted, label, percent
from shelflife.service.status import Status

CAUSES = {
    "request": "On request",
    "schedule": "On schedule",
    "shelf_life": "Shelf life over",
    "cost": "Cost too high",
}


@dataclass(frozen=True)
class Card:
    title: str
    value: str
    detail: str
    tone: Tone = "plain"


def headline(status: Status) -> tuple[str, Tone]:
    kinds = {alert.kind for alert in status.alerts}
    if "limit" in kinds:
        return "The limit is broken", "bad"
    if "cost" in kinds:
        return "Errors cost more than forecast", "bad"
    if "shelf_life" in kinds:
        return "The model is past its shelf life", "warning"
    if kinds:
        return "Something needs a look", "warning"
    if status.cost.forecast is None:
        return "Serving a model that has no forecast", "plain"
    if status.cost.verdict == "unknown":
        return "Waiting for labels" if status.decisions else "Waiting for the first decision", "plain"
    return "The model is holding up", "good"


def figures(status: Status) -> list[Card]:
    labels = f"{counted(status.labels, 'label')} received."
    return [
        _cost(status),
        *_estimate(status),
        *_limits(status),
        _age(status),
        Card("Decisions stored", f"{status.decisions:,}", labels),
    ]


def status_text(status: Status) -> str:
    lines = [
        f"{headline(status)[0]}.",
        f"Version {status.model}, active since {status.active_since:%Y-%m-%d %H:%M} UTC.",
    ]
    lines += ["", *(f"{figure.title}: {figure.value}. {figure.detail}" for figure in figures(status))]
    sections = {
        "Needs a look": [alert.message for alert in status.alerts],
        "Recent decisions": [
            f"{label(item.label)}: {item.decided:,}, {percent(item.labelled / item.decided)} with a label"
            for item in status.classes
            if item.decided
        ],
        "Retrainings": [
            f"{run.started_at:%Y-%m-%d %H:%M}, {CAUSES[run.cause].lower()}: {run.state}. {run.message}"
            for run in status.retrainings
        ],
        "Versions": [
            f"{item.model}: from a {item.origin}, {item.created_at:%Y-%m-%d %H:%M}"
            for item in status.versions
        ],
    }
    for title, items in sections.items():
        lines += ["", title, *(f"  - {item}" for item in items)] if items else []
    return "\n".join(lines)


def _cost(status: Status) -> Card:
    loss, cost = LossWords(status.loss_name), status.cost
    band = "There is no forecast."
    if cost.low is not None and cost.high is not None:
        band = f"The forecast was {loss(cost.low)} to {loss(cost.high)}."
    if cost.loss is None or cost.rows < FEWEST_ROWS:
        wanted = f"It takes {FEWEST_ROWS} labels for this version, and there are {cost.rows}."
        return Card(loss.noun.capitalize(), "Not yet known", f"{wanted} {band}")
    tone: Tone = "bad" if cost.verdict == "above" else "plain" if cost.verdict == "unknown" else "good"
    detail = f"Over the last {cost.rows:,} labelled decisions. {band}"
    return Card(loss.noun.capitalize(), loss(cost.loss), detail, tone)


def _estimate(status: Status) -> Iterator[Card]:
    if estimate := status.estimate:
        loss, classes = LossWords(status.loss_name), [own.label for own in status.classes]
        answer = estimate_answer(estimate, loss, classes, "the {} recent decisions with no label yet")
        yield Card(f"Estimated {loss.noun}", loss(estimate.loss), answer.detail)


def _limits(status: Status) -> Iterator[Card]:
    for own in status.limits:
        title, side = ("Caught", "at least") if own.kind == "catch_at_least" else ("Flagged", "at most")
        value = "Not yet known" if own.share is None else percent(own.share, 3)
        yield Card(
            title,
            value,
            f"The limit for {label(own.label)} is {side} {percent(own.limit, 3)}.",
            "bad" if own.broken else "plain",
        )


def _age(status: Status) -> Card:
    age = status.age
    value = str(Span(age.age, age.unit))
    if age.shelf_life is None:
        return Card("Age", value, "Training saw no decay with age, so it set no shelf life.")
    detail = f"Its shelf life is {Span(age.shelf_life, age.unit)}."
    return Card("Age", value, detail, "warning" if age.expired else "good")
