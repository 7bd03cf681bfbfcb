"""Decisions and their labels."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, exists, func, select

from shelflife.service.store.database import Database
from shelflife.service.store.tables import decisions, labels
from shelflife.service.store.versions import newest

_PAGE = 5000
_ROWS_A_STATEMENT = 50


class Stored(NamedTuple):
    """A row of the decisions table, less its `seq`."""

    id: str
    decided_at: float
    version: int
    label: str
    margin: float
    amount: float | None
    probabilities: str
    unseen: str | None
    reasons: str | None
    features: str


# Every decision passes these two statements, and building them with SQLAlchemy took longer than running them.
_COLUMNS = ", ".join(Stored._fields)


def find(connection: Connection, ids: Collection[str]) -> dict[str, Stored]:
    if not ids:
        return {}
    query = f"SELECT {_COLUMNS} FROM {decisions.name} WHERE id IN {_places(connection, len(ids))}"
    return {row[0]: Stored(*row) for row in connection.exec_driver_sql(query, tuple(ids)).all()}


def add_decisions(connection: Connection, rows: Sequence[Stored], after: int) -> None:
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        places = ", ".join([_places(connection, 1 + len(Stored._fields))] * len(some))
        values = [value for seq, row in enumerate(some, after + start + 1) for value in (seq, *row)]
        statement = f"INSERT INTO {decisions.name} (seq, {_COLUMNS}) VALUES {places}"
        connection.exec_driver_sql(statement, tuple(values))


def _places(connection: Connection, count: int) -> str:
    return f"({', '.join(['?' if connection.dialect.paramstyle == 'qmark' else '%s'] * count)})"


def add_labels(connection: Connection, rows: Sequence[dict[str, Any]], after: int) -> None:
    if rows:
        connection.execute(labels.insert(), [{"seq": seq, **row} for seq, row in enumerate(rows, after + 1)])


def labels_of(connection: Connection, decision_id: str) -> Sequence[Row[Any]]:
    """Every label that one decision was given, oldest first."""
    query = select(labels).join(decisions).where(decisions.c.id == decision_id).order_by(labels.c.seq)
    return connection.execute(query).all()


def current_labels(connection: Connection, ids: Collection[str]) -> dict[str, Row[Any]]:
    """For each known id: its decision's `seq` and `version`, and its `actual` and `privileged` so far."""
    query = _with_label(decisions.c.id, decisions.c.seq, decisions.c.version).where(decisions.c.id.in_(ids))
    return {row.id: row for row in connection.execute(query)}


def pages(
    database: Database, last: int, labels_known: int, *, labelled: bool
) -> Iterator[Sequence[Row[Any]]]:
    """Decisions up to `last` in order, each with the label that it had when `labels_known` had arrived."""
    query = _with_label(decisions, labels_known=labels_known).order_by(decisions.c.seq)
    if labelled:
        query = query.where(labels.c.seq.is_not(None))
    for after in range(0, last, _PAGE):
        with database.reading() as connection:
            span = decisions.c.seq.between(after + 1, min(after + _PAGE, last))
            rows = connection.execute(query.where(span)).all()
        if rows:
            yield rows


def known_at(connection: Connection, moment: float) -> tuple[int, int]:
    """How many decisions and how many labels had been stored at a moment."""
    counts = (
        connection.scalar(select(func.max(table.c.seq)).where(column <= moment)) or 0
        for table, column in ((decisions, decisions.c.decided_at), (labels, labels.c.arrived_at))
    )
    return next(counts), next(counts)


def latest_decisions(connection: Connection, most: int) -> Sequence[Any]:
    """Newest first."""
    columns = (decisions.c.version, decisions.c.margin, decisions.c.features)
    return connection.execute(select(*columns).order_by(decisions.c.seq.desc()).limit(most)).all()


def latest_outcomes(connection: Connection, most: int) -> list[Any]:
    """The newest decisions that have a label, oldest first, each with its `actual` class and `privileged` columns."""
    recent = select(labels).order_by(labels.c.decision.desc(), labels.c.seq.desc()).limit(most).subquery()
    decided = (
        decisions.c.seq,
        decisions.c.version,
        decisions.c.label,
        decisions.c.amount,
        decisions.c.probabilities,
    )
    query = (
        select(*decided, recent.c.label.label("actual"), recent.c.privileged)
        .join_from(recent, decisions, decisions.c.seq == recent.c.decision)
        .order_by(recent.c.decision, recent.c.seq)
    )
    return list({row[0]: row for row in connection.execute(query).all()}.values())  # a correction wins


def latest_awaited(connection: Connection, version: int, most: int) -> Sequence[Any]:
    """Those of the newest decisions that this version made and that have no label."""
    last = connection.execute(select(newest(decisions.c.seq))).scalar_one()
    query = select(decisions.c.seq, decisions.c.label, decisions.c.amount, decisions.c.probabilities).where(
        decisions.c.seq > last - most,
        decisions.c.version == version,
        ~exists().where(labels.c.decision == decisions.c.seq),
    )
    return connection.execute(query).all()


def labelled_shares(connection: Connection, most: int) -> dict[str, tuple[int, int]]:
    """For each decided label, how many decisions there are and how many have a label.

    It looks at the decisions that lead up to the newest labelled one: later ones have not had their chance.
    """
    last = (
        connection.scalar(select(newest(labels.c.decision)))
        or connection.execute(select(newest(decisions.c.seq))).scalar_one()
    )
    has_label = exists().where(labels.c.decision == decisions.c.seq)
    query = (
        select(decisions.c.label, func.count(), func.count().filter(has_label))
        .where(decisions.c.seq.between(last - most + 1, last))
        .group_by(decisions.c.label)
    )
    return {label: (count, labelled) for label, count, labelled in connection.execute(query)}


def _with_label(*columns: Any, labels_known: int | None = None) -> Any:
    each = labels.alias()
    latest = select(func.max(each.c.seq)).where(each.c.decision == decisions.c.seq).correlate(decisions)
    if labels_known is not None:
        latest = latest.where(each.c.seq <= labels_known)
    joined = decisions.outerjoin(labels, labels.c.seq == latest.scalar_subquery())
    about_label = (labels.c.label.label("actual"), labels.c.arrived_at, labels.c.privileged)
    return select(*columns, *about_label).select_from(joined)
