"""Multinomial logistic regression with a ridge penalty, on numbers and on categories given by their places."""

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.compiled import compiled

_MOST_STEPS, _SETTLED = 50, 1e-5
_WHITENED_COLUMNS, _WHITENING_ROWS = 300, 2000


def fit_ridge(
    numbers: Array,
    places: Array,
    n_places: int,
    labels: Ints,
    weights: Floats,
    n_classes: int,
    penalty: float,
) -> tuple[Floats, Floats]:
    """The weights, with a row for each class and a column for each number and then each place; and the offsets.

    `numbers` (float32) is centred in place. With two classes there is one row, for the log-odds of the second.
    """
    from scipy.optimize import minimize

    width, mass, n_outputs = numbers.shape[1], weights.sum(), 1 if n_classes == 2 else n_classes
    means = (weights / mass).astype(np.float32) @ numbers
    numbers -= means
    shares = (np.bincount(labels, weights, n_classes) + 0.1) / (mass + 0.1 * n_classes)

    # The search runs where the curvature at the start is about the same in every direction.
    slope = float(np.mean(shares * (1 - shares)))
    whitening = _whitening(numbers, slope * mass, penalty)
    place_masses = np.bincount(places.ravel(), np.repeat(weights, places.shape[1]), n_places)
    scales = np.append(slope * place_masses + penalty, slope * mass) ** -0.5

    def stretched(values: Floats, matrix: Floats) -> Floats:
        head = values[:, :width] @ matrix if matrix.ndim == 2 else values[:, :width] * matrix
        return np.hstack([head, values[:, width:] * scales])

    def objective(point: Floats) -> tuple[float, Floats]:
        own = stretched(point.reshape(n_outputs, -1), whitening)
        gradient = penalty * own
        gradient[:, -1] = 0
        loss = np.vdot(gradient, own) / 2
        loss += _add_gradient(numbers, places, labels, weights, own.astype(np.float32), gradient)
        return float(loss), stretched(gradient, whitening.T).ravel()

    start = np.zeros((n_outputs, width + n_places + 1))
    start[:, -1] = np.log(shares / shares[0])[-n_outputs:] / scales[-1]
    options = {"maxiter": _MOST_STEPS, "ftol": _SETTLED}
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options).x
    fitted = stretched(found.reshape(n_outputs, -1), whitening)
    return np.ascontiguousarray(fitted[:, :-1]), fitted[:, -1] - fitted[:, :width] @ means


def _whitening(numbers: Array, mass: float, penalty: float) -> Floats:
    """A root of the inverse curvature; for a wide table, only its diagonal."""
    if not 0 < numbers.shape[1] <= _WHITENED_COLUMNS:
        return np.asarray((mass * np.einsum("ij,ij->j", numbers, numbers) / len(numbers) + penalty) ** -0.5)
    some = numbers[:: len(numbers) // _WHITENING_ROWS + 1].astype(np.float64)
    # A column that is rare enough to be constant in the sample must not seem free to move.
    floor = penalty + mass / len(some)
    return np.linalg.inv(
        np.linalg.cholesky(mass / len(some) * (some.T @ some) + floor * np.eye(some.shape[1]))
    )


@compiled(fastmath=True)
def _add_gradient(
    numbers: Array, places: Array, labels: Ints, weights: Floats, own: Array, gradient: Floats
) -> float:
    """Returns the weighted log loss. Each row is read once, for its scores and for its pull."""
    n_outputs, width, loss = len(own), numbers.shape[1], 0.0
    scores, pulls = np.empty(n_outputs), np.zeros((n_outputs, width), np.float32)
    for row in range(len(numbers)):
        for output in range(n_outputs):
            score = own[output, -1]
            for column in range(width):
                score += own[output, column] * numbers[row, column]
            for column in range(places.shape[1]):
                score += own[output, width + places[row, column]]
            scores[output] = score
        if n_outputs == 1:
            margin = scores[0] if labels[row] else -scores[0]
            odds = np.exp(-abs(margin))
            loss += weights[row] * (np.log(1 + odds) - min(margin, 0))
            scores[0] = (odds if margin > 0 else 1.0) / (1 + odds) * (-1 if labels[row] else 1)
        else:
            top, total, true = scores.max(), 0.0, scores[labels[row]]
            for output in range(n_outputs):
                scores[output] = np.exp(scores[output] - top)
                total += scores[output]
            loss += weights[row] * (np.log(total) + top - true)
            for output in range(n_outputs):
                scores[output] /= total
            scores[labels[row]] -= 1
        for output in range(n_outputs):
            pull = np.float32(weights[row] * scores[output])
            if abs(pull) > 1e-6 * weights[row]:  # most classes are all but ruled out for most rows
                for column in range(width):
                    pulls[output, column] += pull * numbers[row, column]
                for column in range(places.shape[1]):
                    gradient[output, width + places[row, column]] += pull
                gradient[output, -1] += pull
    for output in range(n_outputs):
        for column in range(width):
            gradient[output, column] += pulls[output, column]
    return loss
