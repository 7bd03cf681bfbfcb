"""Bins for boosting. LightGBM takes cuts of one's own only from a file, so it is given the bins' numbers instead."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.data.schema import Features

_EVEN_BINS = 55


@dataclass(frozen=True, eq=False)
class Bins:
    cuts: dict[int, Floats]  # for each column that is not a category

    @classmethod
    def fit(cls, features: Features) -> Self:
        numbers = np.flatnonzero(~features.schema.categorical).tolist()
        return cls({column: _cuts(features.values[:, column]) for column in numbers})

    @property
    def most(self) -> int:
        return max([_EVEN_BINS, *map(len, self.cuts.values())]) + 1

    def codes(self, values: Floats) -> Floats:
        codes = np.empty(values.shape, np.float32, order="F")
        for column in range(values.shape[1]):
            cells = values[:, column]
            bins = np.searchsorted(self.cuts[column], cells) if column in self.cuts else cells
            codes[:, column] = np.where(np.isnan(cells), np.nan, bins)
        return codes

    def thresholds(self, columns: Ints, between_codes: Floats) -> Floats:
        """For splits that were found on `codes`, the values that part the same rows."""
        thresholds = between_codes.copy()
        for column in self.cuts.keys() & columns.tolist():
            splits, cuts = (
                columns == column,
                np.append(self.cuts[column], 1e308),
            )  # which parts off the missing
            thresholds[splits] = cuts[np.minimum(between_codes[splits], len(cuts) - 1).astype(np.int64)]
        return thresholds


def _cuts(values: Floats) -> Floats:
    """Bins of equal counts, and ever finer ones toward both ends, lest a rare defect hide among the merely high."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    above = np.arange(1, len(distinct))
    if len(distinct) > _EVEN_BINS:
        shares = counts.astype(np.float64)
        for _ in range(5):  # a very common value fills one bin, and leaves the others to the rest
            shares = np.minimum(shares, shares.sum() / _EVEN_BINS)
        even = np.searchsorted(shares.cumsum(), np.arange(1, _EVEN_BINS) * shares.sum() / _EVEN_BINS)
        common = np.flatnonzero(counts > shares)
        tail = 8 * 1.5 ** np.arange(60)
        tail = tail[tail < counts.sum() / _EVEN_BINS]
        tails = np.searchsorted(counts.cumsum(), np.concatenate([tail, counts.sum() - tail]))
        above = np.intersect1d(above, np.concatenate([even + 1, tails + 1, common, common + 1]))
    lower, upper = distinct[above - 1], distinct[above]
    middles = lower / 2 + upper / 2
    return np.where(middles < upper, middles, lower)
