"""Set the threshold that keeps a limit, from the forward tests."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from shelflife._support.arrays import Floats, Ints
from shelflife.backtest.forward import ForwardTests, Memory, Trial
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import reweighted
from shelflife.evaluation.statistics import angle, share_at

_HALF_LIFE = 0.15  # of a forward test's weight, as a share of the history
# Standard errors by which to aim inside the limit. Each further catch is dear, while a flag less costs little.
_CAUTION = {"catch_at_least": 0.6, "flag_at_most": 1.0}
_LEAST_AIM = 0.25  # of the room that the limit allows


@dataclass(frozen=True, eq=False)
class Cutoff:
    """A threshold on the probability of the limit's class, and the forward tests as decided at it."""

    threshold: float
    tests: list[Predictions]


def set_cutoff(forward: ForwardTests, mix: Floats, limit: Limit, shuffled: Predictions) -> Cutoff:
    """`shuffled` stands in where the forward tests have no row that the limit counts."""
    tests = [_as_of_today(forward, trial).blended(mix) for trial in forward.trials]
    if any(limit.counted(test.labels).any() for test in tests):
        threshold = _cautious(limit, tests, forward.recency(forward.trials, _HALF_LIFE), forward.horizon_rows)
    else:
        threshold = _cautious(limit, [shuffled], np.ones(1), forward.horizon_rows)
    threshold = float(np.clip(threshold, 0, 1))
    return Cutoff(threshold, [test.at_threshold(threshold or -np.inf) for test in tests])


def _as_of_today(forward: ForwardTests, trial: Trial) -> Trial:
    """A model's scores rise and fall with the base rate that it was trained on, so old ones are brought to today's."""
    study = forward.study

    def shares(memory: Memory, history: Ints) -> Floats:
        split = forward.split(memory, history, history[:0])
        weights = study.weights(split.train) * (1 if split.weights is None else split.weights)
        counts = np.bincount(study.labels[split.train], weights, len(study.classes)) + 0.5
        return np.asarray(counts / counts.sum())

    then, now = np.arange(forward.known_at(trial.origin)), np.arange(len(study))
    moved = (
        replace(own, probabilities=reweighted(own.probabilities, shares(memory, now) / shares(memory, then)))
        for memory, own in zip(forward.memories, trial.predictions, strict=True)
    )
    return Trial(trial.origin, tuple(moved))


def _cautious(limit: Limit, tests: list[Predictions], recency: Floats, horizon_rows: int) -> float:
    if limit.bound == 0 or limit.bound == 1:
        return float(limit.share == 0)
    parts = [test[limit.counted(test.labels)] for test in tests]
    counts = np.array([len(part) for part in parts])
    pooled, periods = Predictions.joined(parts), np.repeat(np.arange(len(parts)), counts)
    scores, weights = pooled.urgency, pooled.weights * recency[periods]
    weights /= weights.sum()

    # How far the limit would have been missed, period by period, at the threshold that just meets it in all.
    strained = (scores >= limit.threshold(scores, weights)) != limit.is_catch
    shares = np.bincount(periods, weights, len(parts))
    strains = np.bincount(periods, weights * strained, len(parts)) / np.maximum(shares, 1e-300)
    angles = angle((strains * counts + 3 / 8) / (counts + 3 / 4))  # Anscombe's, which is steadier on few rows
    noise = shares * (1 - shares) @ (0.25 / np.maximum(counts, 1))
    swings = max((shares @ (angles - shares @ angles) ** 2 - noise) / max(1 - shares @ shares, 0.1), 0)
    variance = 0.25 * (weights @ weights) + swings * (1 + shares @ shares)
    if not limit.is_catch:  # a reviewer's day has to hold too, not only the long run
        variance += 0.25 / horizon_rows
    aim = max(
        share_at(angle(limit.bound) - _CAUTION[limit.kind] * np.sqrt(variance)), _LEAST_AIM * limit.bound
    )
    threshold = limit.threshold(scores, weights, 1 - aim if limit.is_catch else aim)
    if not limit.is_catch:
        return threshold
    # Scores that tie with the threshold must not be lost to rounding. And the lowest of n is still passed by one
    # in n + 1, so a finer aim goes on below it, along an exponential tail.
    odds = logit(np.clip(scores, 1e-12, 1 - 1e-12))
    beyond = max(-np.log(aim * (len(scores) + 1)), 0) * odds.std() / 2
    return float(expit(logit(min(threshold, 1 - 1e-12)) - beyond - 1e-5))
