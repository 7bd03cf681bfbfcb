"""Kernel functions, and their values against a fixed set of points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.errors import InputError
from shelflife.learners.svm import tiles

type Function = Callable[[Array, Array], Any]
type Precision = type[np.floating[Any]]  # float32 or float64

NAMES = ("rbf", "linear", "poly", "exponential", "precomputed")

# Kernel widths from the centre within which float32 places a point to 1e-5 of a width.
_FLOAT32_REACH = 150.0
# Up to here, working a row out again costs about as much as storing it and reading it back.
_CHEAP_FEATURES = 128
CHUNK_ENTRIES = 1 << 18


@dataclass(frozen=True)
class Kernel:
    """A named kernel with all its settings resolved, or a function of two arrays of points."""

    function: str | Function
    gamma: float = 1.0
    degree: float = 1.0
    coef0: float = 0.0
    by_number: bool = False  # its points are row numbers, in one column

    @property
    def radial(self) -> bool:
        return self.function in ("rbf", "exponential")

    def points_at(self, rows: Ints, features: Array) -> Array:
        return rows[:, None] if self.by_number else features[rows]

    def diagonal(self, points: Array) -> Floats:
        if self.radial:
            return np.ones(len(points))
        if callable(self.function):
            parts = np.array_split(points, -(-len(points) // 64))
            return np.concatenate([self.call(part, part).diagonal() for part in parts])
        return self.finish(np.einsum("ij,ij->i", points, points))

    def call(self, left: Array, right: Array) -> Floats:
        assert callable(self.function)
        values = np.asarray(self.function(left, right), dtype=float)
        if values.shape != (len(left), len(right)):
            raise InputError(
                f"The kernel function returned shape {values.shape} for {len(left)} and {len(right)} rows. "
                "It must take two arrays of rows and return the matrix of all pairs."
            )
        if not np.isfinite(values).all():
            raise InputError("The kernel function returned NaN or infinity. It must return finite numbers.")
        return values

    def finish(self, values: Floats) -> Floats:
        """Turn products, or squared distances in kernel widths, into kernel values, in place."""
        if self.function == "poly":
            with np.errstate(over="ignore"):  # callers refuse infinite values
                base = values * self.gamma + self.coef0
                values[:] = base
                for bit in f"{int(self.degree):b}"[1:]:  # by squaring, which is far quicker than pow
                    values *= values
                    if bit == "1":
                        values *= base
        elif self.radial:
            if self.function == "exponential":
                values **= self.degree / 2
            np.minimum(values, 35, out=values)  # smaller results would be slow subnormals
            np.exp(np.negative(values, out=values), out=values)
        return values


def lookup(matrix: Floats) -> Kernel:
    return Kernel(lambda left, right: matrix[np.ix_(left[:, 0], right[:, 0])], by_number=True)


def identity(weights: Floats) -> Kernel:
    """Ties no row to another. Dividing by the weight makes a weighted row act as that many copies."""
    return Kernel(lambda left, right: (left == right.T) / weights[left], by_number=True)


class KernelColumns:
    """A kernel with its second argument fixed to `points`.

    Values come in `precision`. Distances are taken in float64 whatever that is, if the points lie
    too far apart for float32 to tell neighbours from one another.
    """

    def __init__(self, kernel: Kernel, points: Array, precision: Precision) -> None:
        self.kernel, self.count = kernel, len(points)
        self.precision: Precision = precision
        self.width = tiles.padded(self.count)
        self.work_per_row = self.count * (points.shape[1] + 20)
        self._inner: Precision = precision
        if kernel.radial and self.count:
            self._centre = points.mean(axis=0)
            reach = np.maximum(points.max(axis=0) - self._centre, self._centre - points.min(axis=0))
            if reach.max() * np.sqrt(kernel.gamma) > _FLOAT32_REACH:
                self._inner = np.float64
        self._gaussian = kernel.function == "rbf" and self._inner is np.float32
        self.cheap = self._gaussian and points.shape[1] <= _CHEAP_FEATURES
        self.points = self.place(points)
        self.strips = self._pack(self.points)

    def place(self, points: Array) -> Array:
        """Points in the form that `fill` takes."""
        if callable(self.kernel.function):
            return points
        if self.kernel.radial and self.count:
            points = points - self._centre
            points *= np.sqrt(self.kernel.gamma)
            if self._inner is np.float32:
                points.clip(-1e15, 1e15, out=points)  # squares stay finite
        return np.require(points, self._inner, ["C", "W", "A"])

    def fill(self, queries: Array, out: Floats, slots: Ints) -> None:
        """Write the values of each placed query into row `slots[query]` of `out`."""
        self._fill(queries, self.strips, self.count, out, slots)

    def values(self, queries: Array) -> Floats:
        out = np.empty((len(queries), self.width), self.precision)
        self.fill(queries, out, np.arange(len(queries)))
        return out[:, : self.count]

    def block(self, rows: Ints, out: Floats) -> Floats:
        """Write the kernel among some of the points into the top left of `out`, and return that part."""
        points = self.points[rows]
        self._fill(points, self._pack(points), len(rows), out, np.arange(len(rows)))
        return out[: len(rows), : len(rows)]

    def _pack(self, points: Array) -> Array:
        return points if callable(self.kernel.function) else tiles.pack(points)

    def _fill(self, queries: Array, strips: Array, count: int, out: Floats, slots: Ints) -> None:
        kernel = self.kernel
        if not count:
            return
        if kernel.function == "linear":
            tiles.fill(queries, strips, tiles.PRODUCT, out, slots)
            return
        if self._gaussian:
            tiles.fill(queries, strips, tiles.GAUSSIAN, out, slots)
            return
        step = max(6, CHUNK_ENTRIES // count)
        for start in range(0, len(queries), step):
            part = queries[start : start + step]
            if callable(kernel.function):
                values = kernel.call(part, strips)
            else:
                values = np.empty((len(part), tiles.padded(count)), self._inner)
                measure = tiles.DISTANCE if kernel.radial else tiles.PRODUCT
                tiles.fill(part, strips, measure, values, np.arange(len(part)))
                kernel.finish(values)
            out[slots[start : start + step], :count] = values[:, :count]
