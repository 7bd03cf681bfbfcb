"""When the regularized form turns from coordinate steps to splitting, and on which rows."""

from typing import NamedTuple

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.learners.svm.problem import Dual
from shelflife.learners.svm.splitting import splitting_work

NEAR, _REACH = 0.1, 3  # a row is unsettled within so much of moving, or within so many violations
_ROUNDS_PER_REVIEW = 8
_EAGERNESS = 5.0  # splits may take this many times the work of the steps
_CAUTION = 3  # and must promise to save this many times their own
_WORTHWHILE = 0.4  # the fall in the log of the error that a split must bring
_STIFFNESS = 0.1  # of the splitting, over the typical cost
_SOFTEST = 0.03  # it halves down to this share: once the bounds that hold are known, softer is quicker
# Over so few correcting features, β must gather on a handful of rows, which steps are slow to find.
_FEW_FEATURES, _BETA_STIFFNESS, _BETA_SHARE = 3, 0.0004, 0.5


class Plan(NamedTuple):
    rows: Ints
    loose: Mask  # those of them whose α may move
    stiffness: float
    work: float


class Pace:
    """Judges by how quickly coordinate steps are getting on, and by what the last split gained."""

    def __init__(self, problem: Dual, memory: int) -> None:
        self._problem, self._memory = problem, memory
        self._few_features = all(own.points.shape[1] <= _FEW_FEATURES for own in problem.corrections)
        self._splits, self._rounds, self._eagerness = 0, 0, _EAGERNESS
        self._split_work, self._last_split, self._error_before = 0.0, 0.0, np.inf
        # The work and the log of the error, since the last split.
        self._reviews: list[tuple[float, float]] = []

    def plan(self, urgencies: tuple[Floats, Floats], tolerance: float, work: float) -> Plan | None:
        """Every few rounds, a split of all unsettled rows if that is worth it, or else perhaps of their β."""
        self._rounds += 1
        if self._rounds % _ROUNDS_PER_REVIEW:
            return None
        urgency = np.maximum(*urgencies)
        reach = min(NEAR, _REACH * urgency.max())
        in_alpha, in_beta = (own > -reach for own in urgencies)
        stiffness = _STIFFNESS * max(0.5**self._splits, _SOFTEST)
        if plan := self._within(self._budget(urgency, tolerance, work), in_alpha, in_beta, stiffness):
            self._splits += 1
            self._split_work += plan.work
            self._error_before, self._reviews = self._reviews[-1][1], []
        elif self._few_features:
            budget = _BETA_SHARE * (work - self._last_split)
            plan = self._within(budget, np.zeros_like(in_alpha), in_beta, _BETA_STIFFNESS)
        if plan:
            self._last_split = work + plan.work
        return plan

    def _budget(self, urgency: Floats, tolerance: float, work: float) -> float:
        """The most work that a split is worth."""
        error = float(np.log(np.square(urgency.clip(0)).mean() + 1e-300) / 2)
        self._reviews.append((work, error))
        if len(self._reviews) == 2 and error > self._error_before - _WORTHWHILE:
            self._eagerness /= 2
        earlier_work, earlier = self._reviews[(len(self._reviews) - 1) // 2]
        ahead = float(error - np.log(tolerance / 10)) * (work - earlier_work) / max(earlier - error, 1e-9)
        return min(ahead / _CAUTION, self._eagerness * (work - self._split_work) - self._split_work)

    def _within(self, budget: float, in_alpha: Mask, in_beta: Mask, stiffness: float) -> Plan | None:
        rows = np.flatnonzero(in_alpha | in_beta)
        sizes = np.append(in_alpha.sum(), np.bincount(self._problem.group_of[rows]))
        work = splitting_work(sizes[sizes > 0])
        if not len(rows) or work > budget or 16 * np.square(sizes).sum() > self._memory:
            return None
        return Plan(rows, in_alpha[rows], stiffness / float(self._problem.costs.mean()), work)
