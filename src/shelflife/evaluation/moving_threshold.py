"""Keep to `flag_at_most` while the scores drift. The share flagged needs no label."""

import numpy as np

from shelflife._support.arrays import Floats, Mask
from shelflife.evaluation.limits import Limit, Threshold

_FLAGS_IN_A_WINDOW, _WINDOW_LIMITS = 50, (500, 10_000)
_AIM, _LEAST_AIM = 0.95, 0.25  # of the limit
_ENOUGH, _STEP = 0.4, 0.02  # of a window: to go by, and between two looks at it


class MovingThreshold:
    """The newest rows' scores, and which of them were flagged."""

    def __init__(self, limit: Limit) -> None:
        self.limit, self.window = limit, int(np.clip(_FLAGS_IN_A_WINDOW / limit.share, *_WINDOW_LIMITS))
        self._scores: Floats = np.empty(0)
        self._flags: Mask = np.empty(0, dtype=bool)
        self._threshold: Threshold | None = None
        self._added = self.window

    @staticmethod
    def can_keep(limit: Limit) -> bool:
        return not limit.is_catch and 0 < limit.share < 1

    def threshold(self, probabilities: Floats) -> Threshold | None:
        """For these new rows, or None while there are too few to go by."""
        if self._added + len(probabilities) < _STEP * self.window:
            return self._threshold
        scores = np.append(self._scores, probabilities[:, self.limit.code])[
            -max(self.window, len(probabilities)) :
        ]
        if len(scores) >= _ENOUGH * self.window:
            # A window lags behind scores that rise, so what was flagged too much is taken off the aim.
            usual = _AIM * self.limit.share
            excess = max(self._flags.sum() - usual * len(self._flags), 0) / self.window
            aim = max(usual - excess, _LEAST_AIM * self.limit.share)
            self._threshold = self.limit.threshold(scores, np.ones(len(scores)), aim)
        self._added = 0
        return self._threshold

    def add(self, probabilities: Floats, flags: Mask) -> None:
        self._scores = np.append(self._scores, probabilities[:, self.limit.code])[-self.window :]
        self._flags = np.append(self._flags, flags)[-self.window :]
        self._added += len(flags)
