"""Stretches of labels that no retraining learns from, unless they are restored."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import json
from sqlalchemy import Connection, Row, select

from shelflife.service.errors import Conflict, NotFound
from shelflife.service.store.database import Database
from shelflife.service.store.tables import newest, stretches

_LISTING = select(*(column for column in stretches.c if column.name != "labels"))


def set_aside(connection: Connection, labels: Sequence[int], message: str) -> None:
    seq = connection.execute(select(newest(stretches.c.seq))).scalar_one() + 1
    row = {
        "seq": seq,
        "set_aside_at": time.time(),
        "message": message,
        "labels": json.encode(labels).decode(),
    }
    connection.execute(stretches.insert(), row)


def latest(connection: Connection, most: int | None = None) -> Sequence[Row[Any]]:
    return connection.execute(_LISTING.order_by(stretches.c.seq.desc()).limit(most)).all()


def labels_in(connection: Connection, restored_after: float | None = None) -> list[int]:
    """Those that are set aside; or, given a time, those that have been restored since."""
    restored = stretches.c.restored_at
    query = select(stretches.c.labels).where(
        restored.is_(None) if restored_after is None else restored > restored_after
    )
    return [seq for text in connection.scalars(query) for seq in json.decode(text)]


def restore(database: Database, seq: int) -> None:
    with database.writing() as connection:
        if not (row := next((row for row in latest(connection) if row.seq == seq), None)):
            raise NotFound(f"There is no stretch {seq}. `shelflife set-aside` lists them.")
        if row.restored_at:
            raise Conflict(f"Stretch {seq} has been restored already.")
        connection.execute(stretches.update().where(stretches.c.seq == seq).values(restored_at=time.time()))
