"""Watch the newest rows' columns for gaps, for numbers far out of range and for categories that training never saw."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal

import numpy as np
from msgspec import Struct, json
from sqlalchemy import Connection

from shelflife.data.schema import Records
from shelflife.errors import InputError
from shelflife.evaluation.monitoring import share_rose
from shelflife.model.promotion import FEWEST_TO_UPDATE
from shelflife.model.shocks import Stray, strays
from shelflife.report.words import shortened
from shelflife.service.registry import Served
from shelflife.service.store import log
from shelflife.service.stored_rows import moment_at, typed

_CELLS = 100_000  # how much of the newest rows is read


class ColumnHealth(Struct):
    """The shares of the newest rows in which a feature is missing, or is a category unseen in training."""

    name: str
    missing: float
    missing_in_training: float
    unseen: float
    commonest_unseen: list[str]
    alert: Literal["missing", "unseen", "range"] | None
    out_of_range: str | None = None  # what the numbers are, and were in training
    since: datetime | None = None  # when the first of those was stored, as far back as was looked


def column_health(connection: Connection, served: Served) -> tuple[int, list[ColumnHealth]]:
    """How many of the newest rows were looked at, and what they show of each feature."""
    features = served.model.needed.columns
    columns = (*features, *served.model.recipe.derived_from)
    stored = log.latest_decisions(connection, int(np.clip(_CELLS // len(columns), 100, 1000)))
    rows, found = [json.decode(row.features) for row in stored], []
    far = _still_far_out(served, rows[::-1])
    for column in columns:
        cells, unseen = [row.get(column.name) for row in rows], Counter[str]()
        if column.kind == "category":
            words = Counter(column.tidy(cells).tolist())
            absent = words.pop(None, 0)
            if column in features:  # the parts of a date have no list of categories
                unseen.update({word: count for word, count in words.items() if word not in column.codes})
        else:
            absent = typed(column, cells).null_count()
        missing, new = (count / max(len(rows), 1) for count in (absent, unseen.total()))
        examples = [shortened(text, 80) for text, _ in unseen.most_common(3)]
        health = ColumnHealth(column.name, missing, column.missing_share, new, examples, None)
        if share_rose(missing, column.missing_share, len(rows)):
            health.alert = "missing"
        elif column.too_many_unlisted(unseen.total(), len(rows)):
            health.alert = "unseen"
        elif stray := far.get(column.name):
            health.alert, health.out_of_range = "range", str(stray)
            health.since = moment_at(stored[-1 - stray.rows.start].decided_at)
        found.append(health)
    return len(rows), found


def _still_far_out(served: Served, rows: list[dict[str, Any]]) -> dict[str, Stray]:
    try:
        found = strays(served.model, served.model.inputs(Records(rows)))
    except InputError:  # they were for another model's columns
        return {}
    return {own.column.name: own for own in found if len(rows) - own.rows.stop < FEWEST_TO_UPDATE}
