"""Keep to `flag_at_most` while the scores drift, in whatever order the rows come. It needs no label."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from shelflife._support.arrays import Floats, Mask
from shelflife.evaluation.limits import Limit, Threshold, lots_by_place

_FLAGS_IN_A_WINDOW, _FEWEST_SCORES, _MOST_SCORES = 50, 500, 10_000
_AIM, _LEAST_AIM = 0.95, 0.25  # of the limit
_ENOUGH, _STEP = 0.4, 0.02  # of a window, to go by; and of the scores, between two looks at them
_FLOOR, _LONE = 0.1, 2  # times the odds at the model's own threshold
_SHORTEST, _CROWDED = 20, 0.5  # rows, and the share of them that is above the base
_TREND, _STEEP = 4, 0.2  # in standard errors, and as a correlation


class MovingThreshold:
    """Follows the scores of one run of rows, such as a day or a file.

    The run so far may be the start of a sorted list. So the threshold moves away from its `base`, which whole runs
    have set, upwards only if the scores are not falling, and downwards only if they are not rising.
    """

    def __init__(self, limit: Limit, own: Threshold) -> None:
        self.limit, self.base = limit, own
        self.window = int(np.clip(_FLAGS_IN_A_WINDOW / limit.share, _FEWEST_SCORES, _MOST_SCORES))
        self.sample_size = min(4 * self.window, _MOST_SCORES)  # of a stored run, which must be scored anew
        self._floor = _scaled(own, _FLOOR)
        self._before: Floats = np.empty(0)
        self._scores: Floats = np.empty(0)
        self._rate, self._rows, self._flagged = 1.0, 0, 0.0
        self._threshold, self._next_look = own, 0.0

    @staticmethod
    def can_keep(limit: Limit) -> bool:
        return not limit.is_catch and 0 < limit.share < 1

    def start(self, runs: Sequence[Floats], flagged: float, before: Floats) -> None:
        """With the scores of the last two whole runs, the share that the last one flagged, and the newest window."""
        found = [self._flagging(own, _AIM) for own in runs]
        # The middle one of three, so that one odd run moves nothing. A lone run moves it a little.
        others = [self.base] if len(found) != 1 else [_scaled(self.base, by) for by in (1 / _LONE, _LONE)]
        self.base = _middle(*found, *others)
        self._threshold, self._before = self.base, before
        self._flagged = max(flagged - _AIM * self.limit.share, 0) * self.window

    def resume(self, scores: Floats, flags: Mask, rate: float, last: float | None) -> None:
        """With an even sample, at this rate, of the rows that this run has had, and the threshold of the last."""
        self._threshold = self.base if last is None else Threshold(last, 0.0)
        self._scores, self._rate, self._rows = scores, rate, round(len(scores) / rate)
        # Less two standard errors, so that an unlucky sample is not made up for with real flags.
        self._flagged += float(flags.sum() - 2 * np.sqrt(flags.sum() * (1 - rate))) / rate

    def threshold(self, probabilities: Floats) -> Threshold:
        """For these new rows."""
        if self._rows + len(probabilities) >= self._next_look:
            new = self._sampled(probabilities[:, self.limit.code])
            scores = np.concatenate([self._before, self._scores, new])
            scores = scores[-max(self.window, len(self._scores) + len(new)) :]
            self._next_look = self._rows + _STEP * max(self.window, self._rows)
            if len(scores) >= _ENOUGH * self.window:
                self._threshold = self._moved(scores, len(new))
        return self._threshold

    def add(self, scores: Floats, flags: Mask) -> None:
        self._scores = np.append(self._scores, self._sampled(scores))
        self._rows, self._flagged = self._rows + len(flags), self._flagged + int(flags.sum())
        while len(self._scores) > 2 * _MOST_SCORES:
            self._scores, self._rate = self._scores[lots_by_place(len(self._scores)) < 0.5], self._rate / 2

    def _sampled(self, scores: Floats) -> Floats:
        return scores if self._rate == 1 else scores[lots_by_place(len(scores), self._rows) < self._rate]

    def _moved(self, scores: Floats, new: int) -> Threshold:
        # The run so far lags behind scores that rise, so what was flagged too much is taken off the aim.
        excess = max(self._flagged / self.limit.share - _AIM * self._rows, 0)
        moved = self._flagging(scores, max(_AIM - excess / max(self.window, new / self._rate), _LEAST_AIM))
        newest, shortest = scores[::-1], min(max(_SHORTEST, new), len(scores))
        trends = _trends(newest)[shortest - 1 :]
        held = _middle(self.base, self._threshold, moved)
        if _height(moved) < _height(self.base):
            return held if trends.max() > _TREND else moved
        if trends[-1] < -max(_STEEP * np.sqrt(len(scores)), _TREND):  # a list after all, so a rise is undone
            return self.base
        # The top of a list shows no trend while it is short or tied.
        is_high = newest >= self.base.value - self.base.tolerance
        is_short = is_high[: int(_ENOUGH * self.window)].mean() <= _CROWDED
        is_top = is_high[:shortest].mean() > _CROWDED and (is_short or moved.parts_a_tie)
        return held if is_top or trends.min() < -_TREND else moved

    def _flagging(self, scores: Floats, aim: float) -> Threshold:
        found = self.limit.threshold(scores, np.ones(len(scores)), aim * self.limit.share)
        if found.value > 1:  # no score was rare enough
            found = Threshold.flagging(aim * self.limit.share, scores, np.ones(len(scores)))
        return self._floor if found.value < self._floor.value else found


def _height(threshold: Threshold) -> tuple[float, float]:
    return threshold.value, -threshold.tie_share


def _middle(*thresholds: Threshold) -> Threshold:
    return sorted(thresholds, key=_height)[len(thresholds) // 2]


def _scaled(threshold: Threshold, odds: float) -> Threshold:
    return Threshold(odds * threshold.value / (1 + (odds - 1) * threshold.value))


def _trends(newest: Floats) -> Floats:
    """For the newest row, the newest two, and so on: how the scores rise with time, in standard errors."""
    odds, rows = logit(newest.clip(1e-12, 1 - 1e-12)), np.arange(1.0, len(newest) + 1)
    odds -= odds[0]
    total = odds.cumsum()
    together = total * (rows + 1) / 2 - (odds * rows).cumsum()
    spread = ((odds**2).cumsum() - total**2 / rows) * rows * (rows + 1) / 12
    return np.asarray(together / np.sqrt(spread.clip(1e-12)))
