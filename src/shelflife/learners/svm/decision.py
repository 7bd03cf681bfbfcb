"""The fitted decision function: all that prediction needs."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, PlainData
from shelflife.errors import InputError
from shelflife.learners.svm.kernels import CHUNK_ENTRIES, NAMES, Kernel, KernelColumns, Precision
from shelflife.learners.svm.problem import precision_for
from shelflife.learners.svm.tiles import weigh_rows
from shelflife.learners.svm.workers import Workers

_KERNEL_SETTINGS = ("gamma", "degree", "coef0")


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


@dataclass(frozen=True, eq=False)
class DecisionFunction:
    """Two-class machines over shared support vectors. A positive value votes for a pair's later class.

    With `counts`, the machines are those of `class_pairs`, and the vectors are in order of class with
    that many in each. A vector of class c then keeps its coefficient against class k in row k, less
    one if k > c. Without `counts` each machine has its own row.

    A linear kernel keeps no vectors, and a row of weights for each machine.
    """

    kernel: Kernel
    vectors: Array  # under a precomputed kernel, row numbers in one column
    coefficients: Floats
    intercepts: Floats
    counts: Ints | None
    n_classes: int
    pairwise: bool

    def values(self, rows: Array, n_jobs: int | None) -> Floats:
        """One value a row for two classes, else one for each class. Works in chunks of bounded size."""
        out = np.empty((len(rows), 1 if self.n_classes == 2 else self.n_classes))
        with Workers(n_jobs) as workers:
            workers.share(partial(self._write, rows, out), len(rows), self._work_per_row * len(rows))
        return out[:, 0] if self.n_classes == 2 else out

    def to_data(self) -> PlainData:
        kernel = {name: getattr(self.kernel, name) for name in _KERNEL_SETTINGS}
        parts = {
            name: getattr(self, name)
            for name in ("vectors", "coefficients", "intercepts", "counts", "pairwise")
        }
        return {"kernel": {"name": self.kernel.function, **kernel}, **parts}

    @classmethod
    def from_data(cls, data: PlainData, n_classes: int, n_features: int) -> Self:
        name, settings = data["kernel"]["name"], {key: float(data["kernel"][key]) for key in _KERNEL_SETTINGS}
        kernel = Kernel(name, **settings, by_number=name == "precomputed")
        decision = cls(
            kernel,
            np.asarray(data["vectors"], np.intp if kernel.by_number else float),
            np.asarray(data["coefficients"], float),
            np.asarray(data["intercepts"], float),
            None if data["counts"] is None else np.asarray(data["counts"], np.intp),
            n_classes,
            bool(data["pairwise"]),
        )
        numbers = decision.vectors, decision.coefficients, decision.intercepts, list(settings.values())
        finite = all(np.isfinite(part).all() for part in numbers)
        if name not in NAMES or not finite or kernel.gamma <= 0 or not decision._fits(n_features):
            raise InputError("The stored SVM is damaged: its numbers do not fit together. Train it again.")
        return decision

    def _fits(self, n_features: int) -> bool:
        """Whether the shapes agree. The compiled loops check no bounds, so this must hold."""
        classes, counts, count = self.n_classes, self.counts, len(self.vectors)
        machines = classes * (classes - 1) // 2 if self.pairwise or classes == 2 else classes
        columns = n_features if self.kernel.function == "linear" else count
        return bool(
            self.vectors.shape == (count, 1 if self.kernel.by_number else n_features)
            and n_features > 0
            and not (self.kernel.by_number and ((self.vectors < 0) | (self.vectors >= n_features)).any())
            and self.intercepts.shape == (machines,)
            and self.coefficients.shape == (machines if counts is None else classes - 1, columns)
            and (
                counts is None
                or (
                    counts.shape == (classes,)
                    and 0 <= counts.min() <= counts.max() <= counts.sum() == columns
                )
            )
        )

    def __getstate__(self) -> dict[str, Any]:
        # The cached layout would double the size.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def _write(self, rows: Array, out: Floats, start: int, stop: int) -> None:
        widest = max(self.coefficients.shape[1], rows.shape[1], self.n_classes**2)
        step = max(1, CHUNK_ENTRIES // widest // 6) * 6
        for first in range(start, stop, step):
            part = slice(first, min(stop, first + step))
            machines = self._machines(rows[part])
            out[part] = self._votes(machines) if self.pairwise and self.n_classes > 2 else machines

    def _machines(self, rows: Array) -> Floats:
        slots = np.arange(len(rows))
        if self.kernel.function == "linear":
            values = np.array(rows, float, order="C")
        elif self.kernel.function == "precomputed":
            values = np.ascontiguousarray(rows[:, self.vectors[:, 0]], float)
        else:
            columns = self._columns
            values = np.empty((len(rows), columns.width), columns.precision)
            columns.fill(columns.place(np.asarray(rows, float)), values, slots)
        factors, bounds = self._layout
        sums = np.empty((len(rows), len(bounds) - 1, len(factors)))
        weigh_rows(values, slots, factors, bounds, sums)
        if self.counts is None:
            machines: Floats = sums[:, 0] + self.intercepts
        else:
            earlier, later = self._pairs
            machines = sums[:, earlier, later - 1] + sums[:, later, earlier] + self.intercepts
        if not self.kernel.radial and not np.isfinite(machines).all():
            raise InputError("The kernel overflows on these rows. Scale them as the training rows were.")
        return machines

    def _votes(self, machines: Floats) -> Floats:
        """Duels won, with the summed margins squeezed into (−1/3, 1/3) to break ties."""
        earlier, later = self._pairs
        duels = np.zeros((len(machines), self.n_classes, self.n_classes))
        duels[:, later, earlier], duels[:, earlier, later] = machines, -machines
        margins = duels.sum(axis=2)
        votes: Floats = (duels > 0).sum(axis=2) + margins / (3 * (np.abs(margins) + 1))
        return votes

    @cached_property
    def _columns(self) -> KernelColumns:
        precision: Precision = np.float64
        if self.kernel.radial:
            precision = precision_for(1.0, np.abs(self.coefficients).max(axis=0), 1e-3)
        return KernelColumns(self.kernel, self.vectors, precision)

    @cached_property
    def _layout(self) -> tuple[Floats, Ints]:
        counts = [self.coefficients.shape[1]] if self.counts is None else self.counts
        return np.array(self.coefficients, float, order="C"), np.cumsum([0, *counts])

    @cached_property
    def _pairs(self) -> Ints:
        return np.array(class_pairs(self.n_classes)).T

    @cached_property
    def _work_per_row(self) -> float:
        return float(self.coefficients.shape[1] * (self.vectors.shape[1] + 20))
