"""Any scikit-learn classifier or pipeline as a learner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import has_fit_parameter

from shelflife.arrays import Array, Floats, Ints, PlainData
from shelflife.errors import InputError
from shelflife.learners.base import Examples, Inputs, Learner, in_all_classes
from shelflife.learners.calibration import Calibration
from shelflife.learners.dense import DenseEncoder

# scikit-learn steps that pick or encode columns themselves, and so need them as the user gave them.
_COLUMN_STEPS = ("ColumnTransformer", "FunctionTransformer", "FeatureUnion", "Encoder", "Vectorizer")


@dataclass(frozen=True, eq=False)
class EstimatorModel:
    kind: ClassVar[str] = "estimator"
    estimator: Any
    encoder: DenseEncoder | None  # None for a pipeline that reads the user's own table
    calibration: Calibration | None  # for an estimator that gives scores but no probabilities
    seen: Ints  # the class of each of the estimator's columns
    n_classes: int

    def probabilities(self, inputs: Inputs) -> Floats:
        X = inputs.table if self.encoder is None else self.encoder.transform(inputs.features)
        if self.calibration is None:
            probabilities = np.asarray(self.estimator.predict_proba(X), dtype=np.float64)
        else:
            probabilities = self.calibration.probabilities(_scores(self.estimator, X))
        if not np.isfinite(probabilities).all():
            raise InputError(f"{type(self.estimator).__name__} gave probabilities that are not numbers.")
        return in_all_classes(probabilities, self.seen, self.n_classes)

    def to_data(self) -> PlainData:
        parts = {"encoder": self.encoder, "calibration": self.calibration}
        return {**vars(self), **{name: part and part.to_data() for name, part in parts.items()}}

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        encoder = data["encoder"] and DenseEncoder.from_data(data["encoder"])
        calibration = data["calibration"] and Calibration.from_data(data["calibration"])
        return cls(data["estimator"], encoder, calibration, data["seen"], data["n_classes"])


class EstimatorLearner(Learner):
    """Hands an estimator numbers that it can read, or the user's own table if it prepares columns itself."""

    thread_safe = False  # libsvm and liblinear share one random generator between threads

    def __init__(self, estimator: Any, *, name: str | None = None, scale: bool = False) -> None:
        self.estimator, self.scale = estimator, scale
        self.final, self.prefix = estimator, ""
        while isinstance(self.final, Pipeline):
            step_name, self.final = self.final.steps[-1]
            self.prefix += f"{step_name}__"
        self.name = name or type(self.final).__name__
        self.takes_weights = self._takes("sample_weight")

    def wants_table(self) -> bool:
        return any(
            type(step).__name__.endswith(_COLUMN_STEPS) or not type(step).__module__.startswith("sklearn.")
            for step in _steps(self.estimator)
            if hasattr(step, "transform") and not hasattr(step, "predict")
        )

    def prepare(self, examples: Examples) -> bool:
        """Whether missing values must be filled for the estimator."""
        steps = list(_steps(self.estimator))
        imputes = any(type(step).__name__.endswith("Imputer") for step in steps)
        return not (imputes or all(_allows_nan(step) for step in steps))

    def fit(
        self, examples: Examples, shared: bool, rows: Ints, weights: Floats | None, seed: int
    ) -> EstimatorModel:
        inputs, encoder = examples.inputs[rows], None
        X = inputs.table
        if X is None:
            encoder = DenseEncoder.fit(inputs.features, fill=shared, scale=self.scale)
            X = encoder.transform(inputs.features)
        # The user's own labels, so that a parameter such as class_weight={"fraud": 9} keeps its meaning.
        y = examples.classes[examples.labels[rows]]
        extras = self._extras(examples, rows, weights)
        fitted = self._fit(X, y, extras, seed)
        labels, columns = np.unique(y, return_inverse=True)
        calibration = None
        if not hasattr(fitted, "predict_proba"):
            calibration = self._calibrate(X, y, columns, extras, seed) or Calibration.fit(
                _scores(fitted, X), columns, len(labels), weights
            )
        codes = {label: code for code, label in enumerate(examples.classes.tolist())}
        seen = np.array([codes[label] for label in np.asarray(getattr(fitted, "classes_", labels)).tolist()])
        return EstimatorModel(fitted, encoder, calibration, seen, len(codes))

    def _takes(self, argument: str) -> bool:
        return bool(has_fit_parameter(self.final, argument))

    def _extras(self, examples: Examples, rows: Ints, weights: Floats | None) -> dict[str, Array]:
        extras: dict[str, Array] = {} if weights is None else {"sample_weight": weights}
        if examples.groups is not None and self._takes("groups"):
            extras["groups"] = examples.groups[rows]
        if examples.privileged is not None and self._takes("privileged"):
            privileged = examples.privileged[rows]
            extras["privileged"] = DenseEncoder.fit(privileged, scale=False).transform(privileged)
        return extras

    def _fit(self, X: Any, y: Array, extras: dict[str, Array], seed: int) -> Any:
        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: seed})
            elif name.endswith("n_jobs") and (value == -1 or self._is_all_cores(value)):
                estimator.set_params(**{name: 1})  # the backtest already runs one fit on each core
        with config_context(enable_metadata_routing=False):
            return estimator.fit(X, y, **{self.prefix + name: value for name, value in extras.items()})

    def _is_all_cores(self, n_jobs: int | None) -> bool:
        return n_jobs is None and not type(self.final).__module__.startswith("sklearn.")

    def _calibrate(
        self, X: Any, y: Array, columns: Ints, extras: dict[str, Array], seed: int
    ) -> Calibration | None:
        """Map scores to probabilities on held-out rows. None if no row can be spared."""
        counts = np.bincount(columns)
        order = np.lexsort((np.random.default_rng(seed).random(len(y)), columns))
        thirds = np.empty(len(y), dtype=np.int64)
        thirds[order] = np.arange(len(y)) % 3
        thirds[counts[columns] < 2] = -1  # every class must be among the training rows
        held, scores = [], []
        for third in range(1 if counts.min() >= 300 else 3):
            train, test = np.flatnonzero(thirds != third), np.flatnonzero(thirds == third)
            if len(test):
                subset = {name: value[train] for name, value in extras.items()}
                fitted = self._fit(_safe_indexing(X, train), y[train], subset, seed)
                held.append(test)
                scores.append(_scores(fitted, _safe_indexing(X, test)))
        if not held:
            return None
        rows = np.concatenate(held)
        weights = extras["sample_weight"][rows] if "sample_weight" in extras else None
        return Calibration.fit(np.concatenate(scores), columns[rows], len(counts), weights)


def _scores(estimator: Any, X: Any) -> Floats:
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(X))
    return np.asarray(np.asarray(estimator.predict(X))[:, None] == estimator.classes_, dtype=np.float64)


def _steps(estimator: Any) -> Iterator[Any]:
    """The transformers and classifiers inside pipelines and wrappers such as GridSearchCV."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if step not in (None, "passthrough"):
                yield from _steps(step)
    elif isinstance(getattr(estimator, "estimator", None), Pipeline):
        yield from _steps(estimator.estimator)
    else:
        yield estimator


def _allows_nan(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and bool(get_tags(step).input_tags.allow_nan)
