"""Decisions and their labels."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, exists, func, select

from shelflife.service.store.database import Database
from shelflife.service.store.tables import decisions, labels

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
    threshold: float | None
    probabilities: str
    unseen: str | None
    reasons: str | None
    features: str
    check_chance: float | None = None
    checked: bool | None = None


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


def labelling(
    connection: Connection, first: int, last: int, labels_known: int | None, *, with_features: bool
) -> Sequence[Any]:
    """These decisions in order, each with any label that it had when `labels_known` had arrived."""
    names = ["seq", "decided_at", "version", "label", "amount", "probabilities", "check_chance", "checked"]
    columns = (decisions.c[name] for name in names + ["features"] * with_features)
    query = _with_label(*columns, labels_known=labels_known).where(decisions.c.seq.between(first, last))
    return connection.execute(query.order_by(decisions.c.seq)).all()


def known_at(connection: Connection, moment: float) -> tuple[int, int]:
    """How many decisions and how many labels had been stored at a moment."""
    counts = (
        connection.scalar(select(func.max(table.c.seq)).where(column <= moment)) or 0
        for table, column in ((decisions, decisions.c.decided_at), (labels, labels.c.arrived_at))
    )
    return next(counts), next(counts)


def latest_decisions(connection: Connection, most: int, through: int | None = None) -> Sequence[Any]:
    """Newest first."""
    columns = (decisions.c[name] for name in ("seq", "decided_at", "label", "margin", "features"))
    query = select(*columns).order_by(decisions.c.seq.desc()).limit(most)
    return connection.execute(query if through is None else query.where(decisions.c.seq <= through)).all()


def decisions_at(connection: Connection, seqs: Sequence[int]) -> list[Row[Any]]:
    columns = (decisions.c[name] for name in ("seq", "id", "decided_at", "margin", "features"))
    query = select(*columns).where(decisions.c.seq.in_(seqs))
    return list(connection.execute(query.order_by(decisions.c.seq)))


def decided_by(connection: Connection, moment: float, last: int) -> int:
    """The number of the last decision before a moment, by bisection: the times have no index, but hardly ever fall."""

    def decided_at(seq: int) -> float:
        return next((row.decided_at for row in latest_decisions(connection, 1, seq)), 0.0)

    return bisect_right(range(1, last + 1), moment, key=decided_at)


def last_arrival(connection: Connection) -> float | None:
    query = select(labels.c.arrived_at).order_by(labels.c.seq.desc()).limit(1)
    arrival: float | None = connection.scalar(query)
    return arrival


def latest_outcomes(connection: Connection, most: int) -> list[Any]:
    """The newest decisions that have a label, oldest first, each with its `actual` class and `privileged` columns."""
    recent = select(labels).order_by(labels.c.decision.desc(), labels.c.seq.desc()).limit(most).subquery()
    decided = (
        decisions.c.seq,
        decisions.c.decided_at,
        decisions.c.version,
        decisions.c.label,
        decisions.c.amount,
        decisions.c.probabilities,
    )
    query = (
        select(*decided, recent.c.label.label("actual"), recent.c.arrived_at, recent.c.privileged)
        .join_from(recent, decisions, decisions.c.seq == recent.c.decision)
        .order_by(recent.c.decision, recent.c.seq)
    )
    return list({row[0]: row for row in connection.execute(query).all()}.values())  # a correction wins


def awaited_after(connection: Connection, seq: int) -> Sequence[Any]:
    """The decisions after this one that have no label."""
    query = select(decisions.c.seq, decisions.c.label, decisions.c.amount, decisions.c.probabilities)
    has_label = exists().where(labels.c.decision == decisions.c.seq)
    return connection.execute(query.where(decisions.c.seq > seq, ~has_label)).all()


def labelled_shares(connection: Connection, first: int, last: int) -> dict[str, tuple[int, int]]:
    """For each decided label, how many of these decisions there are and how many have a label."""
    has_label = exists().where(labels.c.decision == decisions.c.seq)
    query = (
        select(decisions.c.label, func.count(), func.count().filter(has_label))
        .where(decisions.c.seq.between(first, last))
        .group_by(decisions.c.label)
    )
    return {label: (count, labelled) for label, count, labelled in connection.execute(query)}


def _with_label(*columns: Any, labels_known: int | None = None) -> Any:
    each = labels.alias()
    latest = select(func.max(each.c.seq)).where(each.c.decision == decisions.c.seq).correlate(decisions)
    if labels_known is not None:
        latest = latest.where(each.c.seq <= labels_known)
    joined = decisions.outerjoin(labels, labels.c.seq == latest.scalar_subquery())
    about_label = (
        labels.c.label.label("actual"),
        labels.c.seq.label("arrival"),
        labels.c.arrived_at,
        labels.c.privileged,
    )
    return select(*columns, *about_label).select_from(joined)
