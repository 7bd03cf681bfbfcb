"""The regularized form, by greedy steps on one working set after another, and by splitting where those creep."""

from contextlib import suppress

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.descent import Centring, Descent, WorkingSet, violations
from shelflife.learners.svm.kernels import KernelColumns
from shelflife.learners.svm.problem import Dual, Guess, Slack, smooth_slacks
from shelflife.learners.svm.splitting import Pace, Quadratic, split, splitting_work
from shelflife.learners.svm.steps import greedy_steps, tilt_block
from shelflife.learners.svm.tiles import padded

_SHRINK = 0.2  # of the violation, in one working set
_STEPS = 16  # at most, for each of its rows
_FIRMNESS, _DAMPING = 0.04, 0.5  # of the equalities' penalty, and of their multipliers' steps
_NEAR, _REACH = 0.1, 3  # a row is unsettled within so much of moving, or within so many violations
_SOFTEN, _SOFTEST = 0.5, 0.03  # once the bounds that hold are known, softer is quicker
_STIFFNESS = 0.1  # of the splitting, over the typical cost


class RegularizedDescent(Descent):
    def __init__(self, problem: Dual, decision: RowCache, correcting: RowCache, memory: int) -> None:
        super().__init__(problem, decision)
        count = len(problem.signs)
        self._correcting, self._memory = correcting, memory
        self._beta = problem.costs.copy()
        self._shape = np.zeros(count)  # K_r δ / penalty
        self._bias, self._levels = 0.0, np.zeros(len(problem.corrections))
        self._imbalance, self._excess = 0.0, np.zeros(len(problem.corrections))  # y'α, and each Σδ

        self._centring = Centring.of(decision.blocks[0], problem.costs.sum(), _FIRMNESS)
        budgets = problem.group_sums(problem.costs) / problem.penalty
        centrings = [Centring.of(*own, _FIRMNESS) for own in zip(correcting.blocks, budgets, strict=True)]
        self._tilt = np.concatenate([centring.tilt for centring in centrings]) / problem.penalty
        self._weights = np.array([centring.weight for centring in centrings]) / problem.penalty
        self._working = WorkingSet(count, varied=True)
        self._pace, self._stiffness = Pace(), _STIFFNESS / float(problem.costs.mean())
        self._blocks = self._working.scratch(self.precision), self._working.scratch(self.precision)
        self._spans = np.empty((len(self._blocks[0]), 2), np.intp)

    def run(self, tolerance: float) -> bool:
        problem, typical_cost = self.problem, float(self.problem.costs.mean())
        # What a miss in an equality is worth in decision values, or else in a tenth of a cost.
        imbalance_worth = max(float(np.abs(self._centring.tilt).max()), 0.1 / typical_cost)
        excess_worth = np.maximum(problem.group_maxima(np.abs(self._tilt)), 0.1 / typical_cost)
        while True:
            surplus, slack, urgencies = self._gradients()
            urgency = np.maximum(*urgencies)
            unmet = np.abs(self._excess) * excess_worth
            violation = max(urgency.max(), unmet.max(), abs(self._imbalance) * imbalance_worth)
            if violation <= tolerance:
                return True
            if self.exhausted() or not np.isfinite(violation):
                return False
            budget = self._pace.budget(urgency, tolerance, self.work)
            if budget <= 0 or not self._split(budget):
                self._step(surplus, slack, urgency)

    def guess(self) -> Guess | None:
        urgency = np.maximum(*self._gradients()[2])
        return Guess(self.alpha, urgency > -_NEAR) if np.isfinite(urgency).all() else None

    def bias(self) -> float:
        return self._bias - float(self._centring.tilt.mean()) * self._imbalance

    def slacks(self, margins: Floats) -> list[Slack]:
        shortfalls = self.problem.shortfalls(self.alpha, margins)
        return smooth_slacks(
            self.problem, shortfalls, self.alpha + self._beta - self.problem.costs, self._shape
        )

    def _gradients(self) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
        """The margins less 1, the slacks, and how far each α and each β is from optimal."""
        problem, group_of = self.problem, self.problem.group_of
        surplus = problem.signs * (self.scores + self._bias - self._centring.tilt * self._imbalance) - 1
        slack = self._shape + self._levels[group_of] - self._tilt * self._excess[group_of]
        return (
            surplus,
            slack,
            (violations(surplus + slack, self.alpha, problem.ceilings), violations(slack, self._beta)),
        )

    def _step(self, surplus: Floats, slack: Floats, urgency: Floats) -> None:
        aim, (count, features) = _SHRINK * max(float(urgency.max()), 0.0), self.problem.points.shape
        rows = self._working.renew(urgency)
        if not self.passes or not self._working.whole:
            self._load(rows)
        alpha, beta, ceilings = self.alpha[rows], self._beta[rows], self.problem.ceilings[rows]
        gradients = surplus[rows].astype(self.precision), slack[rows].astype(self.precision)
        steps = greedy_steps(
            *self._blocks, self._spans, *gradients, alpha, beta, ceilings, aim, _STEPS * len(rows)
        )
        self._move(rows, alpha, beta)
        self.passes += len(rows) / count
        self.work += 200_000 + len(rows) * (steps + count * (features + 12) / 80)

    def _split(self, budget: float) -> bool:
        """Move all unsettled rows at once, if that takes no more work than the `budget`."""
        problem, (surplus, slack, urgencies) = self.problem, self._gradients()
        reach = min(_NEAR, _REACH * max(map(np.max, urgencies)))
        loose = urgencies[0] > -reach
        rows = np.flatnonzero(loose | (urgencies[1] > -reach))
        if not len(rows):
            return False
        loose, parts = loose[rows], self._correcting.by_group(rows)
        sizes = np.array([loose.sum(), *(part.stop - part.start for _, part in parts)])
        fits = 16 * np.square(sizes).sum() < self._memory
        work = splitting_work(sizes)
        if not fits or work > budget:
            return False
        self.work += work
        self._pace.note_split(work)

        free, alpha = rows[loose], self.alpha[rows]
        curvature = self._centred(
            self.decision.blocks[0], free, 1, self._centring.tilt[free], problem.signs[free]
        )
        quadratics = [Quadratic(np.flatnonzero(loose), curvature)] if len(free) else []
        for group, part in parts:
            members, tilt = rows[part] - problem.starts[group], self._tilt[rows[part]]
            curvature = self._centred(
                self._correcting.blocks[group], members, 1 / problem.penalty, tilt, np.ones(len(tilt))
            )
            quadratics.append(Quadratic(len(rows) + np.arange(part.start, part.stop), curvature))
        start, gradient = np.r_[alpha, alpha + self._beta[rows]], np.r_[surplus[rows], slack[rows]]
        bounds = np.where(loose, 0, alpha), np.where(loose, problem.ceilings[rows], alpha)
        with suppress(np.linalg.LinAlgError):  # rounding, or a kernel that is not positive definite
            point = split(quadratics, start, gradient, *bounds, self._stiffness)
            self._move(rows, point[: len(rows)], point[len(rows) :] - point[: len(rows)])
        self._stiffness = max(self._stiffness * _SOFTEN, _SOFTEST * _STIFFNESS / float(problem.costs.mean()))
        return True

    def _centred(
        self, columns: KernelColumns, rows: Ints, scale: float, tilt: Floats, signs: Floats
    ) -> Floats:
        block = np.empty((len(rows), padded(len(rows))), self.precision)
        columns.block(rows, block)
        tilt_block(block, 0, float(scale), tilt.astype(self.precision), signs.astype(self.precision))
        return np.ascontiguousarray(block[:, : len(rows)])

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
        self._bias += _DAMPING * self._centring.weight * self._imbalance - float(
            (self._centring.tilt[rows] * signed).sum()
        )
        groups, count = problem.group_of[rows], len(self._levels)
        self._excess += np.bincount(groups, excess, count)
        self._levels += _DAMPING * self._weights * self._excess - np.bincount(
            groups, self._tilt[rows] * excess, count
        )
