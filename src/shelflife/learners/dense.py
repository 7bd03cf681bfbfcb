"""Plain numbers for learners that know neither categories nor missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife._support.arrays import Floats, Ints, PlainData
from shelflife.data.schema import Features

MOST_INDICATORS = 32  # for each text column; its rarer values share the all-zero code


@dataclass(frozen=True, eq=False)
class DenseEncoder:
    """Number columns filled and scaled, then 0/1 columns for being missing and for each common category."""

    numbers: Ints
    fills: Floats  # NaN where missing values pass through
    centres: Floats
    spreads: Floats
    gappy: Ints
    indicator_columns: Ints
    indicator_codes: Floats

    @classmethod
    def fit(cls, features: Features, *, fill: bool = True, scale: bool = True) -> Self:
        numbers = np.flatnonzero(~features.schema.categorical)
        values = features.values[:, numbers]
        missing = np.isnan(values)
        present = np.maximum((~missing).sum(axis=0), 1)
        means = np.nansum(values, axis=0) / present
        spreads = np.sqrt(np.nansum((values - means) ** 2, axis=0) / present)
        columns, codes = [], []
        for column in np.flatnonzero(features.schema.categorical):
            cells = features.values[:, column]
            seen, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            common = np.sort(seen[np.argsort(-counts, kind="stable")[:MOST_INDICATORS]])
            columns += [column] * len(common)
            codes += common.tolist()
        return cls(
            numbers,
            means if fill else np.full(len(numbers), np.nan),
            means if scale else np.zeros(len(numbers)),
            np.where(spreads > 1e-12 * np.abs(means), spreads, 1) if scale else np.ones(len(numbers)),
            numbers[missing.any(axis=0) & fill],
            np.array(columns, dtype=np.int64),
            np.array(codes, dtype=np.float64),
        )

    def transform(self, features: Features) -> Floats:
        values = features.values
        numbers = values[:, self.numbers]
        numbers = (np.where(np.isnan(numbers), self.fills, numbers) - self.centres) / self.spreads
        indicators = values[:, self.indicator_columns] == self.indicator_codes
        return np.hstack([numbers, np.isnan(values[:, self.gappy]), indicators])

    def to_data(self) -> PlainData:
        return dict(vars(self))

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        return cls(**data)
