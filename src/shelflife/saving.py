"""Save and load classifiers."""

import os
from collections.abc import Collection
from typing import Any

from sklearn.utils.validation import check_is_fitted

from shelflife.adaptive import AdaptiveClassifier
from shelflife.errors import InputError
from shelflife.model.file import read_any, write_model
from shelflife.model.file.archive import Source
from shelflife.model.file.estimators import is_built_in
from shelflife.model.trained import TrainedModel


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted `AdaptiveClassifier`, `FuzzyRuleClassifier` or `SVMPlusClassifier` to one file, atomically."""
    if not (isinstance(model, AdaptiveClassifier) or is_built_in(model)):
        raise InputError(
            f"save takes a shelflife classifier, then a path. Wrap a {type(model).__name__} in AdaptiveClassifier."
        )
    check_is_fitted(model)
    write_model(model.model_ if isinstance(model, AdaptiveClassifier) else model, path)


def load(path: Source, trusted: Collection[str] = ()) -> Any:
    """Read a model file. Built-in models run no code; for your own estimator, list the types that you trust."""
    model = read_any(path, trusted)
    return AdaptiveClassifier.of(model) if isinstance(model, TrainedModel) else model
