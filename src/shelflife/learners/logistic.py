"""Logistic regression on scaled, filled and one-hot columns."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.learners.base import (
    Contrast,
    Contributions,
    Examples,
    Inputs,
    Learner,
    for_each_class,
    in_all_classes,
)
from shelflife.learners.dense import DenseEncoder
from shelflife.learners.ridge import fit_ridge

_PENALTY = 1.0


@dataclass(frozen=True, eq=False)
class LogisticModel:
    kind: ClassVar[str] = "logistic"
    encoder: DenseEncoder
    weights: Floats
    offsets: Floats
    seen: Ints
    n_classes: int

    def probabilities(self, inputs: Inputs) -> Floats:
        numbers, places = self.encoder.compact(inputs.features)
        weights = np.zeros((len(self.weights) + 1, len(self.offsets)))
        weights[self.encoder.compact_positions] = self.weights
        scores = numbers @ weights[: numbers.shape[1]] + self.offsets
        for own in places.T:
            scores += weights[numbers.shape[1] :].take(own, axis=0)
        return in_all_classes(softmax(scores, axis=1), self.seen, self.n_classes)

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions:
        """From a row with every number at its mean, and no category."""
        weights = in_all_classes(self.weights, self.seen, self.n_classes).T
        usual = in_all_classes(softmax(self.offsets)[None], self.seen, self.n_classes)[0]
        terms, width = self.encoder.transform(inputs.features), inputs.features.values.shape[1]
        return Contributions.of_terms(terms, weights, self.encoder.columns, width, contrast, usual)


@dataclass(frozen=True, eq=False)
class _Encoded:
    encoder: DenseEncoder
    numbers: Array
    places: Array


class Logistic(Learner):
    name = "logistic"

    def prepare(self, examples: Examples) -> _Encoded:
        """The encoding ignores the labels, so all fits can share it."""
        encoder = DenseEncoder.fit(examples.inputs.features)
        numbers, places = encoder.compact(examples.inputs.features)
        return _Encoded(encoder, np.ascontiguousarray(numbers, np.float32), np.ascontiguousarray(places))

    def fit(
        self, examples: Examples, shared: _Encoded, rows: Ints, weights: Floats | None, seed: int
    ) -> LogisticModel:
        encoder, seen = shared.encoder, np.flatnonzero(np.bincount(examples.labels[rows]))
        chosen = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows  # which needs no copy
        slopes, offsets = fit_ridge(
            shared.numbers[chosen],
            shared.places[chosen],
            len(encoder.indicator_codes),
            seen.searchsorted(examples.labels[rows]),
            np.ones(len(rows)) if weights is None else weights,
            len(seen),
            _PENALTY,
        )
        by_class = for_each_class(slopes).T[encoder.compact_positions]
        return LogisticModel(encoder, by_class, for_each_class(offsets), seen, len(examples.classes))
