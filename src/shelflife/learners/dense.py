"""Plain numbers for learners that know neither categories nor missing values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.schema import Features

MOST_INDICATORS = 32  # for each text column; its rarer values share the all-zero code
_FENCE = 6  # usual deviations from the middle; about seven standard deviations of a normal column
_FENCE_ROWS = 1000
WILD = 3.0  # as large as a bound, so that a small weight can cancel one


@dataclass(frozen=True, eq=False)
class DenseEncoder:
    """Number columns bounded, filled and scaled; then flags for being missing, wild, a common category or an hour."""

    numbers: Ints
    fills: Floats  # NaN where missing values pass through
    centres: Floats
    spreads: Floats
    fences: Floats  # low and high: a cell beyond them is wild, such as -999 for "not measured"
    bounds: Floats  # low and high: what a cell counts as at the most
    wild: Ints  # sides, and places among `numbers`, that had wild cells in training
    gappy: Ints
    indicator_columns: Ints
    indicator_codes: Floats

    @classmethod
    def fit(cls, features: Features, *, fill: bool = True, scale: bool = True) -> Self:
        indicated = features.schema.categorical | [own.measure == "hour" for own in features.schema.columns]
        numbers = np.flatnonzero(~indicated)
        values = features.values[:, numbers]
        fences = _fences(values) if scale else np.repeat([[-np.inf], [np.inf]], len(numbers), axis=1)
        usual = (values >= fences[0]) & (values <= fences[1])
        count = np.maximum(usual.sum(axis=0), 1)
        means = values.sum(axis=0, where=usual) / count
        centred = np.where(usual, values - means, 0)
        spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / count)
        has_wild = np.array([(values < fences[0]).any(axis=0), (values > fences[1]).any(axis=0)])
        columns, codes = [], []
        for column in np.flatnonzero(indicated):
            cells = features.values[:, column]
            counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64))
            common = np.sort(
                np.argsort(-counts, kind="stable")[: min(MOST_INDICATORS, np.count_nonzero(counts))]
            )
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

    @property
    def columns(self) -> Ints:
        """The column that each of the transformed ones comes from."""
        return np.concatenate([self.numbers, self.gappy, self.indicator_columns, self.numbers[self.wild[1]]])

    def transform(self, features: Features) -> Floats:
        numbers, places = self.compact(features)
        indicators = np.zeros((len(numbers), len(self.indicator_codes) + 1))
        np.put_along_axis(indicators, places, 1, axis=1)
        return np.hstack([numbers, indicators])[:, self.compact_positions]

    def compact(self, features: Features) -> tuple[Floats, Array]:
        """The same with the indicators apart: for each of their columns, which one is set. One more stands for none."""
        values, (sides, places) = features.values, self.wild
        numbers = values[:, self.numbers]
        wild = (numbers[:, places] - self.fences[sides, places]) * (2 * sides - 1) > 0
        np.clip(numbers, *self.bounds, out=numbers)
        np.copyto(numbers, self.fills, where=np.isnan(numbers))
        numbers -= self.centres
        numbers /= self.spreads
        columns, firsts, lookup = self._lookup
        codes = np.nan_to_num(values[:, columns], nan=-1).clip(-1, np.diff(firsts) - 2).astype(np.int32)
        return np.hstack([numbers, np.isnan(values[:, self.gappy]), WILD * wild]), lookup[
            firsts[:-1] + 1 + codes
        ]

    @property
    def compact_positions(self) -> Ints:
        """Where each column of `transform` lies among the numbers of `compact` and then its indicators."""
        ahead, wild = len(self.numbers) + len(self.gappy), self.wild.shape[1]
        return np.asarray(
            np.r_[:ahead, ahead + wild : ahead + wild + len(self.indicator_codes), ahead : ahead + wild]
        )

    @cached_property
    def _lookup(self) -> tuple[Ints, Ints, Array]:
        """The indicated columns, and a run for each: the indicator of no code, of each code, and of all higher."""
        columns, run = np.unique(self.indicator_columns, return_inverse=True)
        codes, sizes = self.indicator_codes.astype(np.int64), np.zeros(len(columns), np.int64)
        np.maximum.at(sizes, run, codes + 3)
        firsts = np.append(0, sizes.cumsum())
        lookup = np.full(firsts[-1], len(codes), np.int32)
        lookup[firsts[run] + 1 + codes] = np.arange(len(codes))
        return columns, firsts, lookup


def _fences(values: Floats) -> Floats:
    """From the distinct values, among which a code for "not measured" counts once however often it is used."""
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
    places = (share * ((~np.isnan(values)).sum(axis=0) - 1)).astype(np.int64)
    return np.asarray(np.sort(values, axis=0)[places, np.arange(values.shape[1])])
