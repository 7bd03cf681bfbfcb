"""The matrix form's constraints R'α ≤ limits, where R is block diagonal and never negative."""

from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.errors import InputError
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.problem import Dual, Slack
from shelflife.learners.svm.tiles import weigh_rows


@dataclass(frozen=True)
class Constraints:
    """One pass over R, summed up. The first three hold a value for each constraint."""

    limits: Floats
    means: Floats
    norms: Floats  # about the mean; 0 for a constraint that only bounds its group's sum
    caps: Floats  # each group's bound on Σα; infinite under a user's constraint matrix

    @classmethod
    def of(cls, problem: Dual, correcting: RowCache) -> Constraints:
        sums, squares, limits = np.zeros((3, correcting.column_starts[-1]))
        for rows, slots, columns in correcting.sweep():
            values = correcting.rows[slots, : columns.stop - columns.start].astype(float)
            if (lowest := values.min()) < 0:
                raise InputError(
                    f"The matrix form needs a correcting kernel that is never negative, but it reaches "
                    f"{lowest:.3g}. Use correcting_kernel='rbf' or 'exponential', or form='regularized'."
                )
            sums[columns] += values.sum(axis=0)
            squares[columns] += np.einsum("ij,ij->j", values, values)
            limits[columns] += np.einsum("i,ij->j", problem.costs[rows], values)
        means = sums / np.repeat(np.diff(problem.starts), np.diff(correcting.column_starts))
        variation = squares - sums * means
        norms = np.sqrt(np.where(variation > 1e-11 * squares, variation, 0))
        if (allowances := problem.corrections[0].allowances) is not None:
            return cls(limits * allowances, means, norms, np.array([np.inf]))
        return cls(limits, means, norms, problem.group_sums(problem.costs))

    def slacks(self, problem: Dual, correcting: RowCache, shortfalls: Floats, prices: Floats) -> list[Slack]:
        """Slacks R·prices plus a level for each group, where `prices` are the constraints' multipliers."""
        shape, cost = _times(correcting, prices), float((self.limits * prices).sum())
        shortfall = shortfalls - shape
        lift: Floats
        if np.isfinite(self.caps).all():
            lift, lift_costs = np.ones(len(shape)), self.caps
        else:  # no level of its own: raise every price instead
            lift, lift_costs = _times(correcting, np.ones(len(prices))), self.limits.sum(keepdims=True)
        needed = problem.group_maxima(shortfall / lift)
        return [
            Slack(shape + lift * levels[problem.group_of], cost + float((lift_costs * levels).sum()))
            for levels in (np.maximum(needed, 0), np.where(needed > 0.01, needed, 0))
        ]


def _times(correcting: RowCache, prices: Floats) -> Floats:
    product = np.empty((correcting.starts[-1], 1, 1))
    for rows, slots, columns in correcting.sweep():
        own = prices[None, columns]
        weigh_rows(correcting.rows, slots, own, np.array([0, own.size]), product[rows[0] :])
    return product.ravel()
