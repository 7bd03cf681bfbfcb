"""From what the user asked for to a learner. Each one's libraries are imported only when it is chosen."""

from typing import Any

from sklearn.base import is_regressor

from shelflife.errors import InputError, suggestion
from shelflife.learners.base import Learner
from shelflife.learners.estimator import EstimatorLearner

NAMES = ("boost", "fuzzy", "svm", "logistic")


def learner_for(estimator: Any) -> Learner:
    if estimator is None or isinstance(estimator, str):
        return _built_in(estimator or "boost")
    if isinstance(estimator, type):
        raise InputError(f"Give an estimator, not its class: {estimator.__name__}() with the brackets.")
    is_estimator = all(hasattr(estimator, method) for method in ("fit", "get_params"))
    if not is_estimator or (hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)):
        raise InputError(
            f"{type(estimator).__name__} is not a scikit-learn classifier. Give one, or one of {', '.join(NAMES)}."
        )
    if type(estimator).__module__.startswith("shelflife.learners.fuzzy"):
        from shelflife.learners.rules import Rules

        return Rules(estimator)
    return EstimatorLearner(estimator)


def _built_in(name: str) -> Learner:
    if name == "boost":
        from shelflife.learners.boost import Boost

        return Boost()
    if name == "fuzzy":
        from shelflife.learners.fuzzy import FuzzyRuleClassifier

        return learner_for(FuzzyRuleClassifier())
    if name == "svm":
        from shelflife.learners.support_vectors import SupportVectors

        return SupportVectors()
    if name == "logistic":
        from shelflife.learners.logistic import Logistic

        return EstimatorLearner(Logistic(), name=name, scale=True)
    raise InputError(f"There is no model {name!r}. {suggestion(name, NAMES)}")
