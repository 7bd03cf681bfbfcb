"""When does retraining pay?"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from shelflife.data.spans import Span
from shelflife.questions.forecast import Forecast
from shelflife.questions.shelf_life import ShelfLife


@dataclass(frozen=True)
class Interval:
    """Retraining this often: what that and the decay in between add to the cost of one horizon."""

    every: Span
    retraining_cost: float
    decay_cost: float

    @property
    def total(self) -> float:
        return self.retraining_cost + self.decay_cost


@dataclass(frozen=True)
class RetrainingPlan:
    """`every` is the interval of least total cost, or None if that lies beyond the ages that were measured."""

    every: Span | None
    total_cost: float  # at that interval, or at the longest that was measured
    retrain_cost: float
    volume: float  # the decisions in one horizon
    horizon: Span
    intervals: tuple[Interval, ...]


def plan_retraining(
    life: ShelfLife, forecast: Forecast, horizon: Span, shortest: float, retrain_cost: float, volume: float
) -> RetrainingPlan:
    """`horizon` and `shortest` are in the unit of the ages.

    A model retrained every T costs, in one horizon H: retrain_cost · H / T + volume · loss · mean excess up to T.
    """
    ages, excess = np.array([(0, 0), *((age.age.length, age.excess) for age in life.ages)]).T
    is_clear = life.keeps is not None or sum(age.low > 0 for age in life.ages) > len(life.ages) / 2
    rising = np.append(0, np.maximum(isotonic_regression(excess[1:]).x, 0)) * is_clear
    lengths = np.geomspace(min(max(shortest, ages[1] / 50), ages[-1]), ages[-1], 60)
    means = np.array([np.interp(np.linspace(0, length, 200), ages, rising).mean() for length in lengths])
    intervals = tuple(
        Interval(
            Span(length, life.observed.unit),
            retrain_cost * horizon.length / length,
            volume * life.fresh_loss * mean,
        )
        for length, mean in zip(lengths.tolist(), means.tolist(), strict=True)
    )
    best = min(reversed(intervals), key=lambda interval: interval.total)
    every = None if best is intervals[-1] else best.every
    return RetrainingPlan(every, best.total, retrain_cost, volume, forecast.horizon, intervals)
