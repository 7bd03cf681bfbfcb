"""The regularized form, by greedy steps on one working set after another, and by splitting where those creep."""

from contextlib import suppress

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.svm.cache import RowCache, add_together
from shelflife.learners.svm.descent import Centring, Descent, WorkingSet
from shelflife.learners.svm.pace import NEAR, Pace, Plan
from shelflife.learners.svm.problem import Dual, Guess, Slack, smooth_slacks
from shelflife.learners.svm.splitting import Quadratic, split
from shelflife.learners.svm.steps import greedy_steps, tilt_block, violations
from shelflife.learners.svm.tiles import padded, squared

_SHRINK = 0.2  # of the violation, in one working set
_STEPS = 16  # at most, for each of its rows
_DAMPING = 0.5  # of the steps of the equalities' multipliers


class RegularizedDescent(Descent):
    def __init__(self, problem: Dual, decision: RowCache, correcting: RowCache, memory: int) -> None:
        super().__init__(problem, decision)
        count = len(problem.signs)
        self._correcting = correcting
        self._beta = problem.costs.copy()
        self._shape = np.zeros(count)  # K_r δ / penalty
        self._bias, self._levels = 0.0, np.zeros(len(problem.corrections))
        self._imbalance, self._excess = 0.0, np.zeros(len(problem.corrections))  # y'α, and each Σδ

        self._centring = Centring.of(decision.blocks[0], float(problem.costs.sum()))
        budgets = problem.group_sums(problem.costs) / problem.penalty
        centrings = list(map(Centring.of, correcting.blocks, budgets, strict=True))
        self._tilt = np.concatenate([centring.tilt for centring in centrings]) / problem.penalty
        self._weights = np.array([centring.weight for centring in centrings]) / problem.penalty
        self._working = WorkingSet(count, varied=True)
        self._pace = Pace(problem, memory)
        self._blocks = self._working.scratch(self.precision), self._working.scratch(self.precision)
        self._scratch = self._working.scratch(self.precision)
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
            if plan := self._pace.plan(urgencies, tolerance, self.work):
                with suppress(np.linalg.LinAlgError):  # rounding, or a kernel that is not positive definite
                    self._split(surplus, slack, plan)
                self.work += plan.work
            else:
                self._step(surplus, slack, urgency)

    def guess(self) -> Guess | None:
        urgency = np.maximum(*self._gradients()[2])
        return Guess(self.alpha, urgency > -NEAR) if np.isfinite(urgency).all() else None

    def bias(self) -> float:
        return self._bias - float(self._centring.tilt.mean()) * self._imbalance

    def slacks(self, margins: Floats) -> list[Slack]:
        shortfalls = self.problem.shortfalls(self.alpha, margins)
        return smooth_slacks(
            self.problem, shortfalls, self.alpha + self._beta - self.problem.costs, self._shape
        )

    def _gradients(self) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
        """The margins less 1, the slacks, and how far each α and each β is from optimal."""
        problem, sizes = self.problem, np.diff(self.problem.starts)
        surplus = problem.signs * (self.scores + self._bias - self._centring.tilt * self._imbalance) - 1
        slack = self._shape + self._levels.repeat(sizes) - self._tilt * self._excess.repeat(sizes)
        return surplus, slack, violations(surplus, slack, self.alpha, self._beta, problem.ceilings)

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

    def _split(self, surplus: Floats, slack: Floats, plan: Plan) -> None:
        problem, (rows, loose, stiffness, _) = self.problem, plan
        free, alpha, quadratics = rows[loose], self.alpha[rows], []
        if len(free):
            self._decision_block(free, block := self._room_for(free))
            quadratics.append(Quadratic(np.flatnonzero(loose), squared(block)))
        for group, part in self._correcting.by_group(rows):
            self._correcting_block(group, rows[part], block := self._room_for(rows[part]))
            quadratics.append(Quadratic(len(rows) + np.arange(part.start, part.stop), squared(block)))
        start, gradient = np.r_[alpha, alpha + self._beta[rows]], np.r_[surplus[rows], slack[rows]]
        bounds = np.where(loose, 0, alpha), np.where(loose, problem.ceilings[rows], alpha)
        alpha, totals = np.split(split(quadratics, start, gradient, *bounds, stiffness), 2)
        self._move(rows, alpha, totals - alpha)

    def _room_for(self, rows: Ints) -> Floats:
        return np.empty((len(rows), padded(len(rows))), self.precision)

    def _decision_block(self, rows: Ints, out: Floats) -> None:
        """Write Q among `rows`, centred, into the top left of `out`."""
        self.decision.blocks[0].block(rows, out)
        tilt, signs = self._centring.tilt[rows], self.problem.signs[rows]
        tilt_block(out, 1.0, tilt.astype(self.precision), signs.astype(self.precision))

    def _correcting_block(self, group: int, rows: Ints, out: Floats) -> Floats:
        """Likewise K_r / penalty among some of a group's rows. Returns that part of `out`."""
        block = self._correcting.blocks[group].block(rows - self.problem.starts[group], out)
        tilt = self._tilt[rows].astype(self.precision)
        tilt_block(out, 1 / self.problem.penalty, tilt, np.ones_like(tilt))
        return block

    def _load(self, rows: Ints) -> None:
        """Work out both kernels among `rows`, and the span of each row's group among them."""
        kernel, correcting = self._blocks

        def load_correcting() -> None:
            for group, part in self._correcting.by_group(rows):
                correcting[part, part] = self._correcting_block(group, rows[part], self._scratch)
                self._spans[part] = part.start, part.stop

        self.decision.workers.both(load_correcting, lambda: self._decision_block(rows, kernel))

    def _move(self, rows: Ints, alpha: Floats, beta: Floats) -> None:
        """Take on new values for `rows`, then update the equalities' multipliers."""
        problem = self.problem
        change = alpha - self.alpha[rows]
        signed, excess = problem.signs[rows] * change, change + beta - self._beta[rows]
        self.alpha[rows], self._beta[rows] = alpha, beta
        add_together(
            rows,
            (self.decision, signed, self.scores),
            (self._correcting, excess / problem.penalty, self._shape),
        )

        self._imbalance += float(signed.sum())
        self._bias += _DAMPING * self._centring.weight * self._imbalance - float(
            (self._centring.tilt[rows] * signed).sum()
        )
        groups, count = problem.group_of[rows], len(self._levels)
        self._excess += np.bincount(groups, excess, count)
        self._levels += _DAMPING * self._weights * self._excess - np.bincount(
            groups, self._tilt[rows] * excess, count
        )
