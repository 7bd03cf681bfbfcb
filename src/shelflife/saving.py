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
    """Write a fitted `AdaptiveClassifier`, `FuzzyRuleClassifier` or `SVMPlusClassifier` to one file, atomically.

    Parameters
    ----------
    model : classifier
        Fitted.
    path : str or path
        The model file.

    Examples
    --------
    >>> import tempfile
    >>> from shelflife import AdaptiveClassifier, load, save
    >>> from shelflife.simulation import inspection_line
    >>> model = AdaptiveClassifier("logistic").fit(inspection_line(600), "verdict", time="inspected_at")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/line.shelf")
    ...     load(f"{folder}/line.shelf").classes_.tolist()
    ['defect', 'good']
    """
    if not (isinstance(model, AdaptiveClassifier) or is_built_in(model)):
        raise InputError(
            f"save takes a shelflife classifier, then a path. Wrap a {type(model).__name__} in AdaptiveClassifier."
        )
    check_is_fitted(model)
    write_model(model.model_ if isinstance(model, AdaptiveClassifier) else model, path)


def load(path: Source, trusted: Collection[str] = ()) -> Any:
    """Read a model file. Built-in models run no code; for your own estimator, list the types that you trust.

    Parameters
    ----------
    path : str, path or binary file
        The model file.
    trusted : collection of str, default=()
        The types in the file whose code may run. The error for any other lists them.

    Returns
    -------
    classifier
        Fitted, and of the type that was saved.

    Examples
    --------
    >>> import tempfile
    >>> from shelflife import AdaptiveClassifier, load, save
    >>> from shelflife.simulation import inspection_line
    >>> model = AdaptiveClassifier("logistic").fit(inspection_line(600), "verdict", time="inspected_at")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/line.shelf")
    ...     load(f"{folder}/line.shelf").classes_.tolist()
    ['defect', 'good']
    """
    model = read_any(path, trusted)
    return AdaptiveClassifier.of(model) if isinstance(model, TrainedModel) else model
