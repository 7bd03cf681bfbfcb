"""Find the columns that mostly tell the date. A model that leans on one meets values that it has never seen."""

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife._support.compiled import compiled

_PERIODS = _LEVELS = 8
_MOST_ROWS = 4000
_TELLING = 0.2  # Cramér's V² between a column and the period


def drifting_columns(codes: Array, categorical: Mask, labels: Ints, rows: Ints) -> Mask:
    """`codes` has each cell's bin or category, or NaN. At most half of the columns are named.

    Only the commonest class is looked at, so that a column which follows a moving base rate is not blamed for it.
    """
    own = labels[rows]
    rows = rows[own == np.bincount(own).argmax()]
    sample = np.nan_to_num(codes.T[:, rows[:: len(rows) // _MOST_ROWS + 1]], nan=-1).astype(np.int32) + 1
    association = _association_with_period(np.ascontiguousarray(sample), categorical)
    return np.asarray(association > max(_TELLING, float(np.median(association))))


@compiled()
def _association_with_period(codes: Array, categorical: Mask) -> Floats:
    """Cramér's V², less what chance alone gives, for each row of `codes`."""
    n_rows, association = codes.shape[1], np.zeros(len(codes))
    period_sizes = np.zeros(_PERIODS)
    for row in range(n_rows):
        period_sizes[row * _PERIODS // n_rows] += 1
    for column in range(len(codes)):
        counts = np.zeros(codes[column].max() + 1, np.int64)
        for row in range(n_rows):
            counts[codes[column, row]] += 1
        levels, below = np.arange(len(counts)), 0
        if not categorical[column]:
            for code in range(len(counts)):
                levels[code] = min((2 * below + counts[code]) * _LEVELS // (2 * n_rows), _LEVELS - 1)
                below += counts[code]
        table = np.zeros((levels.max() + 1, _PERIODS))
        for row in range(n_rows):
            table[levels[codes[column, row]], row * _PERIODS // n_rows] += 1
        chi_square, freedom = 0.0, -1
        for level in range(len(table)):
            size = table[level].sum()
            if size > 0:
                freedom += 1
                for period in range(_PERIODS):
                    expected = max(size * period_sizes[period] / n_rows, 1e-9)
                    chi_square += (table[level, period] - expected) ** 2 / expected
        excess = chi_square - freedom * (_PERIODS - 1)
        association[column] = excess / n_rows / max(min(freedom, _PERIODS - 1), 1)
    return association
