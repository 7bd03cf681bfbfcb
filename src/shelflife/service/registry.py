"""The model versions of a store, ready to decide."""

import io
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from shelflife.cells.limits import MAX_CELL_BYTES
from shelflife.data.column import Column
from shelflife.data.frames import text_of
from shelflife.errors import InputError, suggestion
from shelflife.model.file import read_model
from shelflife.model.trained import TrainedModel
from shelflife.service.errors import Unavailable
from shelflife.service.store import versions
from shelflife.service.store.database import Database
from shelflife.study.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Served:
    """`original` came from a file, and `model` is it or was retrained from it.

    The original's recipe fixes what clients may send, so that no retraining makes a good request bad.
    """

    version: int
    family: int
    seen_through: int
    model: TrainedModel
    original: TrainedModel

    @property
    def recipe(self) -> Recipe:
        return self.original.recipe

    @cached_property
    def classes(self) -> dict[str, Any]:
        """Each class under the spelling that the store uses."""
        return {text_of(label): label for label in self.recipe.classes.tolist()}

    @cached_property
    def codes(self) -> dict[str, int]:
        return {spelling: code for code, spelling in enumerate(self.classes)}

    @cached_property
    def fields(self) -> dict[str, Column]:
        """The training table's columns. Those whose type nothing depends on are text."""
        recipe, roles = self.recipe, self.recipe.roles
        others = [*recipe.columns, *recipe.left_out, *roles.time, *roles.privileged, roles.group]
        fields = {name: Column(name, "category") for name in others if name and name != roles.label}
        if roles.amount:
            fields[roles.amount] = Column(roles.amount, "number")
        if recipe.time_column:
            fields[recipe.time_column.name] = recipe.time_column
        return {column.name: column for column in recipe.derived_from} | fields | recipe.schema.by_name

    def check(self, row: Mapping[str, Any]) -> None:
        """Refuse what may not be stored. The numbers that the model reads are checked as it reads them."""
        if not row.keys() <= self.fields.keys():
            name = next(name for name in row if name not in self.fields)
            raise InputError(f"The model has no column {name!r:.60}. {suggestion(name[:60], self.fields)}")
        for column in self._unchecked:
            if column.kind != "category":
                column.number(row.get(column.name))
            elif isinstance(cell := row.get(column.name), list | dict):
                raise InputError(f"Column {column.name!r} must be text or missing, got {cell!r:.60}.")
            elif isinstance(cell, str) and len(cell.encode()) > MAX_CELL_BYTES:
                raise InputError(
                    f"Column {column.name!r} is longer than the limit of {MAX_CELL_BYTES:,} bytes."
                )

    @cached_property
    def _unchecked(self) -> list[Column]:
        read = self.model.recipe.schema.by_name
        return [
            column for column in self.fields.values() if column.kind == "category" or column.name not in read
        ]


class Registry:
    """Loads versions from a store, and keeps the last one loaded."""

    def __init__(self, database: Database, trusted: Collection[str] = ()) -> None:
        self.database, self.trusted = database, tuple(trusted)
        self._last: Served | None = None
        self._lock = threading.Lock()
        self.shadow = lru_cache(maxsize=2)(self._shadow)

    def active(self) -> Served:
        with self.database.reading() as connection:
            version = versions.head(connection).version
        if version is None:
            raise InputError(
                f"{self.database.name} holds no model yet. Run `shelflife serve` or `predict` on it first."
            )
        return self.get(version)

    def get(self, version: int) -> Served:
        with self._lock:
            if self._last is None or self._last.version != version:
                self._last = self._load(version)
            return self._last

    def model_of(self, version: int) -> TrainedModel | None:
        """Any version, without putting the last one aside. None if it is retired."""
        if (last := self._last) and last.version == version:
            return last.model
        with self.database.reading() as connection:
            file = versions.model_row(connection, version).file
        return read_model(io.BytesIO(file), self.trusted) if file else None

    def _shadow(self, version: int) -> TrainedModel:
        return self._load(version).model

    def _load(self, version: int) -> Served:
        with self.database.reading() as connection:
            row = versions.model_row(connection, version)
        try:
            model = read_model(io.BytesIO(row.file), self.trusted)
        except InputError as error:
            raise Unavailable(f"Version {version} in the store cannot be loaded. {error}") from error
        original = model
        if row.family != version:
            is_relative = self._last and self._last.family == row.family
            original = (self._last if self._last and is_relative else self._load(row.family)).original
        return Served(version, row.family, row.seen_through, model, original)
