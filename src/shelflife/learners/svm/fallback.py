"""The interior point on a whole problem, or on as few of its rows as matter.

Descent stalls where the kernels are of low rank, and just there few rows carry the solution: most
have α = β = 0 and a constraint with room to spare. So a large problem is solved on a subset of its
rows, which trades idle rows for those that violate the optimality conditions until none does.
"""

from dataclasses import dataclass, replace

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.learners.svm.cache import FEWEST_ROWS
from shelflife.learners.svm.constraints import Constraints
from shelflife.learners.svm.interior import InteriorPoint, Optimum, interior_bytes
from shelflife.learners.svm.interior_groups import Bounded, Group, Smooth
from shelflife.learners.svm.problem import Dual, Solution, duality_gap, hinge_slacks, smooth_slacks
from shelflife.learners.svm.workers import Workers

_FEWEST_NEWCOMERS = 400
_MOST_ROUNDS = 60


class OutOfMemory(Exception):
    """The rows that matter do not fit."""


@dataclass(frozen=True)
class _Trial:
    """The optimum on a subset, spread over all rows."""

    optimum: Optimum
    alpha: Floats
    extra: Floats  # β, or the constraints' multipliers
    scores: Floats


def by_subsets(problem: Dual) -> bool:
    return problem.form != "plain" and problem.corrections[0].allowances is None


class Fallback:
    def __init__(self, problem: Dual, workers: Workers) -> None:
        self._problem = problem
        self._decision = problem.decision_cache(np.float64, FEWEST_ROWS, workers)
        if problem.form != "plain":
            self._correcting = problem.correcting_cache(np.float64, FEWEST_ROWS, workers)
        # What the costs of all rows add up to in each constraint or correcting function.
        if problem.form == "matrix":
            self._constraints = Constraints.of(problem, self._correcting)
            self._limits = self._constraints.limits
        elif problem.form == "regularized":
            self._limits = self._correcting.times(problem.costs)
        self._by_subsets = by_subsets(problem)

    def solve(self, tolerance: float, memory: int) -> Solution | None:
        """The optimum, or None if rounding or a kernel that is not positive definite stood in the way."""
        problem, count = self._problem, len(self._problem.signs)
        whole_fits = interior_bytes(problem) <= memory
        random = np.random.default_rng(0)
        chosen = np.ones(count, bool)
        if self._by_subsets:
            chosen = self._with_essentials(random.permutation(count) < _FEWEST_NEWCOMERS)
        entries = np.zeros(count, np.intp)
        for _ in range(_MOST_ROUNDS):
            if whole_fits and chosen.mean() > 0.4:
                chosen[:] = True
            rows = np.flatnonzero(chosen)
            if (trial := self._try(rows, tolerance, memory)) is None:
                return None
            urgency = np.zeros(count) if chosen.all() else np.where(chosen, -np.inf, self._urgency(trial))
            if urgency.max() <= tolerance / 10:
                return self._solution(trial, tolerance)

            # Rows that come back stay, so that the subset cannot go round in circles.
            kept = chosen & (entries > 1)
            kept[rows[trial.optimum.active]] = True
            # The worst violators are neighbours, and one of them would do. Chance spreads the choice.
            urgency = urgency.clip(0) * random.random(count) ** 4
            wanted = max(_FEWEST_NEWCOMERS, int(kept.sum()) // 2)
            newcomers = np.argsort(-urgency)[: min(wanted, int((urgency > 0).sum()))]
            kept[newcomers] = True
            entries[newcomers] += 1
            chosen = self._with_essentials(kept)
        return None

    def _with_essentials(self, chosen: Mask) -> Mask:
        """Add a row of every group and of both classes."""
        chosen[self._problem.starts[:-1]] = True
        chosen[[self._problem.signs.argmin(), self._problem.signs.argmax()]] = True
        return chosen

    def _try(self, rows: Ints, tolerance: float, memory: int) -> _Trial | None:
        problem, count = self._problem, len(self._problem.signs)
        subset = problem if len(rows) == count else self._subset(rows)
        if interior_bytes(subset) > memory:
            raise OutOfMemory
        optimum = InteriorPoint(subset, self._groups(subset, rows)).solve(tolerance)
        if optimum is None:
            return None
        alpha, extra = np.zeros(count), np.zeros(0 if problem.form == "plain" else len(self._limits))
        alpha[rows] = optimum.alpha
        if problem.form == "regularized":
            extra[rows] = np.concatenate(optimum.extra)
        elif problem.form == "matrix":
            prices = [own[:-1] for own in optimum.multipliers] if self._by_subsets else optimum.multipliers
            columns = rows if self._by_subsets else np.arange(len(extra))
            extra[columns] = np.concatenate(prices) * self._normalisers(columns)
        if optimum.weights is None:
            return _Trial(optimum, alpha, extra, self._decision.times(alpha * problem.signs))
        return _Trial(optimum, alpha, extra, problem.points @ optimum.weights)

    def _subset(self, rows: Ints) -> Dual:
        """These rows, with costs scaled up to each group's whole budget."""
        problem, groups = self._problem, self._problem.group_of[rows]
        scales = problem.group_sums(problem.costs) / np.bincount(groups, problem.costs[rows])
        corrections = [
            replace(whole, points=whole.points[rows[part] - problem.starts[group]])
            for whole, (group, part) in zip(problem.corrections, self._correcting.by_group(rows), strict=True)
        ]
        costs = problem.costs[rows] * scales[groups]
        return replace(
            problem,
            points=problem.points[rows],
            signs=problem.signs[rows],
            costs=costs,
            corrections=corrections,
        )

    def _groups(self, subset: Dual, rows: Ints) -> list[Group]:
        if subset.form == "plain":
            return [Bounded(None, subset.costs)]
        groups: list[Group] = []
        typical_cost = self._problem.costs.mean()
        for correction, part in zip(subset.corrections, subset.groups, strict=True):
            columns = correction.columns(np.float64)
            kernel, costs = columns.values(columns.place(correction.points)), subset.costs[part]
            if subset.form == "regularized":
                kernel /= subset.penalty
                groups.append(Smooth(kernel, self._limits[rows[part]] / subset.penalty, costs))
                continue
            kernel *= self._normalisers(rows[part] if self._by_subsets else np.arange(columns.count))
            if self._by_subsets:
                kernel = np.column_stack([kernel, np.full(len(kernel), typical_cost / costs.sum())])
            groups.append(Bounded(kernel.T, np.full(kernel.shape[1], typical_cost)))
        return groups

    def _normalisers(self, columns: Ints) -> Floats:
        """Factors that bring these constraints' limits to the typical cost. An empty constraint gets 0."""
        limits = self._limits[columns]
        factors: Floats = self._problem.costs.mean() / np.where(limits > 0, limits, np.inf)
        return factors

    def _urgency(self, trial: _Trial) -> Floats:
        """By how much each row would rather not be left out."""
        problem, optimum = self._problem, trial.optimum
        levels = np.array([own[-1] for own in optimum.multipliers])
        if problem.form == "regularized":
            shape = (self._correcting.times(trial.alpha + trial.extra) - self._limits) / problem.penalty
            slack = shape + levels[problem.group_of]
            excess = -slack
        else:
            levels *= problem.costs.mean() / self._constraints.caps
            slack = self._correcting.times(trial.extra) + levels[problem.group_of]
            usage = self._correcting.times(trial.alpha) * self._normalisers(np.arange(len(slack)))
            excess = usage / problem.costs.mean() - 1
        urgency: Floats = np.maximum(1 - problem.signs * (trial.scores + optimum.bias) - slack, excess)
        return urgency

    def _solution(self, trial: _Trial, tolerance: float) -> Solution:
        problem, alpha, bias = self._problem, trial.alpha, trial.optimum.bias
        margins = problem.signs * (trial.scores + bias)
        if problem.form == "plain":
            slacks = hinge_slacks(problem, margins)
        elif problem.form == "matrix":
            slacks = self._constraints.slacks(problem, self._correcting, margins, np.maximum(trial.extra, 0))
        else:
            shape = (self._correcting.times(alpha + trial.extra) - self._limits) / problem.penalty
            slacks = smooth_slacks(problem, margins, alpha + trial.extra - problem.costs, shape)
        gap = duality_gap(problem, alpha, trial.scores, bias, *slacks)

        # The interior point leaves no α at zero. Drop the smallest, as far as decision values allow.
        order = np.argsort(alpha)
        dropped = alpha[order] < 1e-5 * alpha.mean()
        if trial.optimum.weights is None:
            dropped &= (
                np.cumsum(alpha[order]) * problem.kernel.diagonal(problem.points).max() < tolerance / 10
            )
        alpha[order[dropped]] = 0
        return Solution(alpha, bias, gap, "interior", trial.optimum.weights)
