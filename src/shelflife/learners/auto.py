"""The default learner: unlike parts for the backtest to blend. Asked for one plain model, it fits `boost`."""

from functools import cached_property

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.learners.base import Examples, Model, Part
from shelflife.learners.boost import Binned, Boost
from shelflife.learners.drifting import drifting_columns
from shelflife.learners.linear import LinearModel, Terms
from shelflife.learners.ridge import fit_ridge

_PENALTIES = {"linear": 4.0, "spline": 16.0}


class _Shared(Binned):
    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.examples.inputs.features)


class Auto(Boost):
    name = "auto"

    def prepare(self, examples: Examples) -> _Shared:
        return _Shared(examples)

    def left_out(self, part: Part, examples: Examples, shared: _Shared, rows: Ints) -> Mask:
        categorical = examples.inputs.features.schema.categorical
        if not part.steady_columns:
            return np.zeros(len(categorical), dtype=bool)
        return drifting_columns(shared.codes, categorical, examples.labels, rows)

    def fit_part(
        self, part: Part, examples: Examples, shared: _Shared, rows: Ints, weights: Floats | None, seed: int
    ) -> Model:
        kept = ~self.left_out(part, examples, shared, rows)
        if part.model == "trees":
            return shared.grown(rows, weights, seed, kept)
        if part.model == "extra_trees":
            return shared.grown(
                rows, weights, seed, kept, timed=True, rounds=60, extra_trees=True, lambda_l2=5.0
            )
        terms = shared.terms.only(kept, knots=part.model == "spline")
        fitted = fit_ridge(
            *terms.expanded(examples.inputs.features.values, rows),
            int(terms.category_starts[-1]),
            examples.labels[rows],
            np.ones(len(rows)) if weights is None else weights,
            len(examples.classes),
            _PENALTIES[part.model],
        )
        return LinearModel(terms, *fitted)
