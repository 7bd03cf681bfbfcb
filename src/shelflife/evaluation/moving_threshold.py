"""Keep to `flag_at_most` while the scores drift, in whatever order the rows come. It needs no label."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from shelflife._support.arrays import Floats, Mask
from shelflife.evaluation.limits import Limit, Threshold, lots_by_place

_FLAGS_IN_A_WINDOW, _FEWEST_SCORES, _MOST_SCORES = 50, 500, 10_000
_AIM, _LEAST_AIM = 0.95, 0.25  # of the limit
_ENOUGH, _STEP = 0.4, 0.02  # of a window: to go by, and between two looks at the scores
_FLOOR = 0.01  # times the odds at the model's own threshold, and no more than even odds
_TREND, _STEEP = 4, 0.4  # of a sorted list: in standard errors, and as a correlation


class MovingThreshold:
    """Follows the newest scores of a run of rows, such as a day, and keeps an account of its flags.

    A debt of flags is paid off. Savings go only to rows above the `base`, which whole runs have set. The base also
    stands while the rows look like a sorted list, whose other end will settle the account.
    """

    def __init__(self, limit: Limit, own: Threshold) -> None:
        self.limit, self.base = limit, own
        self.window = int(np.clip(_FLAGS_IN_A_WINDOW / limit.share, _FEWEST_SCORES, _MOST_SCORES))
        self._floor = Threshold(float(expit(min(logit(min(own.value, 1)) + np.log(_FLOOR), 0))))
        self._newest: Floats = np.empty(0)
        self._run: Floats = np.empty(0)  # an even sample of its scores, in order
        self._rows, self._rate, self._usual = 0, 1.0, _AIM * limit.share
        self._debt = 0.0  # in flags; savings are below zero
        self._threshold, self._next_look = own, 0.0

    @staticmethod
    def can_keep(limit: Limit) -> bool:
        return not limit.is_catch and 0 < limit.share < 1

    def settle(self, scores: Floats) -> bool:
        """Fix the threshold by a whole file, whose order then counts for nothing. False if it is too short."""
        if is_enough := len(scores) >= _ENOUGH * self.window:
            self._threshold, self._next_look = self._flagging(scores, _AIM), np.inf
        return is_enough

    def start(self, runs: Sequence[Floats], flagged: float, newest: Floats) -> None:
        """With samples of the last two whole runs, the share that the last one flagged, and the newest window."""
        if len(runs) == 2:  # the middle one of three, so that one odd run moves nothing
            self.base = _middle(self.base, *(self._flagging(own, _AIM) for own in runs))
        self._threshold, self._newest = self.base, newest
        self._debt = max(flagged - self._usual, 0) * self.window

    def resume(self, rows: int, scores: Floats, flags: Mask) -> None:
        """With the number of rows that this run has had, and even samples of their scores and of their flags."""
        self._rows, self._run, self._rate = rows, scores, len(scores) / rows
        debt, rate = flags.sum() - self._usual * len(flags), len(flags) / rows
        # Less two standard errors, so that an unlucky sample is not made up for with real flags.
        doubt = 2 * np.sqrt(flags.sum() * (1 - rate))
        self._debt += float(debt - np.clip(debt, -doubt, doubt)) / rate

    def threshold(self, probabilities: Floats) -> Threshold:
        """For these new rows."""
        new = probabilities[:, self.limit.code]
        if self._rows + len(new) >= self._next_look:
            self._next_look = self._rows + _STEP * self.window
            scores = np.append(self._newest, new)[-max(self.window, len(new)) :]
            if len(scores) >= _ENOUGH * self.window:
                self._threshold = self.base if self._is_in_a_list(new) else self._moved(scores)
        return self._threshold

    def add(self, scores: Floats, flags: Mask) -> None:
        self._newest = np.append(self._newest, scores)[-self.window :]
        self._run, self._rows = np.append(self._run, self._sampled(scores)), self._rows + len(scores)
        self._debt += int(flags.sum()) - self._usual * len(flags)
        while len(self._run) > _MOST_SCORES:
            self._run, self._rate = self._run[lots_by_place(len(self._run)) < 0.5], self._rate / 2

    def _sampled(self, scores: Floats) -> Floats:
        return scores if self._rate == 1 else scores[lots_by_place(len(scores), self._rows) < self._rate]

    def _moved(self, scores: Floats) -> Threshold:
        aim = _AIM - self._debt / (self.limit.share * max(self.window, len(scores)))
        sunk, risen = (self._flagging(scores, own) for own in (np.clip(aim, 0, _AIM), max(aim, _LEAST_AIM)))
        return _middle(sunk, self.base, risen)

    def _is_in_a_list(self, new: Floats) -> bool:
        """Whether most of a debt comes from rows whose scores fall, or most of the savings from rows whose scores rise.

        Drift is the other way round: a rise of the scores makes a debt, and a fall makes savings.
        """
        debt = self._debt + self.base.flags(new).sum() - self._usual * len(new)
        newest, side = np.append(self._run, self._sampled(new))[::-1], np.sign(debt)
        rows, falling = np.arange(1, len(newest) + 1), -side * _correlations(newest)
        is_sorted = (falling > _STEEP) & (falling * np.sqrt(rows) > _TREND)
        if 0 < debt < self.window:  # the top of a list may be one tie. So may a stuck feed, hence the bound.
            is_sorted |= (rows > _TREND**2) & np.logical_and.accumulate(np.diff(newest, prepend=0) >= 0)
        owed = (self.base.flags(newest) - self._usual).cumsum() / self._rate
        return bool((is_sorted & (side * owed > abs(debt) / 2)).any())

    def _flagging(self, scores: Floats, aim: float) -> Threshold:
        share, weights = min(aim * self.limit.share, 1), np.ones(len(scores))
        found = self.limit.threshold(scores, weights, share)
        if found.value > 1 and share:  # no score was rare enough
            found = Threshold.flagging(share, scores, weights)
        return self._floor if found.value < self._floor.value else found


def _middle(*thresholds: Threshold) -> Threshold:
    return sorted(thresholds, key=lambda own: (own.value, -own.tie_share))[1]


def _correlations(newest: Floats) -> Floats:
    """For the newest row, the newest two, and so on: of the log-odds with time."""
    odds, rows = logit(newest.clip(1e-12, 1 - 1e-12)), np.arange(1.0, len(newest) + 1)
    odds -= odds[:1]
    total = odds.cumsum()
    together = total * (rows + 1) / 2 - (odds * rows).cumsum()
    spread = ((odds**2).cumsum() - total**2 / rows) * rows * (rows**2 - 1) / 12
    return np.asarray(together / np.sqrt(spread.clip(1e-12)))
