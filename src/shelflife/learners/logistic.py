"""Logistic regression whose fitted state is plain data."""

import warnings
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from shelflife._support.arrays import Floats, Ints, PlainData


class Logistic(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Expects scaled, complete numbers."""

    def fit(self, X: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        with warnings.catch_warnings():
            # On near-separable rows the weights keep growing long after the decisions have settled.
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted = LogisticRegression(max_iter=300).fit(X, y, sample_weight)
        self.weights_, self.offsets_ = fitted.coef_.T, fitted.intercept_
        if len(fitted.classes_) == 2:
            self.weights_, self.offsets_ = self.weights_ * [0, 1], self.offsets_ * [0, 1]
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return np.asarray(softmax(X @ self.weights_ + self.offsets_, axis=1))

    def to_data(self) -> PlainData:
        return {"weights": self.weights_, "offsets": self.offsets_}

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        model = cls()
        model.weights_, model.offsets_ = data["weights"], data["offsets"]
        return model
