"""Tests and intervals. Neighbouring rows are alike, so blocks of time are the unit of evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from shelflife._support.arrays import Floats

CONFIDENCE = 0.9
HALF_LIFE = 0.1  # of what a past period says of the next, as a share of the history


@dataclass(frozen=True, eq=False)
class Paired:
    """The difference between two models on the same rows, as its mean in each block of time."""

    differences: Floats
    inflation: float = 1.0  # of the variance, where the blocks are not independent

    @property
    def mean(self) -> float:
        return float(self.differences.mean())

    @property
    def standard_error(self) -> float:
        count = len(self.differences)
        return float(self.differences.std(ddof=1) * np.sqrt(self.inflation / count)) if count > 1 else np.inf

    @property
    def margin(self) -> float:
        """Half the width of the 90% interval."""
        return t_quantile(len(self.differences) - 1) * self.standard_error

    @property
    def p_value(self) -> float:
        """Of a one-sided t-test that the mean is above zero. Blocks that all agree exactly count by their signs."""
        if not 0 < self.standard_error < np.inf:
            return 0.5 ** len(self.differences) if self.mean > 0 else 1.0
        return float(stdtr(len(self.differences) - 1, -self.mean / self.standard_error))


def kish_rows(weights: Floats) -> float:
    """How many unweighted rows would give as sure a mean."""
    return float(weights.sum() ** 2 / max(float(weights @ weights), 1e-300))


def arcsine(share: Any) -> Any:
    """arcsin √share, whose noise depends on the number of rows alone."""
    return np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def from_arcsine(radians: Any) -> Any:
    return np.sin(np.clip(radians, 0, np.pi / 2)) ** 2


def t_quantile(degrees_of_freedom: float, confidence: float = CONFIDENCE) -> float:
    """How many standard errors an interval reaches to each side."""
    return float(stdtrit(max(degrees_of_freedom, 1), (1 + confidence) / 2))
