"""What the three descents share: caches, the working set and the handling of equalities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.fallback import interior_work
from shelflife.learners.svm.kernels import KernelColumns, Precision
from shelflife.learners.svm.problem import Dual, Guess, Slack, Solution, duality_gap
from shelflife.learners.svm.tiles import padded

_SIZES, _LARGE = (512, 1024), 5000  # rows in a working set, below and above that many in all
_KEPT = 0.4
_CENTRE_SAMPLE = 128
_EQUALITY_WEIGHT = 0.1
_BRISK = 10
_SMALLEST_SIZE = 0.03
_SETTLED = 10  # tolerances


class Descent(ABC):
    """Iteration state. `run` may be called again with a smaller tolerance to carry on."""

    def __init__(self, problem: Dual, decision: RowCache) -> None:
        self.problem, self.decision = problem, decision
        self.precision: Precision = decision.blocks[0].precision
        self.alpha: Floats = np.zeros(len(problem.signs))
        self.scores: Floats = np.zeros(len(problem.signs))  # K(yα)
        self.passes = 0.0  # visits to every row
        self.work = 0.0  # about nanoseconds. Counted, not timed, so that fits repeat
        self._most_passes, self._hands_over = np.inf, False

    def solve(self, tolerance: float, most_passes: float, hands_over: bool) -> Solution | None:
        """Converge to the tolerance, and beyond it while the decision values are still on the move.

        In a flat valley small gradients go with a long way left to travel. With `hands_over`, gives up
        once it has done as much work as the interior point would need.
        """
        self._hands_over, before, aim = hands_over, None, 4 * tolerance
        while True:
            self._most_passes = most_passes if aim >= tolerance else min(most_passes, 2 * self.passes + 5)
            reached, self._most_passes = self.run(aim), most_passes
            if not reached and (aim >= tolerance or self.passes >= most_passes or not self.run(tolerance)):
                return None
            bias = self.bias()
            values = self.scores + bias
            # At a small C all decision values are small, and their signs need that much more care.
            size = float(np.clip(np.abs(values).max(), _SMALLEST_SIZE, max(1.0, values.std())))
            finest = reached and aim < tolerance / 10 * min(size, 1)
            still = before is not None and np.abs(values - before).max() < _SETTLED / 2 * tolerance * size
            if not reached and self._outdone():
                return None
            if finest or still:
                slacks = self.slacks(self.problem.signs * values)
                gap = duality_gap(self.problem, self.alpha, self.scores, bias, *slacks)
                # If twice the passes moved nothing, a wide gap is the bound's fault: it grows with C.
                if finest or not reached or gap < _SETTLED * tolerance:
                    return Solution(self.alpha, bias, gap, "descent")
            before, aim = values, aim / 4 if reached else aim

    def guess(self) -> Guess | None:
        """What a solver that takes over can start from."""
        return None

    def exhausted(self) -> bool:
        return self.passes >= self._most_passes or self._outdone()

    def _outdone(self) -> bool:
        rows = len(self.scores)
        if not self._hands_over or self.work < interior_work(0, rows) or (guess := self.guess()) is None:
            return False
        return self.work > interior_work(int(guess.unsettled.sum()), rows)

    @abstractmethod
    def bias(self) -> float: ...

    @abstractmethod
    def run(self, tolerance: float) -> bool:
        """Improve the solution, and say whether it meets the optimality conditions."""

    @abstractmethod
    def slacks(self, margins: Floats) -> list[Slack]: ...


class WorkingSet:
    """Chooses the rows to optimise next: the most urgent, and those that came in last time.

    The most urgent tend to be neighbours that all want the same. A `varied` set lets chance in.
    """

    def __init__(self, count: int, varied: bool = False) -> None:
        self._size = _SIZES[count >= _LARGE]
        self.whole = count <= self._size * 3 // 2
        self.rows: Ints = np.arange(count if self.whole else 0)
        self._newest: Ints = np.arange(0)
        self._random = np.random.default_rng(0) if varied else None

    def scratch(self, precision: Precision) -> Floats:
        """Room for a kernel among the chosen rows."""
        size = len(self.rows) if self.whole else self._size
        return np.empty((size, padded(size) + 32), precision)  # a power of two would crowd cache sets

    def renew(self, *urgencies: Floats) -> Ints:
        """Take equally many rows by each urgency. The arrays are overwritten."""
        if self.whole:
            return self.rows
        kept = self._newest
        if self._random:
            kept = self._random.permutation(kept)[: int(self._size * _KEPT)]
            urgencies = tuple(
                np.where(own > 0, own * self._random.random(len(own)), own) for own in urgencies
            )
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
    spread: float  # the typical squared distance of a point from the centre, in the kernel's space

    @classmethod
    def of(cls, columns: KernelColumns, budget: float) -> Centring:
        """`budget` is about the largest that Σv can be. At that, the multiplier must still move briskly."""
        sample = np.linspace(0, columns.count - 1, min(columns.count, _CENTRE_SAMPLE)).astype(np.intp)
        values = columns.values(columns.points[sample])
        means = values.mean(axis=0, dtype=float)
        diagonal, overall = values[np.arange(len(sample)), sample].mean(dtype=float), means[sample].mean()
        spread = diagonal - overall
        if spread <= 1e3 * np.finfo(values.dtype).eps * abs(diagonal):  # one row, or a constant kernel
            spread = abs(diagonal) or 1.0
        weight = float(max(_EQUALITY_WEIGHT * spread, _BRISK / budget))
        return cls(means - (overall + weight) / 2, weight, float(spread))
