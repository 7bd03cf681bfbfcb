"""Choose the operating point from forward predictions.

A threshold picked by counting errors jumps about when positives are few. Instead a logistic regression on the
model's own log-odds, weighted by cost and recency, corrects the probabilities round the decision boundary. It
is shrunk toward no correction, which is the Bayes threshold, the more so the fewer the rows and the more the
periods disagree about it.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from shelflife._support.arrays import Floats, Ints
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import Recalibration, log_odds

_PRECISION = 16.0  # before any evidence, the slope and the shift lie within 1 / √this of no correction
_UNCHANGED = np.array([1.0, 0.0])


@dataclass(frozen=True, eq=False)
class Evidence:
    """Out-of-sample predictions to set an operating point by."""

    periods: list[Predictions]
    recency: Floats  # a weight for each period
    overlap: float  # in how many periods a row is, on average
    horizon_rows: float
    keeps_slope: bool  # whether a correction may only shift the log-odds
    has_few_scores: bool = (
        False  # so the threshold lies in a tie, even if the periods are too short to show it
    )

    def pooled(self) -> tuple[Predictions, Ints]:
        """All rows, weighted by recency, and the period of each."""
        rows = Predictions.joined(self.periods)
        period = np.repeat(np.arange(len(self.periods)), list(map(len, self.periods)))
        return replace(rows, weights=rows.weights * self.recency[period]), period


@dataclass(frozen=True)
class OperatingPoint:
    """A correction of the probabilities, or a threshold on them.

    Where the scores take few values, a threshold does not carry from one model to the next. The share of the rows
    to flag then does, as `flag_share`.
    """

    recalibration: Recalibration = field(default_factory=Recalibration)
    threshold: Threshold | None = None
    flag_share: float | None = None

    def threshold_for(self, table: Predictions) -> Threshold | None:
        """For the model that scored these rows. It needs none of their labels."""
        if self.flag_share is None:
            return self.threshold
        return Threshold.flagging(self.flag_share, table.urgency, table.weights)

    def applied(self, table: Predictions) -> Predictions:
        probabilities = self.recalibration(table.probabilities)
        objective = replace(table.objective, threshold=self.threshold_for(table))
        decided = objective.decide(probabilities, table.assumed_amounts)
        return replace(table, probabilities=probabilities, decided=decided)


def fit_recalibration(evidence: Evidence, stakes: Floats) -> Recalibration:
    """`stakes` has what an error on each class typically costs."""
    if len(stakes) > 2 or not stakes.all() or not evidence.periods:
        return Recalibration()
    (pooled, period), precision = evidence.pooled(), _PRECISION * evidence.overlap
    labels = pooled.labels
    if labels.min() == labels.max():
        return Recalibration()
    tilt = np.log(stakes[1] / stakes[0])
    design = np.vstack([np.clip(log_odds(pooled.probabilities) + tilt, -14, 14), np.ones(len(labels))])
    weights = stakes[labels] * pooled.weights
    weights /= weights.sum()

    def solve(penalty: Floats, start: Floats) -> tuple[Floats, Floats, Floats]:
        line = start
        for _ in range(30):
            chance = expit(line @ design)
            gradients = design * (weights * (chance - labels))
            curvature = (design * (weights * chance * (1 - chance))) @ design.T
            step = np.linalg.solve(
                curvature + np.diag(penalty), gradients.sum(axis=1) + penalty * (line - _UNCHANGED)
            )
            line = line - step / max(1, 2 * np.abs(step).max())
            if np.abs(step).max() < 1e-3:
                break
        return line, gradients, curvature

    penalty = precision * (weights @ weights) + np.array([1e9 * evidence.keeps_slope, 0])
    line, gradients, curvature = solve(penalty, _UNCHANGED)
    shares = np.bincount(period, weights)
    by_period = np.array([np.bincount(period, gradient) for gradient in gradients])
    by_period -= by_period.sum(axis=1, keepdims=True) * shares
    disagreement = (by_period**2).sum(axis=1) / max(1 - shares @ shares, 0.1) / (curvature.diagonal() + 1e-9)
    line, _, _ = solve(penalty + precision * disagreement, line)
    slope = 1.0 if evidence.keeps_slope else max(float(line[0]), 0.05)
    return Recalibration(slope, float(line[1] + (slope - 1) * tilt))
