"""What the three descents share: caches, the working set and the handling of equalities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from shelflife.arrays import Floats, Ints
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.kernels import Columns
from shelflife.learners.svm.problem import Problem, Solution

_CENTRE_SAMPLE = 128
_EQUALITY_WEIGHT = 0.1


class Descent(ABC):
    """Iteration state. `run` may be called again with a smaller tolerance to carry on."""

    def __init__(self, problem: Problem, decision: RowCache) -> None:
        self.problem, self.decision = problem, decision
        self.precision = decision.blocks[0].precision
        self.scores = np.zeros(len(problem.signs))  # K(yα)
        self.passes = 0.0  # work done, in visits to every row

    @abstractmethod
    def run(self, tolerance: float, most_passes: float) -> bool:
        """Improve the solution, and say whether it meets the optimality conditions."""

    @abstractmethod
    def solution(self) -> Solution: ...


class WorkingSet:
    """Chooses the rows to optimise next: the most urgent, and those that came in last time."""

    def __init__(self, count: int, size: int) -> None:
        self.whole = count <= size * 3 // 2
        self.rows: Ints = np.arange(count)
        self._size = size
        self._newest: Ints = np.arange(0)

    def renew(self, *urgencies: Floats) -> Ints:
        """Take equally many rows by each urgency. The arrays are overwritten."""
        if self.whole:
            return self.rows
        kept = self._newest
        chosen = np.zeros(len(urgencies[0]), bool)
        chosen[kept] = True
        wanted = (self._size - len(kept)) // len(urgencies)
        for urgency in urgencies:
            urgency[chosen] = -np.inf
            chosen[np.argpartition(urgency, -wanted)[-wanted:]] = True
        self.rows = np.flatnonzero(chosen)
        chosen[kept] = False
        self._newest = np.flatnonzero(chosen)[:: 1 if len(kept) else 2]
        return self.rows


@dataclass(frozen=True)
class Centring:
    """An augmented Lagrangian for Σv = 0, where the objective holds v'Kv / 2.

    K − tilt·1' − 1·tilt' gives the same objective wherever Σv = 0. It is K with its mean direction,
    which would dwarf the others and slow coordinate steps, swapped for a mild penalty on Σv.
    """

    tilt: Floats
    weight: float

    @classmethod
    def of(cls, columns: Columns) -> "Centring":
        sample = np.linspace(0, columns.count - 1, min(columns.count, _CENTRE_SAMPLE)).astype(np.intp)
        values = columns.values(columns.points[sample])
        means = values.mean(axis=0, dtype=float)
        diagonal, overall = values[np.arange(len(sample)), sample].mean(dtype=float), means[sample].mean()
        spread = diagonal - overall
        if spread <= 1e3 * np.finfo(values.dtype).eps * abs(diagonal):  # one row, or a constant kernel
            spread = abs(diagonal) or 1.0
        weight = float(_EQUALITY_WEIGHT * spread)
        return cls(means - (overall + weight) / 2, weight)

    @property
    def spread(self) -> float:
        """The typical squared distance of a point from the centre, in the kernel's space."""
        return self.weight / _EQUALITY_WEIGHT


def violations(gradient: Floats, variable: Floats) -> Floats:
    """How far each variable is from optimal under its bound at zero. Negative when safely at rest."""
    return np.where(variable > 0, np.abs(gradient), -gradient)
