"""Set up the threshold that follows the scores: from the file at hand, or else from the stored decisions."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from msgspec import json
from sqlalchemy import Connection

from shelflife._support.arrays import Floats, Mask
from shelflife.data.schema import Records
from shelflife.errors import InputError
from shelflife.evaluation.limits import lots_by_place
from shelflife.evaluation.moving_threshold import MovingThreshold
from shelflife.service.health import PAUSE, run_start, spread
from shelflife.service.registry import Served
from shelflife.service.store import log
from shelflife.service.store.database import Database
from shelflife.service.store.tables import decisions

_MOST_OF_A_FILE, _MOST_COUNTED = 100_000, 10_000  # rows


def file_sample(served: Served, batches: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
    """An even sample, if the model's limit needs one. It holds rows, since another version may have to score them."""
    if not _fresh(served):
        return []
    kept: list[tuple[pl.DataFrame, Floats]] = []
    rows = 0
    for batch in batches:
        kept.append((batch, lots_by_place(len(batch), rows)))
        if (rows := rows + len(batch)) > _MOST_OF_A_FILE:
            rate = _MOST_OF_A_FILE / rows
            kept = [(own.filter(lots < rate), lots[lots < rate]) for own, lots in kept]
    return [own for own, _ in kept]


def moving_threshold(database: Database, served: Served, sample: Sequence[Any]) -> MovingThreshold | None:
    """If the model's limit allows one."""
    moving = _fresh(served)
    if moving and not moving.settle(_scores(served, sample)):
        with database.reading() as connection:
            _take_up(connection, served, moving)
    return moving


def _fresh(served: Served) -> MovingThreshold | None:
    limits, own = served.recipe.limits, served.model.objective.threshold
    return MovingThreshold(limits[0], own) if limits and own and MovingThreshold.can_keep(limits[0]) else None


def _scores(served: Served, tables: Iterable[Any]) -> Floats:
    model, code = served.model, served.recipe.limits[0].code
    with suppress(InputError):  # they may have been for another model's columns
        return np.concatenate([[], *(model.probabilities(model.inputs(own))[:, code] for own in tables)])
    return np.empty(0)


def _take_up(connection: Connection, served: Served, moving: MovingThreshold) -> None:
    """A request waits for this, so it scores at most four windows of stored rows anew."""

    def scores(first: int, last: int) -> Floats:
        rows = spread(connection, first, last, moving.window, decisions.c.features)
        return _scores(served, [Records([json.decode(row.features) for row in rows])])

    def flags(first: int, last: int) -> Mask:
        rows = spread(connection, first, last, _MOST_COUNTED, decisions.c.label)
        return np.array([served.codes.get(label) == moving.limit.code for (label,) in rows], dtype=bool)

    if not (newest := log.latest_decisions(connection, 1)):
        return
    last = newest[0].seq
    first = run_start(connection, last) if time.time() - newest[0].decided_at <= PAUSE else last + 1
    runs = list(_two_runs_before(connection, first, moving.window))
    flagged = flags(*runs[0]) if runs else np.empty(0, dtype=bool)
    moving.start(
        [own for run in runs if len(runs) == 2 and len(own := scores(*run))],
        flagged.sum() / max(len(flagged), 1),
        scores(last - moving.window + 1, last),
    )
    if len(so_far := scores(first, last)) and len(flagged := flags(first, last)):
        moving.resume(last - first + 1, so_far, flagged)


def _two_runs_before(connection: Connection, first: int, window: int) -> Iterator[tuple[int, int]]:
    """The first and last decision of each, the newer first. Short runs are taken together, until they fill a window."""
    for _ in range(2):
        if (last := first - 1) >= window:
            yield (first := run_start(connection, last - window + 1)), last
