"""What a user's estimator is made of, and how to make a fresh copy of it that behaves in a backtest."""

from collections.abc import Iterator
from copy import copy, deepcopy
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

# scikit-learn steps that pick or encode columns themselves, and so need them as the user gave them.
_COLUMN_STEPS = ("ColumnTransformer", "FunctionTransformer", "FeatureUnion", "Encoder", "Vectorizer")
_REBALANCING = (
    *("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight"),
    *("is_unbalance", "unbalance", "unbalanced_sets"),
)
_EARLY_STOPPING = (
    *(
        "early_stopping_rounds",
        "early_stopping_round",
        "early_stopping",
        "n_iter_no_change",
    ),  # LightGBM's aliases
    *("od_wait", "od_pval", "od_type", "use_best_model"),  # CatBoost's overfitting detector
)
_OBJECTIVES = ("costs", "catch_at_least", "flag_at_most")


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator, and all that are inside it: the steps of a pipeline, or what a search or an ensemble wraps."""
    if isinstance(estimator, list | tuple):
        for item in estimator:
            yield from parts_of(item)
    elif hasattr(estimator, "get_params") and not isinstance(estimator, type):
        yield estimator
        yield from parts_of(list(_parameters(estimator).values()))


def picks_columns(estimator: Any) -> bool:
    return any(
        type(part).__name__.endswith((*_COLUMN_STEPS, "SMOTENC"))
        or (hasattr(part, "transform") and not _is_from(part, "sklearn", "imblearn"))
        for part in parts_of(estimator)
        if not hasattr(part, "predict")
    )


def named_categories(estimator: Any, names: list[str]) -> list[str]:
    """The columns that the estimator itself declares to be categories, as CatBoost does."""
    listed = (
        _parameters(part).get(key)
        for part in parts_of(estimator)
        for key in ("cat_features", "text_features")
    )
    given = [item for items in listed if items is not None for item in items]
    return [name for position, name in enumerate(names) if name in given or position in given]


def allows_nan(estimator: Any) -> bool:
    parts = [part for part in parts_of(estimator) if not isinstance(part, Pipeline)]
    return any(type(part).__name__.endswith("Imputer") for part in parts) or all(
        hasattr(part, "__sklearn_tags__") and get_tags(part).input_tags.allow_nan for part in parts
    )


def resamples(estimator: Any) -> bool:
    return any(hasattr(part, "fit_resample") and not hasattr(part, "predict") for part in parts_of(estimator))


def rebalances(estimator: Any) -> bool:
    """Whether it is trained as if the classes had other shares than they have."""
    settings = (_parameters(part).get(name) for part in parts_of(estimator) for name in _REBALANCING)
    is_balanced_ensemble = any(_is_from(part, "imblearn.ensemble") for part in parts_of(estimator))
    return resamples(estimator) or is_balanced_ensemble or any(value is not None for value in settings)


def stops_early(estimator: Any) -> bool:
    """Whether it needs validation rows. scikit-learn's own boosters set theirs aside themselves."""
    parameters = _parameters(estimator)
    return any(has_fit_parameter(estimator, name) for name in ("eval_set", "eval_X")) and (
        any(parameters.get(name) not in (None, 0, -1) for name in _EARLY_STOPPING)
        or bool(_stopping_callbacks(estimator))
    )


def with_threshold(estimator: Any) -> list[str]:
    """The names of its parts whose `predict` uses a threshold that their probabilities do not show."""
    return [
        type(part).__name__
        for part in parts_of(estimator)
        if isinstance(part, FixedThresholdClassifier | TunedThresholdClassifierCV)
        or (
            _is_from(part, "shelflife")
            and any(_parameters(part).get(name) is not None for name in _OBJECTIVES)
        )
    ]


def unfitted(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        pipeline = copy(estimator)
        pipeline.steps = [
            (name, unfitted(step) if hasattr(step, "fit") else step) for name, step in estimator.steps
        ]
        return pipeline
    try:
        return clone(estimator)
    except RuntimeError:  # its constructor copies its parameters, as CatBoost's does
        return type(estimator)(**deepcopy(_parameters(estimator)))


def for_backtest(estimator: Any, seed: int) -> Any:
    """A fresh copy that is seeded, runs on one thread, writes no files and gives one score for each class."""
    estimator = unfitted(estimator)
    for part in parts_of(estimator):
        parameters, changes = _parameters(part), dict[str, Any]()
        if parameters.get("random_state", seed) is None:
            changes["random_state"] = seed
        if parameters.get("n_jobs", 1) == -1 or (
            parameters.get("n_jobs", 1) is None and not _is_from(part, "sklearn", "imblearn")
        ):
            changes["n_jobs"] = 1  # the backtest already runs one fit on each core
        if parameters.get("decision_function_shape") == "ovo":
            changes["decision_function_shape"] = "ovr"
        if _is_from(part, "catboost"):  # it lists only the parameters that were given
            changes |= {"thread_count": 1, "allow_writing_files": False}
        if changes:
            part.set_params(**changes)
        for callback in _stopping_callbacks(part):
            # A copy keeps the scores of an earlier fit, and may name a validation set that only the user had.
            callback.stopping_history, callback.data = {}, None
    return estimator


def _stopping_callbacks(part: Any) -> list[Any]:
    """XGBoost's `EarlyStopping`, known by its state so that subclasses count and XGBoost need not be installed."""
    callbacks = _parameters(part).get("callbacks") if has_fit_parameter(part, "eval_set") else None
    return [callback for callback in callbacks or () if hasattr(callback, "stopping_history")]


def _parameters(part: Any) -> dict[str, Any]:
    return dict(part.get_params(deep=False))


def _is_from(part: Any, *packages: str) -> bool:
    return any(f"{type(part).__module__}.".startswith(f"{package}.") for package in packages)
