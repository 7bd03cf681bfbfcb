"""The ways in which a person brings a model into a store, or puts one into service."""

from msgspec import json

from shelflife.data.frames import text_of
from shelflife.errors import InputError, listing
from shelflife.model.trained import TrainedModel
from shelflife.service.errors import Conflict
from shelflife.service.messages import MOST_ROWS
from shelflife.service.registry import Registry, Served
from shelflife.service.store import log, shadows, versions
from shelflife.service.store.database import Database


def recognise(registry: Registry, file: bytes, model: TrainedModel) -> None:
    """For `predict`, which never changes what is live. Only an empty store takes the file."""
    with registry.database.reading() as connection:
        if versions.head(connection).version and versions.version_of(connection, file):
            return
    with registry.database.writing() as connection:
        if not versions.head(connection).version:
            versions.activate(connection, versions.add_file(connection, file, model), "file")
        elif not versions.version_of(connection, file):
            raise InputError(
                f"{registry.database.name} serves another model, and predict never changes that. "
                "To score with this one and store nothing, give --keep in place of --id and --store. "
                "To try it on the store's rows, run `shelflife shadow`; to make it live, `shelflife promote`."
            )


def start_with(registry: Registry, file: bytes, model: TrainedModel) -> None:
    """For `serve`."""
    with registry.database.reading() as connection:
        if versions.is_current(connection, file):
            return
    _check_fit(registry, model)
    with registry.database.writing() as connection:
        if not versions.is_current(connection, file):  # another instance may have started with it
            versions.activate(connection, versions.add_file(connection, file, model), "file")


def put_in_shadow(registry: Registry, file: bytes, model: TrainedModel) -> int:
    active = registry.active()
    _check_fit(registry, model)
    if more := [name for name in map(text_of, model.recipe.classes.tolist()) if name not in active.classes]:
        raise InputError(
            f"The active model has no class {listing(more)}, so the two could not be compared. "
            "To make this one live without a trial, run `shelflife promote`."
        )
    if unknown := [name for name in model.needed.names if name not in active.fields]:
        raise InputError(
            f"The active model refuses rows with {listing(unknown)}, so this one would never see that. "
            "Promote a model that was trained on the same table with --ignore for it, then try again."
        )
    with registry.database.writing() as connection:
        head, version = versions.head(connection), versions.add_file(connection, file, model)
        if version == head.version:
            raise Conflict(f"This file is version {version}, which is active.")
        if not any(row.version == version for row in shadows.waiting(connection)):
            shadows.begin(connection, version, "request", head.decisions)
    return version


def promote_file(registry: Registry, file: bytes, model: TrainedModel) -> int:
    _check_fit(registry, model)
    with registry.database.writing() as connection:
        if (version := versions.add_file(connection, file, model)) != versions.head(connection).version:
            versions.activate(connection, version, "promotion")
    return version


def promote(database: Database, version: int | None = None) -> int:
    """The version in shadow. Where two wait, it must be named."""
    with database.writing() as connection:
        waiting = [row.version for row in shadows.waiting(connection)]
        if not waiting:
            raise Conflict("No model is in shadow. Give a model file to promote.")
        if version not in waiting and (version is not None or len(waiting) > 1):
            raise Conflict(f"Name the version to promote. In shadow: {listing(waiting)}.")
        versions.activate(connection, chosen := version or waiting[0], "promotion")
    return int(chosen)


def _check_fit(registry: Registry, model: TrainedModel) -> None:
    """It must do the same job: decide among the same classes, on the rows that clients send."""
    with registry.database.reading() as connection:
        version, rows = versions.head(connection).version, log.latest_decisions(connection, MOST_ROWS)
    if not version:
        return
    active, offered, name = registry.get(version), Served(0, 0, 0, model, model), registry.database.name
    way_out = "For another job, choose another --store."
    if absent := sorted(active.classes.keys() - offered.classes.keys()):
        raise InputError(
            f"{name} serves a model with other classes: this one has no {listing(absent)}. {way_out}"
        )
    sent = {column for row in rows for column in json.decode(row.features)} & active.fields.keys()
    if absent := sorted({*sent, *active.recipe.schema.names} - offered.fields.keys()):
        raise InputError(
            f"{name} serves a model with other columns: this one has no {listing(absent)}. "
            f"Train it on a table that has them, if only to --ignore them. {way_out}"
        )
