"""The matrix form, by sweeps in random order over an augmented Lagrangian."""

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.svm import sweep as at
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.constraints import Constraints
from shelflife.learners.svm.descent import Centring, Descent
from shelflife.learners.svm.problem import Dual, Guess, Slack
from shelflife.learners.svm.tiles import padded

_TIE_WEIGHT = 0.2
_SWEEPS_PER_REVIEW = 10
_NEAR = 0.05
_START = 0.3  # the least stiffness to start with, times the typical cost
_LOW, _HIGH = 0.25, 64  # its range, beside that start


class MatrixDescent(Descent):
    def __init__(self, problem: Dual, decision: RowCache, correcting: RowCache) -> None:
        super().__init__(problem, decision)
        self._correcting = correcting
        self._constraints = constraints = Constraints.of(problem, correcting)
        self._centring = Centring.of(decision.blocks[0], float(problem.costs.sum()))
        self._unit = self._stiffness = max(self._centring.spread, _START / float(problem.costs.mean()))
        self._random = np.random.default_rng(0)
        self._sweeps = 0

        self._rows = np.zeros((5, len(problem.signs)))
        self._rows[at.CEILING] = problem.ceilings
        self._rows[at.SIGN], self._rows[at.TILT] = problem.signs, self._centring.tilt
        self.alpha, self._shared = self._rows[at.ALPHA], np.zeros(2)

        varies, firsts = constraints.norms > 0, correcting.column_starts[:-1]
        self._scale = np.divide(1, constraints.norms, out=np.zeros(len(varies)), where=varies)
        self._columns = np.zeros((4, len(varies)), self.precision)
        self._columns[at.MEAN], self._columns[at.SCALE] = constraints.means, self._scale
        self._columns[at.LEVERAGE] = constraints.means * self._scale
        self._prices = np.zeros(len(varies), self.precision)

        # The Σα at which each constraint binds if α is level within the group.
        binding = np.divide(
            constraints.limits,
            constraints.means,
            out=np.full(len(varies), np.inf),
            where=constraints.means > 0,
        )
        self._groups = groups = np.zeros((6, len(firsts)))
        constant = np.minimum.reduceat(np.where(varies, np.inf, binding), firsts)
        groups[at.CAP] = np.minimum(constraints.caps, constant)
        self._refresh()

    def run(self, tolerance: float) -> bool:
        count, typical_cost = len(self.scores), float(self.problem.costs.mean())
        everyone, review, refreshed = np.arange(count), True, False
        while not self.exhausted():
            gradients = self._rows[at.GRADIENT]
            # A row that rests at zero by a wide margin is looked at only now and then.
            visited = everyone if review else np.flatnonzero(gradients > -max(gradients.max(), 0.02))
            self._sweep(self._random.permutation(visited), tolerance / 10)
            dual = max(gradients.max(), self._groups[at.TARGET_GRADIENT].max())
            primal = self._update_prices() / typical_cost
            equalities = self._update_equalities(typical_cost)
            if not np.isfinite(dual + primal + equalities):
                return False
            settled = max(dual, primal, equalities) <= tolerance
            if settled and refreshed:
                return True
            if refreshed := settled:
                self._refresh()
            self._sweeps += 1
            if due := self._sweeps % _SWEEPS_PER_REVIEW == 0:
                self._balance(primal, dual)
            review = settled or due or self._sweeps < 5
        return False

    def bias(self) -> float:
        return float(self._shared[at.BIAS] - self._centring.tilt.mean() * self._shared[at.IMBALANCE])

    def guess(self) -> Guess | None:
        if len(self._prices) != len(self.alpha) or not np.isfinite(self.scores).all():
            return None
        return Guess(self.alpha, (self._rows[at.GRADIENT] > -_NEAR) | (self._prices > 0))

    def slacks(self, margins: Floats) -> list[Slack]:
        shortfalls = self.problem.shortfalls(self.alpha, margins)
        return self._constraints.slacks(
            self.problem, self._correcting, shortfalls, self._prices * self._scale
        )

    def _sweep(self, order: Ints, ignored: float) -> None:
        decision, alpha = self.decision, self.alpha
        if decision.complete and self._correcting.complete:
            scores = self.scores.astype(self.precision)
            self._visit(order, decision.rows, decision.fetch(order), order, scores, ignored)
            self.scores[:] = scores
        else:  # a batch needs only its own block of the kernel, and updates the other scores at its end
            for batch in self._correcting.batches(order):
                rows = order[batch]
                before, places = alpha[rows], np.arange(len(rows))
                block = np.empty((len(rows), padded(len(rows))), self.precision)
                decision.blocks[0].block(rows, block)
                self._visit(rows, block, places, places, self.scores[rows].astype(self.precision), ignored)
                change, ascending = (alpha[rows] - before) * self.problem.signs[rows], np.argsort(rows)
                decision.add(rows[ascending], change[ascending], self.scores, sweeping=True)
        self.passes += 1
        self.work += 50_000 + len(order) * (len(self.scores) / 8 + self._correcting.rows.shape[1] / 3)

    def _visit(
        self, rows: Ints, kernel: Floats, slots: Ints, columns: Ints, scores: Floats, ignored: float
    ) -> None:
        at.sweep(
            rows,
            kernel,
            slots,
            columns,
            self._correcting.rows,
            self._correcting.fetch(rows, sweeping=True),
            self.problem.group_of,
            self._correcting.column_starts,
            scores,
            self._rows,
            self._columns,
            self._groups,
            self._shared,
            self._stiffness,
            _TIE_WEIGHT * self._centring.weight,
            ignored,
        )

    def _update_prices(self) -> float:
        """Move the constraints' multipliers, and return the largest excess that this answers."""
        pressure = self._columns[at.PRESSURE]
        prices = np.maximum(pressure, 0)
        change, self._prices = prices - self._prices, prices
        pressure += change
        return float(np.abs(change).max()) / self._stiffness

    def _update_equalities(self, typical_cost: float) -> float:
        """Move the multipliers of y'α = 0 and of the ties, and return how far these are from holding."""
        groups, imbalance = self._groups, self._shared[at.IMBALANCE]
        apart = groups[at.TOTAL] - groups[at.TARGET]
        groups[at.TIE_PRICE] += _TIE_WEIGHT * self._centring.weight * apart
        self._shared[at.BIAS] += self._centring.weight * imbalance
        miss = max(abs(imbalance), np.abs(apart).max())
        return float(miss * max(self._centring.weight, 0.1 / typical_cost))

    def _balance(self, primal: float, dual: float) -> None:
        """Stiffen the constraints while they lag behind the gradients, and relax them while they lead."""
        relative = self._stiffness / self._unit
        factor = (
            2
            if primal > 2 * dual and relative < _HIGH
            else 0.5
            if dual > 20 * primal and relative > _LOW
            else 1
        )
        self._stiffness *= factor
        self._columns[at.PRESSURE] = self._prices + factor * (self._columns[at.PRESSURE] - self._prices)

    def _refresh(self) -> None:
        """Work out the running sums afresh, free of the rounding that the steps have piled up."""
        alpha, constraints, groups = self.alpha, self._constraints, self._groups
        self.scores = self.decision.times(alpha * self.problem.signs)
        apart = np.repeat(groups[at.TARGET] - groups[at.TOTAL], np.diff(self._correcting.column_starts))
        excess = self._correcting.times(alpha) + constraints.means * apart - constraints.limits
        self._columns[at.PRESSURE] = self._prices + self._stiffness * self._scale * excess
