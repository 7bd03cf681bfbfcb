"""The one path from rows to decisions, for Python, the command line and HTTP alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.forms import TableForm, frame_of_rows
from shelflife.data.frames import as_series, check_length
from shelflife.data.schema import Schema
from shelflife.errors import InputError
from shelflife.evaluation.amounts import checked_amounts
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.recalibration import Recalibration
from shelflife.learners.base import Inputs, Model, reweighted

if TYPE_CHECKING:
    from shelflife.learners.fuzzy import FuzzyRuleClassifier


@dataclass(frozen=True, eq=False)
class Decisions:
    """`codes` index the classes, as do the columns of `probabilities`."""

    codes: Ints
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class Decider:
    """A trained model with all that it needs to decide."""

    schema: Schema
    classes: Array
    costs: Costs
    models: tuple[Model, ...]
    mix: tuple[float, ...]
    class_weights: Floats  # undo the thinning of the training rows
    recalibration: Recalibration
    table_form: TableForm | None = None  # for a pipeline that reads the table itself
    amount_column: str | None = None
    typical_amount: float | None = None  # stands in for a missing amount; None if costs have no amounts

    @property
    def rules(self) -> "FuzzyRuleClassifier | None":
        """The rule classifier, if this is a fuzzy model."""
        return getattr(self.models[0], "classifier", None)

    def with_spellings(self, spellings: Mapping[str, str]) -> "Decider":
        """Remember how the training file spelled numbers and dates, for files that leave it open."""
        columns = tuple(
            replace(column, spelling=spellings.get(column.name)) for column in self.schema.columns
        )
        return replace(self, schema=replace(self.schema, columns=columns))

    def inputs(self, table: Any, owner: str = "the model") -> Inputs:
        """Encode a frame or an array."""
        features = self.schema.encode(table, owner)
        return Inputs(features, self.table_form and self.table_form.restore(table, self.schema))

    def inputs_of_rows(self, rows: Sequence[Mapping[str, Any]], encoded: Sequence[Sequence[float]]) -> Inputs:
        """The same for JSON rows, each already checked and encoded by `schema.encode_row`."""
        features = self.schema.stack(encoded)
        if self.table_form is None:
            return Inputs(features)
        frame = frame_of_rows(rows, features.values, self.schema)
        return Inputs(features, self.table_form.restore(frame, self.schema))

    def probabilities(self, inputs: Inputs) -> Floats:
        if not len(inputs):
            return np.empty((0, len(self.classes)))
        each = [model.probabilities(inputs) for model in self.models]
        if self._thinned:
            each = [reweighted(probabilities, self.class_weights) for probabilities in each]
        return self.recalibration(np.asarray(sum(share * p for share, p in zip(self.mix, each, strict=True))))

    def decide(self, inputs: Inputs, amounts: Any = None, margin: float = 0.0) -> Decisions:
        """The decisions of least expected cost. See `Costs.decide` for the safety margin."""
        check_margin(margin)
        probabilities = self.probabilities(inputs)
        return Decisions(
            self.costs.decide(probabilities, self.amounts(inputs, amounts), margin), probabilities
        )

    def amounts(self, inputs: Inputs, given: Any = None) -> Floats | None:
        """Each row's factor on the cost of a miss: as given, else from its column, else the typical one."""
        if given is not None:
            check_length(len(inputs), len(given), "amounts")
            return checked_amounts(as_series(given, "amounts"), self.typical_amount or 1.0)
        if self.amount_column in self.schema.by_name:
            values = inputs.features.values[:, self.schema.names.index(str(self.amount_column))]
            return checked_amounts(pl.Series(self.amount_column, values), self.typical_amount)
        return None if self.typical_amount is None else np.full(len(inputs), self.typical_amount)

    @cached_property
    def _thinned(self) -> bool:
        return bool(np.ptp(self.class_weights))


def check_margin(margin: float) -> None:
    if not 0 <= margin < 1:
        raise InputError(f"The safety margin must be at least 0 and less than 1, got {margin}.")
