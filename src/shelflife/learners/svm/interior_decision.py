"""The decision function's part in the interior point: a dense kernel, or a linear one by its weights."""

from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.learners.svm.interior_groups import Solve, add_block, product, solver
from shelflife.learners.svm.kernels import KernelColumns
from shelflife.learners.svm.problem import Dual

# The rest of the Newton matrix: for some rows, a symmetric matrix or only its diagonal.
type Blocks = list[tuple[slice, Floats]]


@dataclass(frozen=True)
class Pinned:
    """What rows that are left out at their ceilings add to the problem."""

    imbalance: float  # to y'α
    scores: Floats  # to each row's K(yα)
    weights: Floats  # to a linear kernel's


class Dense:
    """Q in full. A step has one entry for each α."""

    def __init__(self, problem: Dual, pinned: Pinned) -> None:
        columns = KernelColumns(problem.kernel, problem.points, np.float64)
        self._matrix = np.ascontiguousarray(columns.values(columns.points))
        self._matrix *= problem.signs
        self._matrix *= problem.signs[:, None]
        self._pinned_margins = problem.signs * pinned.scores
        self.n_weights = 0

    def margins(self, alpha: Floats, weights: Floats) -> Floats:
        return product(self._matrix, alpha) + self._pinned_margins

    def drift(self, alpha: Floats, weights: Floats) -> tuple[Floats, float]:
        return weights, 0.0

    def factor(self, blocks: Blocks) -> Solve:
        def build() -> Floats:
            matrix = self._matrix.copy()
            for rows, block in blocks:
                add_block(matrix[rows, rows], block)
            return matrix

        return solver(build)


class Linear:
    """Q = ZZ', with the weights Z'α as variables of their own, after the α in a step.

    This needs no n × n matrix. It also stays right on features in the millions, where Z'α is a
    small difference of huge sums.
    """

    def __init__(self, problem: Dual, pinned: Pinned) -> None:
        self._signed = problem.points * problem.signs[:, None]
        self._sizes = np.maximum(np.abs(self._signed).max(axis=0), 1e-300)
        self._pinned_weights = pinned.weights
        self.n_weights = problem.points.shape[1]

    def margins(self, alpha: Floats, weights: Floats) -> Floats:
        return self._signed @ weights

    def drift(self, alpha: Floats, weights: Floats) -> tuple[Floats, float]:
        """Z'α less the weights, and the largest entry of that beside the terms of its sum."""
        apart = alpha @ self._signed + self._pinned_weights - weights
        return apart, float(np.abs(apart / self._sizes).max() / alpha.mean())

    def factor(self, blocks: Blocks) -> Solve:
        count = len(self._signed)
        parts = [(rows, _inverse(block)) for rows, block in blocks]

        def divide(values: Floats) -> Floats:
            return np.concatenate([solve(values[rows]) for rows, solve in parts])

        divided = divide(self._signed)
        reduced = solver(lambda: self._signed.T @ divided + np.eye(self.n_weights))

        def once(wanted: Floats) -> Floats:
            weights = reduced(wanted[count:] + wanted[:count] @ divided)
            return np.concatenate([divide(wanted[:count] - self._signed @ weights), weights])

        def solve(wanted: Floats) -> Floats:
            step = once(wanted)  # then refined: dividing by a barrier near zero magnifies rounding
            missed = wanted[count:] - step[count:] + step[:count] @ self._signed
            refined: Floats = step + once(np.concatenate([np.zeros(count), missed]))
            return refined

        return solve


def _inverse(block: Floats) -> Solve:
    return (lambda values: (values.T / block).T) if block.ndim == 1 else solver(block.copy)
