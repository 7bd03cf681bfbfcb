"""The status in plain sentences. The page and the terminal both show these."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from shelflife.data.spans import Span
from shelflife.evaluation.limits import LimitKind
from shelflife.evaluation.monitoring import FEWEST_ROWS
from shelflife.report.estimate import estimate_answer
from shelflife.report.one_sided import checks_sentence, known_sentence
from shelflife.report.summary import Tone
from shelflife.report.words import LossWords, counted, label, number, percent
from shelflife.service.alerts import when
from shelflife.service.status import SetAside, Status, Switch
from shelflife.service.store.versions import BY_HAND

STORE_DOWN = "Decisions cannot be stored"
CAUSES = {
    "request": "On request",
    "schedule": "On schedule",
    "labels": "New labels",
    "shelf_life": "Shelf life over",
    "cost": "Cost too high",
    "forgetting": "Rows forgotten",
}
SWITCHES = {
    "file": "Started with version {}",
    "promotion": "Promoted version {}",
    "update": "Updated to version {}",
    "retraining": "Retrained to version {}",
    "rollback": "Rolled back to version {}",
}
_SHADOW_VERDICTS: dict[str, tuple[str, Tone]] = {
    "better": ("Better", "good"),
    "worse": ("Worse", "warning"),
    "undecided": ("Undecided", "plain"),
}


@dataclass(frozen=True)
class Card:
    title: str
    value: str
    detail: str
    tone: Tone = "plain"


def headline(status: Status) -> tuple[str, Tone]:
    kinds = {alert.kind for alert in status.alerts}
    if status.outage and not status.outage.until:
        return STORE_DOWN, "bad"
    if kinds & {"shock", "range"}:
        return "The feed may be broken", "bad"
    if "limit" in kinds:
        return "The limit is broken", "bad"
    if "cost" in kinds:
        return "Errors cost more than forecast", "bad"
    if status.label_flow.stopped:
        return (
            "Labels have stopped coming" if status.label_flow.last_label_at else "No labels have come",
            "warning",
        )
    if "one_sided" in kinds:
        return "What the model catches cannot be known", "warning"
    if "shelf_life" in kinds:
        return "The model is past its shelf life", "warning"
    if kinds:
        return "Something needs a look", "warning"
    if status.cost.forecast is None:
        return "Serving a model that has no forecast", "plain"
    if status.cost.verdict != "unknown" and any(own.too_early for own in status.limits):
        return "Too early to tell whether the limit is kept", "plain"
    if status.cost.verdict != "unknown":
        return "The model is holding up", "good"
    if not status.decisions:
        return "Waiting for the first decision", "plain"
    return (
        f"Too few labels yet to judge version {status.model}" if status.labels else "Waiting for labels",
        "plain",
    )


def figures(status: Status) -> list[Card]:
    return [
        _cost(status),
        *_shadows(status),
        *_estimate(status),
        *_shares(status),
        *_coverage(status),
        _age(status),
        *_overall(status),
        _stored(status),
    ]


def status_text(status: Status) -> str:
    lines = [
        f"{headline(status)[0]}.",
        f"Version {status.model}, active since {when(status.active_since)}. Times are UTC.",
    ]
    lines += ["", *(f"{figure.title}: {figure.value}. {figure.detail}".strip() for figure in figures(status))]
    is_flowing = status.labels > 0 and not status.label_flow.stopped
    sections = {
        "Needs a look": [f"{alert.message} {alert.advice}" for alert in status.alerts],
        "Recent decisions" + ", up to the newest with a label" * is_flowing: [
            f"{label(item.label)}: {item.decided:,}, {percent(item.labelled / item.decided)} with a label"
            for item in status.classes
            if item.decided
        ],
        "Retrainings": [
            f"{when(run.started_at)}, {CAUSES[run.cause].lower()}: {run.state}. {run.message}"
            for run in status.retrainings
        ],
        "Switches": list(map(switch_text, status.switches)),
        "Set aside": list(map(stretch_text, status.set_aside)),
        "Versions kept": [", ".join(str(item.model) for item in status.versions)],
    }
    for title, items in sections.items():
        lines += ["", title, *(f"  - {item}" for item in items)] if items else []
    return "\n".join(lines)


def switch_text(own: Switch) -> str:
    return f"{when(own.at)}: {SWITCHES[own.cause].format(own.model)}"


def stretch_text(own: SetAside) -> str:
    return f"Stretch {own.id}, {when(own.at)}{', restored' * own.restored}: {own.message}"


def _shadows(status: Status) -> Iterator[Card]:
    loss = LossWords(status.loss_kind)
    for own in status.shadows:
        detail = f"No decision since {when(own.since)} has a label yet."
        if found := own.comparison:
            detail = (
                f"On {counted(found.rows, 'labelled decision')} since {when(own.since)}, its {loss.noun} would "
                f"have been {loss(found.candidate_loss)}. The live one was {loss(found.active_loss)}."
            )
        value, tone = _SHADOW_VERDICTS[own.verdict]
        yield Card(f"Version {own.model} in shadow", value, detail, tone)


def _cost(status: Status) -> Card:
    loss, cost = LossWords(status.loss_kind), status.cost
    band = "There is no forecast."
    if cost.low is not None and cost.high is not None:
        band = f"The forecast was {loss(cost.low)} to {loss(cost.high)}."
    if status.label_coverage.one_sided and cost.rows < FEWEST_ROWS:
        return Card(
            loss.noun.capitalize(), "Cannot be known", f"It takes labels for flagged and passed rows. {band}"
        )
    if cost.loss is None or not (cost.start and cost.end) or cost.rows < FEWEST_ROWS:
        start = next(own for own in status.switches if own.cause in BY_HAND)
        wanted = (
            f"It takes {FEWEST_ROWS} labels for decisions since {when(start.at)}, and there are {cost.rows}."
        )
        return Card(loss.noun.capitalize(), "Not yet known", f"{wanted} {band}")
    tone: Tone = "bad" if cost.verdict == "above" else "plain" if cost.verdict == "unknown" else "good"
    by = (
        f"version {cost.models[0]}"
        if len(cost.models) == 1
        else f"versions {cost.models[0]} to {cost.models[-1]}"
    )
    detail = f"Over the last {cost.rows:,} labelled decisions, made {_between(cost.start, cost.end)} by {by}. {band}"
    return Card(loss.noun.capitalize(), loss(cost.loss), detail, tone)


def _estimate(status: Status) -> Iterator[Card]:
    if estimate := status.estimate:
        loss, classes = LossWords(status.loss_kind), [own.label for own in status.classes]
        answer = estimate_answer(estimate, loss, classes, "the {} recent decisions with no label yet")
        yield Card(f"Estimated {loss.noun}", loss(estimate.loss), answer.detail)


def _shares(status: Status) -> Iterator[Card]:
    """Caught and flagged, each beside its limit if it has one."""
    limits, measured, flagged = {own.kind: own for own in status.limits}, status.figures, status.flagged

    def card(title: str, share: float | None, detail: str, kind: LimitKind) -> Card:
        limit = limits.get(kind)
        if limit:
            detail += f" The limit is {kind.partition('_')[2].replace('_', ' ')} {percent(limit.limit, 3)}."
            detail += " It is too early to tell whether it is kept." * limit.too_early
        unknown = "Cannot be known" if status.label_coverage.one_sided else "Not yet known"
        value = unknown if share is None else percent(share, 3)
        return Card(title, value, detail.strip(), "bad" if limit and limit.broken else "plain")

    if measured and measured.caught.value is not None and status.cost.rows >= FEWEST_ROWS:
        whose = "each class on average" if measured.label is None else label(measured.label)
        likely = f"likely {percent(measured.caught.low)} to {percent(measured.caught.high)}"
        among = f"about {measured.rows:,} decisions" if status.label_coverage.sampled else "those labels"
        yield card("Caught", measured.caught.value, f"Of {whose} among {among}, {likely}.", "catch_at_least")
    elif "catch_at_least" in limits or status.label_coverage.one_sided:
        yield card("Caught", None, "", "catch_at_least")
    if flagged:
        detail = f"Of the last {counted(flagged.rows, 'decision')}, as {label(flagged.label)}."
        yield card("Flagged", flagged.share, detail, "flag_at_most")
    elif "flag_at_most" in limits:
        yield card("Flagged", None, "", "flag_at_most")


def _coverage(status: Status) -> Iterator[Card]:
    coverage = status.label_coverage
    if (found := coverage.one_sided) and found.bad_share.value is not None:
        watched = label(status.flagged.label) if status.flagged else "of a watched class"
        title = "Precision" if found.unseen.passed else "Bad rate among passed"
        yield Card(title, percent(found.bad_share.value), known_sentence(found, watched))
    elif coverage.sampled and coverage.checks_wanted:
        detail = f"The labelled {coverage.sampled} rows stand for the others in every figure. "
        yield Card("Labels", "A sample", detail + checks_sentence(coverage.checks_wanted, coverage.sampled))


def _age(status: Status) -> Card:
    age = status.age
    value = str(Span(age.age, age.unit)) if status.decisions else "Not yet known"
    learnt = f"It has learnt from rows up to {when(age.trained_to)}. " if age.trained_to else ""
    if age.shelf_life is not None:
        tone: Tone = "warning" if age.expired else "good" if status.decisions else "plain"
        return Card("Age", value, f"{learnt}Its shelf life is {Span(age.shelf_life, age.unit)}.", tone)
    if age.steady_for is None:
        return Card("Age", value, f"{learnt}Training could not tell how long it keeps.")
    beyond = ", and could not test an age like this" * (age.age > age.steady_for)
    return Card(
        "Age", value, f"{learnt}Training saw no decay within {Span(age.steady_for, age.unit)}{beyond}."
    )


def _overall(status: Status) -> Iterator[Card]:
    if (own := status.overall) and own.rows > status.cost.rows:
        loss = LossWords(status.loss_kind)
        total = f" That makes {number(own.loss * own.rows)} in all." * (not loss.is_rate)
        detail = (
            f"Over {counted(own.rows, 'labelled decision')} of all versions, {_between(own.start, own.end)}."
        )
        yield Card(f"Overall {loss.noun}", loss(own.loss), detail + total)


def _stored(status: Status) -> Card:
    flow = status.label_flow
    parts = [
        f"The last was made at {when(status.last_decision_at)}." if status.last_decision_at else "",
        f"{counted(status.labels, 'label')} received"
        + (f", the last at {when(flow.last_label_at)}." if flow.last_label_at else "."),
        f"{counted(status.forgotten, 'other')} deleted." * bool(status.forgotten),
    ]
    return Card("Decisions stored", f"{status.decisions - status.forgotten:,}", " ".join(filter(None, parts)))


def _between(start: datetime, end: datetime) -> str:
    return f"at {when(end)}" if when(start) == when(end) else f"from {when(start)} to {when(end)}"
