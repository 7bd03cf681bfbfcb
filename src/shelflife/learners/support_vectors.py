"""SVM+ as the built-in learner "svm"."""

from shelflife.learners.estimator import EstimatorLearner
from shelflife.learners.introspection import unfitted
from shelflife.learners.svm.classifier import SVMPlusClassifier


class SupportVectors(EstimatorLearner):
    thread_safe = scales = takes_derived = True

    def __init__(self, classifier: SVMPlusClassifier) -> None:
        # Each core runs a fit of its own, with a cache of its own.
        super().__init__(
            unfitted(classifier).set_params(n_jobs=1, cache_size=min(classifier.cache_size, 1000))
        )
        self.name = "svm"

    def most_rows(self, has_side_information: bool) -> int:
        return 5_000 if has_side_information else 20_000  # time grows faster than the square of the rows
