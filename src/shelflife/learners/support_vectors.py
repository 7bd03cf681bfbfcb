"""SVM+ as the built-in learner "svm"."""

from dataclasses import replace
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.learners.calibration import Calibration
from shelflife.learners.estimator import EstimatorInput, EstimatorLearner
from shelflife.learners.introspection import unfitted
from shelflife.learners.svm import SVMPlusClassifier

_SIDE_INFORMATION = ("groups", "privileged")


class SupportVectors(EstimatorLearner):
    """Uses groups and privileged features unless held-out rows show that they harm, as irrelevant ones do."""

    thread_safe = scales = takes_derived = True

    def __init__(self, classifier: SVMPlusClassifier) -> None:
        # Each core runs a fit of its own, with a cache of its own.
        super().__init__(
            unfitted(classifier).set_params(n_jobs=1, cache_size=min(classifier.cache_size, 1000))
        )
        self.name = "svm"

    def most_rows(self, has_side_information: bool) -> int:
        return 5_000 if has_side_information else 20_000  # time grows faster than the square of the rows

    def _calibrated(self, given: EstimatorInput) -> tuple[Any, Calibration | None]:
        extras = {name: values for name, values in given.extras.items() if name not in _SIDE_INFORMATION}
        if len(extras) == len(given.extras):
            return super()._calibrated(given)
        plain = replace(given, extras=extras)
        plain_calibration, plain_losses = self._tried(plain)
        calibration, losses = self._tried(given)
        harm = losses - plain_losses
        if harm.mean() <= harm.std() / np.sqrt(len(harm)):
            return self._fit(given), calibration
        return self._fit(plain), plain_calibration

    def _tried(self, given: EstimatorInput) -> tuple[Calibration, Floats]:
        """The calibration, and each held-out row's Brier score under it."""
        rows, scores = self._held_out_scores(given)
        calibration = given.calibration(rows, scores)
        errors = calibration.probabilities(scores)
        errors[np.arange(len(rows)), given.codes[rows]] -= 1
        return calibration, given.weights(rows) * (errors**2).sum(axis=1)
