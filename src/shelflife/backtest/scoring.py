"""Ways to score out-of-sample probabilities under the study's costs."""

from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.evaluation.roc import Roc, least_cost_point, roc_curve
from shelflife.learners.base import reweighted
from shelflife.study.study import Study

_SURE = 1e-7  # how near to 0 or 1 a probability is believed


def row_losses(study: Study, rows: Ints, probabilities: Floats) -> Floats:
    """What each row costs when it gets the decision of least expected cost."""
    decisions = study.costs.decide(probabilities, study.amounts_to_decide_by(rows))
    return study.costs.incurred(study.labels[rows], decisions, study.amounts_of(rows))


def weighted_residuals(study: Study, rows: Ints, probabilities: Floats) -> Floats:
    """Errors whose squares add up to the cost-weighted Brier score.

    Tilting the probabilities by the stakes puts the decision boundary at one half, where the score is most
    sensitive. The score is proper, and far less noisy than a count of errors.
    """
    own = np.arange(len(rows)), study.labels[rows]
    stakes = study.costs.stakes(len(rows), study.amounts_to_decide_by(rows))
    residuals = reweighted(probabilities, stakes)
    residuals[own] -= 1
    return np.asarray(residuals * np.sqrt(stakes[own])[:, None])


def row_scores(study: Study, rows: Ints, probabilities: Floats) -> Floats:
    """Each row's cost-weighted Brier score."""
    residuals = weighted_residuals(study, rows, probabilities)
    return np.asarray(np.einsum("ij,ij->i", residuals, residuals))


def flag_scores(study: Study, rows: Ints, probabilities: Floats) -> Floats:
    """For two classes: the log of what passing a row risks over what flagging it risks."""
    risks = np.log(np.maximum(probabilities, _SURE / study.class_weights.max()))
    risks += np.log(np.maximum(study.costs.stakes(len(rows), study.amounts_to_decide_by(rows)), 1e-100))
    positive = study.costs.positive
    return np.asarray(risks[:, positive] - risks[:, 1 - positive])


@dataclass(frozen=True, eq=False)
class Judged:
    """Probabilities for every row of a study, turned into decisions at their own best operating point."""

    study: Study
    probabilities: Floats

    def losses(self, folds: Ints | None = None) -> Floats:
        """Each row's cost. With `folds`, a row's threshold is chosen on the other folds, as a promise needs."""
        study, rows = self.study, np.arange(len(self.study))
        if len(study.classes) > 2:
            return row_losses(study, rows, self.probabilities)
        scores = flag_scores(study, rows, self.probabilities)
        thresholds = np.full(len(rows), self._threshold(scores, rows))
        for fold in () if folds is None else np.unique(folds):
            thresholds[folds == fold] = self._threshold(scores, np.flatnonzero(folds != fold))
        positive = study.costs.positive
        decisions = np.where(scores >= thresholds, positive, 1 - positive)
        return study.costs.incurred(study.labels, decisions, study.amounts)

    def roc(self) -> Roc | None:
        study, rows = self.study, np.arange(len(self.study))
        if len(study.classes) > 2:
            return None
        scores = flag_scores(study, rows, self.probabilities)
        return roc_curve(scores, study.labels == study.costs.positive, self._threshold(scores, rows))

    def _threshold(self, scores: Floats, rows: Ints) -> float:
        study, positive = self.study, self.study.costs.positive
        costs = study.costs.of_each_decision(study.labels[rows], study.amounts_of(rows))
        costs *= study.weights(rows)[:, None]
        return least_cost_point(scores[rows], costs[:, positive], costs[:, 1 - positive]).threshold


def best_constant(study: Study, rows: Ints, weights: Floats | None = None) -> tuple[int, float]:
    """The class that is cheapest to give to every row, and its mean cost."""
    costs = study.costs.of_each_decision(study.labels[rows], study.amounts_of(rows))
    means = np.average(costs, axis=0, weights=study.weights(rows) * (1 if weights is None else weights))
    return int(means.argmin()), float(means.min())
