"""Bound the disk that versions take. Before one loses its file, its decisions get their reasons written beside them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from shelflife.errors import InputError
from shelflife.model.trained import TrainedModel
from shelflife.service.reasons import KEPT_REASONS, encoded, reasons_of_stored
from shelflife.service.registry import Registry
from shelflife.service.store import shadows, versions
from shelflife.service.store.database import Database, sharing_time
from shelflife.service.store.tables import activations, decisions

KEPT_NEWEST, KEPT_DAYS = 10, 14  # and the last version of each of so many days
_ROWS_A_TURN = 1000
_DAY = 86_400


def retire_old_versions(registry: Registry) -> None:
    database = registry.database
    with database.reading() as connection:
        spare = _spare(connection)
    for version in spare:
        with suppress(InputError):  # one that cannot be loaded here keeps its file
            if (model := registry.model_of(version)) and model.is_explainable:
                _write_reasons(database, version, model)
            with database.writing() as connection:
                if version in _spare(connection):  # a rollback may have come between
                    versions.set_file(connection, version, b"")


def _spare(connection: Connection) -> list[int]:
    rows, today = versions.kept_rows(connection), time.time() // _DAY
    last_of_day = {row.created_at // _DAY: row.version for row in reversed(rows)}
    recent = [row.version for row in versions.switches(connection, 2)]
    recent += [row.version for row in shadows.waiting(connection)]
    kept = {*recent, *(row.version for row in rows[:KEPT_NEWEST])}
    kept |= {version for day, version in last_of_day.items() if today - day < KEPT_DAYS}
    # Those with no forecast are edited by hand, or were stored when every version was kept.
    kept |= {row.version for row in rows if row.forecast is None}
    kept |= {row.family for row in rows if row.version in kept}
    return [row.version for row in rows if row.version not in kept]


def _write_reasons(database: Database, version: int, model: TrainedModel) -> None:
    with database.reading() as connection:
        after, last = _span_of(connection, version)
    bare = select(decisions).where(decisions.c.version == version, decisions.c.reasons.is_(None))
    change = decisions.update().where(decisions.c.seq == bindparam("at")).values(reasons=bindparam("text"))
    for start in range(after, last, _ROWS_A_TURN):
        with database.reading() as connection:
            rows: Sequence[Row[Any]] = connection.execute(
                bare.where(decisions.c.seq.between(start + 1, start + _ROWS_A_TURN))
            ).all()
        if rows:
            reasons = reasons_of_stored(model, rows, KEPT_REASONS)
            values = [{"at": row.seq, "text": encoded(own)} for row, own in zip(rows, reasons, strict=True)]
            with sharing_time(), database.writing() as connection:
                connection.execute(change, values)


def _span_of(connection: Connection, version: int) -> tuple[int, int]:
    """The decisions after the first number, up to the second, include all that a version made."""
    own = select(func.min(activations.c.seq), func.max(activations.c.seq)).where(
        activations.c.version == version
    )
    first, last = connection.execute(own).one()
    if first is None:  # it was only ever in shadow
        return 0, 0
    return tuple(versions.activation_row(connection, seq).after_decision for seq in (first, last + 1))
