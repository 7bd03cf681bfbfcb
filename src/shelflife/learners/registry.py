"""From what the user asked for to a learner. Each one's libraries are imported only when it is chosen."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from shelflife.errors import InputError, suggestion
from shelflife.learners.base import Learner

NAMES = ("auto", "boost", "fuzzy", "svm", "logistic")
DEFAULT = "auto"
OWN_CLASSIFIERS = {"FuzzyRuleClassifier": "fuzzy", "SVMPlusClassifier": "svm"}  # and their packages


@dataclass(frozen=True)
class Unbuilt:
    """One of our own classifiers, as a model file names it. Only training needs the class, and so scikit-learn."""

    kind: str
    parameters: dict[str, Any]


def built(estimator: Any) -> Any:
    return (
        classifier_named(estimator.kind)(**estimator.parameters)
        if isinstance(estimator, Unbuilt)
        else estimator
    )


def classifier_named(kind: str) -> Any:
    return getattr(import_module(f"shelflife.learners.{OWN_CLASSIFIERS[kind]}.classifier"), kind)


def learner_for(estimator: Any) -> Learner:
    estimator = built(estimator)
    name = estimator if isinstance(estimator, str) else None
    kind = type(estimator)
    own = OWN_CLASSIFIERS.get(kind.__name__) if kind.__module__.startswith("shelflife.") else name
    if name == "auto":
        from shelflife.learners.auto import Auto

        return Auto()
    if name == "boost":
        from shelflife.learners.boost import Boost

        return Boost()
    if name == "logistic":
        from shelflife.learners.logistic import Logistic

        return Logistic()
    if own == "fuzzy":
        from shelflife.learners.fuzzy import FuzzyRuleClassifier
        from shelflife.learners.rules import Rules

        return Rules(FuzzyRuleClassifier() if name else estimator)
    if own == "svm":
        from shelflife.learners.support_vectors import SupportVectors
        from shelflife.learners.svm.classifier import SVMPlusClassifier

        return SupportVectors(SVMPlusClassifier() if name else estimator)
    if name is not None:
        raise InputError(f"There is no model {name!r}. {suggestion(name, NAMES)}")
    return _users_own(estimator)


def _users_own(estimator: Any) -> Learner:
    from sklearn.utils import get_tags

    from shelflife.learners.estimator import EstimatorLearner

    if isinstance(estimator, type):
        raise InputError(f"Give an estimator, not its class: {estimator.__name__}() with the brackets.")
    is_estimator = all(hasattr(estimator, method) for method in ("fit", "get_params"))
    tags = get_tags(estimator) if is_estimator and hasattr(estimator, "__sklearn_tags__") else None
    only_transforms = (
        tags and tags.transformer_tags and not (tags.estimator_type or hasattr(estimator, "predict"))
    )
    if not is_estimator or only_transforms or (tags and tags.estimator_type == "regressor"):
        raise InputError(
            f"{type(estimator).__name__} is not a scikit-learn classifier. Give one, or one of {', '.join(NAMES)}."
        )
    return EstimatorLearner(estimator)
