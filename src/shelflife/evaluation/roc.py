"""The ROC curve of a two-class score, and its point of least cost."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask

BACKWARDS_AUC = 0.4  # below this, a score plainly rises with the other class
_DRAWN_POINTS = 200


@dataclass(frozen=True)
class Roc:
    """A curve thinned for drawing, with the exact area and the rates at the operating point."""

    false_alarm_rates: tuple[float, ...]
    catch_rates: tuple[float, ...]
    auc: float
    false_alarm_rate: float
    catch_rate: float


@dataclass(frozen=True, eq=False)
class Ranking:
    """The weight of the class, and of the other rows, that each falling threshold flags. Both start at zero."""

    hits: Floats
    alarms: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Mask, weights: Floats | float = 1.0) -> Self:
        order, ends = _runs(scores)
        return cls(
            *(np.append(0.0, np.cumsum((rows * weights)[order])[ends]) for rows in (positive, ~positive))
        )

    @property
    def auc(self) -> float:
        pairs = self.hits[-1] * self.alarms[-1]
        return float(np.diff(self.alarms) @ (self.hits[1:] + self.hits[:-1]) / 2 / pairs) if pairs else np.nan

    @property
    def average_precision(self) -> float:
        precisions = self.hits[1:] / np.maximum(self.hits + self.alarms, 1e-300)[1:]
        return float(np.diff(self.hits) @ precisions / self.hits[-1]) if self.hits[-1] else np.nan

    @property
    def placement_squares(self) -> tuple[float, float]:
        """For DeLong's variance: how the share of pairs that a row wins varies, summed over each of the two kinds."""
        if not self.hits[-1] * self.alarms[-1]:
            return 0.0, 0.0
        caught, alarms = ((own[1:] + own[:-1]) / 2 / own[-1] for own in (self.hits, self.alarms))
        return float(np.diff(self.hits) @ (1 - alarms - self.auc) ** 2), float(
            np.diff(self.alarms) @ (caught - self.auc) ** 2
        )

    def curve(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The false-alarm rates and the catch rates, thinned for drawing."""
        alarms, caught = (own / max(own[-1], 1e-300) for own in (self.alarms, self.hits))
        drawn = np.unique(
            np.searchsorted(caught + alarms, np.linspace(0, 2, _DRAWN_POINTS)).clip(max=len(caught) - 1)
        )
        return tuple(alarms[drawn].round(6).tolist()), tuple(caught[drawn].round(6).tolist())


@dataclass(frozen=True)
class TradeOff:
    """What each threshold flags and catches, thinned for drawing."""

    flagged: tuple[float, ...]
    caught: tuple[float, ...]


def trade_off(scores: Floats, positive: Mask, weights: Floats) -> TradeOff:
    ranking = Ranking.of(scores, positive, weights)
    alarms, caught = map(np.array, ranking.curve())
    flagged = (alarms * ranking.alarms[-1] + caught * ranking.hits[-1]) / weights.sum()
    return TradeOff(tuple(flagged.round(8).tolist()), tuple(caught.tolist()))


def least_cost_threshold(scores: Floats, if_flagged: Floats, if_passed: Floats) -> float:
    """The exact best threshold, by one sort. Flagging everything and flagging nothing both take part."""
    order, ends = _runs(scores)
    extra = np.concatenate([[0], np.cumsum((if_flagged - if_passed)[order])[ends]])
    best = int(extra.argmin())
    if best in (0, len(ends)):
        return -np.inf if best else np.inf
    lowest_flagged, highest_passed = scores[order[ends[best - 1]]], scores[order[ends[best]]]
    middle = (lowest_flagged + highest_passed) / 2
    return float(middle if middle > highest_passed else lowest_flagged)


def roc_curve(scores: Floats, positive: Mask, flagged: Mask) -> Roc:
    ranking = Ranking.of(scores, positive)
    return Roc(
        *ranking.curve(), ranking.auc, float(flagged[~positive].mean()), float(flagged[positive].mean())
    )


def _runs(scores: Floats) -> tuple[Ints, Ints]:
    """Rows by falling score, and the last place of each run of equal scores."""
    order = np.argsort(-scores)
    ranked = scores[order]
    return order, np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
