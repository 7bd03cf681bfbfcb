"""What each form adds to the interior point's equations, one group at a time.

Besides α, a group has `extra` variables that stay positive (spare room in its constraints, or β),
and equalities with free `multipliers`. It eliminates both from the Newton step by itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, blas, cho_solve, lapack

from shelflife._support.arrays import Floats, Mask

type Solve = Callable[[Floats], Floats]
type Triple = tuple[Floats, Floats, Floats]


def product(matrix: Floats, other: Floats) -> Floats:
    """`matrix @ other` in SciPy's BLAS. NumPy ships another, whose idle threads would slow this one."""
    flipped = not matrix.flags.f_contiguous
    stored = matrix.T if flipped else matrix
    result: Floats
    if other.ndim == 1:
        result = blas.dgemv(1.0, stored, other, trans=flipped)
    else:
        result = blas.dgemm(1.0, stored, other, trans_a=flipped)
    return result


def add_block(square: Floats, block: Floats) -> Floats:
    """Add in place. A `block` of fewer dimensions is a diagonal."""
    if block.ndim < square.ndim:
        square[np.diag_indices(len(block))] += block
    else:
        square += block
    return square


def solver(build: Callable[[], Floats]) -> Solve:
    """Factor a matrix by its upper triangle. Jitter mends what rounding spoils near the optimum."""
    for jitter in (1e-15, 1e-13, 1e-11, 1e-9):
        matrix = build()
        matrix.flat[:: len(matrix) + 1] *= 1 + jitter
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return partial(cho_solve, (factor, True), check_finite=False)
        del matrix, factor
    raise LinAlgError("not positive definite")


def _thin_root(kernel: Floats) -> Floats | None:
    """L with LL' = `kernel` to rounding, if it has few enough columns to save work."""
    factor, pivots, rank, _ = lapack.dpstrf(kernel, lower=True, tol=1e-15 * abs(kernel.diagonal().max()))
    if not 0 < rank < len(kernel) / 3:
        return None
    root: Floats = np.tril(factor[:, :rank])[np.argsort(pivots)]
    return root


class Group(ABC):
    extra: Floats  # where to start
    equalities: int

    @abstractmethod
    def residuals(self, alpha: Floats, extra: Floats, multipliers: Floats) -> Triple:
        """The group's share of the gradient in α, the gradient in `extra`, and the equalities' excess."""

    @abstractmethod
    def binding(self, sizes: Floats, prices: Floats) -> Mask:
        """Which extra variables shape the optimum, given their sizes and their bounds' multipliers."""

    @abstractmethod
    def eliminate(self, barrier: Floats) -> Floats:
        """Given the barrier's curvature in `extra`, the curvature in α: a matrix, or just a diagonal."""

    @abstractmethod
    def respond(self, step: Floats, wanted: Floats, lacking: Floats) -> Triple:
        """The steps of `extra`, the multipliers and the gradient in α that go with a step of α.

        They move the gradient in `extra` by `wanted`, and the equalities by `lacking`.
        """


class Bounded(Group):
    """`matrix` α + extra = limits. No matrix stands for the identity: the ceilings."""

    def __init__(self, matrix: Floats | None, limits: Floats) -> None:
        self._matrix, self._limits = None if matrix is None else np.asfortranarray(matrix), limits
        self.extra, self.equalities = np.maximum(limits, np.abs(limits).mean() / 100) / 2, len(limits)

    def residuals(self, alpha: Floats, extra: Floats, multipliers: Floats) -> Triple:
        return self._spread(multipliers), multipliers, self._gather(alpha) + extra - self._limits

    def binding(self, sizes: Floats, prices: Floats) -> Mask:
        return prices > 10 * sizes

    def eliminate(self, barrier: Floats) -> Floats:
        self._barrier = barrier
        if self._matrix is None:
            return barrier.copy()
        lower: Floats = blas.dsyrk(1.0, self._matrix * np.sqrt(barrier)[:, None], trans=True, lower=True)
        return lower.T  # `solver` reads only this triangle

    def respond(self, step: Floats, wanted: Floats, lacking: Floats) -> Triple:
        extra = lacking - self._gather(step)
        multipliers = wanted - self._barrier * extra
        return extra, multipliers, self._spread(multipliers)

    def _gather(self, alpha: Floats) -> Floats:
        return alpha if self._matrix is None else product(self._matrix, alpha)

    def _spread(self, multipliers: Floats) -> Floats:
        return multipliers if self._matrix is None else product(self._matrix.T, multipliers)


class Smooth(Group):
    """The regularized form: extra is β, and the slacks `kernel` δ + multiplier are both gradients."""

    def __init__(self, kernel: Floats, pull: Floats, costs: Floats, budget: float) -> None:
        """`pull` is the kernel times C − α over the whole group, with α = 0 for these rows; `budget` is the sum."""
        self._kernel, self._pull, self._budget = np.ascontiguousarray(kernel), pull, budget
        self.extra, self.equalities = costs / 2, 1
        self._root = _thin_root(kernel)

    def residuals(self, alpha: Floats, extra: Floats, multipliers: Floats) -> Triple:
        slack = product(self._kernel, alpha + extra) - self._pull + multipliers
        return slack, slack, (alpha + extra).sum(keepdims=True) - self._budget

    def binding(self, sizes: Floats, prices: Floats) -> Mask:
        return sizes > np.maximum(prices, 0.01)

    def eliminate(self, barrier: Floats) -> Floats:
        self._barrier, self._solve = barrier, solver(lambda: add_block(self._kernel.copy(), barrier))
        self._response = self._solve(np.ones(len(barrier)))
        # With B the barrier this is B − B(K + B)⁻¹B, in a form that does not cancel when B is huge.
        block = (
            self._solve(self._kernel)
            if self._root is None
            else product(self._solve(self._root), self._root.T)
        )
        block *= barrier[:, None]
        pushed = barrier * self._response
        block += np.outer(pushed, pushed / self._response.sum())
        return block

    def respond(self, step: Floats, wanted: Floats, lacking: Floats) -> Triple:
        free = self._solve(wanted - product(self._kernel, step))
        level = (free.sum() + step.sum() - lacking) / self._response.sum()
        extra = free - level * self._response
        return extra, level, product(self._kernel, step + extra) + level
