"""One two-class problem, its solution, and how far that can be from the optimum.

With Q = K * yy' and per-row costs C, every form maximises Σα − α'Qα/2 over α ≥ 0, y'α = 0:

- plain: subject to α ≤ C;
- matrix: subject to K_r(α − C) ≤ 0 and Σ(α − C) ≤ 0 in each group r;
- regularized: less δ'K_r δ / (2 penalty) in each group, where δ = α + β − C, β ≥ 0 and Σδ = 0.

The last two also keep α ≤ max_weight × C. In the primal, a row may buy an ordinary slack at that price.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.kernels import Kernel, KernelColumns, Precision
from shelflife.learners.svm.workers import Workers

type Form = Literal["plain", "matrix", "regularized"]

_FLOAT32_ERROR = 6e-8  # at worst; typically a quarter of that


@dataclass(frozen=True)
class Correction:
    """One group's correcting kernel and the points that it reads."""

    kernel: Kernel
    points: Array
    # A user's constraint matrix is a `lookup` kernel with a column for each constraint. Constraint j
    # then reads Σ K(i, j) α_i ≤ allowances[j] Σ K(i, j) C_i, and the group's sum is free.
    allowances: Floats | None = None

    @property
    def width(self) -> int:
        return len(self.points if self.allowances is None else self.allowances)

    def columns(self, precision: Precision) -> KernelColumns:
        if self.allowances is None:
            return KernelColumns(self.kernel, self.points, precision)
        return KernelColumns(self.kernel, np.arange(len(self.allowances))[:, None], precision)


@dataclass(frozen=True)
class Dual:
    """Rows are in order of group, and `corrections` has one entry for each group."""

    form: Form
    kernel: Kernel
    points: Array
    signs: Floats
    costs: Floats
    corrections: list[Correction]
    penalty: float
    ceilings: Floats  # on α: the costs in the plain form, and all infinite without a cap

    @property
    def capped(self) -> bool:
        return bool(np.isfinite(self.ceilings[0]))

    def shortfalls(self, alpha: Floats, margins: Floats) -> Floats:
        """What a correcting function must add to each margin: nothing, where the row buys its own slack."""
        return np.where(alpha > 0.99 * self.ceilings, 0, 1 - margins)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *(len(correction.points) for correction in self.corrections)])

    @cached_property
    def groups(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.starts.tolist())]

    @cached_property
    def group_of(self) -> Ints:
        return np.repeat(np.arange(len(self.corrections)), np.diff(self.starts))

    def decision_cache(self, precision: Precision, capacity: int, workers: Workers) -> RowCache:
        return RowCache([KernelColumns(self.kernel, self.points, precision)], capacity, workers)

    def correcting_cache(self, precision: Precision, capacity: int, workers: Workers) -> RowCache:
        blocks = [correction.columns(precision) for correction in self.corrections]
        queries = [block.place(part.points) for block, part in zip(blocks, self.corrections, strict=True)]
        return RowCache(blocks, capacity, workers, queries)

    def group_sums(self, values: Floats) -> Floats:
        sums: Floats = np.add.reduceat(values, self.starts[:-1])
        return sums

    def group_maxima(self, values: Floats) -> Floats:
        maxima: Floats = np.maximum.reduceat(values, self.starts[:-1])
        return maxima


def precision_for(largest_value: float, factors: Floats, tolerance: float) -> Precision:
    """float32, unless its rounding would show in a sum of kernel values times `factors`."""
    noise = _FLOAT32_ERROR * largest_value * np.sqrt(np.square(factors).sum())
    return np.float32 if noise < 2 * tolerance and 1e-12 < largest_value < 1e12 else np.float64


@dataclass(frozen=True)
class Slack:
    """Slacks that the form allows, none negative, and what the primal objective charges for them."""

    values: Floats
    cost: float
    roughness: float = 0.0  # the regularized form's δ'K_r δ / (2 penalty)


@dataclass(frozen=True)
class Solution:
    alpha: Floats
    bias: float
    gap: float
    solver: str
    weights: Floats | None = None  # a linear kernel's, where the solver knows them better than α does


@dataclass(frozen=True)
class Guess:
    """Where a solver stopped short, and the rows that it had not brought safely to rest."""

    alpha: Floats
    unsettled: Mask


def duality_gap(problem: Dual, alpha: Floats, scores: Floats, bias: float, *slacks: Slack) -> float:
    """Primal less dual objective, as a share of the primal. `scores` is K(yα).

    The primal needs a point at which every margin plus slack reaches 1. Stretching the decision
    function and the slacks alike gives one, as does buying what is short. The cheapest is taken.
    """
    half_norm = max(0.0, float((alpha * problem.signs * scores).sum()) / 2)
    margins = problem.signs * (scores + bias)
    dual = float(alpha.sum()) - half_norm - slacks[0].roughness
    primal = np.inf
    for slack in slacks:
        if (reach := float((margins + slack.values).min())) > 0.5:
            primal = min(primal, (half_norm + slack.roughness) / reach**2 + slack.cost / reach)
        if problem.capped:
            bought = float((problem.ceilings * np.maximum(1 - margins - slack.values, 0)).sum())
            primal = min(primal, half_norm + slack.roughness + slack.cost + bought)
    return abs(1 - dual / primal) if primal > 0 else np.inf


def hinge_slacks(problem: Dual, margins: Floats) -> list[Slack]:
    """The plain form's slacks: with those within rounding of the margin charged, and not."""
    shortfall = np.maximum(1 - margins, 0)
    options = (shortfall, np.where(shortfall > 0.01, shortfall, 0))
    return [Slack(values, float((problem.costs * values).sum())) for values in options]


def smooth_slacks(problem: Dual, shortfalls: Floats, excess: Floats, shape: Floats) -> list[Slack]:
    """The regularized form's slacks, given δ as `excess` and K_r δ / penalty as `shape`."""
    roughness = max(0.0, float((excess * shape).sum()) / 2)
    lifted = (
        shape + problem.group_maxima(floor - shape)[problem.group_of]
        for floor in (np.maximum(shortfalls, 0), 0)
    )
    slacks = [Slack(values, float((problem.costs * values).sum()), roughness) for values in lifted]
    return [*slacks, Slack(np.zeros(len(shape)), 0.0)]
