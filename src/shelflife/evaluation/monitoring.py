"""Judge a model in service from its labelled decisions."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy.special import bdtrc

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.figures import NAMES, cell_sums, effective_rows
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import Paired, kish_rows

Standing = Literal["above", "within", "below", "unknown"]

FEWEST_ROWS = 50  # to judge a cost or a share by
NOTABLE_SHARE = 0.1
_BLOCKS, _PARTS = 12, 5
_BROKEN_LEVEL = 0.01
_FEWEST_COUNTED, _FAR_OVER = 20, 1.5  # rows that a limit counts, and times what it allows


@dataclass(frozen=True)
class BaseRate:
    """A class's share of each fifth of the rows, and whether the last differs from the first."""

    label: Any
    shares: tuple[float, ...]
    moved: bool


def base_rate_of(labels: Ints, classes: Array, costs: Costs, weights: Floats | None = None) -> BaseRate:
    """For the watched class; of several, the one that moved most."""
    parts = np.array_split(labels, count := min(_PARTS, len(labels)))
    masses = [None] * count if weights is None else np.array_split(weights, count)
    counts = np.array(
        [np.bincount(part, mass, len(classes)) for part, mass in zip(parts, masses, strict=True)]
    )
    shares = counts / counts.sum(axis=1, keepdims=True)
    code = int(np.argmax(np.where(costs.watched, np.abs(shares[-1] - shares[0]), -1)))
    low, high = sorted(shares[[0, -1], code].tolist())
    # Both ends are uncertain, so they are worth half as many rows as one that is set against a known share.
    rows = len(parts[0]) // 2
    moved = base_rate_moved(high, low, rows) and high - low > 3 * _error((low + high) / 2, rows)
    return BaseRate(classes[code].item(), tuple(shares[:, code].tolist()), moved)


@dataclass(frozen=True)
class LimitCheck:
    """The `share` caught or flagged, which is None if the limit counts no row."""

    limit: Limit
    share: float | None
    is_broken: bool  # by more than chance
    is_too_early: bool = False  # not shown to be broken, but only for want of rows

    @classmethod
    def of(cls, limit: Limit, flagged: float, counted: float) -> Self:
        """So many of the rows that the limit counts were flagged."""
        used = counted - flagged if limit.is_catch else flagged
        is_broken = bdtrc(round(used) - 1, round(counted), limit.bound) < _BROKEN_LEVEL
        is_open = counted < _FEWEST_COUNTED or used > _FAR_OVER * limit.bound * counted
        return cls(
            limit, flagged / counted if counted else None, bool(is_broken), bool(is_open and not is_broken)
        )

    @classmethod
    def of_table(cls, limit: Limit, table: Predictions) -> Self:
        counted = limit.counted(table.labels)
        weights = table.weights[counted]
        figure = NAMES.index("caught" if limit.is_catch else "flagged")
        rows = effective_rows(*cell_sums(table))[limit.code, figure] if len(weights) else 0.0
        share = weights @ (table.decisions[counted] == limit.code) / max(weights.sum(), 1e-300)
        return cls.of(limit, float(share * rows), float(rows))

    @property
    def excess(self) -> float:
        """How far the share is on the wrong side of the limit."""
        return (
            0.0
            if self.share is None
            else (self.limit.share - self.share) * (1 if self.limit.is_catch else -1)
        )


def standing(recent: Predictions, low: float, high: float, *, window_is_full: bool) -> Standing:
    """Where the loss lies against a forecast's band."""
    if kish_rows(recent.weights) < FEWEST_ROWS:
        return "unknown"
    # The band is looked at again and again, so the mean must clear it by its own standard error.
    # With few rows that error is larger, and it counts double.
    leeway = math.sqrt(recent.loss_variance() / len(recent)) * (1 if window_is_full else 2)
    if recent.loss - leeway > high:
        return "above"
    if recent.loss > high and not window_is_full:
        return "unknown"
    return "below" if window_is_full and recent.loss + leeway < low else "within"


def gains(old: Predictions, new: Predictions) -> tuple[Paired, Paired]:
    """What the new model saves on the same rows, in cost and in cost-weighted Brier score."""
    return (
        Paired(old.block_means(old.losses - new.losses, _BLOCKS)),
        Paired(old.block_means(old.scores - new.scores, _BLOCKS)),
    )


def base_rate_moved(now: float, then: float, rows: int) -> bool:
    """By more than half, and by more than chance."""
    return rows >= FEWEST_ROWS and abs(now - then) > max(then / 2, 4 * _error(then, rows), 5 / rows)


def share_rose(now: float, then: float, rows: int) -> bool:
    """By ten points, and by more than chance."""
    return rows >= FEWEST_ROWS and now - then > max(NOTABLE_SHARE, 3 * _error(then, rows))


def _error(share: float, rows: int) -> float:
    return math.sqrt(share * (1 - share) / rows)
