"""Multinomial logistic regression with a ridge penalty, on numbers and on categories given by their indexes.

A fitted row holds a weight for each number, one for each category, a zero for none, and the offset.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.compiled import compiled

_MOST_STEPS, _SETTLED, _ROUGHLY_SETTLED = 50, 1e-5, 3e-3
_FLAT = 0.1  # a slope that ends the search. Where the curvature is known, it is in standard errors
_WHITENED_COLUMNS, _WHITENING_ROWS = 300, 2000
_PILOT_ROWS = 2500  # a larger fit starts from one on a sample of this size
_BLOCK_CELLS = 1 << 18  # a block's numbers are read twice, and stay in the processor's cache meanwhile


def fit_ridge(
    numbers: Array,
    indexes: Array,
    n_categories: int,
    labels: Ints,
    weights: Floats,
    n_classes: int,
    penalty: float,
) -> tuple[Floats, Floats]:
    """The weights, with a row for each class and a column for each number and then each category; and the offsets.

    `numbers` is float32, and index `n_categories` stands for none. With two classes there is one row, for the
    log-odds of the second.
    """
    n_outputs = 1 if n_classes == 2 else n_classes
    whole = _Rows(numbers, indexes, labels, weights.astype(np.float32))
    shares = (np.bincount(labels, weights, n_classes) + 0.1) / (weights.sum() + 0.1 * n_classes)
    fitted = np.zeros((n_outputs, numbers.shape[1] + n_categories + 2))
    fitted[:, -1] = np.log(shares / shares[0])[-n_outputs:]
    slope = float(np.mean(shares * (1 - shares)))
    slopes, flat = slope * weights, 0.0
    if len(labels) > _PILOT_ROWS * (1 if n_outputs == 1 else 4):
        pilot = whole.sample(weights / np.sqrt(shares)[labels], _PILOT_ROWS)
        stronger = penalty * len(labels) / _PILOT_ROWS
        fitted = _descend(pilot, fitted, slope * pilot.weights, stronger, _ROUGHLY_SETTLED)
        if n_outputs == 1:
            odds = np.exp(-np.abs(whole.scores(fitted.T.astype(np.float32))[:, 0]))
            slopes, flat = weights * (odds / (1 + odds) ** 2 + 1e-4), _FLAT
    fitted = _descend(whole, fitted, slopes, penalty, _SETTLED, flat)
    return np.ascontiguousarray(fitted[:, :-2]), fitted[:, -1].copy()


@dataclass(frozen=True, eq=False)
class _Rows:
    numbers: Array
    indexes: Array
    labels: Ints
    weights: Array

    def __getitem__(self, rows: slice | Ints) -> Self:
        return type(self)(self.numbers[rows], self.indexes[rows], self.labels[rows], self.weights[rows])

    def sample(self, importance: Floats, size: int) -> Self:
        """Weighted to stand for all."""
        rows, counts = _spread(importance, size)
        some = self[rows]
        some.weights[:] *= counts * importance.sum() / (size * importance[rows])
        return some

    def scores(self, by_column: Array) -> Array:
        scores: Array = self.numbers @ by_column[: self.numbers.shape[1]]
        _add_categories(self.indexes, by_column[self.numbers.shape[1] :], scores)
        return scores

    def add_gradient(self, by_column: Array, gradient: Floats) -> float:
        """Returns the weighted log loss."""
        scores, width = self.scores(by_column), self.numbers.shape[1]
        if scores.shape[1] == 1:
            signs = 2 * self.labels.astype(np.float32) - 1
            against = -signs * scores[:, 0]
            odds = np.exp(np.minimum(against, 30))
            losses = np.maximum(np.log(1 + odds), against)
            residuals = (odds / (1 + odds) * -signs)[:, None]
        else:
            true = np.arange(len(scores)), self.labels
            scores -= scores.max(axis=1, keepdims=True)
            residuals = np.exp(np.maximum(scores, -30))  # smaller ones would be slow subnormals
            totals = residuals.sum(axis=1)
            losses = np.log(totals) - scores[true]
            residuals /= totals[:, None]
            residuals[true] -= 1
        residuals *= self.weights[:, None]
        gradient[:width] += self.numbers.T @ residuals
        _add_category_gradient(self.indexes, residuals, gradient[width:])
        return float((losses * self.weights).sum(dtype=np.float64))


def _spread(importance: Floats, size: int) -> tuple[Ints, Ints]:
    """Rows at even steps of the summed importance, and how often each was hit."""
    ends = importance.cumsum(dtype=np.float64)
    return np.unique(ends.searchsorted((np.arange(size) + 0.5) * ends[-1] / size), return_counts=True)


class _Whitening:
    """A root of the inverse curvature: whole among the numbers and common categories, else only its diagonal."""

    def __init__(self, rows: _Rows, n_categories: int, slopes: Floats, penalty: float) -> None:
        (picked, counts), width, mass = _spread(slopes, _WHITENING_ROWS), rows.numbers.shape[1], slopes.sum()
        numbers, indexes = rows.numbers[picked], rows.indexes[picked]
        shares = counts / np.float32(_WHITENING_ROWS)
        self._means = shares.astype(np.float32) @ numbers
        numbers -= self._means
        used = np.bincount(indexes.ravel(), shares.repeat(indexes.shape[1]), n_categories + 1)[:-1]
        # A column that is rare enough to be constant in the sample must not seem free to move.
        floor = penalty + mass / _WHITENING_ROWS / 2
        self._scales = (mass * np.r_[shares.astype(np.float32) @ numbers**2, used, np.inf, 1] + floor) ** -0.5

        dense = width if width <= _WHITENED_COLUMNS else 0
        common = np.argsort(-used, kind="stable")[: min(np.count_nonzero(used), _WHITENED_COLUMNS - dense)]
        self._joint = np.r_[:dense, width + common, len(self._scales) - 1]
        slots = np.full(n_categories + 1, len(self._joint))
        slots[common] = dense + np.arange(len(common))
        design = np.zeros((len(picked), len(self._joint) + 1), np.float32)
        design[:, :dense], design[:, -2] = numbers[:, :dense], 1
        np.put_along_axis(design, slots[indexes], 1, axis=1)
        design *= np.sqrt(shares, dtype=np.float32)[:, None]
        curvature = mass * (design.T @ design)[:-1, :-1].astype(np.float64)
        curvature[np.diag_indices(len(curvature))] += floor + 1e-4 * curvature.diagonal()
        self._root = np.linalg.inv(np.linalg.cholesky(curvature))

    def change(self, step: Floats) -> Floats:
        change: Floats = step * self._scales
        change[:, self._joint] = step[:, self._joint] @ self._root
        change[:, -1] -= change[:, : len(self._means)] @ self._means
        return change

    def slope(self, gradient: Floats) -> Floats:
        """The transpose of `change`. It overwrites the gradient."""
        gradient[:, : len(self._means)] -= gradient[:, -1:] * self._means
        slope: Floats = gradient * self._scales
        slope[:, self._joint] = gradient[:, self._joint] @ self._root.T
        return slope


def _descend(
    rows: _Rows, start: Floats, slopes: Floats, penalty: float, settled: float, flat: float = 0.0
) -> Floats:
    """The search runs where the curvature is about the same in every direction. `slopes` is each row's."""
    from scipy.optimize import minimize

    width = rows.numbers.shape[1]
    whitening = _Whitening(rows, start.shape[1] - width - 2, slopes, penalty)
    size = max(256, _BLOCK_CELLS // (width + len(start)))
    blocks = [rows[first : first + size] for first in range(0, len(rows.labels), size)]

    def objective(step: Floats) -> tuple[float, Floats]:
        fitted = np.ascontiguousarray((start + whitening.change(step.reshape(start.shape))).T)
        gradient, by_column = penalty * fitted, fitted.astype(np.float32)
        gradient[-1] = 0
        loss = np.vdot(gradient, fitted) / 2 + sum(
            block.add_gradient(by_column, gradient) for block in blocks
        )
        return float(loss), whitening.slope(gradient.T).ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": settled, "gtol": flat}
    step = minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
    return start + whitening.change(step.reshape(start.shape))


@compiled(fastmath=True)
def _add_categories(indexes: Array, by_category: Array, scores: Array) -> None:
    """The last row of `by_category` is the offset."""
    if scores.shape[1] == 1:  # a loop over one class costs more than its work
        for row in range(len(scores)):
            score = scores[row, 0] + by_category[-1, 0]
            for column in range(indexes.shape[1]):
                score += by_category[np.uint32(indexes[row, column]), 0]
            scores[row, 0] = score
        return
    for row in range(len(scores)):
        for column in range(indexes.shape[1] + 1):
            weights = by_category[indexes[row, column] if column < indexes.shape[1] else -1]
            for output in range(scores.shape[1]):
                scores[row, output] += weights[output]


@compiled(fastmath=True)
def _add_category_gradient(indexes: Array, residuals: Array, gradient: Floats) -> None:
    if residuals.shape[1] == 1:
        total = 0.0
        for row in range(len(residuals)):
            total += residuals[row, 0]
            for column in range(indexes.shape[1]):
                gradient[np.uint32(indexes[row, column]), 0] += residuals[row, 0]
        gradient[-1, 0] += total
        return
    for row in range(len(residuals)):
        for column in range(indexes.shape[1] + 1):
            sums = gradient[indexes[row, column] if column < indexes.shape[1] else -1]
            for output in range(residuals.shape[1]):
                sums[output] += residuals[row, output]
