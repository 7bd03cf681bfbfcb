"""Model versions, and which one is active."""

import hashlib
import json
import time
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Column, Connection, Row, case, func, select

from shelflife.errors import listing
from shelflife.model.trained import TrainedModel
from shelflife.service.errors import Conflict, NotFound
from shelflife.service.store import shadows
from shelflife.service.store.database import Database
from shelflife.service.store.tables import activations, decisions, deletions, labels, models, newest

Cause = Literal["file", "promotion", "update", "retraining", "rollback"]
BY_HAND: tuple[Cause, ...] = ("file", "promotion", "rollback")


class Head(NamedTuple):
    """Where the store stands: the active version, and how much has ever been stored."""

    version: int
    activation: int
    decisions: int
    labels: int


def _last(column: Column[int]) -> Any:
    return select(column).order_by(column.table.c.seq.desc()).limit(1).scalar_subquery()


def _given_out(seq: Column[int], when_deleting: Column[int]) -> Any:
    return case((_last(when_deleting) > newest(seq), _last(when_deleting)), else_=newest(seq))


_HEAD = str(
    select(
        _last(activations.c.version),
        newest(activations.c.seq),
        _given_out(decisions.c.seq, deletions.c.last_decision),
        _given_out(labels.c.seq, deletions.c.last_label),
    ).compile(compile_kwargs={"literal_binds": True})
)
_FILES = select(models.c.version).where(models.c.version == models.c.family)
_WITHOUT_FILE = [
    *(column for column in models.c if column.name != "file"),
    (func.length(models.c.file) > 0).label("is_kept"),
]


def head(connection: Connection) -> Head:
    return Head(*connection.exec_driver_sql(_HEAD).one())


def model_row(connection: Connection, version: int) -> Row[Any]:
    return connection.execute(select(models).where(models.c.version == version)).one()


def made_at(connection: Connection, version: int) -> float:
    return float(
        connection.execute(select(models.c.created_at).where(models.c.version == version)).scalar_one()
    )


def classes_of(connection: Connection, version: int) -> list[Any]:
    text = connection.execute(select(models.c.classes).where(models.c.version == version)).scalar_one()
    return list(json.loads(text))


def activation_row(connection: Connection, seq: int) -> Row[Any]:
    return connection.execute(select(activations).where(activations.c.seq == seq)).one()


def last_activation(connection: Connection, *causes: Cause) -> Row[Any]:
    """The newest with one of these causes, or else the first of all."""
    found = select(func.coalesce(func.max(activations.c.seq), 1)).where(activations.c.cause.in_(causes))
    return activation_row(connection, connection.execute(found).scalar_one())


def switches(connection: Connection, most: int | None = None) -> list[Row[Any]]:
    """The newest activations, and as many more of each other cause, which updates must not crowd out."""
    query = select(activations).order_by(activations.c.seq.desc()).limit(most)
    rarer = (query.where(activations.c.cause.in_(causes)) for causes in (BY_HAND, ["retraining"]))
    found = {row.seq: row for own in (query, *rarer) for row in connection.execute(own)}
    return [found[seq] for seq in sorted(found, reverse=True)]


def forecasts(connection: Connection, wanted: Collection[int]) -> dict[int, list[float]]:
    """Low, loss and high, for those of the versions that have them."""
    query = select(models.c.version, models.c.forecast).where(models.c.version.in_(wanted))
    return {version: json.loads(text) for version, text in connection.execute(query) if text}


def check_version(connection: Connection, version: int) -> None:
    """That there is such a version, and that it still has its file."""
    if not 1 <= version <= (last := connection.execute(select(newest(models.c.version))).scalar_one()):
        raise NotFound(f"There is no version {version}. The newest is {last}.")
    if version not in (kept := [row.version for row in kept_rows(connection)]):
        raise NotFound(f"Version {version} was retired to save space. These are kept: {listing(kept, 40)}.")


def kept_rows(connection: Connection) -> Sequence[Row[Any]]:
    """The versions that still have their files, newest first."""
    query = select(*_WITHOUT_FILE).where(func.length(models.c.file) > 0).order_by(models.c.version.desc())
    return connection.execute(query).all()


def set_file(connection: Connection, version: int, file: bytes) -> None:
    connection.execute(models.update().where(models.c.version == version).values(file=file))


def add_model(
    connection: Connection, file: bytes, model: TrainedModel, seen_through: int, family: int | None = None
) -> int:
    version = int(connection.execute(select(newest(models.c.version))).scalar_one()) + 1
    forecast = model.forecast
    row = {
        "version": version,
        "created_at": time.time(),
        "family": family or version,
        "seen_through": seen_through,
        "classes": json.dumps(model.recipe.classes.tolist()),
        "digest": hashlib.sha256(file).hexdigest(),
        "file": file,
        "forecast": json.dumps([forecast.low, forecast.loss, forecast.high]) if forecast else None,
    }
    connection.execute(models.insert(), row)
    return version


def activate(connection: Connection, version: int, cause: Cause) -> None:
    now = head(connection)
    row = {"version": version, "cause": cause, "activated_at": time.time(), "after_decision": now.decisions}
    connection.execute(activations.insert(), {"seq": now.activation + 1, **row})
    shadows.end_candidate(connection, or_version=version)  # it was made to follow another


def version_of(connection: Connection, file: bytes) -> int | None:
    """The version that came from this very file."""
    digest = hashlib.sha256(file).hexdigest()
    version: int | None = connection.scalar(_FILES.where(models.c.digest == digest))
    return version


def add_file(connection: Connection, file: bytes, model: TrainedModel) -> int:
    """The file's version, which is new unless the store has had this very file."""
    if version := version_of(connection, file):
        set_file(connection, version, file)  # it may have been retired
        return version
    # It may have been trained on an export, so no decision so far can be a fair test of it.
    return add_model(connection, file, model, seen_through=head(connection).decisions)


def is_current(connection: Connection, file: bytes) -> bool:
    """Whether it is the file last started with or promoted. A restart with it leaves later switches standing."""
    arrivals = select(activations.c.version).where(
        activations.c.cause != "rollback", activations.c.version.in_(_FILES)
    )
    last = connection.scalar(arrivals.order_by(activations.c.seq.desc()).limit(1))
    version = version_of(connection, file)
    return last is not None and version in (last, last_activation(connection, "file").version)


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
        if version == head(connection).version:
            raise Conflict(f"Version {version} is active already.")
        activate(connection, version, "rollback")
    return version
