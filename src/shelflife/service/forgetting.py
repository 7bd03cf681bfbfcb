"""Delete decisions and their labels for good."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from shelflife.errors import listing
from shelflife.report.words import counted
from shelflife.service.errors import NotFound, Unavailable
from shelflife.service.store import log, versions
from shelflife.service.store.database import Database, sharing_time
from shelflife.service.store.tables import decisions, deletions, labels

_ROWS_A_TURN = 2000
_ONLY_ERASE = "`shelflife forget --before 2000-01-01`, which deletes no more"


def forget_ids(database: Database, ids: Sequence[str]) -> tuple[int, int]:
    """All or none: a mistyped id must not pass for erased. Gives the numbers of decisions and labels."""
    with database.writing() as connection:
        found = log.current_labels(connection, [name for name in ids if "\0" not in name])
        if unknown := [name[:80] for name in ids if name not in found]:
            raise NotFound(f"No decision has the id {listing(unknown)}. Nothing was deleted.")
        counts = _delete(connection, [row.seq for row in found.values()])
    return _erased(database, counts)


def forget_before(database: Database, moment: float) -> tuple[int, int]:
    """Those that were stored before a moment, in turns short enough for a running server."""
    counts, after = (0, 0), 0
    while True:
        old = select(decisions.c.seq).where(decisions.c.seq > after, decisions.c.decided_at < moment)
        with database.reading() as connection:
            seqs = connection.scalars(old.order_by(decisions.c.seq).limit(_ROWS_A_TURN)).all()
        if not seqs:
            return _erased(database, counts)
        with sharing_time(), database.writing() as connection:
            gone = _delete(connection, seqs)
        counts, after = (counts[0] + gone[0], counts[1] + gone[1]), seqs[-1]


def deleted_so_far(connection: Connection) -> Row[Any] | None:
    return connection.execute(select(deletions).order_by(deletions.c.seq.desc()).limit(1)).first()


def _erased(database: Database, counts: tuple[int, int]) -> tuple[int, int]:
    try:
        if not database.erase_deleted(decisions, labels):
            warnings.warn(
                "The store is too large to rewrite beside a running server, so scraps of a few deleted rows may "
                f"remain in unused parts of its file. To erase those, stop the server and run {_ONLY_ERASE}.",
                stacklevel=1,
            )
    except Unavailable as error:
        place = "the store's files" if database.is_sqlite else "pg_stats"
        raise Unavailable(
            f"Deleted {counted(counts[0], 'decision')} and {counted(counts[1], 'label')}, but copies may remain in "
            f"{place}. {error} To finish, run {_ONLY_ERASE}."
        ) from None
    return counts


def _delete(connection: Connection, seqs: Sequence[int]) -> tuple[int, int]:
    head, before = versions.head(connection), deleted_so_far(connection)
    n_labels = connection.execute(labels.delete().where(labels.c.decision.in_(seqs))).rowcount
    n_decisions = connection.execute(decisions.delete().where(decisions.c.seq.in_(seqs))).rowcount
    row = {
        "seq": before.seq + 1 if before else 1,
        "deleted_at": time.time(),
        "decisions": n_decisions + (before.decisions if before else 0),
        "labels": n_labels + (before.labels if before else 0),
        "last_decision": head.decisions,
        "last_label": head.labels,
    }
    connection.execute(deletions.insert(), row)
    return n_decisions, n_labels
