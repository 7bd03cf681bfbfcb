"""The interior point on a whole problem, or on as few of its rows as matter.

Descent stalls where the kernels are of low rank, and just there few rows carry the solution: most
have α at a bound, β = 0 and a constraint with room to spare. So a large problem is solved on a subset of its
rows, which trades idle rows for those that violate the optimality conditions until none does.
"""

from dataclasses import dataclass, replace

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.learners.svm.cache import FEWEST_ROWS, RowCache
from shelflife.learners.svm.constraints import Constraints
from shelflife.learners.svm.interior import InteriorPoint, Optimum, by_weights, interior_bytes
from shelflife.learners.svm.interior_decision import Pinned
from shelflife.learners.svm.interior_groups import Bounded, Group, Smooth
from shelflife.learners.svm.problem import Dual, Guess, Solution, duality_gap, hinge_slacks, smooth_slacks
from shelflife.learners.svm.workers import Workers

_FEWEST_NEWCOMERS = 400
_MOST_ROUNDS = 60
_NEAR = 0.02  # a row this close to mattering is taken along, while there is room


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


def interior_work(unsettled: int, rows: int) -> float:
    """About the nanoseconds that `Fallback` takes from a guess."""
    return 3e7 + 0.4 * unsettled**3 + 10 * rows**2


class _Products:
    """A kernel's products with vectors of which each differs from the last in few places."""

    def __init__(self, kernel: RowCache) -> None:
        self._kernel = kernel
        self._factors, self._product = np.zeros(kernel.starts[-1]), np.zeros(kernel.column_starts[-1])

    def __call__(self, factors: Floats) -> Floats:
        self._product = self._product + self._kernel.times(factors - self._factors)
        self._factors = factors.copy()
        return self._product


class Fallback:
    def __init__(self, problem: Dual, workers: Workers) -> None:
        self._problem = problem
        self._scores = _Products(problem.decision_cache(np.float64, FEWEST_ROWS, workers))
        if problem.form != "plain":
            self._correcting = problem.correcting_cache(np.float64, FEWEST_ROWS, workers)
            self._usage = _Products(self._correcting)
        # What the costs of all rows add up to in each constraint or correcting function.
        if problem.form == "matrix":
            self._constraints = Constraints.of(problem, self._correcting)
            self._limits = self._constraints.limits
        elif problem.form == "regularized":
            self._limits = self._correcting.times(problem.costs)
        self._by_subsets = by_subsets(problem)

    def solve(self, tolerance: float, memory: int, guess: Guess | None = None) -> Solution | None:
        """The optimum, or None if rounding or a kernel that is not positive definite stood in the way."""
        problem, count = self._problem, len(self._problem.signs)
        whole_fits = interior_bytes(problem) <= memory
        random = np.random.default_rng(0)
        chosen = np.ones(count, bool)
        alpha: Floats = np.zeros(count)
        if self._by_subsets:
            chosen = self._with_essentials(random.permutation(count) < _FEWEST_NEWCOMERS)
            if guess is not None and guess.unsettled.mean() < 0.5 and not chosen.all():
                chosen, alpha = self._with_essentials(guess.unsettled), guess.alpha
        entries = np.zeros(count, np.intp)
        for _ in range(_MOST_ROUNDS):
            if whole_fits and chosen.mean() > 0.7:
                chosen[:] = True
            rows, pinned = np.flatnonzero(chosen), ~chosen & (alpha > problem.ceilings / 2)
            trial = self._try(rows, np.where(pinned, problem.ceilings, 0), tolerance, memory)
            if trial is None:
                if chosen.all():
                    return None
                # The pinned rows may leave the others no way to meet a constraint, or too few rows no use for α.
                chosen |= pinned if pinned.any() else random.random(count) < chosen.mean() + 0.1
                continue
            if chosen.all():
                return self._solution(trial, tolerance)
            alpha, urgency = trial.alpha, self._urgency(trial)
            if urgency[~chosen].max() <= tolerance / 10:
                return self._solution(trial, tolerance)

            # Rows that come back stay, so that the subset cannot go round in circles.
            near = _NEAR if 2 * interior_bytes(self._subset(rows)) < memory else 0
            kept = chosen & ((entries > 1) | (urgency > -near))
            kept[rows[trial.optimum.active]] = True
            # The worst violators are neighbours, and one of them would do. Chance spreads the choice.
            urgency = np.where(chosen, 0, (urgency + near).clip(0)) * random.random(count) ** 4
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

    def _try(self, rows: Ints, alpha: Floats, tolerance: float, memory: int) -> _Trial | None:
        """`alpha` holds the rows that are left out, and is filled in."""
        problem, count = self._problem, len(self._problem.signs)
        subset = problem if len(rows) == count else self._subset(rows)
        if interior_bytes(subset) > memory:
            raise OutOfMemory
        signed = alpha * problem.signs
        weights = signed @ problem.points if by_weights(subset) else np.zeros(0)
        pinned = Pinned(float(signed.sum()), self._scores(signed)[rows], weights)
        optimum = InteriorPoint(subset, self._groups(subset, rows, alpha), pinned).solve(tolerance)
        if optimum is None:
            return None
        extra = np.zeros(0 if problem.form == "plain" else len(self._limits))
        alpha[rows] = optimum.alpha
        if problem.form == "regularized":
            extra[rows] = np.concatenate(optimum.extra)
        elif problem.form == "matrix":
            prices = [own[:-1] for own in optimum.multipliers] if self._by_subsets else optimum.multipliers
            columns = rows if self._by_subsets else np.arange(len(extra))
            extra[columns] = np.concatenate(prices) * self._normalisers(columns)
        if optimum.weights is None:
            return _Trial(optimum, alpha, extra, self._scores(alpha * problem.signs))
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
            ceilings=problem.ceilings[rows],
            corrections=corrections,
        )

    def _groups(self, subset: Dual, rows: Ints, pinned: Floats) -> list[Group]:
        if subset.form == "plain":
            return []
        groups: list[Group] = []
        typical_cost, left = self._problem.costs.mean(), self._limits - self._usage(pinned)
        budgets = self._problem.group_sums(self._problem.costs - pinned)
        for correction, part, budget in zip(subset.corrections, subset.groups, budgets, strict=True):
            columns = correction.columns(np.float64)
            kernel, costs = columns.values(columns.place(correction.points)), subset.costs[part]
            if subset.form == "regularized":
                kernel /= subset.penalty
                groups.append(Smooth(kernel, left[rows[part]] / subset.penalty, costs, budget))
                continue
            own = rows[part] if self._by_subsets else np.arange(columns.count)
            kernel *= self._normalisers(own)
            limits = np.where(self._limits[own] > 0, left[own] * self._normalisers(own), typical_cost)
            if self._by_subsets:
                kernel = np.column_stack([kernel, np.full(len(kernel), typical_cost / costs.sum())])
                limits = np.append(limits, budget * typical_cost / costs.sum())
            groups.append(Bounded(kernel.T, limits))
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
            shape = (self._usage(trial.alpha + trial.extra) - self._limits) / problem.penalty
            slack = shape + levels[problem.group_of]
            excess = -slack
        else:
            levels *= problem.costs.mean() / self._constraints.caps
            slack = self._correcting.times(trial.extra) + levels[problem.group_of]
            usage = self._usage(trial.alpha) * self._normalisers(np.arange(len(slack)))
            excess = usage / problem.costs.mean() - 1
        lack = 1 - problem.signs * (trial.scores + optimum.bias) - slack
        urgency: Floats = np.maximum(np.where(trial.alpha > problem.ceilings / 2, -lack, lack), excess)
        return urgency

    def _solution(self, trial: _Trial, tolerance: float) -> Solution:
        problem, alpha, bias = self._problem, trial.alpha, trial.optimum.bias
        margins = problem.signs * (trial.scores + bias)
        shortfalls = problem.shortfalls(alpha, margins)
        if problem.form == "plain":
            slacks = hinge_slacks(problem, margins)
        elif problem.form == "matrix":
            slacks = self._constraints.slacks(
                problem, self._correcting, shortfalls, np.maximum(trial.extra, 0)
            )
        else:
            shape = (self._usage(alpha + trial.extra) - self._limits) / problem.penalty
            slacks = smooth_slacks(problem, shortfalls, alpha + trial.extra - problem.costs, shape)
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
