"""The ordinary SVM, by pairwise steps on one working set after another."""

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.descent import Descent, WorkingSet
from shelflife.learners.svm.problem import Dual, Slack, hinge_slacks
from shelflife.learners.svm.steps import pair_steps

_SHRINK = 0.1  # of the violation, in one working set
_STEPS = 8  # at most, for each of its rows


class PlainDescent(Descent):
    def __init__(self, problem: Dual, decision: RowCache) -> None:
        super().__init__(problem, decision)
        bound = problem.signs * problem.costs
        self._low, self._high = np.minimum(bound, 0), np.maximum(bound, 0)
        self._values = np.zeros(len(bound))  # yα
        self._working = WorkingSet(len(bound))
        self._block = self._working.scratch(self.precision)

    def run(self, tolerance: float) -> bool:
        working, block = self._working, self._block
        while True:
            rising, falling = self._wishes()
            violation = rising.max() + falling.max()
            if violation <= tolerance:
                return True
            if self.exhausted() or not np.isfinite(violation):
                return False
            rows = working.renew(rising, falling)
            if not self.passes or not working.whole:
                self.decision.blocks[0].block(rows, block)
            values = self._values[rows]
            wishes = (self.problem.signs[rows] - self.scores[rows]).astype(self.precision)
            aim = tolerance / 2 if working.whole else max(tolerance / 2, _SHRINK * float(violation))
            pair_steps(block, wishes, values, self._low[rows], self._high[rows], aim, _STEPS * len(rows))
            self.decision.add(rows, values - self._values[rows], self.scores)
            self._values[rows], self.alpha[rows] = values, np.abs(values)
            self.passes += len(rows) / len(self.scores)

    def bias(self) -> float:
        rising, falling = self._wishes()
        free = np.isfinite(rising + falling)
        return float(rising[free].mean() if free.any() else (rising.max() - falling.max()) / 2)

    def slacks(self, margins: Floats) -> list[Slack]:
        return hinge_slacks(self.problem, margins)

    def _wishes(self) -> tuple[Floats, Floats]:
        """The lower bounds that the rows put on the bias, and on minus the bias."""
        wishes = self.problem.signs - self.scores
        return (
            np.where(self._values < self._high, wishes, -np.inf),
            np.where(self._values > self._low, -wishes, -np.inf),
        )
