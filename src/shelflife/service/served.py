"""A stored model version, ready to decide."""

import io
import math
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from shelflife.adaptive import AdaptiveClassifier
from shelflife.data.frames import text_of
from shelflife.data.schema import Column
from shelflife.data.spans import Span
from shelflife.errors import InputError, suggestion
from shelflife.saving import load_adaptive
from shelflife.service.errors import Unavailable
from shelflife.service.store import versions
from shelflife.service.store.database import Database


@dataclass(frozen=True, eq=False)
class Served:
    """`original` came from a file, and `model` is it or was retrained from it.

    What clients may send is fixed by the original, so that no retraining makes a good request bad.
    """

    version: int
    family: int
    seen_through: int
    model: AdaptiveClassifier
    original: AdaptiveClassifier

    @cached_property
    def classes(self) -> dict[str, Any]:
        """Each class under the spelling that the store uses."""
        return {text_of(label): label for label in self.model.classes_.tolist()}

    @cached_property
    def codes(self) -> dict[str, int]:
        return {spelling: code for code, spelling in enumerate(self.classes)}

    @cached_property
    def time_column(self) -> Column | None:
        """The field in which a row may state its own time."""
        names, data = self.original.columns_.time, self.original.data_
        is_dated = isinstance(data.end, datetime)
        if not names or not (is_dated or data.span.unit == "units"):
            return None
        return Column(names[0], "date" if is_dated else "number")

    @cached_property
    def fields(self) -> dict[str, Column | None]:
        """The training table's columns. None marks one that is stored, but whose type nothing depends on."""
        data, roles = self.original.data_, self.original.columns_
        others = [*data.columns, *data.left_out, *roles.time, *roles.privileged, roles.group]
        fields: dict[str, Column | None] = {name: None for name in others if name and name != roles.label}
        if self.time_column:
            fields[self.time_column.name] = self.time_column
        return fields | self.original.decider_.schema.by_name

    def encode(self, row: Mapping[str, Any]) -> list[float]:
        """Check a client's row, and encode the fields that this version reads."""
        schema = self.model.decider_.schema
        if row.keys() <= schema.by_name.keys():
            return schema.encode_row(row)
        for name in (name for name in row if name not in schema.by_name):
            if name not in self.fields:
                raise InputError(
                    f"The model has no column {name!r:.60}. {suggestion(name[:60], self.fields)}"
                )
            (self.fields[name] or Column(name, "category")).encode_value(row[name])
        return schema.encode_row({name: row.get(name) for name in schema.names})

    def unseen(self, row: Mapping[str, Any], encoded: list[float]) -> list[str]:
        return [
            name for at, name in self._categories if math.isnan(encoded[at]) and row.get(name) is not None
        ]

    @cached_property
    def _categories(self) -> list[tuple[int, str]]:
        return [
            (at, c.name) for at, c in enumerate(self.model.decider_.schema.columns) if c.kind == "category"
        ]


def in_rows(span: Span, model: AdaptiveClassifier) -> Span:
    """A span as the number of rows that it held, on average, in a model's training table."""
    if span.unit == "rows":
        return span
    return Span(math.ceil(span.length * model.data_.rows / (model.data_.span.length or 1)), "rows")


def model_from_bytes(file: bytes, trusted: Collection[str]) -> AdaptiveClassifier:
    model = load_adaptive(io.BytesIO(file), trusted)
    decider = model.decider_
    # Load compiled code now, rather than under the first request. A user's pipeline may refuse an empty row.
    with suppress(Exception):
        decider.decide(decider.inputs_of_rows([{}], [decider.schema.encode_row({})]))
    return model


class Shelf:
    """Loads versions from a store, and keeps the last one loaded."""

    def __init__(self, database: Database, trusted: Collection[str] = ()) -> None:
        self.database, self.trusted = database, tuple(trusted)
        self._last: Served | None = None
        self._lock = threading.Lock()

    def active(self) -> Served:
        with self.database.reading() as connection:
            version = versions.head(connection).version
        if version is None:
            raise InputError(f"{self.database.name} holds no model yet. Start `shelflife serve` on it first.")
        return self.get(version)

    def get(self, version: int) -> Served:
        with self._lock:
            if self._last is None or self._last.version != version:
                self._last = self._load(version)
            return self._last

    def _load(self, version: int) -> Served:
        with self.database.reading() as connection:
            row = versions.model_row(connection, version)
        try:
            model = original = model_from_bytes(row.file, self.trusted)
        except InputError as error:
            raise Unavailable(f"Version {version} in the store cannot be loaded. {error}") from error
        if row.family != version:
            relative = (
                self._last if self._last and self._last.family == row.family else self._load(row.family)
            )
            original = relative.original
        return Served(version, row.family, row.seen_through, model, original)
