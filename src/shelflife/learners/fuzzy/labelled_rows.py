"""Checked training rows, as both fuzzy estimators need them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.schema import Features, Schema
from shelflife.learners.arguments import coded_labels, sample_weights


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """Rows with their class codes and positive weights. A weight counts as that many copies of the row."""

    features: Features
    classes: Array
    codes: Ints
    weights: Floats

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> Self:
        features = Features.of(X)
        classes, codes = coded_labels(y, len(features))
        weights = sample_weights(sample_weight, len(features))
        weights = weights / min(float(weights.max()), 1.0)  # weights that sum to 1 do not mean a single row
        rows = cls(features, classes, codes, weights)
        return rows if weights.all() else rows.take(np.flatnonzero(weights))

    def take(self, rows: Ints) -> Self:
        return type(self)(self.features[rows], self.classes, self.codes[rows], self.weights[rows])

    def class_totals(self) -> Floats:
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(np.float64)

    def sample(self, size: int, random: np.random.RandomState) -> Self:
        """About `size` rows. Rare classes keep more than their share, so that they still show."""
        if len(self.codes) <= size:
            return self
        counts = np.bincount(self.codes)
        wanted = np.maximum(counts * size / len(self.codes), size / (1.5 * len(counts)))
        chances = wanted / np.maximum(counts, 1)
        return self.take(np.flatnonzero(random.random_sample(len(self.codes)) < chances[self.codes]))


def remember_columns(estimator: Any, schema: Schema) -> None:
    """Set the fitted attributes by which scikit-learn knows an estimator's input."""
    estimator.n_features_in_ = len(schema.columns)
    vars(estimator).pop("feature_names_in_", None)
    if schema.named:
        estimator.feature_names_in_ = np.array(schema.names, dtype=object)
