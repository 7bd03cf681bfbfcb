"""Decide a file by a store's active version, and store each decision as a server would."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import msgspec
import numpy as np
import polars as pl

from shelflife._support.arrays import Mask
from shelflife.cells.names import Names
from shelflife.cells.options import ReadOptions
from shelflife.data.frames import text_of
from shelflife.errors import InputError
from shelflife.files.reader import stream_table
from shelflife.files.streaming import AS_SPELT
from shelflife.learners.base import Inputs
from shelflife.model.batch import BatchPrediction, Wanted
from shelflife.model.random_checks import RandomChecks
from shelflife.model.trained import Decisions
from shelflife.service.deciding import Decider
from shelflife.service.errors import Unavailable
from shelflife.service.flag_share import file_sample
from shelflife.service.messages import MOST_ID_CHARACTERS, MOST_ROWS, Case, Decision, Id
from shelflife.service.reasons import explained
from shelflife.service.registry import Registry
from shelflife.service.store import shadows
from shelflife.service.stored_rows import table_columns


class LoggedPrediction(BatchPrediction):
    """A row whose id is stored already gets the stored decision, so a job that failed can simply run again."""

    def __init__(self, registry: Registry, id_column: str, wanted: Wanted) -> None:
        self._decider, self._id_column = Decider(registry, wanted.margin, wanted.checks), id_column
        self._served = self._decider.served
        self.version = self._served.version
        self._replies: list[Decision] = []  # to the batch at hand
        self._sample: list[pl.DataFrame] = []
        with registry.database.reading() as connection:
            waiting = [registry.shadow(row.version) for row in shadows.waiting(connection)]
        wanted_later = [
            own for model in waiting for own in (*model.needed.columns, *model.recipe.derived_from)
        ]
        self._stored = {own.name: own for own in (*wanted_later, *table_columns(self._served))}
        super().__init__(self._served.model, replace(wanted, keep=[id_column, *wanted.keep]))

    def batches(self, files: list[str], options: ReadOptions) -> Iterator[pl.DataFrame]:
        """With the time, the amount and the group too, where the files have them: retraining needs those."""
        recipe = self._served.recipe
        time = (recipe.time_column,) if recipe.time_column else recipe.derived_from
        if Names(recipe.schema.names).matches(self._id_column):
            raise InputError(
                f"--id must name a column that is no feature, and {self._id_column!r} is one. "
                "Train with --ignore for it."
            )
        taken = {*recipe.schema.names, *recipe.roles.privileged, *(own.name for own in time)}
        others = [own for own in self._stored.values() if own.name not in taken]
        if not recipe.schema.named:
            time, others = (), []
        read = partial(
            stream_table, files, options, self._served.original.needed, self.wanted.keep, time, others
        )
        self._sample = file_sample(self._served, read())
        return read()

    def decide(self, batch: pl.DataFrame, inputs: Inputs) -> Decisions:
        spelt = {name.removeprefix(AS_SPELT): name for name in batch.columns}
        ids = batch[list(spelt.values())[Names(list(spelt)).position(self._id_column)]].to_list()
        self._check(ids)
        cells = [
            own.dt.to_string("iso:strict") if own.dtype.is_temporal() else own
            for own in batch
            if own.name in self._stored
        ]
        rows = pl.DataFrame(cells).to_dicts()
        replies, codes = (
            self._decider.decide_all(list(map(Case, rows, ids, strict=True)), self._sample),
            self._served.codes,
        )
        self._replies = replies
        probabilities = np.array([[own.probabilities.get(name, 0.0) for name in codes] for own in replies])
        decided = {label: code for code, label in enumerate(self._served.classes.values())}
        return Decisions(
            np.array([decided[own.label] for own in replies], dtype=np.int64),
            probabilities.reshape(len(ids), len(codes)),
            self.model.amounts(inputs),
        )

    def checked(self, decisions: Decisions, checks: RandomChecks) -> Mask:
        return np.array([own.check for own in self._replies], dtype=bool)

    def reasons(self, inputs: Inputs, decisions: Decisions) -> list[list[str | None]]:
        """Each by the version that made the decision: in an earlier run, or after an update during this one."""
        columns = super().reasons(inputs, decisions)
        columns += [[None] * len(inputs) for _ in range(self.wanted.reasons - len(columns))]
        for version in {own.model for own in self._replies} - {self.version}:
            rows = [at for at, own in enumerate(self._replies) if own.model == version]
            found = self._reasons_by(version, [self._replies[at].id for at in rows])
            for at, texts in zip(rows, found, strict=True):
                for column, text in zip_longest(columns, texts):
                    column[at] = text
        return columns

    def _reasons_by(self, version: int, ids: list[str]) -> list[list[str]]:
        registry = self._decider.registry
        try:
            has_rules = (registry.model_of(version) or self.model).rules
            return [
                [own.text if has_rules else f"{own.text} (for {text_of(own.label)})" for own in reasons]
                for start in range(0, len(ids), MOST_ROWS)
                for reasons in explained(registry, ids[start : start + MOST_ROWS], self.wanted.reasons)
            ]
        except Unavailable:
            raise
        except InputError:  # a user's own estimator has no reasons to give
            return [[]] * len(ids)

    def _check(self, ids: list[str | None]) -> None:
        try:
            msgspec.convert(ids, list[Id])
        except msgspec.ValidationError as error:
            row = self.rows + int(str(error).rpartition("$[")[2].rstrip("]`")) + 1
            raise InputError(
                f"Data row {row:,} has no usable {self._id_column!r}. An id is text of 1 to {MOST_ID_CHARACTERS} "
                "characters on one line."
            ) from None
