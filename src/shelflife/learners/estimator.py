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

from shelflife._support.arrays import Array, Floats, Ints, PlainData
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
            probabilities: Floats = np.asarray(self.estimator.predict_proba(X), dtype=np.float64)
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


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one `fit` is given. `codes` number the classes that are in `y`."""

    X: Any
    y: Array
    codes: Ints
    extras: dict[str, Array]  # further arguments that have a value for each row
    seed: int

    def __getitem__(self, rows: Ints) -> "Lesson":
        extras = {name: values[rows] for name, values in self.extras.items()}
        return Lesson(_safe_indexing(self.X, rows), self.y[rows], self.codes[rows], extras, self.seed)

    def weights(self, rows: Ints) -> Floats:
        return self.extras["sample_weight"][rows] if "sample_weight" in self.extras else np.ones(len(rows))

    def calibration(self, rows: Ints, scores: Floats) -> Calibration:
        return Calibration.fit(scores, self.codes[rows], int(self.codes.max()) + 1, self.weights(rows))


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
        labels, columns = np.unique(y, return_inverse=True)
        fitted, calibration = self._calibrated(Lesson(X, y, columns, extras, seed))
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

    def _calibrated(self, lesson: Lesson) -> tuple[Any, Calibration | None]:
        fitted = self._fit(lesson)
        if hasattr(fitted, "predict_proba"):
            return fitted, None
        return fitted, lesson.calibration(*self._held_out_scores(lesson))

    def _fit(self, lesson: Lesson) -> Any:
        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: lesson.seed})
            elif name.endswith("n_jobs") and (value == -1 or self._is_all_cores(value)):
                estimator.set_params(**{name: 1})  # the backtest already runs one fit on each core
        with config_context(enable_metadata_routing=False):
            return estimator.fit(
                lesson.X, lesson.y, **{self.prefix + name: value for name, value in lesson.extras.items()}
            )

    def _is_all_cores(self, n_jobs: int | None) -> bool:
        return n_jobs is None and not type(self.final).__module__.startswith("sklearn.")

    def _held_out_scores(self, lesson: Lesson) -> tuple[Ints, Floats]:
        """Some rows, and their scores from models that did not see them."""
        counts, everything = np.bincount(lesson.codes), np.arange(len(lesson.y))
        order = np.lexsort((np.random.default_rng(lesson.seed).random(len(everything)), lesson.codes))
        thirds = np.empty_like(everything)
        thirds[order] = everything % 3
        thirds[counts[lesson.codes] < 2] = -1  # every class must be among the training rows
        plans = [(thirds != third, thirds == third) for third in range(1 if counts.min() >= 300 else 3)]
        plans = [plan for plan in plans if plan[1].any()] or [
            (thirds < 0, thirds < 0)
        ]  # no row can be spared
        scores = [
            _scores(self._fit(lesson[everything[train]]), lesson[everything[test]].X) for train, test in plans
        ]
        return np.concatenate([everything[test] for _, test in plans]), np.concatenate(scores)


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
    elif isinstance(getattr(estimator, "estimators", None), list):  # voting and stacking
        for _, member in estimator.estimators:
            yield from () if isinstance(member, str) else _steps(member)
    else:
        yield estimator


def _allows_nan(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and bool(get_tags(step).input_tags.allow_nan)
