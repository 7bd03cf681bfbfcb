"""Logistic regression on scaled, filled and one-hot columns."""

import warnings
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.base import Contrast, Examples, Inputs, Learner, Pushes, in_all_classes
from shelflife.learners.dense import DenseEncoder


@dataclass(frozen=True, eq=False)
class LogisticModel:
    kind: ClassVar[str] = "logistic"
    encoder: DenseEncoder
    weights: Floats
    offsets: Floats
    seen: Ints
    n_classes: int

    def probabilities(self, inputs: Inputs) -> Floats:
        scores = self.encoder.transform(inputs.features) @ self.weights + self.offsets
        return in_all_classes(softmax(scores, axis=1), self.seen, self.n_classes)

    def pushes(self, inputs: Inputs, contrast: Contrast) -> Pushes:
        """From a row with every number at its mean, and no category."""
        weights = in_all_classes(self.weights, self.seen, self.n_classes).T
        usual = in_all_classes(softmax(self.offsets)[None], self.seen, self.n_classes)[0]
        terms, width = self.encoder.transform(inputs.features), inputs.features.values.shape[1]
        return Pushes.of_terms(terms, weights, self.encoder.columns, width, contrast, usual)


class Logistic(Learner):
    name = "logistic"
    thread_safe = False  # much of a fit is Python, so processes do better

    def prepare(self, examples: Examples) -> None:
        import_module(
            "sklearn.linear_model"
        )  # or the first fit would seem slow enough to start processes for

    def fit(
        self, examples: Examples, shared: Any, rows: Ints, weights: Floats | None, seed: int
    ) -> LogisticModel:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        features = examples.inputs.features[rows]
        encoder = DenseEncoder.fit(features)
        # On near-separable rows the weights keep growing long after the decisions have settled.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = LogisticRegression(max_iter=300).fit(
                encoder.transform(features), examples.labels[rows], weights
            )
        by_class = np.array([0, 1]) if len(fitted.classes_) == 2 else 1
        return LogisticModel(
            encoder,
            fitted.coef_.T * by_class,
            fitted.intercept_ * by_class,
            fitted.classes_,
            len(examples.classes),
        )
