"""What will errors cost next?

The forward tests replay the whole recipe, choice of policy and threshold included, so their losses are those
of the very kind of model that ships. But they are few, and trained on less. Shuffled folds are precise and
nearly full-sized, and right only if nothing moves. The forecast goes from the second toward the first as far
as the two differ by more than chance.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import PolicySearch
from shelflife.data.spans import Span
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import reach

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


def make_forecast(search: PolicySearch, kfolds: KFolds) -> Forecast:
    forward, study = search.forward, search.study
    shuffled = kfolds.at_random(range(1), "forecast")[0].at_best_threshold(kfolds.shuffled(0))
    tests = [choice.predictions(trial) for trial, choice in zip(forward.trials, search.choices, strict=True)]
    pooled = Predictions.joined(tests) if tests else shuffled
    row_variance = pooled.loss_variance(one_error=study.examples.stakes.max()) * study.copies_a_row

    # A horizon too short to hold a few errors says little, so its tests run on.
    enough = _ERRORS_A_PERIOD * row_variance / max(pooled.loss, 1e-150) ** 2
    tests = [
        test[: int(min(max(forward.horizon_end(origin) - origin, enough), len(test)))]
        for origin, test in zip(forward.origins, tests, strict=True)
    ]
    loss, variance, freedom = shuffled.loss, row_variance / len(study), len(study)
    level = plain_level = None
    if tests:
        levels, lengths = np.array([test.loss for test in tests]), np.array([len(test) for test in tests])
        weights, noise = forward.recency(forward.trials, _HALF_LIFE) * lengths, row_variance / lengths
        weights /= weights.sum()
        plain = np.array(
            [trial.predictions[0][:n].loss for trial, n in zip(forward.trials, lengths, strict=True)]
        )
        level, plain_level = (_robust_mean(own, weights, np.sqrt(weights @ noise)) for own in (levels, plain))
        level_noise = weights**2 @ noise
        trust = _trust(level - loss, level_noise)
        loss += trust * (level - loss)
        freedom = len(levels) - 1
        swings = _swings(levels, loss, noise.mean()) if freedom else level**2
        # The next period's own swing, the past ones' in the level, and the noise of whichever estimate is trusted.
        variance = swings + swings * (weights @ weights) + trust * level_noise + (1 - trust) * variance
    horizon_noise = row_variance / forward.horizon_rows
    low, high = _interval(loss, reach(freedom) * np.sqrt(variance + horizon_noise))

    worst = float(
        study.recipe.costs.matrix.max() * (1 if study.amounts is None else max(study.amounts.max(), 1))
    )

    recency = 0.5 ** (np.arange(len(study), 0, -1) / (_HALF_LIFE * len(study)))
    lately = replace(shuffled, weights=shuffled.weights * recency)
    constant, moment = lately.best_constant(), study.timeline.moment
    return Forecast(
        loss=float(loss),
        low=low,
        high=min(high, worst),
        horizon=forward.horizon,
        forward_loss=level,
        random_loss=shuffled.loss,
        plain_loss=plain_level,
        constant_loss=lately.deciding(constant).loss,
        constant_label=study.classes.tolist()[constant],
        unscored_rows=round(shuffled.weights[: min(forward.origins, default=len(study))].sum()),
        periods=tuple(
            Period(
                moment(origin),
                moment(origin + len(test) - 1),
                round(test.weights.sum()),
                test.loss,
                test.deciding(constant).loss,
            )
            for origin, test in zip(forward.origins, tests, strict=True)
        ),
    )


def _trust(difference: float, variance: float) -> float:
    """How far to go from the shuffled loss toward the forward one: d² / (d² + 3·se²)."""
    return difference**2 / (difference**2 + _DOUBT * variance)


def _swings(levels: Floats, loss: float, noise: float) -> float:
    """The variance between periods beyond their noise, at today's level: var(x) ≈ 4·x·var(√x)."""
    return float(max(4 * loss * np.sqrt(levels).var(ddof=1) - noise, 0))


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
