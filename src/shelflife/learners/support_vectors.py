"""SVM+ as the built-in learner "svm"."""

from dataclasses import replace
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.learners.calibration import Calibration
from shelflife.learners.estimator import EstimatorLearner, Lesson
from shelflife.learners.svm import SVMPlusClassifier

_SIDE_INFORMATION = ("groups", "privileged")


class SupportVectors(EstimatorLearner):
    """Uses groups and privileged features unless held-out rows show that they harm, as irrelevant ones do."""

    thread_safe = True

    def __init__(self) -> None:
        super().__init__(SVMPlusClassifier(n_jobs=1, cache_size=1000), name="svm", scale=True)

    def most_rows(self, has_side_information: bool) -> int:
        return 5_000 if has_side_information else 20_000  # time grows faster than the square of the rows

    def _calibrated(self, lesson: Lesson) -> tuple[Any, Calibration | None]:
        extras = {name: values for name, values in lesson.extras.items() if name not in _SIDE_INFORMATION}
        if len(extras) == len(lesson.extras):
            return super()._calibrated(lesson)
        plain = replace(lesson, extras=extras)
        plain_calibration, plain_losses = self._tried(plain)
        calibration, losses = self._tried(lesson)
        harm = losses - plain_losses
        if harm.mean() <= harm.std() / np.sqrt(len(harm)):
            return self._fit(lesson), calibration
        return self._fit(plain), plain_calibration

    def _tried(self, lesson: Lesson) -> tuple[Calibration, Floats]:
        """The calibration, and each held-out row's Brier score under it."""
        rows, scores = self._held_out_scores(lesson)
        calibration = lesson.calibration(rows, scores)
        errors = calibration.probabilities(scores)
        errors[np.arange(len(rows)), lesson.codes[rows]] -= 1
        return calibration, lesson.weights(rows) * (errors**2).sum(axis=1)
