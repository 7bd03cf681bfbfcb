"""Bins for boosting. LightGBM takes cuts of one's own only from a file, so it is given the bins' numbers instead."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.data.schema import Features

_EVEN_BINS = 55
_SPLITS = re.compile(r"(split_feature=(.*)\n.*\nthreshold=)(.*)")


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
            own = np.searchsorted(self.cuts[column], cells) if column in self.cuts else cells
            codes[:, column] = np.where(np.isnan(cells), np.nan, own)
        return codes

    def in_values(self, model: str) -> str:
        """The text of a LightGBM model that was trained on `codes`, as one that reads the values themselves."""

        def threshold(column: str, between_codes: str) -> str:
            if not (cuts := self._spelt.get(column)):
                return between_codes
            return cuts[int(min(float(between_codes), len(cuts) - 1))]  # the last parts missing from present

        trees = re.sub(r"\ntree_sizes=.*", "", model.partition("\nfeature_importances:")[0])
        return _SPLITS.sub(
            lambda found: found[1] + " ".join(map(threshold, found[2].split(), found[3].split())), trees
        )

    @cached_property
    def _spelt(self) -> dict[str, list[str]]:
        return {str(column): [*map(repr, cuts.tolist()), "1e308"] for column, cuts in self.cuts.items()}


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
