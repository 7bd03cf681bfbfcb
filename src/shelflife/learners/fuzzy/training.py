"""Checked training rows and settings, as both fuzzy estimators need them."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.schema import Features, Schema
from shelflife.errors import InputError, suggestion


@dataclass(frozen=True, eq=False)
class Training:
    """Rows with their class codes and positive weights. A weight counts as that many copies of the row."""

    features: Features
    classes: Array
    codes: Ints
    weights: Floats

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> Self:
        features = Features.of(X)
        classes, codes = _coded(y, len(features))
        weights = _checked_weights(sample_weight, len(features))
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
        wanted = np.maximum(counts * size / len(self.codes), size / (4 * len(counts)))
        chances = wanted / np.maximum(counts, 1)
        return self.take(np.flatnonzero(random.random_sample(len(self.codes)) < chances[self.codes]))


def remember_columns(estimator: Any, schema: Schema) -> None:
    """Set the fitted attributes by which scikit-learn knows an estimator's input."""
    estimator.schema_ = schema
    estimator.n_features_in_ = len(schema.columns)
    vars(estimator).pop("feature_names_in_", None)
    if schema.named:
        estimator.feature_names_in_ = np.array(schema.names, dtype=object)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")


def check_count(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, got {value!r}.")


def check_amount(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} must be a number, zero or more, got {value!r}.")


def _coded(y: Any, n_rows: int) -> tuple[Array, Ints]:
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    try:
        labels = column_or_1d(y, warn=True)
        classes = np.array(sorted(set(labels)), dtype=object) if labels.dtype == object else np.unique(labels)
        if any(label is None or label != label for label in classes):
            raise TypeError
        check_classification_targets(np.repeat(classes, 2))
    except TypeError:
        raise InputError("y has missing labels, or labels of mixed types. Drop or mend those rows.") from None
    except ValueError as error:
        raise InputError(f"y must be one column of class labels. {error}") from None
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but y has {len(labels):,}. Give one label for each row.")
    return classes, np.searchsorted(classes, labels).astype(np.int32)


def _checked_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight).astype(np.float64)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one number for each of {n_rows:,} rows."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            "sample_weight has negative, missing or infinite values. Mend them or drop the rows."
        )
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights / min(float(weights.max()), 1.0)  # weights that sum to 1 do not mean a single row
