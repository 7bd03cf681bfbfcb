"""Retrainings. One runs at a time: it holds a lease, which lapses if its process stops renewing it."""

import time
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, func, select

from shelflife.model.promotion import Comparison
from shelflife.service.errors import Conflict, NotFound
from shelflife.service.messages import Cause, Retraining, RunState
from shelflife.service.store.tables import deletions, retrainings
from shelflife.service.store.versions import head

LEASE_SECONDS = 30
_MOST_COUNTED = 2000  # more than fit into an hour's share of the time
_STOPPED = "Its process stopped. The active model was not touched."


def begin(connection: Connection, cause: Cause) -> int:
    """Take the lease, and fix the decisions and labels that this retraining may use."""
    last = next(iter(latest(connection, 1)), None)
    if last and described(last).state == "running":
        raise Conflict(
            f"Retraining {last.seq} is under way. Wait for it; if its process has died, it is given up "
            f"within {LEASE_SECONDS} seconds."
        )
    if last:
        abandon(connection, last.seq)
    now, seq = head(connection), last.seq + 1 if last else 1
    known = {"activation": now.activation, "decisions_known": now.decisions, "labels_known": now.labels}
    times = dict.fromkeys(("started_at", "updated_at"), time.time())
    row = {"seq": seq, "cause": cause, "state": "running", "message": "Under way.", **known, **times}
    connection.execute(retrainings.insert(), row)
    return seq


def is_under_way(connection: Connection) -> bool:
    return any(described(row).state == "running" for row in latest(connection, 1))


def renew(connection: Connection, seq: int, **changes: Any) -> bool:
    """False if the retraining has ended, or was given up and must change nothing more."""
    running = retrainings.update().where(retrainings.c.seq == seq, retrainings.c.state == "running")
    return connection.execute(running.values(updated_at=time.time(), **changes)).rowcount == 1


def end(
    connection: Connection,
    seq: int,
    state: RunState,
    message: str,
    comparison: Comparison | None = None,
    version: int | None = None,
) -> None:
    figures = None if comparison is None else msgspec.json.encode(comparison).decode()
    renew(connection, seq, state=state, message=message, comparison=figures, version=version)


def abandon(connection: Connection, seq: int) -> None:
    end(connection, seq, "failed", _STOPPED)


def latest(connection: Connection, most: int) -> list[Row[Any]]:
    return list(connection.execute(select(retrainings).order_by(retrainings.c.seq.desc()).limit(most)))


def last_full(connection: Connection) -> Row[Any] | None:
    """The newest that was asked for or scheduled, and did not fail."""
    query = select(retrainings).where(
        retrainings.c.cause.in_(["request", "schedule"]), retrainings.c.state.not_in(["failed", "running"])
    )
    return connection.execute(query.order_by(retrainings.c.seq.desc()).limit(1)).first()


def labels_learnt(connection: Connection, version: int) -> int | None:
    """How many labels had come when a version was made. None if it came from a file."""
    known: int | None = connection.scalar(
        select(retrainings.c.labels_known).where(retrainings.c.version == version)
    )
    return known


def has_forgotten(connection: Connection, version: int, after: float = 0.0) -> bool:
    """Whether labels were deleted after a moment, and after the start of the retraining that made a version."""
    began = connection.scalar(select(retrainings.c.started_at).where(retrainings.c.version == version))
    if began is None:  # it came from a file
        return False
    deleted = select(func.coalesce(func.max(deletions.c.labels), 0))
    by_then = deleted.where(deletions.c.deleted_at < max(began, after))
    return bool(connection.execute(deleted).scalar_one() > connection.execute(by_then).scalar_one())


def last_ended(connection: Connection) -> Row[Any] | None:
    """The newest that came to a verdict. One that failed has not used up its labels."""
    query = select(retrainings).where(retrainings.c.state.not_in(["failed", "running"]))
    return connection.execute(query.order_by(retrainings.c.seq.desc()).limit(1)).first()


def seconds_spent(connection: Connection, since: float) -> float:
    rows = select(retrainings.c.started_at, retrainings.c.updated_at).order_by(retrainings.c.seq.desc())
    return float(
        sum(max(end - max(start, since), 0) for start, end in connection.execute(rows.limit(_MOST_COUNTED)))
    )


def run_row(connection: Connection, seq: int) -> Row[Any]:
    found = (
        0 < seq < 2**63 and connection.execute(select(retrainings).where(retrainings.c.seq == seq)).first()
    )
    if not found:
        raise NotFound(f"There is no retraining {seq}.")
    return found


def described(row: Row[Any]) -> Retraining:
    lapsed = row.state == "running" and time.time() - row.updated_at > LEASE_SECONDS
    return Retraining(
        id=row.seq,
        cause=row.cause,
        state="failed" if lapsed else row.state,
        message=_STOPPED if lapsed else row.message,
        started_at=datetime.fromtimestamp(row.started_at, UTC),
        model=row.version,
        comparison=row.comparison and msgspec.json.decode(row.comparison, type=Comparison),
    )
