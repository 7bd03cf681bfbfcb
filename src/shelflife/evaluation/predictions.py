"""The table of predictions. A backtest makes one, and so does the service's store; every figure comes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.recalibration import reweighted
from shelflife.evaluation.roc import Roc, roc_curve

if TYPE_CHECKING:
    from shelflife.evaluation.objective import Objective


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    """Rows in time order. `labels` and `decided` index the classes, as do the columns of `probabilities`."""

    objective: Objective
    times: Array
    labels: Ints
    probabilities: Floats
    weights: Floats  # how many of the user's rows each one stands for
    amounts: Floats | None = None  # as they turned out
    assumed_amounts: Floats | None = None  # as they were known when deciding
    decided: Ints | None = None  # by default, those of least expected cost, or that just meet the limit

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return parts[0]._with_each(lambda name: np.concatenate([getattr(part, name) for part in parts]))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Self:
        return self._with_each(lambda name: getattr(self, name)[rows])

    @property
    def costs(self) -> Costs:
        return self.objective.costs

    @cached_property
    def decisions(self) -> Ints:
        return self.objective.default_decisions(self) if self.decided is None else self.decided

    @cached_property
    def losses(self) -> Floats:
        return self.objective.losses(self)

    @property
    def loss(self) -> float:
        return self.mean(self.losses)

    @property
    def residuals(self) -> Floats:
        """Errors whose squares add up to the cost-weighted Brier score.

        Tilting the probabilities by the stakes puts the decision boundary at one half, where the score is most
        sensitive. The score is proper, and far less noisy than a count of errors.
        """
        truths = (np.arange(len(self)), self.labels)
        stakes = self.costs.stakes(len(self), self.assumed_amounts)
        residuals = reweighted(self.probabilities, stakes)
        residuals[truths] -= 1
        return np.asarray(residuals * np.sqrt(stakes[truths])[:, None])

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

    @property
    def has_threshold(self) -> bool:
        return len(self.costs.matrix) == 2 or self.objective.has_fixed_threshold

    @cached_property
    def urgency(self) -> Floats:
        return self.objective.urgency(self)

    def at_threshold(self, threshold: Threshold, scores: Floats | None = None) -> Self:
        flags = threshold.flags(self.urgency if scores is None else scores)
        return replace(self, decided=self.costs.flagging(flags, self.probabilities))

    def best_threshold(self, rows: Any = slice(None), scores: Floats | None = None) -> Threshold:
        return self.objective.best_threshold(self[rows], (self.urgency if scores is None else scores)[rows])

    def at_best_threshold(self, folds: Ints | None = None, scores: Floats | None = None) -> Self:
        """With `folds`, each gets the best threshold for the others, as a promise needs."""
        if not self.has_threshold:
            return self
        if folds is None:
            return self.at_threshold(self.best_threshold(scores=scores), scores)
        scores, flags = self.urgency if scores is None else scores, np.empty(len(self), dtype=bool)
        for fold in np.unique(folds):
            flags[folds == fold] = self.best_threshold(folds != fold, scores).flags(scores[folds == fold])
        return replace(self, decided=self.costs.flagging(flags, self.probabilities))

    def roc(self) -> Roc | None:
        if len(self.costs.matrix) > 2:
            return None
        flags = self.best_threshold().flags(self.urgency)
        return roc_curve(self.urgency, self.labels == self.costs.positive, flags)

    def _with_each(self, column: Any) -> Self:
        names = (field.name for field in fields(self) if isinstance(getattr(self, field.name), np.ndarray))
        return replace(self, **{name: column(name) for name in names})
