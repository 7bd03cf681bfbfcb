"""Model versions, and which one is active."""

import hashlib
import json
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Column, Connection, Row, func, select

from shelflife.service.errors import Conflict, NotFound
from shelflife.service.store.database import Database
from shelflife.service.store.tables import activations, decisions, labels, models


class Head(NamedTuple):
    """Where the store stands: the active version, and how much has been stored."""

    version: int
    activation: int
    decisions: int
    labels: int


def newest(column: Column[int]) -> Any:
    return select(func.coalesce(func.max(column), 0)).correlate(None).scalar_subquery()


_ACTIVE = select(activations.c.version).order_by(activations.c.seq.desc()).limit(1).scalar_subquery()
_COUNTS = (newest(table.c.seq) for table in (activations, decisions, labels))
_HEAD = str(select(_ACTIVE, *_COUNTS).compile(compile_kwargs={"literal_binds": True}))
_WITHOUT_FILE = [column for column in models.c if column.name != "file"]


def head(connection: Connection) -> Head:
    return Head(*connection.exec_driver_sql(_HEAD).one())


def model_row(connection: Connection, version: int) -> Row[Any]:
    return connection.execute(select(models).where(models.c.version == version)).one()


def model_rows(connection: Connection, most: int) -> Sequence[Row[Any]]:
    """The newest versions, without their files."""
    return connection.execute(select(*_WITHOUT_FILE).order_by(models.c.version.desc()).limit(most)).all()


def classes_of(connection: Connection, version: int) -> list[Any]:
    text = connection.execute(select(models.c.classes).where(models.c.version == version)).scalar_one()
    return list(json.loads(text))


def activation_row(connection: Connection, seq: int) -> Row[Any]:
    return connection.execute(select(activations).where(activations.c.seq == seq)).one()


def check_version(connection: Connection, version: int) -> None:
    if not 1 <= version <= (last := connection.execute(select(newest(models.c.version))).scalar_one()):
        raise NotFound(f"There is no version {version}. The newest is {last}.")


def add_model(
    connection: Connection, file: bytes, classes: list[Any], seen_through: int, family: int | None = None
) -> int:
    version = int(connection.execute(select(newest(models.c.version))).scalar_one()) + 1
    row = {
        "version": version,
        "created_at": time.time(),
        "family": family or version,
        "seen_through": seen_through,
        "classes": json.dumps(classes),
        "digest": hashlib.sha256(file).hexdigest(),
        "file": file,
    }
    connection.execute(models.insert(), row)
    return version


def activate(connection: Connection, version: int, cause: Literal["file", "retraining", "rollback"]) -> None:
    now = head(connection)
    row = {"version": version, "cause": cause, "activated_at": time.time(), "after_decision": now.decisions}
    connection.execute(activations.insert(), {"seq": now.activation + 1, **row})


def adopt(database: Database, file: bytes, classes: list[Any]) -> None:
    """Make a file active, unless it is the one last started with: then retrainings and rollbacks stand."""
    same = select(models.c.version).where(
        models.c.digest == hashlib.sha256(file).hexdigest(), models.c.version == models.c.family
    )
    last = select(activations.c.version).where(activations.c.cause == "file")
    with database.writing() as connection:
        version = connection.scalar(same)
        if version is None:
            # It may have been trained on an export, so no decision so far can be a fair test of it.
            version = add_model(connection, file, classes, seen_through=head(connection).decisions)
        if version != connection.scalar(last.order_by(activations.c.seq.desc()).limit(1)):
            activate(connection, version, "file")


def roll_back(database: Database, version: int | None = None) -> int:
    """Activate `version`; by default the one that the active version replaced, so twice goes two back."""
    with database.writing() as connection:
        if version is None:
            active = head(connection).version
            arrival = select(func.max(activations.c.seq)).where(
                activations.c.version == active, activations.c.cause != "rollback"
            )
            if (seq := connection.scalar(arrival) or 1) == 1:
                raise Conflict("No version was active before this one, so there is none to go back to.")
            version = activation_row(connection, seq - 1).version
        check_version(connection, version)
        activate(connection, version, "rollback")
    return version
