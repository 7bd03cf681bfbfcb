"""A trained model: the one path from rows to decisions, for Python, the command line and HTTP alike."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.progress import Progress
from shelflife.backtest.engine import Backtest
from shelflife.backtest.evidence import Evidence
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import Policy
from shelflife.backtest.recent_change import best_search
from shelflife.data.frames import check_length, has_names
from shelflife.data.schema import Features, Records, Schema
from shelflife.errors import InputError, listing
from shelflife.evaluation.amounts import checked_amounts, filled
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.estimate import CostEstimate, TrackRecord
from shelflife.evaluation.expectation import Expectation
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import pooled, reweighted
from shelflife.learners.base import Inputs, Model
from shelflife.learners.fuzzy.constraints import unread_columns
from shelflife.questions.answers import Unanswered
from shelflife.questions.forecast import Forecast, make_forecast, track_record_of
from shelflife.questions.leak_cost import price_leaks
from shelflife.questions.shelf_life import ShelfLife, assess_shelf_life
from shelflife.study.recipe import Recipe
from shelflife.study.study import DataSummary, Study

if TYPE_CHECKING:
    from shelflife.learners.fuzzy.rule_base import RuleBase


@dataclass(frozen=True, eq=False)
class Decisions:
    """`codes` index the classes, as do the columns of `probabilities`. `amounts` are those that were assumed."""

    codes: Ints
    probabilities: Floats
    amounts: Floats | None


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedModel:
    recipe: Recipe
    members: tuple[Model, ...]  # one for each member of the policy
    class_weights: Floats  # undo the thinning of the training rows
    policy: Policy
    forecast: Forecast | Unanswered  # unanswered only after rules were edited by hand
    shelf_life: ShelfLife | Unanswered
    data: DataSummary
    track_record: TrackRecord | None = None  # None for edited rules, and in files of format 1
    evidence: Evidence | None = None  # likewise, and where the history was too short to test on

    @classmethod
    def train(cls, study: Study, n_jobs: int | None, progress: Progress | None = None) -> Self:
        backtest = Backtest(study, n_jobs, progress)
        kfolds = KFolds.of(backtest)
        backtest.foresee(kfolds.shuffled(0))
        search = best_search(backtest)
        price_leaks(backtest)
        return cls(
            recipe=study.recipe,
            forecast=make_forecast(search, kfolds),
            shelf_life=assess_shelf_life(ForwardTests(backtest)),
            members=tuple(search.train()),
            class_weights=study.class_weights,
            policy=search.policy,
            data=study.summary(),
            evidence=Evidence.of(search),
            track_record=track_record_of(search, kfolds),
        )

    @cached_property
    def costs(self) -> Costs:
        """Those that it decides by: the user's, or the ones that a limit's threshold implies."""
        limit, threshold = self.recipe.limit, self.policy.threshold
        return (
            limit.costs_at(threshold, len(self.recipe.classes))
            if limit and threshold is not None
            else self.recipe.costs
        )

    @property
    def rules(self) -> "RuleBase | None":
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
            zip((member.weight for member in self.policy.members), each, strict=True), self.policy.pooling
        )
        if not np.isfinite(mean).all():
            raise InputError("The model cannot score a row: look for a number far out of range.")
        return self.policy.recalibration(mean)

    def probabilities_by_member(self, inputs: Inputs) -> list[Floats]:
        each = [member.probabilities(inputs) for member in self.members]
        if self.data.rows_used < self.data.rows:
            return [reweighted(probabilities, self.class_weights) for probabilities in each]
        return each

    def decide(self, inputs: Inputs, amounts: Any = None, margin: float = 0.0) -> Decisions:
        """The decisions of least expected cost. See `Costs.decide` for the safety margin."""
        check_margin(margin)
        probabilities, amounts = self.probabilities(inputs), self.amounts(inputs, amounts)
        return Decisions(self.costs.decide(probabilities, amounts, margin), probabilities, amounts)

    def expectation(self, decisions: Decisions) -> Expectation:
        return Expectation.of(self.recipe.costs, decisions.probabilities, decisions.codes, decisions.amounts)

    def estimate(self, expected: Expectation | None) -> CostEstimate | Unanswered:
        if expected is None or not expected.rows.any():
            return Unanswered("There are no rows to estimate.")
        if self.track_record is None:
            return Unanswered(
                "This model has no record of how its estimates fare. Train it again to get one."
            )
        return self.track_record.estimate(expected, self.recipe.costs, self.recipe.limit, self.recipe.classes)

    def predictions(self, decisions: Decisions, labels: Ints, times: Array) -> Predictions:
        return Predictions(
            costs=self.recipe.costs,
            limit=self.recipe.limit,
            times=times,
            labels=labels,
            probabilities=decisions.probabilities,
            weights=np.ones(len(labels)),
            amounts=decisions.amounts,
            assumed_amounts=decisions.amounts,
            decided=decisions.codes,
        )

    def amounts(self, inputs: Inputs, given: Any = None) -> Floats | None:
        """Each row's factor on the cost of a miss: as given, else from its column, else the typical one."""
        recipe, name = self.recipe, str(self.recipe.roles.amount)
        if given is not None:
            if recipe.limit:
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
