"""Set a model in shadow against the decisions that were really made. It scores stored rows, so none waits for it."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import Struct, json
from sqlalchemy import Connection, Row

from shelflife.data.frames import text_of
from shelflife.data.schema import Records
from shelflife.errors import InputError
from shelflife.model.promotion import Comparison, ShadowVerdict, compared, verdict_of
from shelflife.model.trained import Decisions, TrainedModel
from shelflife.service.outcomes import Outcomes
from shelflife.service.registry import Registry, Served
from shelflife.service.store import log, shadows
from shelflife.service.stored_rows import moment_at

_MOST_ROWS = 10_000


class Shadow(Struct):
    """A version that decides nothing, and how it would have done on the labelled decisions since it began."""

    model: int
    cause: shadows.Cause
    message: str
    since: datetime
    verdict: ShadowVerdict
    comparison: Comparison | None


def shadows_of(
    connection: Connection, registry: Registry, served: Served, outcomes: Outcomes
) -> list[Shadow]:
    found = []
    for row in shadows.waiting(connection):
        since, comparison = outcomes[outcomes.predictions.times > row.after_decision][-_MOST_ROWS:], None
        if len(since) > 1:
            with suppress(InputError):  # the rows may be for a model that was promoted since
                rows = log.decisions_at(connection, since.predictions.times.tolist())
                comparison = _compared(registry.shadow(row.version), served, since, rows)
        verdict = verdict_of(comparison)
        found.append(
            Shadow(row.version, row.cause, row.message, moment_at(row.started_at), verdict, comparison)
        )
    return found


def _compared(
    model: TrainedModel, served: Served, outcomes: Outcomes, rows: list[Row[Any]]
) -> Comparison | None:
    """Both pay the active model's costs."""
    live, names = outcomes.predictions, list(map(text_of, model.recipe.classes.tolist()))
    if names != list(served.classes) or len(rows) != len(live):
        return None
    inputs = model.inputs(Records([json.decode(row.features) for row in rows]))
    made = model.decide(inputs, None, rows[-1].margin, [row.id for row in rows])
    decisions = Decisions(made.codes, made.probabilities, live.amounts)
    return compared(
        live, served.model.predictions(decisions, live.labels, live.times, live.weights), served.recipe.limits
    )
