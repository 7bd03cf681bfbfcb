"""What will errors cost next?"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from shelflife.analysis.kfold import KFolds
from shelflife.analysis.policy import Chooser
from shelflife.analysis.scoring import best_constant, row_losses
from shelflife.analysis.statistics import reach
from shelflife.arrays import Floats, Ints
from shelflife.study import Study
from shelflife.timeline.spans import Span

K = dict(hl=0.15, huber=1.0, js=1.0, ihl=0.5, widen=1.0, mode=0)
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
    random_loss: float  # what shuffled folds promise at the Bayes threshold
    constant_loss: float  # of giving every row `constant_label`, lately the cheapest such decision
    constant_label: Any
    unscored_rows: int  # before the first forward test
    periods: tuple[Period, ...]


def make_forecast(chooser: Chooser, kfolds: KFolds) -> Forecast:
    forward, study = chooser.forward, chooser.study
    everything = np.arange(len(study))
    shuffled = row_losses(study, everything, kfolds.random_probabilities(range(1), "forecast")[0])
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

    loss, level, variance, freedom = random_loss, None, row_variance / len(study), float(len(study))
    if tests:
        weights = _normalised(forward.recency(forward.trials, K["hl"]) * lengths)
        level = _robust_mean(levels, weights, np.sqrt(weights @ noise))
        excess, chance = (level - random_loss) ** 2, K["js"] * weights**2 @ noise
        loss += (level - random_loss) * excess / (excess + chance)
        spread = _normalised(forward.recency(forward.trials, K["ihl"]) * lengths)
        freedom = 1 / (spread @ spread) - 1
        if K["mode"] == 0:
            scatter = spread @ (levels - spread @ levels) ** 2 / max(1 - spread @ spread, 0.5)
        else:
            scatter = spread @ (levels - loss) ** 2
        variance = max(scatter - spread @ noise, 0) * (1 + weights @ weights) + weights**2 @ noise * excess / (excess + chance)
    variance += row_variance / forward.horizon_rows
    low, high = _interval(loss, K["widen"] * reach(freedom) * np.sqrt(variance))

    recency = 0.5 ** ((len(study) - everything) / (K["hl"] * len(study)))
    constant, constant_loss = best_constant(study, everything, recency)
    return Forecast(
        loss=float(loss),
        low=low,
        high=high,
        horizon=forward.horizon,
        forward_loss=level,
        random_loss=random_loss,
        constant_loss=constant_loss,
        constant_label=study.classes.tolist()[constant],
        unscored_rows=round(study.weights(everything[: min(forward.origins, default=len(study))]).sum()),
        periods=tuple(_period(study, rows, value, constant) for (rows, _), value in zip(tests, levels.tolist(), strict=True)),
    )


def _row_variance(study: Study, rows: Ints, losses: Floats) -> float:
    """n times the variance of a mean over n rows. One error is added, so that none seen is not certainty."""
    weights = study.weights(rows) / study.weights(rows).mean()
    one_error = (study.typical_stakes * study.class_weights / study.weights(rows).mean()).max()
    return float((np.sum((weights * (losses - study.mean(rows, losses))) ** 2) + one_error**2) / len(rows))


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum()  # type: ignore[no-any-return]


def _robust_mean(values: Floats, weights: Floats, least_scale: float) -> float:
    """Huber's mean: one freak period pulls no harder than an ordinary bad one."""
    centre = _median(values, weights)
    scale = K["huber"] * max(1.5 * _median(np.abs(values - centre), weights), least_scale)
    for _ in range(20):
        centre = float(np.average(values, weights=weights / np.maximum(np.abs(values - centre), scale)))
    return centre


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    return float(np.interp(0.5, np.cumsum(weights[order]) - weights[order] / 2, values[order]))


def _interval(loss: float, reach: float) -> tuple[float, float]:
    """Even on the square-root scale: a loss cannot fall below zero, and has more room above than below."""
    step = reach / (2 * np.sqrt(max(loss, reach / 2)))
    return float(max(np.sqrt(loss) - step, 0) ** 2), float((np.sqrt(loss) + step) ** 2)


def _period(study: Study, rows: Ints, loss: float, constant: int) -> Period:
    constant_costs = study.costs.incurred(study.labels[rows], np.full(len(rows), constant), study.amounts_of(rows))
    moments = (study.timeline.moment(rows[0]), study.timeline.moment(rows[-1]))
    return Period(*moments, round(study.weights(rows).sum()), loss, study.mean(rows, constant_costs))
