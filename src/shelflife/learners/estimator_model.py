"""A fitted classifier with scikit-learn's methods, as a member of a trained model."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.errors import InputError
from shelflife.evaluation.recalibration import reweighted
from shelflife.learners.base import Contrast, Contributions, Inputs, in_all_classes
from shelflife.learners.calibration import Calibration
from shelflife.learners.dense import DenseEncoder

_SURE = 1e-4  # or the last vote of a forest would outweigh all others


@dataclass(frozen=True, eq=False)
class EstimatorModel:
    kind: ClassVar[str] = "estimator"
    estimator: Any
    encoder: DenseEncoder | None  # None for an estimator that reads the user's own table
    calibration: Calibration | None  # for an estimator that gives scores but no probabilities
    seen: Ints  # the class of each of the estimator's columns
    n_classes: int
    untilt: Floats | None = None  # factors that undo the estimator's own weighting of the classes

    def probabilities(self, inputs: Inputs) -> Floats:
        X = inputs.table if self.encoder is None else self.encoder.transform(inputs.features)
        try:
            if self.calibration is None:  # XGBoost adds columns up to its num_class
                probabilities: Floats = np.asarray(self.estimator.predict_proba(X), float)[
                    :, : len(self.seen)
                ]
            else:
                probabilities = self.calibration.probabilities(scores_of(self.estimator, X))
        except Exception as error:  # each library has its own errors
            raise InputError(f"{type(self.estimator).__name__} refused the rows: {error!s:.400}") from error
        if not np.isfinite(probabilities).all():
            raise InputError(f"{type(self.estimator).__name__} gave probabilities that are not numbers.")
        factors = np.ones(1) if self.untilt is None else self.untilt
        return reweighted(in_all_classes(probabilities, self.seen, self.n_classes), factors)

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions:
        """Each column's effect when it alone is set to its mean, or to no category."""
        assert self.encoder is not None
        features = inputs.features
        typical = np.full(features.values.shape[1], np.nan)
        typical[self.encoder.numbers] = self.encoder.fills

        def probabilities(values: Floats) -> Floats:
            return self.probabilities(Inputs(replace(features, values=values)))

        own = contrast.log_odds(self.probabilities(inputs), _SURE)
        changed = (
            np.where(np.arange(len(typical)) == at, typical, features.values) for at in range(len(typical))
        )
        values = [own - contrast.log_odds(probabilities(rows), _SURE) for rows in changed]
        return Contributions(np.column_stack(values), probabilities(typical[None])[0])


def sorted_classes(estimator: Any, count: int) -> Ints:
    """The estimator's columns in the sorted order of their classes."""
    return (
        np.argsort(np.asarray(estimator.classes_)[:count])
        if hasattr(estimator, "classes_")
        else np.arange(count)
    )


def scores_of(estimator: Any, X: Any) -> Floats:
    """In the sorted order of the classes."""
    if not hasattr(estimator, "decision_function"):
        return np.asarray(
            np.reshape(estimator.predict(X), (-1, 1)) == np.sort(estimator.classes_), dtype=np.float64
        )
    scores = np.asarray(estimator.decision_function(X))
    if scores.ndim == 1:
        return -scores if sorted_classes(estimator, 2)[0] else scores
    return scores[:, sorted_classes(estimator, scores.shape[1])]
