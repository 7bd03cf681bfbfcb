"""Judge a model in service from its labelled decisions."""

import math
from typing import Literal

from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import Paired

Standing = Literal["above", "within", "below", "unknown"]

FEWEST_ROWS = 50  # to judge a cost or a share by
NOTABLE_SHARE = 0.1
_BLOCKS = 12


def standing(recent: Predictions, low: float, high: float, *, window_is_full: bool) -> Standing:
    """Where the loss lies against a forecast's band."""
    if len(recent) < FEWEST_ROWS:
        return "unknown"
    # The band is looked at again and again, so the mean must clear it by its own standard error.
    # With few rows that error is larger, and it counts double.
    leeway = math.sqrt(recent.loss_variance() / len(recent)) * (1 if window_is_full else 2)
    if recent.loss - leeway > high:
        return "above"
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
