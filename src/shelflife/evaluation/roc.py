"""The ROC curve of a two-class score, and its point of least cost."""

from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask

_DRAWN_POINTS = 200


@dataclass(frozen=True)
class OperatingPoint:
    """Flag the rows whose score is at least `threshold`. Infinity flags nothing."""

    threshold: float
    total_cost: float


@dataclass(frozen=True)
class Roc:
    """A curve thinned for drawing, with the exact area and the rates at the operating point."""

    false_alarm_rates: tuple[float, ...]
    catch_rates: tuple[float, ...]
    auc: float
    false_alarm_rate: float
    catch_rate: float


def least_cost_point(scores: Floats, if_flagged: Floats, if_passed: Floats) -> OperatingPoint:
    """The exact best threshold, by one sort. Flagging everything and flagging nothing both take part."""
    order, ends = _runs(scores)
    extra = np.concatenate([[0], np.cumsum((if_flagged - if_passed)[order])[ends]])
    best = int(extra.argmin())
    if best == 0:
        threshold = np.inf
    elif best == len(ends):
        threshold = -np.inf
    else:
        lowest_flagged, highest_passed = scores[order[ends[best - 1]]], scores[order[ends[best]]]
        middle = (lowest_flagged + highest_passed) / 2
        threshold = middle if middle > highest_passed else lowest_flagged
    return OperatingPoint(float(threshold), float(np.where(scores >= threshold, if_flagged, if_passed).sum()))


def roc_curve(scores: Floats, positive: Mask, threshold: float) -> Roc:
    order, ends = _runs(scores)
    caught, alarms = (
        np.append(0, np.cumsum(rows[order])[ends]) / rows.sum() for rows in (positive, ~positive)
    )
    auc = np.sum(np.diff(alarms) * (caught[1:] + caught[:-1]) / 2)
    drawn = np.unique(np.searchsorted(caught + alarms, np.linspace(0, 2, _DRAWN_POINTS)))
    flagged = scores >= threshold
    return Roc(
        tuple(alarms[drawn].round(6).tolist()),
        tuple(caught[drawn].round(6).tolist()),
        float(auc),
        float(flagged[~positive].mean()),
        float(flagged[positive].mean()),
    )


def _runs(scores: Floats) -> tuple[Ints, Ints]:
    """Rows by falling score, and the last place of each run of equal scores."""
    order = np.argsort(-scores)
    ranked = scores[order]
    return order, np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
