"""The table of predictions. A backtest makes one, and so does the service's store; every figure comes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.recalibration import reweighted
from shelflife.evaluation.roc import Roc, least_cost_point, roc_curve

_SURE = 1e-7  # how near to 0 or 1 a probability is believed


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    """Rows in time order. `labels` and `decided` index the classes, as do the columns of `probabilities`."""

    costs: Costs
    times: Array
    labels: Ints
    probabilities: Floats
    weights: Floats  # how many of the user's rows each one stands for
    amounts: Floats | None = None  # as they turned out
    assumed_amounts: Floats | None = None  # as they were known when deciding
    decided: Ints | None = None  # by default, the decisions of least expected cost

    @classmethod
    def of_decisions(
        cls, costs: Costs, times: Array, labels: Ints, decided: Ints, amounts: Floats | None
    ) -> Self:
        """From a log that has no probabilities."""
        certain, weights = np.eye(len(costs.matrix), dtype=np.float32)[decided], np.ones(len(labels))
        return cls(
            costs=costs,
            times=times,
            labels=labels,
            probabilities=certain,
            weights=weights,
            amounts=amounts,
            decided=decided,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return parts[0]._with_each(lambda name: np.concatenate([getattr(part, name) for part in parts]))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Self:
        return self._with_each(lambda name: getattr(self, name)[rows])

    @cached_property
    def losses(self) -> Floats:
        """What each row's decision cost."""
        decided = self.decided
        if decided is None:
            decided = self.costs.decide(self.probabilities, self.assumed_amounts)
        return self.costs.incurred(self.labels, decided, self.amounts)

    @property
    def loss(self) -> float:
        return self.mean(self.losses)

    @property
    def residuals(self) -> Floats:
        """Errors whose squares add up to the cost-weighted Brier score.

        Tilting the probabilities by the stakes puts the decision boundary at one half, where the score is most
        sensitive. The score is proper, and far less noisy than a count of errors.
        """
        own, stakes = (np.arange(len(self)), self.labels), self.costs.stakes(len(self), self.assumed_amounts)
        residuals = reweighted(self.probabilities, stakes)
        residuals[own] -= 1
        return np.asarray(residuals * np.sqrt(stakes[own])[:, None])

    @cached_property
    def scores(self) -> Floats:
        """Each row's cost-weighted Brier score."""
        residuals = self.residuals
        return np.asarray(np.einsum("ij,ij->i", residuals, residuals))

    @property
    def class_shares(self) -> Floats:
        return np.asarray(np.bincount(self.labels, self.weights, len(self.costs.matrix)) / self.weights.sum())

    def mean(self, values: Floats) -> float:
        """The mean for the user's table of a figure known for each of these rows."""
        return float(np.average(values, weights=self.weights))

    def block_means(self, values: Floats, blocks: int | Sequence[int]) -> Floats:
        """The mean in each of so many equal runs of rows, or between each two of these bounds."""
        if isinstance(blocks, int):
            blocks = np.linspace(0, len(self), min(blocks, len(self)) + 1).astype(int).tolist()
        return np.array([np.average(values[a:b], weights=self.weights[a:b]) for a, b in pairwise(blocks)])

    def loss_variance(self, one_error: float = 0.0) -> float:
        """n times the variance of the mean loss over n rows. `one_error` more keeps none seen from being certainty."""
        spread = np.sum((self.weights * (self.losses - self.loss)) ** 2) + one_error**2
        return float(spread / self.weights.mean() ** 2 / len(self))

    def deciding(self, decision: int) -> Self:
        """The same rows, all given one class."""
        return replace(self, decided=np.full(len(self), decision))

    def best_constant(self) -> int:
        """The class that is cheapest to give to every row."""
        return int((self.weights @ self.costs.of_each_decision(self.labels, self.amounts)).argmin())

    def at_best_threshold(self, folds: Ints | None = None) -> Self:
        """Two classes decided at the threshold of least cost. With `folds`, each gets the best one for the others."""
        if len(self.costs.matrix) > 2:
            return self
        thresholds = np.full(len(self), self._best_threshold(slice(None)) if folds is None else np.nan)
        for fold in () if folds is None else np.unique(folds):
            thresholds[folds == fold] = self._best_threshold(folds != fold)
        positive = self.costs.positive
        return replace(self, decided=np.where(self._urgency >= thresholds, positive, 1 - positive))

    def roc(self) -> Roc | None:
        if len(self.costs.matrix) > 2:
            return None
        return roc_curve(self._urgency, self.labels == self.costs.positive, self._best_threshold(slice(None)))

    @cached_property
    def _urgency(self) -> Floats:
        """For two classes: the log of what passing a row risks over what flagging it risks."""
        risks = np.log(np.maximum(self.probabilities, _SURE / self.weights.max()))
        risks += np.log(np.maximum(self.costs.stakes(len(self), self.assumed_amounts), 1e-100))
        return np.asarray(risks[:, self.costs.positive] - risks[:, 1 - self.costs.positive])

    def _best_threshold(self, rows: Any) -> float:
        amounts, positive = None if self.amounts is None else self.amounts[rows], self.costs.positive
        costs = self.costs.of_each_decision(self.labels[rows], amounts) * self.weights[rows][:, None]
        return least_cost_point(self._urgency[rows], costs[:, positive], costs[:, 1 - positive]).threshold

    def _with_each(self, column: Any) -> Self:
        names = (field.name for field in fields(self) if isinstance(getattr(self, field.name), np.ndarray))
        return replace(self, **{name: column(name) for name in names})
