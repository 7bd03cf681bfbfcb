"""The reasons for decisions, as the store and HTTP have them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import json

from shelflife.data.frames import text_of
from shelflife.data.schema import Records
from shelflife.errors import InputError, listing
from shelflife.model.explanation import Explanation
from shelflife.model.trained import Decisions, TrainedModel
from shelflife.report.words import label, percent
from shelflife.service.errors import NotFound
from shelflife.service.messages import DecisionRecord, Reason
from shelflife.service.registry import Registry
from shelflife.service.store import log

KEPT_REASONS = 5  # for each decision of a retired version


def reasons_of_stored(model: TrainedModel, rows: Sequence[Any], top: int) -> list[list[Reason]]:
    """For stored decisions, by the model that made them."""
    inputs = model.inputs(Records([json.decode(row.features) for row in rows]))
    names = list(map(text_of, model.recipe.classes.tolist()))
    decided = Decisions(np.array([names.index(row.label) for row in rows]), model.probabilities(inputs), None)
    return [
        [Reason(own.text, own.label, float(f"{own.contribution:.6g}")) for own in reasons]
        for reasons in Explanation.of(model, inputs, decided, top)
    ]


def encoded(reasons: list[Reason]) -> str:
    return json.encode(reasons).decode()


def explained(registry: Registry, ids: Sequence[str], top: int) -> list[list[Reason]]:
    """For stored decisions, each by the version that made it. A retired one has left its reasons with them."""
    with registry.database.reading() as connection:
        rows = log.find(connection, ids)
    if unknown := [name[:80] for name in ids if name not in rows]:
        raise NotFound(f"No decision has the id {listing(unknown)}.")
    found: dict[str, list[Reason]] = {}
    for version in {row.version for row in rows.values()}:
        own = [row for row in rows.values() if row.version == version]
        if model := registry.model_of(version):
            reasons = reasons_of_stored(model, own, top)
        else:
            with registry.database.reading() as connection:  # it may have been retired just now
                own = list(log.find(connection, [row.id for row in own]).values())
            if any(row.reasons is None for row in own):
                raise InputError(f"Version {version} was an estimator that shelflife cannot explain.")
            reasons = [json.decode(row.reasons or "", type=list[Reason])[:top] for row in own]
        found |= {row.id: some for row, some in zip(own, reasons, strict=True)}
    return [found[name] for name in ids]


def record_text(record: DecisionRecord, model: TrainedModel | None = None) -> str:
    """A stored decision with its reasons, for the terminal. The `model` that made it names its limit's class."""
    chances = ", ".join(f"{label(name)} {percent(share)}" for name, share in record.probabilities.items())
    lines = [
        f"Version {record.model} decided {label(record.label)} at {record.decided_at:%Y-%m-%d %H:%M:%S} UTC.",
        f"Its probabilities were {chances}.",
        *_threshold_lines(record, model),
        "",
        "Reasons, strongest first, in log-odds:"
        if record.reasons
        else "No rule fired, and no column stood out.",
        *(
            f"  {abs(own.contribution):6.2f} for {label(own.label)}: {own.text}"
            for own in record.reasons or ()
        ),
        "",
        *(f"Labelled {label(own.label)} at {own.arrived_at:%Y-%m-%d %H:%M:%S} UTC." for own in record.labels),
    ]
    return "\n".join(lines if record.labels else [*lines, "It has no label yet."])


def _threshold_lines(record: DecisionRecord, model: TrainedModel | None) -> Iterator[str]:
    if (threshold := record.threshold) is None:
        return
    said, verdict = f"The limit's threshold was {percent(threshold, 4)}", "."
    if model and model.recipe.limits:
        name = text_of(model.recipe.classes.tolist()[model.recipe.limits[0].code])
        said += f" for {label(name)}"
        verdict = f", and this row was {'above' if record.probabilities[name] > threshold else 'below'} it."
    if threshold in record.probabilities.values():
        yield f"{said}, and this row tied with it."
        yield "The limit had room for only some of the tied rows, so a lot drawn from its id decided."
    else:
        yield said + verdict
    if record.margin:
        yield f"A safety margin of {percent(record.margin)} then lowered the threshold."
