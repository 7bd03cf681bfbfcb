"""The table of predictions. A backtest makes one, and so does the service's store; every figure comes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.recalibration import reweighted
from shelflife.evaluation.roc import Roc, least_cost_point, roc_curve

_SURE = 1e-7  # how near to 0 or 1 a probability is believed


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    """Rows in time order. `labels` and `decided` index the classes, as do the columns of `probabilities`."""

    costs: Costs
    limit: Limit | None = None  # if there is one, a loss is its price, and `costs` only weigh the scores
    times: Array
    labels: Ints
    probabilities: Floats
    weights: Floats  # how many of the user's rows each one stands for
    amounts: Floats | None = None  # as they turned out
    assumed_amounts: Floats | None = None  # as they were known when deciding
    decided: Ints | None = (
        None  # by default, the decisions of least expected cost, or those that just meet the limit
    )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return parts[0]._with_each(lambda name: np.concatenate([getattr(part, name) for part in parts]))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Self:
        return self._with_each(lambda name: getattr(self, name)[rows])

    @cached_property
    def decisions(self) -> Ints:
        if self.decided is not None:
            return self.decided
        if self.limit:
            return self.at_threshold(self.best_threshold()).decisions
        return self.costs.decide(self.probabilities, self.assumed_amounts)

    @cached_property
    def losses(self) -> Floats:
        """What each row's decision cost."""
        if self.limit:
            return self.limit.prices(self.labels, self.decisions, self.weights)
        return self.costs.incurred(self.labels, self.decisions, self.amounts)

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

    def root_loss_variance(self, one_error: float) -> float:
        """The same for the root of the mean loss, which hardly depends on how high the loss is."""
        least = one_error / self.weights.sum()
        return float(self.loss_variance(one_error) / (4 * (self.loss + least) + 1e-300))

    def deciding(self, decision: int) -> Self:
        """The same rows, all given one class."""
        return replace(self, decided=np.full(len(self), decision))

    def best_constant(self) -> int:
        """The class that is cheapest to give to every row."""
        return int((self.weights @ self.costs.of_each_decision(self.labels, self.amounts)).argmin())

    @property
    def has_threshold(self) -> bool:
        return len(self.costs.matrix) == 2 or self.limit is not None

    @cached_property
    def urgency(self) -> Floats:
        """What a threshold is set on: the log of what passing a row risks over what flagging it risks.

        Under a limit it is the probability of the class.
        """
        if self.limit:
            return self.probabilities[:, self.limit.code]
        risks = np.log(np.maximum(self.probabilities, _SURE * self.weights.min() / self.weights.max()))
        risks += np.log(np.maximum(self.costs.stakes(len(self), self.assumed_amounts), 1e-100))
        return np.asarray(risks[:, self.costs.positive] - risks[:, 1 - self.costs.positive])

    def at_threshold(self, threshold: Floats | float, scores: Floats | None = None) -> Self:
        """The watched class wherever the scores reach it, and elsewhere the likeliest other."""
        code = self.costs.positive
        others = np.where(np.arange(len(self.costs.matrix)) == code, -np.inf, self.probabilities).argmax(
            axis=1
        )
        return replace(
            self, decided=np.where((self.urgency if scores is None else scores) >= threshold, code, others)
        )

    def best_threshold(self, rows: Any = slice(None), scores: Floats | None = None) -> float:
        """For these rows: the one of least cost, or the one that just meets the limit."""
        own, labels, weights = (
            (self.urgency if scores is None else scores)[rows],
            self.labels[rows],
            self.weights[rows],
        )
        if self.limit:
            counted = self.limit.counted(labels)
            return self.limit.threshold(own[counted], weights[counted])
        amounts, positive = None if self.amounts is None else self.amounts[rows], self.costs.positive
        costs = self.costs.of_each_decision(labels, amounts) * weights[:, None]
        return least_cost_point(own, costs[:, positive], costs[:, 1 - positive]).threshold

    def at_best_threshold(self, folds: Ints | None = None, scores: Floats | None = None) -> Self:
        """With `folds`, each gets the best threshold for the others, as a promise needs."""
        if not self.has_threshold:
            return self
        thresholds = np.full(len(self), self.best_threshold(scores=scores) if folds is None else np.nan)
        for fold in () if folds is None else np.unique(folds):
            thresholds[folds == fold] = self.best_threshold(folds != fold, scores)
        return self.at_threshold(thresholds, scores)

    def roc(self) -> Roc | None:
        if len(self.costs.matrix) > 2:
            return None
        return roc_curve(self.urgency, self.labels == self.costs.positive, self.best_threshold())

    def _with_each(self, column: Any) -> Self:
        names = (field.name for field in fields(self) if isinstance(getattr(self, field.name), np.ndarray))
        return replace(self, **{name: column(name) for name in names})
