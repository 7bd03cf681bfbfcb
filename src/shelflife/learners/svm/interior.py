"""Mehrotra's interior point for every form: costly, but indifferent to conditioning."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import LinAlgError

from shelflife._support.arrays import Floats, Mask
from shelflife.learners.svm.interior_decision import Dense, Linear, Pinned
from shelflife.learners.svm.interior_groups import Bounded, Group, add_block
from shelflife.learners.svm.problem import Dual

_MOST_STEPS = 150
_IDLE_SHARE = 0.01  # of the mean α
_PATIENCE = 25  # steps without progress


@dataclass(frozen=True)
class _Point:
    positive: Floats  # α, then each group's extra variables
    resting: Floats  # the multipliers of their bounds at zero
    free: Floats  # the bias, then each group's multipliers
    weights: Floats


@dataclass(frozen=True)
class Optimum:
    alpha: Floats
    bias: float
    weights: Floats | None
    extra: list[Floats]  # by group
    multipliers: list[Floats]
    active: Mask  # rows whose α is off its bounds, or whose own extra variable shapes the optimum


def by_weights(problem: Dual) -> bool:
    return problem.kernel.function == "linear" and problem.points.shape[1] < len(problem.points)


def interior_bytes(problem: Dual) -> int:
    """About the most memory that `InteriorPoint` holds at once."""
    count, features = problem.points.shape
    decision = 5 * count * features + 2 * features**2 if by_weights(problem) else 2 * count**2
    areas = [len(part.points) * max(len(part.points), part.width) for part in problem.corrections]
    return 8 * int(decision + 3 * sum(areas) + 2 * max(areas, default=0))


class InteriorPoint:
    def __init__(self, problem: Dual, groups: list[Group], pinned: Pinned) -> None:
        self._problem, self._count, self._imbalance = problem, len(problem.signs), pinned.imbalance
        self._decision = (Linear if by_weights(problem) else Dense)(problem, pinned)
        spans = list(problem.groups)
        if problem.capped:  # as one more group, over all rows
            groups, spans = [*groups, Bounded(None, problem.ceilings)], [*spans, slice(0, self._count)]
        extras = np.cumsum([self._count, *(len(group.extra) for group in groups)])
        equalities = np.cumsum([1, *(group.equalities for group in groups)])
        self._parts = [
            (group, rows, slice(*extra), slice(*equality))
            for group, rows, extra, equality in zip(
                groups,
                spans,
                pairwise(extras),
                pairwise(equalities),
                strict=True,
            )
        ]
        self._groups = self._parts[: len(problem.groups)]
        alpha = np.minimum(problem.costs, problem.ceilings) / 2
        positive = np.concatenate([alpha, *(group.extra for group in groups)])
        resting = alpha.mean() / positive
        self._start = _Point(positive, resting, np.zeros(equalities[-1]), np.zeros(self._decision.n_weights))

    def solve(self, tolerance: float) -> Optimum | None:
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
        return self._optimum(best) if least <= tolerance / 10 else None

    def _residuals(self, point: _Point) -> tuple[Floats, Floats, Floats, float]:
        """The gradient, the equalities' excess, the weights' drift, and the worst error of any kind."""
        signs, alpha = self._problem.signs, point.positive[: self._count]
        gradient: Floats = -point.resting
        excess: Floats = np.empty_like(point.free)
        gradient[: self._count] += self._decision.margins(alpha, point.weights) + point.free[0] * signs - 1
        excess[0] = signs @ alpha + self._imbalance
        for group, rows, extra, equality in self._parts:
            in_alpha, in_extra, excess[equality] = group.residuals(
                alpha[rows], point.positive[extra], point.free[equality]
            )
            gradient[rows] += in_alpha
            gradient[extra] += in_extra
        drift, drift_error = self._decision.drift(alpha, point.weights)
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
        barrier = resting / positive
        curvatures = [group.eliminate(barrier[extra]) for group, _, extra, _ in self._parts]
        diagonal = barrier[:count] + (curvatures.pop() if self._problem.capped else 0)
        blocks = [
            (rows, add_block(curvature, diagonal[rows]))
            for rows, curvature in zip(self._problem.groups, curvatures, strict=True)
        ] or [(slice(0, count), diagonal)]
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

    def _optimum(self, point: _Point) -> Optimum:
        share = point.positive / point.positive[: self._count].mean()
        below = self._problem.ceilings - point.positive[: self._count]
        active = (share[: self._count] > _IDLE_SHARE) & (below > _IDLE_SHARE * point.positive[: self._count])
        for group, rows, extra, _ in self._groups:
            binding = group.binding(share[extra], point.resting[extra])[: rows.stop - rows.start]
            active[rows][: len(binding)] |= binding
        return Optimum(
            point.positive[: self._count],
            float(point.free[0]),
            point.weights if len(point.weights) else None,
            [point.positive[extra] for _, _, extra, _ in self._groups],
            [point.free[equality] for *_, equality in self._groups],
            active,
        )
