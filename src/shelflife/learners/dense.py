"""Plain numbers for learners that know neither categories nor missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.data.schema import Features

_MOST_INDICATORS = 32  # for each text column; its rarer values share the all-zero code
_FENCE = 6  # usual deviations from the middle; about seven standard deviations of a normal column
_FENCE_ROWS = 1000
_WILD = 3.0  # as large as a bound, so that a small weight can cancel one


@dataclass(frozen=True, eq=False)
class DenseEncoder:
    """Number columns bounded, filled and scaled; then flags for being missing, wild, a common category or an hour."""

    numbers: Ints
    fills: Floats  # NaN where missing values pass through
    centres: Floats
    spreads: Floats
    fences: Floats  # low and high: a cell beyond them is wild, such as -999 for "not measured"
    bounds: Floats  # low and high: what a cell counts as at the most
    wild: Ints  # sides, and indexes among `numbers`, that had wild cells in training
    gappy: Ints
    indicator_columns: Ints
    indicator_codes: Floats

    @classmethod
    def fit(cls, features: Features, *, fill: bool = True, scale: bool = True) -> Self:
        indicated = features.schema.categorical | [
            column.measure == "hour" for column in features.schema.columns
        ]
        numbers = np.flatnonzero(~indicated)
        values = features.values[:, numbers]
        fences = fences_of(values) if scale else np.repeat([[-np.inf], [np.inf]], len(numbers), axis=1)
        usual = (values >= fences[0]) & (values <= fences[1])
        count = np.maximum(usual.sum(axis=0), 1)
        means = values.sum(axis=0, where=usual) / count
        centred = np.where(usual, values - means, 0)
        spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / count)
        has_wild = np.array([(values < fences[0]).any(axis=0), (values > fences[1]).any(axis=0)])
        columns, codes = [], []
        for column in np.flatnonzero(indicated):
            common = common_codes(features.values[:, column])
            columns += [column] * len(common)
            codes += common.tolist()
        return cls(
            numbers=numbers,
            fills=means if fill else np.full(len(numbers), np.nan),
            centres=means if scale else np.zeros(len(numbers)),
            spreads=np.where(spreads > 1e-12 * np.abs(means), spreads, 1) if scale else np.ones(len(numbers)),
            fences=fences,
            bounds=np.where(has_wild, means + np.array([centred.min(axis=0), centred.max(axis=0)]), fences),
            wild=np.array(has_wild.nonzero()),
            gappy=numbers[np.isnan(values).any(axis=0) & fill],
            indicator_columns=np.array(columns, dtype=np.int64),
            indicator_codes=np.array(codes, dtype=np.float64),
        )

    def transform(self, features: Features) -> Floats:
        values, (sides, indexes) = features.values, self.wild
        numbers = values[:, self.numbers]
        wild = (numbers[:, indexes] - self.fences[sides, indexes]) * (2 * sides - 1) > 0
        np.clip(numbers, *self.bounds, out=numbers)
        np.copyto(numbers, self.fills, where=np.isnan(numbers))
        numbers -= self.centres
        numbers /= self.spreads
        indicators = np.floor(values[:, self.indicator_columns]) == self.indicator_codes
        return np.hstack([numbers, np.isnan(values[:, self.gappy]), indicators, _WILD * wild])


def common_codes(cells: Floats) -> Ints:
    """The categories, or hours, that get a weight each."""
    counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64))
    return np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_INDICATORS, np.count_nonzero(counts))])


def fences_of(values: Floats) -> Floats:
    """Each column's low and high fence. Only distinct values count, so a much-used -999 does not shift them."""
    some = np.random.default_rng(0).choice(len(values), min(len(values), _FENCE_ROWS), replace=False)
    ordered = np.sort(values[some], axis=0)
    ordered[1:][ordered[1:] == ordered[:-1]] = np.nan
    middles = _lower_quantile(ordered, 0.5)
    deviations = np.abs(ordered - middles)
    reach = _FENCE * _lower_quantile(np.where(deviations > 0, deviations, np.nan), 0.75)
    # A column with one value in this sample may be a rare flag.
    return np.where(np.isnan(reach), [[-np.inf], [np.inf]], [middles - reach, middles + reach])


def _lower_quantile(values: Floats, share: float) -> Floats:
    """As np.nanquantile, which loops over the columns."""
    ranks = (share * ((~np.isnan(values)).sum(axis=0) - 1)).astype(np.int64)
    return np.asarray(np.sort(values, axis=0)[ranks, np.arange(values.shape[1])])
