"""Set the threshold that keeps a limit, from the forward tests."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtr

from shelflife._support.arrays import Floats, Ints
from shelflife.backtest.forward import ForwardTests, Trial
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.lineup import Memory
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import reweighted
from shelflife.evaluation.statistics import angle, share_at

_HALF_LIFE = 0.2  # of a forward test's weight, as a share of the history
_AIMS = np.linspace(0.35, 0.9, 30)  # the shares of the allowed misses that may be aimed at
_BROKEN = 1.4  # times the allowed misses
_LEAST_FLAGGED = 0.25  # of the share that is allowed


@dataclass(frozen=True, eq=False)
class Cutoff:
    """A threshold on the probability of the limit's class, and the forward tests as decided at it."""

    threshold: float
    tests: list[Predictions]


def set_cutoff(forward: ForwardTests, mix: Floats, limit: Limit) -> Cutoff:
    """Shuffled folds stand in where the forward tests have no row that the limit counts."""
    tests = [_as_of_today(forward, trial).blended(mix) for trial in forward.trials]
    if any(limit.counted(test.labels).any() for test in tests):
        threshold = _cautious(limit, tests, forward.recency(forward.trials, _HALF_LIFE), forward.horizon_rows)
    else:
        shuffled = KFolds.of(forward.backtest).at_random(range(1), "forecast")
        threshold = _cautious(limit, shuffled, np.ones(1), forward.horizon_rows)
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
    return replace(trial, predictions=tuple(moved))


def _cautious(limit: Limit, tests: list[Predictions], recency: Floats, horizon_rows: int) -> float:
    if limit.bound == 0 or limit.bound == 1:
        return float(limit.share == 0)
    pooled, periods = Predictions.joined(tests), np.repeat(np.arange(len(tests)), list(map(len, tests)))
    counted, scores, weights = limit.counted(pooled.labels), pooled.urgency, pooled.weights * recency[periods]
    own = scores[counted], weights[counted] / weights[counted].sum()
    noise, swings = _doubts(limit, *own, periods[counted])
    if (
        not limit.is_catch
    ):  # a flag less costs little, and a reviewer's day has to hold too, not only the long run
        aim = share_at(angle(limit.bound) - np.sqrt(noise + swings + 0.25 / horizon_rows))
        return limit.threshold(*own, max(aim, _LEAST_FLAGGED * limit.bound))

    # Safety is bought where it is cheap: a broken promise counts as much as flagging every other row.
    aims = _AIMS * limit.bound
    thresholds = [_catching(limit, *own, aim) for aim in aims]
    others, masses = scores[~counted], weights[~counted]
    alarms = np.array([masses @ (others >= threshold) for threshold in thresholds]) / max(
        masses.sum(), 1e-300
    )
    risks = ndtr((angle(aims) - angle(min(_BROKEN * limit.bound, 1))) / np.sqrt(noise + 2 * swings))
    return thresholds[np.argmin(alarms + risks)]


def _doubts(limit: Limit, scores: Floats, weights: Floats, periods: Ints) -> tuple[float, float]:
    """The variances, as angles, of the share that the limit bounds: from sampling, and from period to period."""
    strained = (scores >= limit.threshold(scores, weights)) != limit.is_catch
    counts, shares = np.bincount(periods), np.bincount(periods, weights)
    strains = np.bincount(periods, weights * strained) / np.maximum(shares, 1e-300)
    angles = angle((strains * counts + 3 / 8) / (counts + 3 / 4))  # Anscombe's, which is steadier on few rows
    noise = shares * (1 - shares) @ (0.25 / np.maximum(counts, 1))
    swings = max((shares @ (angles - shares @ angles) ** 2 - noise) / max(1 - shares @ shares, 0.1), 0)
    return float(0.25 * weights @ weights), float(swings * (1 + shares @ shares))


def _catching(limit: Limit, scores: Floats, weights: Floats, missed: float) -> float:
    # Scores that tie with the threshold must not be lost to rounding. And the lowest of n is still passed by one
    # in n + 1, so a finer aim goes on below it, along an exponential tail.
    odds = logit(np.clip(scores, 1e-12, 1 - 1e-12))
    beyond = max(-np.log(missed * (len(scores) + 1)), 0) * odds.std() / 2
    return float(expit(logit(min(limit.threshold(scores, weights, 1 - missed), 1 - 1e-12)) - beyond - 1e-5))
