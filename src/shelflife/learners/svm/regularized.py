"""The regularized form, by greedy steps on one working set after another."""

import numpy as np

from shelflife.arrays import Floats, Ints
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.descent import Centring, Descent, WorkingSet, violations
from shelflife.learners.svm.problem import Problem, Solution, duality_gap, smooth_slacks
from shelflife.learners.svm.steps import greedy_steps

_SIZE = 256
_SHRINK = 0.1
_STEPS = 2


class RegularizedDescent(Descent):
    def __init__(self, problem: Problem, decision: RowCache, correcting: RowCache) -> None:
        super().__init__(problem, decision)
        count = len(problem.signs)
        self._correcting = correcting
        self._costs = problem.costs.astype(self.precision)
        self._alpha, self._beta = np.zeros(count, self.precision), self._costs.copy()
        self._shape = np.zeros(count)  # K_r δ / penalty
        self._bias, self._levels = 0.0, np.zeros(len(problem.corrections))
        self._imbalance, self._excess = 0.0, np.zeros(len(problem.corrections))  # y'α, and each Σδ

        self._centring = Centring.of(decision.blocks[0])
        centrings = [Centring.of(block) for block in correcting.blocks]
        self._tilt = np.concatenate([centring.tilt for centring in centrings]) / problem.penalty
        self._weights = np.array([centring.weight for centring in centrings]) / problem.penalty
        self._working = WorkingSet(count, _SIZE)

    def run(self, tolerance: float, most_passes: float) -> bool:
        problem, working, blocks = self.problem, self._working, None
        group_of, typical_cost = problem.group_of, float(problem.costs.mean())
        # What a miss in an equality is worth in decision values, or else in a tenth of a cost.
        imbalance_worth = max(float(np.abs(self._centring.tilt).max()), 0.1 / typical_cost)
        excess_worth = np.maximum(problem.group_maxima(np.abs(self._tilt)), 0.1 / typical_cost)
        while True:
            surplus = problem.signs * (self.scores + self._bias - self._centring.tilt * self._imbalance) - 1
            slack = self._shape + self._levels[group_of] - self._tilt * self._excess[group_of]
            urgency = np.maximum(violations(surplus + slack, self._alpha), violations(slack, self._beta))
            unmet = np.abs(self._excess) * excess_worth
            violation = max(urgency.max(), unmet.max(), abs(self._imbalance) * imbalance_worth)
            if violation <= tolerance:
                return True
            if self.passes >= most_passes or not np.isfinite(violation):
                return False

            rows = working.renew(urgency)
            if blocks is None or not working.whole:
                blocks = self._blocks(rows)
            alpha, beta = self._alpha[rows], self._beta[rows]
            gradients = surplus[rows].astype(self.precision), slack[rows].astype(self.precision)
            greedy_steps(
                *blocks, *gradients, alpha, beta, float(_SHRINK * violation), int(_STEPS * len(rows))
            )
            self._move(rows, alpha, beta)
            self.passes += len(rows) / len(self.scores)

    def solution(self) -> Solution:
        alpha = self._alpha.astype(float)
        bias = self._bias - float(self._centring.tilt.mean()) * self._imbalance
        margins = self.problem.signs * (self.scores + bias)
        slacks = smooth_slacks(self.problem, margins, alpha + self._beta - self._costs, self._shape)
        return Solution(alpha, bias, duality_gap(self.problem, alpha, self.scores, bias, *slacks), "descent")

    def _blocks(self, rows: Ints) -> tuple[Floats, Floats, Ints]:
        """Both kernels among `rows`, centred, and the span of each row's group among them."""
        kernel = self.decision.blocks[0].block(rows)
        square, signs = kernel[:, : len(rows)], self.problem.signs[rows].astype(self.precision)
        _centre(square, self._centring.tilt[rows])
        square *= signs
        square *= signs[:, None]
        correcting, spans = np.empty_like(kernel), np.empty((len(rows), 2), np.intp)
        for group, part in self._correcting.by_group(rows):
            block = self._correcting.blocks[group].block(rows[part] - self.problem.starts[group])
            np.multiply(block[:, : len(block)], 1 / self.problem.penalty, out=correcting[part, part])
            _centre(correcting[part, part], self._tilt[rows[part]])
            spans[part] = part.start, part.stop
        return kernel, correcting, spans

    def _move(self, rows: Ints, alpha: Floats, beta: Floats) -> None:
        """Take on new values for `rows`, then update the equalities' multipliers."""
        problem = self.problem
        change = alpha.astype(float) - self._alpha[rows]
        signed, excess = problem.signs[rows] * change, change + beta - self._beta[rows]
        self._alpha[rows], self._beta[rows] = alpha, beta
        self.decision.add(rows, signed, self.scores)
        self._correcting.add(rows, excess / problem.penalty, self._shape)

        self._imbalance += float(signed.sum())
        self._bias += self._centring.weight * self._imbalance - float(
            (self._centring.tilt[rows] * signed).sum()
        )
        groups, count = problem.group_of[rows], len(self._levels)
        self._excess += np.bincount(groups, excess, count)
        self._levels += self._weights * self._excess - np.bincount(groups, self._tilt[rows] * excess, count)


def _centre(square: Floats, tilt: Floats) -> None:
    tilt = tilt.astype(square.dtype)
    square -= tilt
    square -= tilt[:, None]
