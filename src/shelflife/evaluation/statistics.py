"""Small statistics over blocks of time. Neighbouring rows are alike, so blocks are the unit of evidence."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import stdtr, stdtrit

from shelflife._support.arrays import Floats, Ints
from shelflife.study.study import Study

CONFIDENCE = 0.9


def block_means(study: Study, rows: Ints, values: Floats, bounds: Sequence[int]) -> Floats:
    """The mean of `values` between each two `bounds`, which index `rows`."""
    return np.array([study.mean(rows[start:stop], values[start:stop]) for start, stop in pairwise(bounds)])


def standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.inf


def chance_above_zero(values: Floats, inflation: float = 1.0) -> float:
    """The one-sided p-value of a t-test that the mean is above zero, its variance times `inflation`."""
    error = standard_error(values) * inflation**0.5
    return float(stdtr(len(values) - 1, -values.mean() / error)) if 0 < error < np.inf else 1.0


def reach(degrees_of_freedom: float) -> float:
    """How many standard errors a 90% interval reaches to each side."""
    return float(stdtrit(max(degrees_of_freedom, 1), (1 + CONFIDENCE) / 2))
