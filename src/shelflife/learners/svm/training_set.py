"""The training set in the solvers' terms, and the machines fitted to it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.learners.calibration import Calibration
from shelflife.learners.svm.decision import DecisionFunction, class_pairs
from shelflife.learners.svm.interior import interior_bytes
from shelflife.learners.svm.kernels import Kernel, lookup
from shelflife.learners.svm.problem import Correction, Dual, Form, Solution
from shelflife.learners.svm.solve import SolverOptions, check_memory, solve
from shelflife.learners.svm.workers import Workers

_CALIBRATION_FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    decision: DecisionFunction
    support: Ints  # positions in the training set
    solutions: list[Solution]


@dataclass(frozen=True)
class TrainingSet:
    """Distinct rows of positive weight, in order of group."""

    form: Form
    kernel: Kernel
    origins: Ints  # the user's row numbers
    points: Array  # the user's X, whole: a kernel matrix is too large to copy
    codes: Ints
    n_classes: int
    pairwise: bool
    weights: Floats  # sample weights
    costs: Floats
    groups: Ints
    correcting_kernels: list[Kernel]
    correcting_space: Array  # whole, like `points`
    allowances: Floats | None
    penalty: float
    max_weight: float  # α over C, at most

    def fit(self, settings: SolverOptions, workers: Workers) -> Fitted:
        duels = self._duels()
        largest = self._problem(*max(duels, key=lambda duel: len(duel[0])))
        check_memory(largest, settings)
        # Small machines run side by side. Large ones take turns, with all the memory and threads each.
        ample = workers.count * (interior_bytes(largest) + 8 * len(largest.signs) ** 2) < settings.memory
        if len(duels) > 1 and workers.count > 1 and len(largest.signs) > 500 and ample:
            solutions = list(
                workers.pool.map(lambda duel: solve(self._problem(*duel), settings, Workers()), duels)
            )
        else:
            solutions = [solve(self._problem(*duel), settings, workers) for duel in duels]
        return self._assemble(duels, solutions)

    def calibration(
        self, settings: SolverOptions, workers: Workers, random: np.random.RandomState
    ) -> Calibration:
        """Calibrate on each row's value under a model that was fitted without it."""
        order = random.permutation(len(self.codes))
        order = order[np.argsort(self.codes[order], kind="stable")]
        folds = np.empty(len(order), np.intp)
        folds[order] = np.arange(len(order)) % _CALIBRATION_FOLDS
        alone = np.bincount(self.codes)[self.codes] == 1  # without it there would be no such class
        scores = np.empty(len(order) if self.n_classes == 2 else (len(order), self.n_classes))
        for fold in np.unique(folds):
            held = folds == fold
            decision = self._subset(~held | alone).fit(settings, workers).decision
            scores[held] = decision.values(self.points[self.origins[held]], workers.count)
        return Calibration.fit(scores, self.codes, self.n_classes, self.weights)

    def _subset(self, kept: Mask) -> Self:
        names = ("origins", "codes", "weights", "costs", "groups")
        return replace(self, **{name: getattr(self, name)[kept] for name in names})

    def _duels(self) -> list[tuple[Ints, int]]:
        """Each machine's rows, and the class that it calls positive."""
        if self.pairwise or self.n_classes == 2:
            return [
                (np.flatnonzero((self.codes == earlier) | (self.codes == later)), later)
                for earlier, later in class_pairs(self.n_classes)
            ]
        everyone = np.arange(len(self.codes))
        return [(everyone, code) for code in range(self.n_classes)]

    def _problem(self, rows: Ints, positive: int) -> Dual:
        kernel, points = self.kernel, self._vectors(rows)
        if kernel.function == "precomputed":
            kernel = lookup(self.points)
        elif kernel.function == "linear":
            points -= points.mean(axis=0)  # changes only the bias, and keeps products small
        corrections = []
        if self.form != "plain":
            present, starts = np.unique(self.groups[rows], return_index=True)
            for group, members in zip(present, np.split(self.origins[rows], starts[1:]), strict=True):
                own = self.correcting_kernels[group]
                corrections.append(
                    Correction(own, own.points_at(members, self.correcting_space), self.allowances)
                )
        signs = np.where(self.codes[rows] == positive, 1.0, -1.0)
        costs = self.costs[rows]
        return Dual(
            self.form, kernel, points, signs, costs, corrections, self.penalty, self.max_weight * costs
        )

    def _vectors(self, rows: Ints) -> Array:
        return self.kernel.points_at(self.origins[rows], self.points)

    def _assemble(self, duels: list[tuple[Ints, int]], solutions: list[Solution]) -> Fitted:
        shared = self.pairwise and self.n_classes > 2
        dual = np.zeros((self.n_classes - 1 if shared else len(duels), len(self.codes)))
        intercepts, weights = np.array([solution.bias for solution in solutions]), []
        for machine, ((rows, positive), solution) in enumerate(zip(duels, solutions, strict=True)):
            is_positive = self.codes[rows] == positive
            signed = np.where(is_positive, solution.alpha, -solution.alpha)
            dual[np.where(is_positive, self.codes[rows].min(), positive - 1) if shared else machine, rows] = (
                signed
            )
            if self.kernel.function == "linear":
                points = self._vectors(rows)
                centre = points.mean(axis=0)
                weights.append(signed @ (points - centre) if solution.weights is None else solution.weights)
                intercepts[machine] -= weights[-1] @ centre

        support = np.flatnonzero(dual.any(axis=0))
        support = support[np.argsort(self.codes[support], kind="stable")]
        if weights:
            vectors, coefficients, counts = np.empty((0, self.points.shape[1])), np.array(weights), None
        else:
            vectors, coefficients = self._vectors(support), dual[:, support]
            counts = np.bincount(self.codes[support], minlength=self.n_classes) if shared else None
        decision = DecisionFunction(
            self.kernel, vectors, coefficients, intercepts, counts, self.n_classes, self.pairwise
        )
        return Fitted(decision, support, solutions)
