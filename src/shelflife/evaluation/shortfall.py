"""Hold a model to its own forecast. A log that began after the model broke has no break to find."""

from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Ints
from shelflife.evaluation.decay import LEAST_FALL, LEAST_RISE, Cause
from shelflife.evaluation.figures import Figure, Figures, figures_of
from shelflife.evaluation.grouped import margin_of_mean
from shelflife.evaluation.predictions import Predictions

_RECENT = 0.3  # of the rows, which must be bad too: a bad spell that has passed is not decay


@dataclass(frozen=True)
class Promised:
    figures: Figures
    loss: float
    low: float
    high: float
    has_same_units: bool  # as the log's loss


@dataclass(frozen=True)
class ForecastCheck:
    """A model's own forecast, and the `cause` if it clearly does worse on rows that came after its training."""

    loss: float
    low: float
    high: float
    roc_auc: Figure
    has_same_units: bool
    cause: Cause | None


def held_to(promised: Promised, table: Predictions, found: Figures, groups: Ints | None) -> ForecastCheck:
    """The two 90% intervals must lie apart, by a margin that matters. `found` are the table's figures."""
    recent, auc = table[round((1 - _RECENT) * len(table)) :], promised.figures.roc_auc
    ranks_worse = False
    if auc.value is not None and found.roc_auc.value is not None:
        lately = figures_of(recent, np.arange(len(table.costs.matrix))).roc_auc.value
        ranks_worse = found.roc_auc.high < auc.low - LEAST_FALL and (lately is None or lately < auc.low)
    least = table.loss - margin_of_mean(table, table.losses, groups)
    costs_more = promised.has_same_units and min(least, recent.loss) > (1 + LEAST_RISE) * promised.high
    cause: Cause | None = None
    if ranks_worse:
        cause = "ranking"
    elif costs_more:
        cause = _cause(promised, table, found)
    return ForecastCheck(promised.loss, promised.low, promised.high, auc, promised.has_same_units, cause)


def _cause(promised: Promised, table: Predictions, found: Figures) -> Cause:
    """The base rate, if the forecast's errors on each class explain half of the rise at the new shares."""
    confusion = np.array(promised.figures.confusion)
    if confusion.size and not table.objective.limits:  # a limit's price is a share of one class
        costs, rows = (confusion * table.costs.matrix).sum(axis=1), confusion.sum(axis=1)
        moved = (
            (costs / np.maximum(rows, 1e-300)) @ table.class_shares * rows.sum() / max(costs.sum(), 1e-300)
        )
        if promised.loss * (moved - 1) > (table.loss - promised.loss) / 2:
            return "base_rate"
    return (
        "ranking" if found.roc_auc.high < (promised.figures.roc_auc.value or 0) - LEAST_FALL else "threshold"
    )
