"""A trained model: the one path from rows to decisions, for Python, the command line and HTTP alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.backtest.policy import Policy
from shelflife.backtest.record import ForwardRecord
from shelflife.data.frames import check_length, has_names
from shelflife.data.schema import Features, Records, Schema
from shelflife.errors import InputError, listing
from shelflife.evaluation.amounts import checked_amounts, filled
from shelflife.evaluation.estimate import CostEstimate, TrackRecord
from shelflife.evaluation.expectation import Expectation
from shelflife.evaluation.limits import Threshold, draw_lots
from shelflife.evaluation.moving_threshold import MovingThreshold
from shelflife.evaluation.objective import Objective
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import pooled, reweighted
from shelflife.learners.base import Inputs, Model
from shelflife.learners.fuzzy.constraints import unread_columns
from shelflife.questions.answers import UNTESTABLE, Unanswered
from shelflife.questions.forecast import Forecast
from shelflife.questions.shelf_life import ShelfLife
from shelflife.study.recipe import Recipe
from shelflife.study.summary import DataSummary

if TYPE_CHECKING:
    from shelflife.learners.fuzzy.rule_base import RuleBase


@dataclass(frozen=True, eq=False)
class Decisions:
    """`codes` index the classes, as do the columns of `probabilities`. `amounts` are those that were assumed."""

    codes: Ints
    probabilities: Floats
    amounts: Floats | None
    threshold: Threshold | None = None


@dataclass(frozen=True, eq=False)
class Component:
    """A fitted model with its weight in the blend, and its place in the record's lineup."""

    model: Model
    weight: float
    candidate: int


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedModel:
    recipe: Recipe
    blend: tuple[Component, ...]
    class_weights: Floats  # undo the thinning or undersampling of the training rows
    policy: Policy
    forecast: Forecast | Unanswered  # unanswered for edited rules, and for one-sided labels
    shelf_life: ShelfLife | Unanswered
    data: DataSummary
    track_record: TrackRecord | None = None  # None for edited rules, and in files of format 1
    record: ForwardRecord | None = None  # likewise, and where there was too little to test on

    @property
    def members(self) -> list[Model]:
        return [component.model for component in self.blend]

    @cached_property
    def objective(self) -> Objective:
        policy = self.policy
        threshold = None if policy.threshold is None else Threshold(policy.threshold, policy.tie_share)
        return replace(self.recipe.objective, threshold=threshold)

    @property
    def rules(self) -> RuleBase | None:
        """The rules, if this is a fuzzy model."""
        member: Any = self.members[0]
        return member.classifier.base if member.kind == "fuzzy" else None

    @cached_property
    def needed(self) -> Schema:
        """The features that a new row must have: all but the banned ones."""
        schema = self.recipe.schema
        unread = unread_columns(self.rules) - {self.recipe.roles.amount} if self.rules else set()
        kept = tuple(column for column in schema.columns if column.name not in unread)
        return (
            replace(schema, columns=kept) if schema.named and 0 < len(kept) < len(schema.columns) else schema
        )

    @property
    def is_explainable(self) -> bool:
        return self.recipe.form is None

    def check_explainable(self) -> None:
        if not self.is_explainable:
            raise InputError(
                f"This model is your own {type(self.recipe.settings.estimator).__name__}, which reads the table "
                "itself, so shelflife cannot explain it. Use its own library's tools, or a built-in model."
            )

    def inputs(self, table: Any, owner: str = "the model", days: Floats | None = None) -> Inputs:
        """Encode a frame, an array or `Records`. `days` are the rows' times, if the table does not state them."""
        schema, form, derived = self.recipe.schema, self.recipe.form, self.recipe.derived
        if self.needed is schema or not (has_names(table) or isinstance(table, Records)):
            features = schema.encode(table, owner)
        else:
            given = self.needed.encode(table, owner)
            features = Features(np.full((len(given), len(schema.names)), np.nan), schema, given.unseen)
            features.values[:, list(map(schema.names.index, self.needed.names))] = given.values
        if derived:
            features = derived.applied(
                features, derived.days_of(table) if days is None else days, self.recipe.learnt_schema
            )
        return Inputs(features, form and form.restore(schema.select(table), schema))

    def timeless_note(self, count: int, rows: int) -> str:
        """What to say of so many rows that state no time."""
        assert self.recipe.derived
        time, derived = (
            [own.name for own in part] for part in (self.recipe.derived.time, self.recipe.derived.columns)
        )
        return (
            f"{count:,} of {rows:,} rows have no time in {listing(time)}, so {listing(derived)} "
            f"count{'s' * (len(derived) == 1)} as missing there. Give each row its time."
        )

    def probabilities(self, inputs: Inputs) -> Floats:
        if not len(inputs):
            return np.empty((0, len(self.recipe.classes)))
        each = self.probabilities_by_member(inputs)
        mean = pooled(
            zip((component.weight for component in self.blend), each, strict=True), self.policy.pooling
        )
        if not np.isfinite(mean).all():
            raise InputError("The model cannot score a row: look for a number far out of range.")
        return self.policy.recalibration(mean)

    def probabilities_by_member(self, inputs: Inputs) -> list[Floats]:
        each = [member.probabilities(inputs) for member in self.members]
        if (self.class_weights != 1).any():
            return [reweighted(probabilities, self.class_weights) for probabilities in each]
        return each

    def decide(
        self,
        inputs: Inputs,
        amounts: Any = None,
        margin: float = 0.0,
        ids: Sequence[str] | int = 0,
        moving: MovingThreshold | None = None,
    ) -> Decisions:
        """See `Costs.decide` for the safety margin. Rows with no `ids` give the place of their first instead."""
        check_margin(margin)
        probabilities = self.probabilities(inputs)
        amounts = self.amounts(inputs, amounts)
        objective = self.objective
        if moving:
            objective = replace(objective, threshold=moving.threshold(probabilities))
        threshold = objective.threshold
        lots = draw_lots(inputs.features.values, ids) if threshold and threshold.parts_a_tie else None
        return Decisions(
            objective.decide(probabilities, amounts, margin, lots), probabilities, amounts, threshold
        )

    def expectation(self, decisions: Decisions) -> Expectation:
        return Expectation.of(self.recipe.costs, decisions.probabilities, decisions.codes, decisions.amounts)

    def estimate(self, expected: Expectation | None) -> CostEstimate | Unanswered:
        if expected is None or not expected.rows.any():
            return Unanswered("There are no rows to estimate.")
        if self.data.one_sided:
            return UNTESTABLE
        if self.track_record is None:
            return Unanswered(
                "This model has no record of how its estimates fare. Train it again to get one."
            )
        return self.track_record.estimate(expected, self.objective, self.recipe.classes)

    def predictions(
        self, decisions: Decisions, labels: Ints, times: Array, weights: Floats | None = None
    ) -> Predictions:
        return self.objective.predictions(
            times, labels, decisions.probabilities, weights, decisions.amounts, decisions.codes
        )

    def amounts(self, inputs: Inputs, given: Any = None) -> Floats | None:
        """Each row's factor on the cost of a miss: as given, else from its column, else the typical one."""
        recipe, name = self.recipe, str(self.recipe.roles.amount)
        if given is not None:
            if recipe.limits:
                raise InputError(
                    "This model decides by a limit, which takes the place of amounts. Leave them out."
                )
            check_length(len(inputs), len(given), "amounts")
            return filled(checked_amounts(given, "amounts"), recipe.typical_amount or 1.0)
        if recipe.typical_amount is None:
            return None
        if recipe.roles.amount not in recipe.schema.by_name:
            return np.full(len(inputs), recipe.typical_amount)
        own = inputs.features.values[:, recipe.schema.names.index(name)]
        if (column := recipe.schema.by_name[name]).kind == "category":  # encoded by its place, not its value
            values = np.append(checked_amounts(list(column.categories), name), np.nan)
            own = values[np.nan_to_num(own, nan=-1).astype(np.int64)]
        return filled(checked_amounts(own, name), recipe.typical_amount)


def check_margin(margin: float) -> None:
    if not 0 <= margin < 1:
        raise InputError(f"The safety margin must be at least 0 and less than 1, got {margin}.")
