"""Versions that wait beside the active one: at most one that a person brought, and one that a retraining made."""

import time
from typing import Any, Literal

from sqlalchemy import Connection, Row, select

from shelflife.service.store.tables import newest, shadows

Cause = Literal["request", "approval", "shock", "step"]
_WAITING = shadows.c.ended_at.is_(None)
_IS_CANDIDATE = shadows.c.cause != "request"


def waiting(connection: Connection) -> list[Row[Any]]:
    """Newest first."""
    return list(connection.execute(select(shadows).where(_WAITING).order_by(shadows.c.seq.desc())))


def candidate(connection: Connection) -> Row[Any] | None:
    return connection.execute(select(shadows).where(_WAITING, _IS_CANDIDATE)).first()


def begin(connection: Connection, version: int, cause: Cause, after_decision: int, message: str = "") -> None:
    _end(connection, ~_IS_CANDIDATE if cause == "request" else _IS_CANDIDATE)
    row = {"version": version, "cause": cause, "after_decision": after_decision, "message": message}
    seq = connection.execute(select(newest(shadows.c.seq))).scalar_one() + 1
    connection.execute(shadows.insert(), {"seq": seq, "started_at": time.time(), **row})


def end_challenger(connection: Connection) -> bool:
    return _end(connection, ~_IS_CANDIDATE)


def end_candidate(connection: Connection, or_version: int = 0) -> None:
    _end(connection, _IS_CANDIDATE | (shadows.c.version == or_version))


def _end(connection: Connection, which: Any) -> bool:
    return (
        connection.execute(shadows.update().where(_WAITING, which).values(ended_at=time.time())).rowcount > 0
    )
