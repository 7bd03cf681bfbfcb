"""Choose the operating point from forward predictions.

A threshold picked by counting errors jumps about when positives are few. Instead a logistic regression on the
model's own log-odds, weighted by cost and recency, corrects the probabilities round the decision boundary. It
is shrunk toward no correction, which is the Bayes threshold, the more so the fewer the rows and the more the
periods disagree about it.
"""

import numpy as np
from scipy.special import expit

from shelflife._support.arrays import Floats
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import Recalibration, log_odds

_UNCHANGED = np.array([1.0, 0.0])


def fit_recalibration(
    periods: list[Predictions], stakes: Floats, recency: Floats, doubt: float, *, fixed_slope: bool
) -> Recalibration:
    """`stakes` has what an error on each class typically costs, and `recency` a weight for each period.

    Before any evidence, slope and shift are taken to lie within 1 / √`doubt` of no correction.
    """
    if len(stakes) > 2 or not stakes.all():
        return Recalibration()
    period = np.repeat(np.arange(len(periods)), [len(part) for part in periods])
    pooled = Predictions.joined(periods)
    labels = pooled.labels
    if labels.min() == labels.max():
        return Recalibration()
    tilt = np.log(stakes[1] / stakes[0])
    design = np.vstack([np.clip(log_odds(pooled.probabilities) + tilt, -14, 14), np.ones(len(labels))])
    weights = recency[period] * stakes[labels] * pooled.weights
    weights /= weights.sum()

    def solve(penalty: Floats, start: Floats) -> tuple[Floats, Floats, Floats]:
        line = start
        for _ in range(30):
            chance = expit(line @ design)
            pulls = design * (weights * (chance - labels))
            curvature = (design * (weights * chance * (1 - chance))) @ design.T
            step = np.linalg.solve(
                curvature + np.diag(penalty), pulls.sum(axis=1) + penalty * (line - _UNCHANGED)
            )
            line = line - step / max(1, 2 * np.abs(step).max())
            if np.abs(step).max() < 1e-3:
                break
        return line, pulls, curvature

    penalty = doubt * (weights @ weights) + np.array([1e9 if fixed_slope else 0, 0])
    line, pulls, curvature = solve(penalty, _UNCHANGED)
    shares = np.bincount(period, weights)
    by_period = np.array([np.bincount(period, pull) for pull in pulls])
    by_period -= by_period.sum(axis=1, keepdims=True) * shares
    disagreement = (by_period**2).sum(axis=1) / max(1 - shares @ shares, 0.1) / (curvature.diagonal() + 1e-9)
    line, _, _ = solve(penalty + doubt * disagreement, line)
    slope = 1.0 if fixed_slope else max(float(line[0]), 0.05)
    return Recalibration(slope, float(line[1] + (slope - 1) * tilt))
