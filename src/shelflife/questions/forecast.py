"""What will errors cost next?

The forward tests replay the whole recipe, choice of policy and threshold included, so their losses are those
of the very kind of model that ships. But they are few, and trained on less. Shuffled folds are precise and
nearly full-sized, and right only if nothing moves. The forecast goes from the second toward the first as far
as the two differ by more than chance.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import Chooser
from shelflife.backtest.scoring import Judged, best_constant, row_losses
from shelflife.data.spans import Span
from shelflife.evaluation.statistics import reach
from shelflife.study.study import Study

_HALF_LIFE = 0.15  # of a forward test's weight, as a share of the history
_DOUBT = 3  # squared standard errors between the forward and the shuffled loss at which each counts half
_ERRORS_A_PERIOD = 10


@dataclass(frozen=True)
class Period:
    """One forward test: when it began, and what the model that would have been shipped then cost."""

    start: float | datetime
    end: float | datetime
    rows: int
    loss: float
    constant_loss: float


@dataclass(frozen=True)
class Forecast:
    """The mean cost per row over the next `horizon`, with a 90% interval."""

    loss: float
    low: float
    high: float
    horizon: Span
    forward_loss: float | None  # the recent level of the forward tests; None if there was no room for one
    random_loss: float  # what shuffled folds promise, each at a threshold chosen on the others
    plain_loss: float | None  # that level for a model on all history at the Bayes threshold
    constant_loss: float  # of giving every row `constant_label`, lately the cheapest such decision
    constant_label: Any
    unscored_rows: int  # before the first forward test
    periods: tuple[Period, ...]


def make_forecast(chooser: Chooser, kfolds: KFolds) -> Forecast:
    forward, study = chooser.forward, chooser.study
    everything = np.arange(len(study))
    shuffled = Judged(study, kfolds.random_probabilities(range(1), "forecast")[0]).losses(kfolds.shuffled(0))
    random_loss = study.mean(everything, shuffled)
    tests = [
        (trial.rows, row_losses(study, trial.rows, choice.probabilities(trial)))
        for trial, choice in zip(forward.trials, chooser.choices, strict=True)
    ]
    pooled = [np.concatenate(part) for part in zip(*tests, strict=True)] if tests else [everything, shuffled]
    row_variance = _row_variance(study, *pooled)

    # A horizon too short to hold a few errors says little, so its tests run on.
    enough = _ERRORS_A_PERIOD * row_variance / max(study.mean(*pooled), 1e-150) ** 2
    lengths = [int(min(max(forward.horizon_end(rows[0]) - rows[0], enough), len(rows))) for rows, _ in tests]
    tests = [(rows[:length], losses[:length]) for (rows, losses), length in zip(tests, lengths, strict=True)]
    levels = np.array([study.mean(*test) for test in tests])
    noise = row_variance / np.array(lengths)

    loss, variance, freedom = random_loss, row_variance / len(study), len(study)
    level = plain_level = None
    if tests:
        weights = _normalised(forward.recency(forward.trials, _HALF_LIFE) * lengths)
        level = _robust_mean(levels, weights, np.sqrt(weights @ noise))
        plain = [
            study.mean(rows, row_losses(study, rows, trial.probabilities[0, : len(rows)]))
            for trial, (rows, _) in zip(forward.trials, tests, strict=True)
        ]
        plain_level = _robust_mean(np.array(plain), weights, np.sqrt(weights @ noise))
        level_noise = weights**2 @ noise
        trust = (level - random_loss) ** 2 / ((level - random_loss) ** 2 + _DOUBT * level_noise)
        loss += trust * (level - random_loss)
        freedom = len(levels) - 1
        # Swings grow with the level, so they are measured on the square-root scale and brought to today's.
        swings = max(4 * loss * np.sqrt(levels).var(ddof=1) - noise.mean(), 0) if freedom else level**2
        variance = swings * (1 + weights @ weights) + trust * level_noise + (1 - trust) * variance
    low, high = _interval(loss, reach(freedom) * np.sqrt(variance + row_variance / forward.horizon_rows))

    recency = 0.5 ** ((len(study) - everything) / (_HALF_LIFE * len(study)))
    constant, constant_loss = best_constant(study, everything, recency)
    return Forecast(
        loss=float(loss),
        low=low,
        high=high,
        horizon=forward.horizon,
        forward_loss=level,
        random_loss=random_loss,
        plain_loss=plain_level,
        constant_loss=constant_loss,
        constant_label=study.classes.tolist()[constant],
        unscored_rows=round(study.weights(everything[: min(forward.origins, default=len(study))]).sum()),
        periods=tuple(
            _period(study, rows, value, constant)
            for (rows, _), value in zip(tests, levels.tolist(), strict=True)
        ),
    )


def _row_variance(study: Study, rows: Ints, losses: Floats) -> float:
    """n times the variance of a mean over n rows. One error is added, so that none seen is not certainty."""
    weights = study.weights(rows) / study.weights(rows).mean()
    one_error = (study.typical_stakes * study.class_weights / study.weights(rows).mean()).max()
    return float((np.sum((weights * (losses - study.mean(rows, losses))) ** 2) + one_error**2) / len(rows))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum())


def _robust_mean(values: Floats, weights: Floats, least_scale: float) -> float:
    """Huber's mean: one freak period pulls no harder than an ordinary bad one."""
    centre = _median(values, weights)
    scale = max(1.5 * _median(np.abs(values - centre), weights), least_scale)
    for _ in range(20):
        centre = float(np.average(values, weights=weights / np.maximum(np.abs(values - centre), scale)))
    return centre


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    return float(np.interp(0.5, np.cumsum(weights[order]) - weights[order] / 2, values[order]))


def _interval(loss: float, margin: float) -> tuple[float, float]:
    """Even on the square-root scale: a loss cannot fall below zero, and has more room above than below."""
    step = margin / (2 * np.sqrt(max(loss, margin / 4)))
    return float(max(np.sqrt(loss) - step, 0) ** 2), float((np.sqrt(loss) + step) ** 2)


def _period(study: Study, rows: Ints, loss: float, constant: int) -> Period:
    constant_costs = study.costs.incurred(
        study.labels[rows], np.full(len(rows), constant), study.amounts_of(rows)
    )
    moments = (study.timeline.moment(rows[0]), study.timeline.moment(rows[-1]))
    return Period(*moments, round(study.weights(rows).sum()), loss, study.mean(rows, constant_costs))
