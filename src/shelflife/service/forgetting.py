"""Delete decisions and their labels for good."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, Row, func, select

from shelflife.errors import listing
from shelflife.report.words import counted
from shelflife.service.errors import NotFound, Unavailable
from shelflife.service.store import log, runs, versions
from shelflife.service.store.database import Database, sharing_time
from shelflife.service.store.tables import decisions, deletions, labels

_ROWS_A_TURN = 2000
_ONLY_ERASE = "`shelflife forget --before 2000-01-01`, which deletes no more"


@dataclass(frozen=True)
class Forgotten:
    decisions: int = 0
    labels: int = 0
    versions: frozenset[int] = frozenset()  # whose files may still tell of these rows

    def __add__(self, other: Self) -> Forgotten:
        return Forgotten(
            self.decisions + other.decisions, self.labels + other.labels, self.versions | other.versions
        )

    @property
    def deleted(self) -> str:
        return f"Deleted {counted(self.decisions, 'decision')} and {counted(self.labels, 'label')}"

    @property
    def remains(self) -> str:
        if not self.versions:
            return ""
        return (
            " Until they are retired, these versions may keep the rows' times, labels and amounts: "
            f"{listing(sorted(self.versions), len(self.versions))}."
        )


def forget_ids(database: Database, ids: Sequence[str]) -> Forgotten:
    """All or none: a mistyped id must not pass for erased."""
    with database.writing() as connection:
        found = log.current_labels(connection, [name for name in ids if "\0" not in name])
        if unknown := [name[:80] for name in ids if name not in found]:
            raise NotFound(f"No decision has the id {listing(unknown)}. Nothing was deleted.")
        gone = _delete(connection, [row.seq for row in found.values()])
    return _erased(database, gone)


def forget_before(database: Database, moment: float) -> Forgotten:
    """Those that were stored before a moment, in turns short enough for a running server."""
    gone, after = Forgotten(), 0
    while True:
        old = select(decisions.c.seq).where(decisions.c.seq > after, decisions.c.decided_at < moment)
        with database.reading() as connection:
            seqs = connection.scalars(old.order_by(decisions.c.seq).limit(_ROWS_A_TURN)).all()
        if not seqs:
            return _erased(database, gone)
        with sharing_time(), database.writing() as connection:
            gone += _delete(connection, seqs)
        after = seqs[-1]


def deleted_so_far(connection: Connection) -> Row[Any] | None:
    return connection.execute(select(deletions).order_by(deletions.c.seq.desc()).limit(1)).first()


def _erased(database: Database, gone: Forgotten) -> Forgotten:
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
            f"{gone.deleted}, but copies may remain in {place}. {error} To finish, run {_ONLY_ERASE}.{gone.remains}"
        ) from None
    return gone


def _delete(connection: Connection, seqs: Sequence[int]) -> Forgotten:
    head, before = versions.head(connection), deleted_so_far(connection)
    learners = _may_have_learnt(connection, seqs)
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
    return Forgotten(n_decisions, n_labels, learners)


def _may_have_learnt(connection: Connection, seqs: Sequence[int]) -> frozenset[int]:
    """The kept versions that were made once one of these decisions had a label."""
    firsts = select(func.min(labels.c.seq), func.min(labels.c.decision)).where(labels.c.decision.in_(seqs))
    label, decision = connection.execute(firsts).one()
    if label is None:
        return frozenset()

    def is_later(row: Row[Any]) -> bool:
        known = runs.labels_learnt(connection, row.version)
        # One that came from a file may have been trained on an export.
        return bool(row.seen_through >= decision if known is None else known >= label)

    return frozenset(row.version for row in versions.kept_rows(connection) if is_later(row))
