"""The regularized form, by greedy steps on one working set after another."""

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.descent import Centring, Descent, WorkingSet, violations
from shelflife.learners.svm.problem import Dual, Slack, smooth_slacks
from shelflife.learners.svm.steps import greedy_steps, tilt_block

_SHRINK = 0.2  # of the violation, in one working set
_STEPS = 16  # at most, for each of its rows


class RegularizedDescent(Descent):
    def __init__(self, problem: Dual, decision: RowCache, correcting: RowCache) -> None:
        super().__init__(problem, decision)
        count = len(problem.signs)
        self._correcting = correcting
        self._beta = problem.costs.copy()
        self._shape = np.zeros(count)  # K_r δ / penalty
        self._bias, self._levels = 0.0, np.zeros(len(problem.corrections))
        self._imbalance, self._excess = 0.0, np.zeros(len(problem.corrections))  # y'α, and each Σδ

        self._centring = Centring.of(decision.blocks[0], problem.costs.sum())
        centrings = list(
            map(Centring.of, correcting.blocks, problem.group_sums(problem.costs) / problem.penalty)
        )
        self._tilt = np.concatenate([centring.tilt for centring in centrings]) / problem.penalty
        self._weights = np.array([centring.weight for centring in centrings]) / problem.penalty
        self._working = WorkingSet(count)
        self._blocks = self._working.scratch(self.precision), self._working.scratch(self.precision)
        self._spans = np.empty((len(self._blocks[0]), 2), np.intp)

    def run(self, tolerance: float, most_passes: float) -> bool:
        problem, working = self.problem, self._working
        group_of, typical_cost = problem.group_of, float(problem.costs.mean())
        # What a miss in an equality is worth in decision values, or else in a tenth of a cost.
        imbalance_worth = max(float(np.abs(self._centring.tilt).max()), 0.1 / typical_cost)
        excess_worth = np.maximum(problem.group_maxima(np.abs(self._tilt)), 0.1 / typical_cost)
        while True:
            surplus = problem.signs * (self.scores + self._bias - self._centring.tilt * self._imbalance) - 1
            slack = self._shape + self._levels[group_of] - self._tilt * self._excess[group_of]
            urgency = np.maximum(violations(surplus + slack, self.alpha), violations(slack, self._beta))
            urgency_peak = urgency.max()
            unmet = np.abs(self._excess) * excess_worth
            violation = max(urgency_peak, unmet.max(), abs(self._imbalance) * imbalance_worth)
            if violation <= tolerance:
                return True
            if self.passes >= most_passes or not np.isfinite(violation):
                return False

            rows = working.renew(urgency)
            if not self.passes or not working.whole:
                self._load(rows)
            alpha, beta = self.alpha[rows], self._beta[rows]
            gradients = surplus[rows].astype(self.precision), slack[rows].astype(self.precision)
            aim = _SHRINK * max(float(urgency_peak), 0.0)
            greedy_steps(*self._blocks, self._spans, *gradients, alpha, beta, aim, _STEPS * len(rows))
            self._move(rows, alpha, beta)
            self.passes += len(rows) / len(self.scores)

    def bias(self) -> float:
        return self._bias - float(self._centring.tilt.mean()) * self._imbalance

    def slacks(self, margins: Floats) -> list[Slack]:
        return smooth_slacks(self.problem, margins, self.alpha + self._beta - self.problem.costs, self._shape)

    def _load(self, rows: Ints) -> None:
        """Work out both kernels among `rows`, centred, and the span of each row's group among them."""
        (kernel, correcting), problem, precision = self._blocks, self.problem, self.precision
        tilt, ones = self._tilt[rows].astype(precision), np.ones(len(rows), precision)
        for group, part in self._correcting.by_group(rows):
            members = rows[part] - problem.starts[group]
            correcting[part, part] = self._correcting.blocks[group].block(members, kernel)
            tilt_block(correcting, part.start, 1 / problem.penalty, tilt[part], ones)
            self._spans[part] = part.start, part.stop
        self.decision.blocks[0].block(rows, kernel)
        tilt_block(
            kernel, 0, 1.0, self._centring.tilt[rows].astype(precision), problem.signs[rows].astype(precision)
        )

    def _move(self, rows: Ints, alpha: Floats, beta: Floats) -> None:
        """Take on new values for `rows`, then update the equalities' multipliers."""
        problem = self.problem
        change = alpha - self.alpha[rows]
        signed, excess = problem.signs[rows] * change, change + beta - self._beta[rows]
        self.alpha[rows], self._beta[rows] = alpha, beta
        self.decision.add(rows, signed, self.scores)
        self._correcting.add(rows, excess / problem.penalty, self._shape)

        self._imbalance += float(signed.sum())
        self._bias += self._centring.weight * self._imbalance - float(
            (self._centring.tilt[rows] * signed).sum()
        )
        groups, count = problem.group_of[rows], len(self._levels)
        self._excess += np.bincount(groups, excess, count)
        self._levels += self._weights * self._excess - np.bincount(groups, self._tilt[rows] * excess, count)
