"""What a model is for: the least cost, or a limit. The objective decides, prices, and sets its operating point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, ClassVar, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.errors import InputError, argument
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.figures import Figures
from shelflife.evaluation.limits import Limit, Threshold
from shelflife.evaluation.operating_point import Evidence, OperatingPoint, fit_recalibration
from shelflife.evaluation.outlook import loss_interval
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import least_cost_threshold
from shelflife.evaluation.safe_threshold import safe_threshold

_SURE = 1e-7  # how near to 0 or 1 a probability is believed


class LossKind(StrEnum):
    COST = auto()
    ERROR_RATE = auto()
    FALSE_ALARMS = auto()
    MISSED = auto()


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    costs: Costs  # they also weigh the classes wherever probabilities are compared
    limits: tuple[Limit, ...] = ()  # the first sets the threshold
    typical_amount: float | None = None  # stands in for one that is not known; None if no cost has an amount
    amounts_known: bool = True  # when the decision is made
    threshold: Threshold | None = None  # on the watched class's probability, once one is set

    # Such a threshold lies in a tail of the scores, and does not move with them as a cost's does.
    has_fixed_threshold: ClassVar[bool]

    @staticmethod
    def of(costs: Costs, limits: tuple[Limit, ...], *amounts: Any) -> Objective:
        return (WithinLimit if limits else LeastCost)(costs, limits, *amounts)

    @staticmethod
    def parse(
        costs: Any,
        catch_at_least: Any,
        flag_at_most: Any,
        classes: Array,
        counts: Array,
        *,
        with_amounts: bool,
        unlabelled: int = 0,
    ) -> Objective:
        if not (limits := Limit.parse(catch_at_least, flag_at_most, classes)):
            return LeastCost(
                Costs.parse(costs, classes, counts, with_amounts=with_amounts, unlabelled=unlabelled)
            )
        if costs is not None or with_amounts:
            raise InputError(
                f"{argument(limits[0].kind)} takes the place of costs and amounts. Give one or the other."
            )
        return WithinLimit(Costs.balanced(limits[0].code, counts), limits)

    def predictions(
        self,
        times: Array,
        labels: Ints,
        probabilities: Floats,
        weights: Floats | None = None,
        amounts: Floats | None = None,
        decided: Ints | None = None,
    ) -> Predictions:
        return Predictions(
            objective=self,
            times=times,
            labels=labels,
            probabilities=probabilities,
            weights=np.ones(len(labels)) if weights is None else weights,
            amounts=amounts,
            assumed_amounts=amounts if self.amounts_known else np.full(len(labels), self.typical_amount),
            decided=decided,
        )

    @property
    def stakes(self) -> Floats:
        """What an error on each class costs at the typical amount."""
        amounts = None if self.typical_amount is None else np.array([self.typical_amount])
        return np.asarray(self.costs.stakes(1, amounts)[0])

    def as_of(self, class_counts: Floats, typical_amount: float | None) -> Self:
        """As it stands for someone who has seen just these labels."""
        return replace(self, typical_amount=typical_amount)

    @property
    @abstractmethod
    def loss_kind(self) -> LossKind: ...

    @abstractmethod
    def decide(
        self, probabilities: Floats, amounts: Floats | None, margin: float = 0.0, lots: Floats | None = None
    ) -> Ints:
        """See `Costs.decide` for the safety margin, and `Threshold.flags` for the lots."""

    def default_decisions(self, table: Predictions) -> Ints:
        return self.decide(table.probabilities, table.assumed_amounts)

    @abstractmethod
    def losses(self, table: Predictions) -> Floats:
        """Each row's part in the loss."""

    @abstractmethod
    def urgency(self, table: Predictions) -> Floats:
        """What a threshold is set on."""

    @abstractmethod
    def savings(self, probabilities: Floats, amounts: Floats | None) -> Floats:
        """What flagging each row is expected to save, which orders a queue."""

    @abstractmethod
    def best_threshold(self, table: Predictions, scores: Floats) -> Threshold:
        """In hindsight: the one of least cost, or the one that just meets the limit."""

    @abstractmethod
    def operating_point(self, evidence: Evidence) -> OperatingPoint: ...

    @abstractmethod
    def without_model(self, table: Predictions, constant: int | None = None) -> tuple[int | None, float]:
        """The class to give every row, unless flagging at random is the rival; and the loss."""

    @abstractmethod
    def loss_interval(self, figures: Figures, loss: float, step: float, worst: float) -> tuple[float, ...]:
        """The loss and the ends of its interval, which lie a `step` from its root unless the figures have them."""


class LeastCost(Objective):
    has_fixed_threshold = False

    @property
    def loss_kind(self) -> LossKind:
        is_plain = np.array_equal(self.costs.matrix, 1 - np.eye(len(self.costs.matrix)))
        return LossKind.ERROR_RATE if is_plain and self.typical_amount is None else LossKind.COST

    def decide(
        self, probabilities: Floats, amounts: Floats | None, margin: float = 0.0, lots: Floats | None = None
    ) -> Ints:
        return self.costs.decide(probabilities, amounts, margin)

    def losses(self, table: Predictions) -> Floats:
        return self.costs.incurred(table.labels, table.decisions, table.amounts)

    def urgency(self, table: Predictions) -> Floats:
        """The log of what passing a row risks over what flagging it risks."""
        risks = np.log(np.maximum(table.probabilities, _SURE * table.weights.min() / table.weights.max()))
        risks += np.log(np.maximum(self.costs.stakes(len(table), table.assumed_amounts), 1e-100))
        return np.asarray(risks[:, self.costs.positive] - risks[:, 1 - self.costs.positive])

    def savings(self, probabilities: Floats, amounts: Floats | None) -> Floats:
        expected, watched = self.costs.expected(probabilities, amounts), self.costs.watched
        return np.asarray(expected[:, ~watched].min(axis=1) - expected[:, watched].min(axis=1))

    def best_threshold(self, table: Predictions, scores: Floats) -> Threshold:
        costs = self.costs.of_each_decision(table.labels, table.amounts) * table.weights[:, None]
        positive = self.costs.positive
        return Threshold(least_cost_threshold(scores, costs[:, positive], costs[:, 1 - positive]))

    def operating_point(self, evidence: Evidence) -> OperatingPoint:
        return OperatingPoint(fit_recalibration(evidence, self.stakes))

    def without_model(self, table: Predictions, constant: int | None = None) -> tuple[int | None, float]:
        totals = table.weights @ self.costs.of_each_decision(table.labels, table.amounts)
        constant = int(totals.argmin()) if constant is None else constant
        return constant, float(totals[constant] / table.weights.sum())

    def loss_interval(self, figures: Figures, loss: float, step: float, worst: float) -> tuple[float, ...]:
        return loss, *loss_interval(loss, step, worst)


class WithinLimit(Objective):
    """Its loss is the limit's price: the false-alarm rate, or the share missed."""

    has_fixed_threshold = True

    @property
    def limit(self) -> Limit:
        return self.limits[0]

    @property
    def loss_kind(self) -> LossKind:
        return LossKind.FALSE_ALARMS if self.limit.is_catch else LossKind.MISSED

    def as_of(self, class_counts: Floats, typical_amount: float | None) -> Self:
        return replace(self, costs=Costs.balanced(self.limit.code, class_counts))

    def decide(
        self, probabilities: Floats, amounts: Floats | None, margin: float = 0.0, lots: Floats | None = None
    ) -> Ints:
        if (threshold := self.threshold) is None:  # nothing has been learnt of the scores yet
            return self.costs.decide(probabilities, None, margin)
        if margin and 0 < threshold.value < 1:
            lowered = threshold.value * (1 - margin)
            threshold = Threshold(lowered / (lowered + (1 - threshold.value) * (1 + margin)))
        return self.costs.flagging(threshold.flags(probabilities[:, self.limit.code], lots), probabilities)

    def default_decisions(self, table: Predictions) -> Ints:
        return table.at_best_threshold().decisions

    def losses(self, table: Predictions) -> Floats:
        return self.limit.prices(table.labels, table.decisions, table.weights)

    def urgency(self, table: Predictions) -> Floats:
        return table.probabilities[:, self.limit.code]

    def savings(self, probabilities: Floats, amounts: Floats | None) -> Floats:
        return np.zeros(len(probabilities))

    def best_threshold(self, table: Predictions, scores: Floats) -> Threshold:
        counted = self.limit.counted(table.labels)
        return self.limit.threshold(scores[counted], table.weights[counted])

    def operating_point(self, evidence: Evidence) -> OperatingPoint:
        return safe_threshold(self.limit, evidence)

    def without_model(self, table: Predictions, constant: int | None = None) -> tuple[int | None, float]:
        return None, self.limit.share if self.limit.is_catch else 1 - self.limit.share

    def loss_interval(self, figures: Figures, loss: float, step: float, worst: float) -> tuple[float, ...]:
        if self.limit.is_catch:
            return figures.false_alarms.value or 0.0, figures.false_alarms.low, figures.false_alarms.high
        return 1 - (figures.caught.value or 0.0), 1 - figures.caught.high, 1 - figures.caught.low
