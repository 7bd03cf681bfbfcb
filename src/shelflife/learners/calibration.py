"""Turn a classifier's decision values into probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from shelflife._support.arrays import Floats, Ints
from shelflife.errors import InputError


@dataclass(frozen=True, eq=False)
class Calibration:
    """A softmax of `slope * score + offset`, with one slope and an offset for each class.

    With two classes this is Platt's sigmoid. Fit it on scores of rows that the classifier was not
    trained on.

    >>> calibration = Calibration.fit(np.array([-2.0, -1.0, 1.0, 2.0]), np.array([0, 0, 1, 1]), 2)
    >>> calibration.probabilities(np.array([0.0])).round(2)
    array([[0.5, 0.5]])
    """

    slope: float
    offsets: Floats

    @classmethod
    def fit(cls, scores: Floats, codes: Ints, n_classes: int, weights: Floats | None = None) -> Self:
        """`scores` has shape (n,) for two classes, else (n, n_classes); `codes` count from 0."""
        columns, codes = _by_class(scores, n_classes), np.asarray(codes)
        if not np.isfinite(columns).all():
            raise InputError("Decision values hold NaN or infinity, so they cannot be calibrated.")
        shares = np.ones(len(codes)) if weights is None else np.asarray(weights, dtype=float)
        counted = shares > 0
        if not counted.any():
            return cls(0.0, np.zeros(n_classes))
        columns, shares = columns[counted], shares[counted] / shares.sum()
        targets = _smoothed_targets(codes[counted], n_classes) * shares[:, None]

        # Standard scores make the search indifferent to the classifier's units.
        centre = shares @ columns
        columns = columns - centre
        spread = float(np.sqrt(shares @ np.square(columns).mean(axis=1)))
        if spread <= 1e-12 * np.abs(centre).max():  # constant but for rounding
            spread = np.inf
        columns /= spread

        def loss(parameters: Floats) -> tuple[float, Floats]:
            logs = log_softmax(parameters[0] * columns + parameters[1:], axis=1)
            excess = np.exp(logs) * shares[:, None] - targets
            return -float((targets * logs).sum()), np.r_[(excess * columns).sum(), excess.sum(axis=0)]

        from scipy.optimize import minimize  # which deciding must not wait for

        best = minimize(
            loss,
            np.r_[0.0, np.log(targets.sum(axis=0))],
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] + [(None, None)] * n_classes,  # a higher score never lowers the odds
            options={"ftol": 1e-13, "gtol": 1e-9},
        ).x
        slope = float(best[0] / spread)
        return cls(slope, best[1:] - slope * centre)

    def probabilities(self, scores: Floats) -> Floats:
        """One row for each score and one column for each class."""
        logits = self.slope * _by_class(scores, len(self.offsets)) + self.offsets
        return np.asarray(softmax(logits, axis=1))


def _by_class(scores: Floats, n_classes: int) -> Floats:
    scores = np.asarray(scores, dtype=float)
    if scores.ndim == 1 and n_classes == 2:
        return np.column_stack([np.zeros(len(scores)), scores])
    if scores.shape[1:] != (n_classes,):
        raise InputError(
            f"Decision values of shape {scores.shape} do not match {n_classes} classes. "
            "Give one column for each class."
        )
    return scores


def _smoothed_targets(codes: Ints, n_classes: int) -> Floats:
    """Leave each label a doubt of one in (rows of its class + 2), which keeps the slope finite."""
    doubt = 1 / (np.bincount(codes)[codes] + 2)
    targets = np.repeat(doubt[:, None] / (n_classes - 1), n_classes, axis=1)
    targets[np.arange(len(codes)), codes] = 1 - doubt
    return targets
