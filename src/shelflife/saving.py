"""Save and load models. The format is described in docs/model-files.md."""

import os
from collections.abc import Collection
from typing import Any

from sklearn.utils.validation import check_is_fitted

from shelflife._support.arrays import PlainData
from shelflife.adaptive import AdaptiveClassifier
from shelflife.errors import InputError
from shelflife.model.file.archive import Source, read_archive, write_archive
from shelflife.model.file.content import adaptive_from_data, adaptive_to_data
from shelflife.model.file.estimators import estimator_from_data, fitted_to_data, is_built_in


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted `AdaptiveClassifier`, `FuzzyRuleClassifier` or `SVMPlusClassifier` to one file, atomically."""
    if not (isinstance(model, AdaptiveClassifier) or is_built_in(model)):
        raise InputError(
            f"save takes a shelflife classifier, then a path. Wrap a {type(model).__name__} in AdaptiveClassifier."
        )
    check_is_fitted(model)
    is_adaptive = isinstance(model, AdaptiveClassifier)
    write_archive(
        path, {"adaptive": adaptive_to_data(model)} if is_adaptive else {"bare": fitted_to_data(model)}
    )


def load(path: Source, trusted: Collection[str] = ()) -> Any:
    """Read a model file. Built-in models run no code; for your own estimator, list the types that you trust."""

    def build(content: PlainData) -> Any:
        names = [trusted] if isinstance(trusted, str) else trusted
        if "bare" in content:
            return estimator_from_data(content["bare"], names)
        return adaptive_from_data(content["adaptive"], names)

    return read_archive(path, build)


def load_adaptive(path: Source, trusted: Collection[str] = ()) -> AdaptiveClassifier:
    """Read a model that has its schema, costs and forecast, as predicting from files and serving need."""
    model = load(path, trusted)
    if not isinstance(model, AdaptiveClassifier):
        raise InputError(
            f"{path} holds a bare {type(model).__name__}, without costs or a forecast. "
            "Make the model with `shelflife train` or AdaptiveClassifier."
        )
    return model
