"""Choose the operating point from forward predictions.

A threshold picked by counting errors jumps about when positives are few. Instead a logistic regression on the
model's own log-odds, weighted by cost and recency, corrects the probabilities round the decision boundary. It
is shrunk toward no correction, which is the Bayes threshold.
"""

import numpy as np
from scipy.special import expit

from shelflife.arrays import Floats, Ints
from shelflife.costs.recalibration import Recalibration, log_odds
from shelflife.study import Study

K = dict(prior=4.0, slope=0.02, shift=0.05, between=0.0)
_UNCHANGED = np.array([1.0, 0.0])


def fit_recalibration(
    study: Study, rows: list[Ints], probabilities: list[Floats], recency: Floats, *, fixed_slope: bool
) -> Recalibration:
    """Each list has one item for each period."""
    stakes = study.typical_stakes
    if len(study.classes) > 2 or not stakes.all():
        return Recalibration()
    period = np.repeat(np.arange(len(rows)), [len(part) for part in rows])
    labels = study.labels[np.concatenate(rows)]
    if labels.min() == labels.max():
        return Recalibration()
    tilt = np.log(stakes[1] / stakes[0])
    design = np.vstack([np.clip(log_odds(np.vstack(probabilities)) + tilt, -14, 14), np.ones(len(labels))])
    weights = recency[period] * (stakes * study.class_weights)[labels]
    weights /= weights.sum()

    def solve(penalty: Floats, start: Floats) -> tuple[Floats, Floats, Floats]:
        line = start
        for _ in range(30):
            chance = expit(line @ design)
            pulls = design * (weights * (chance - labels))
            curvature = (design * (weights * chance * (1 - chance))) @ design.T
            step = np.linalg.solve(curvature + np.diag(penalty), pulls.sum(axis=1) + penalty * (line - _UNCHANGED))
            line = line - step / max(1, 2 * np.abs(step).max())
            if np.abs(step).max() < 1e-3:
                break
        return line, pulls, curvature

    penalty = K["prior"] * (weights @ weights) + np.array([1e9 if fixed_slope else K["slope"], K["shift"]])
    line, pulls, curvature = solve(penalty, _UNCHANGED)
    if K["between"] and len(rows) > 1:
        shares = np.bincount(period, weights)
        each = np.array([np.bincount(period, pull) for pull in pulls])
        each -= each.sum(axis=1, keepdims=True) * shares
        variance = (each**2).sum(axis=1) / max(1 - shares @ shares, 0.1)
        line, _, _ = solve(penalty + K["between"] * variance / (curvature.diagonal() + 1e-9), line)
    slope = 1.0 if fixed_slope else max(float(line[0]), 0.05)
    return Recalibration(slope, float(line[1] + (slope - 1) * tilt))
