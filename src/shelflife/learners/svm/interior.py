"""Mehrotra's interior point for every form: costly, but indifferent to conditioning."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import LinAlgError

from shelflife.arrays import Floats
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.constraints import Constraints
from shelflife.learners.svm.interior_decision import Dense, Linear, add_block
from shelflife.learners.svm.interior_groups import Bounded, Group, Smooth
from shelflife.learners.svm.problem import Problem, Slack, Solution, duality_gap, hinge_slacks, smooth_slacks

_MOST_STEPS = 150
_PATIENCE = 25  # steps without progress


@dataclass(frozen=True)
class _Point:
    positive: Floats  # α, then each group's extra variables
    resting: Floats  # the multipliers of their bounds at zero
    free: Floats  # the bias, then each group's multipliers
    weights: Floats


def by_weights(problem: Problem) -> bool:
    return problem.kernel.function == "linear" and problem.points.shape[1] < len(problem.points)


def interior_bytes(problem: Problem) -> int:
    """About the most memory that `InteriorPoint` holds at once."""
    count, features = problem.points.shape
    decision = 5 * count * features + 2 * features**2 if by_weights(problem) else 2 * count**2
    areas = [len(part.points) * max(len(part.points), part.width) for part in problem.corrections]
    return 8 * (decision + 3 * sum(areas) + 2 * max(areas, default=0))


class InteriorPoint:
    """`correcting` holds all the correcting kernels in float64; the plain form has none."""

    def __init__(self, problem: Problem, correcting: RowCache | None) -> None:
        self._problem, self._correcting, self._count = problem, correcting, len(problem.signs)
        self._groups = self._form_groups()
        self._decision = Linear(problem) if by_weights(problem) else Dense(problem)
        extras = np.cumsum([self._count, *(len(group.extra) for group in self._groups)])
        equalities = np.cumsum([1, *(group.equalities for group in self._groups)])
        self._parts = [
            (group, rows, slice(*extra), slice(*equality))
            for group, rows, extra, equality in zip(
                self._groups,
                problem.groups or [slice(0, self._count)],
                pairwise(extras),
                pairwise(equalities),
                strict=True,
            )
        ]
        positive = np.concatenate([problem.costs / 2, *(group.extra for group in self._groups)])
        resting = problem.costs.mean() / 2 / positive
        self._start = _Point(positive, resting, np.zeros(equalities[-1]), self._decision.weights)

    def solve(self, tolerance: float) -> Solution | None:
        """The optimum, or None if rounding or a kernel that is not positive definite stood in the way."""
        point, best, least, idle = self._start, self._start, np.inf, 0
        with suppress(LinAlgError), np.errstate(all="ignore"):
            for _ in range(_MOST_STEPS):
                gradient, excess, drift, error = self._residuals(point)
                idle += 1
                if error < least:
                    best, least, idle = point, error, 0
                # Steps gain digits quickly at the end, and decision values need more than gradients.
                if error < tolerance * 1e-5 or not np.isfinite(error):
                    break
                if idle > (_PATIENCE if least > tolerance / 10 else 2):
                    break
                point = self._step(point, gradient, excess, drift)
        return self._solution(best, tolerance) if least <= tolerance / 10 else None

    def _form_groups(self) -> list[Group]:
        problem, correcting = self._problem, self._correcting
        if correcting is None:
            return [Bounded(None, problem.costs)]
        correcting.fetch(np.arange(self._count))  # into an empty cache, so row i lands in slot i
        kernels = [
            correcting.rows[rows, : block.count]
            for rows, block in zip(problem.groups, correcting.blocks, strict=True)
        ]
        if problem.form == "regularized":
            pairs = zip(kernels, problem.groups, strict=True)
            return [Smooth(kernel / problem.penalty, problem.costs[rows]) for kernel, rows in pairs]

        self._constraints = constraints = Constraints.of(problem, correcting)
        groups: list[Group] = []
        for kernel, cap, span in zip(
            kernels, constraints.caps, pairwise(correcting.column_starts), strict=True
        ):
            sums = constraints.means[slice(*span)] * len(kernel)
            used = sums > 0
            matrix, limits = (
                kernel.T[used] / sums[used, None],
                constraints.limits[slice(*span)][used] / sums[used],
            )
            if np.isfinite(cap):
                matrix, limits = (
                    np.r_[matrix, np.full((1, len(kernel)), 1 / len(kernel))],
                    np.r_[limits, cap / len(kernel)],
                )
            groups.append(Bounded(matrix, limits))
        return groups

    def _residuals(self, point: _Point) -> tuple[Floats, Floats, Floats, float]:
        """The gradient in the positive variables, the equalities' excess, the weights' drift, and the worst."""
        signs, alpha = self._problem.signs, point.positive[: self._count]
        self._decision.weights = point.weights
        gradient, excess = -point.resting, np.empty(len(point.free))
        gradient[: self._count] += self._decision.margins(alpha) + point.free[0] * signs - 1
        excess[0] = signs @ alpha
        for group, rows, extra, equality in self._parts:
            in_alpha, in_extra, excess[equality] = group.residuals(
                alpha[rows], point.positive[extra], point.free[equality]
            )
            gradient[rows] += in_alpha
            gradient[extra] += in_extra
        drift, drift_error = self._decision.drift(alpha)
        errors = [
            np.abs(gradient).max(),
            abs(excess[0]) / alpha.mean(),
            np.abs(excess[1:]).max() / self._problem.costs.mean(),
            point.positive @ point.resting / alpha.sum(),
            drift_error,
        ]
        return gradient, excess, drift, float(np.max(errors))

    def _step(self, point: _Point, gradient: Floats, excess: Floats, drift: Floats) -> _Point:
        count, signs, positive, resting = self._count, self._problem.signs, point.positive, point.resting
        barrier, blocks = resting / positive, []
        for group, rows, extra, _ in self._parts:
            block = group.eliminate(barrier[extra])
            if block.ndim == 1:
                block = block + barrier[rows]
            else:
                add_block(block, barrier[rows])
            blocks.append((rows, block))
        solve = self._decision.factor(blocks)
        per_bias = solve(np.concatenate([signs, np.zeros(len(drift))]))

        def direction(products: Floats) -> _Point:
            """The Newton step that changes `positive * resting` by `products`."""
            wanted = products / positive - gradient
            for group, rows, extra, equality in self._parts:
                wanted[rows] -= group.respond(
                    np.zeros(rows.stop - rows.start), wanted[extra], -excess[equality]
                )[2]
            step = solve(np.concatenate([wanted[:count], drift]))
            moved, free = np.empty(len(positive)), np.empty(len(excess))
            free[0] = (signs @ step[:count] + excess[0]) / (signs @ per_bias[:count])
            step -= free[0] * per_bias
            moved[:count] = step[:count]
            for group, rows, extra, equality in self._parts:
                moved[extra], free[equality], _ = group.respond(step[rows], wanted[extra], -excess[equality])
            return _Point(moved, (products - resting * moved) / positive, free, step[count:])

        def advance(step: _Point, share: float) -> _Point:
            steepest = max((-step.positive / positive).max(), (-step.resting / resting).max())
            length = share / max(steepest, share)
            return _Point(
                positive + length * step.positive,
                resting + length * step.resting,
                point.free + length * step.free,
                point.weights + length * step.weights,
            )

        products = positive * resting
        affine = direction(-products)
        trial = advance(affine, 1.0)
        target = (trial.positive @ trial.resting / products.sum()) ** 3 * products.mean()
        return advance(direction(target - products - affine.positive * affine.resting), 0.99)

    def _solution(self, point: _Point, tolerance: float) -> Solution:
        problem, bias = self._problem, float(point.free[0])
        alpha = point.positive[: self._count].copy()
        self._decision.weights = point.weights
        scores = problem.signs * self._decision.margins(alpha)
        gap = duality_gap(problem, alpha, scores, bias, *self._slacks(point, problem.signs * (scores + bias)))

        # No α reaches zero here. Drop the smallest, as far as decision values will not notice.
        resting = np.flatnonzero(alpha / alpha.mean() < point.resting[: self._count])
        resting = resting[np.argsort(alpha[resting])]
        if not len(point.weights):
            influence = np.cumsum(alpha[resting]) * problem.kernel.diagonal(problem.points).max()
            resting = resting[influence < tolerance / 10]
        alpha[resting] = 0
        return Solution(alpha, bias, gap, "interior", point.weights if len(point.weights) else None)

    def _slacks(self, point: _Point, margins: Floats) -> list[Slack]:
        problem, correcting = self._problem, self._correcting
        if correcting is None:
            return hinge_slacks(problem, margins)
        if problem.form == "regularized":
            excess = point.positive[: self._count] + point.positive[self._count :] - problem.costs
            return smooth_slacks(problem, margins, excess, correcting.times(excess / problem.penalty))
        sums = self._constraints.means * np.repeat(np.diff(problem.starts), np.diff(correcting.column_starts))
        capped = int(np.isfinite(self._constraints.caps).all())
        prices = np.zeros(len(sums))
        own = [point.resting[extra.start : extra.stop - capped] for _, _, extra, _ in self._parts]
        prices[sums > 0] = np.concatenate(own) / sums[sums > 0]
        return self._constraints.slacks(problem, correcting, margins, prices)
