"""The learner `logistic`: one linear model, with flags for wild cells, and weights for hours and common categories."""

from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.learners.base import Examples, Learner
from shelflife.learners.dense import common_codes, fences_of
from shelflife.learners.linear import LinearModel, Terms
from shelflife.learners.ridge import fit_ridge

_PENALTY = 1.0


@dataclass(frozen=True, eq=False)
class _Encoded:
    terms: Terms
    numbers: Array
    indexes: Array


class Logistic(Learner):
    name = "logistic"

    def prepare(self, examples: Examples) -> _Encoded:
        """The encoding ignores the labels, so all fits can share it."""
        values = examples.inputs.features.values
        terms = Terms.of(examples.inputs.features, hours=True, fences=fences_of(values))
        terms = terms.only(np.ones(values.shape[1], dtype=bool), knots=False)
        numbers, indexes = terms.expanded(values, np.arange(len(values)))
        for run, column in enumerate(terms.category_columns):
            # The other categories keep a weight of zero, which keeps exported SQL short.
            common = terms.category_starts[run] + 1 + common_codes(values[:, column])
            indexes[~np.isin(indexes[:, run], common), run] = terms.category_starts[-1]
        return _Encoded(terms, numbers, indexes)

    def fit(
        self, examples: Examples, shared: _Encoded, rows: Ints, weights: Floats | None, seed: int
    ) -> LinearModel:
        seen = np.flatnonzero(np.bincount(examples.labels[rows]))
        chosen = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows  # which needs no copy
        fitted = fit_ridge(
            shared.numbers[chosen],
            shared.indexes[chosen],
            int(shared.terms.category_starts[-1]),
            seen.searchsorted(examples.labels[rows]),
            np.ones(len(rows)) if weights is None else weights,
            len(seen),
            _PENALTY,
        )
        return LinearModel.of_seen(shared.terms, *fitted, seen, len(examples.classes))
