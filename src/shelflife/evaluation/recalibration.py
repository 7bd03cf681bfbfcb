"""Pool probabilities, and correct them: for the shares of the classes, and to move the operating point."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from shelflife._support.arrays import Floats

Pooling = Literal["probabilities", "log-odds"]

_TINY = 1e-12


def pooled(members: Iterable[tuple[float, Floats]], pooling: Pooling) -> Floats:
    """The mean of several models' probabilities, or of their log-odds, each with its weight."""
    if pooling == "probabilities":
        return np.asarray(sum(weight * own for weight, own in members if weight))
    logs = sum(weight * np.log(np.maximum(own, _TINY)) for weight, own in members if weight)
    odds = np.exp(logs)  # the floor keeps this far from underflow
    return np.asarray(odds / np.einsum("ij->i", odds)[:, None])


def reweighted(probabilities: Floats, factors: Floats) -> Floats:
    """Probabilities after each class's odds are multiplied by its factor."""
    scaled = probabilities * factors
    return np.asarray(scaled / np.maximum(scaled.sum(axis=1, keepdims=True), 1e-300))


def log_odds(probabilities: Floats) -> Floats:
    """Of the second class against the first."""
    return np.log(np.maximum(probabilities[:, 1], _TINY) / np.maximum(probabilities[:, 0], _TINY))


@dataclass(frozen=True)
class Recalibration:
    """New log-odds are `slope * old + offset`. The default changes nothing, for any number of classes."""

    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, probabilities: Floats) -> Floats:
        if self == Recalibration():
            return probabilities
        corrected = self.slope * log_odds(probabilities) + self.offset
        return np.asarray(expit(corrected[:, None] * (-1.0, 1.0)))
