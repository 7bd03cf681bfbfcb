"""Any scikit-learn classifier or pipeline as a learner."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.frames import take
from shelflife.errors import argument
from shelflife.evaluation.recalibration import reweighted
from shelflife.learners import introspection
from shelflife.learners.base import Examples, Learner
from shelflife.learners.calibration import Calibration
from shelflife.learners.dense import DenseEncoder
from shelflife.learners.estimator_model import EstimatorModel, scores_of, sorted_classes

_VALIDATION_PART = 7  # early stopping is validated on one in this many training rows
_TILT_ROWS = 5000
_TURN = threading.RLock()


@dataclass(frozen=True, eq=False)
class EstimatorInput:
    """What one `fit` is given. `codes` number the classes that are in `y`."""

    X: Any
    y: Array
    codes: Ints
    extras: dict[str, Array]  # further arguments that have a value for each row
    seed: int

    def __getitem__(self, rows: Ints) -> EstimatorInput:
        extras = {name: values[rows] for name, values in self.extras.items()}
        return EstimatorInput(take(self.X, rows), self.y[rows], self.codes[rows], extras, self.seed)

    def weights(self, rows: Ints) -> Floats:
        return self.extras["sample_weight"][rows] if "sample_weight" in self.extras else np.ones(len(rows))

    def calibration(self, rows: Ints, scores: Floats) -> Calibration:
        return Calibration.fit(scores, self.codes[rows], int(self.codes.max()) + 1, self.weights(rows))


class EstimatorLearner(Learner):
    """Hands an estimator the user's own table if it can read that, and otherwise plain numbers."""

    thread_safe = False
    scales = takes_derived = False

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.final, self.prefix = estimator, ""
        while isinstance(self.final, Pipeline):
            step_name, self.final = self.final.steps[-1]
            self.prefix += f"{step_name}__"
        self.name = type(self.final).__name__
        self.takes_weights = self._takes("sample_weight") and not introspection.resamples(estimator)
        self.notes = tuple(
            f"The threshold of {name} is not used: its probabilities are decided by your costs or limit, "
            "as every model's are. To judge it at its own threshold, give its scores to evaluate "
            f"with {argument('threshold')}."
            for name in dict.fromkeys(introspection.with_threshold(estimator))
        )

    def reads(self, table: Any, labels: Array, new_rows: Any) -> bool:
        """Whether the estimator can be trained on this table, and then decide the new rows."""
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
                codes = np.unique(labels, return_inverse=True)[1]
                self._fit_any_labels(EstimatorInput(table, labels, codes, {}, 0))[0].predict(new_rows)
        except Exception:
            return False
        return True

    def prepare(self, examples: Examples) -> bool:
        """Whether missing values must be filled for the estimator."""
        return not introspection.allows_nan(self.estimator)

    def fit(
        self, examples: Examples, shared: bool, rows: Ints, weights: Floats | None, seed: int
    ) -> EstimatorModel:
        inputs, encoder = examples.inputs[rows], None
        X = inputs.table
        if X is None:
            encoder = DenseEncoder.fit(inputs.features, fill=shared, scale=self.scales)
            X = encoder.transform(inputs.features)
        seen, codes = np.unique(examples.labels[rows], return_inverse=True)
        # The user's own labels, so that a parameter such as class_weight={"fraud": 9} keeps its meaning.
        given = EstimatorInput(
            X, examples.classes[seen][codes], codes, self._extras(examples, rows, weights), seed
        )
        fitted, calibration = self._calibrated(given)
        seen = seen if calibration else seen[np.argsort(sorted_classes(fitted, len(seen)))]
        model = EstimatorModel(fitted, encoder, calibration, seen, len(examples.classes))
        if calibration or not introspection.rebalances(self.estimator):
            return model
        some = np.arange(0, len(rows), len(rows) // _TILT_ROWS + 1)
        shares = np.bincount(examples.labels[rows], weights, len(examples.classes))
        return replace(model, untilt=_untilt(model.probabilities(inputs[some]), given.weights(some), shares))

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

    def _calibrated(self, given: EstimatorInput) -> tuple[Any, Calibration | None]:
        fitted, given = self._fit_any_labels(given)
        if hasattr(fitted, "predict_proba"):
            return fitted, None
        return fitted, given.calibration(*self._held_out_scores(given))

    def _fit_any_labels(self, given: EstimatorInput) -> tuple[Any, EstimatorInput]:
        """Some estimators, such as XGBoost's, take no labels but 0, 1, 2, ..."""
        with _one_at_a_time() if not self.thread_safe else nullcontext():
            try:
                return self._fit(given), given
            except ValueError as error:
                if np.array_equal(given.y, given.codes) or not re.search("class|label", str(error).lower()):
                    raise
                numbered = replace(given, y=given.codes)
                return self._fit(numbered), numbered

    def _fit(self, given: EstimatorInput) -> Any:
        estimator = introspection.for_backtest(self.estimator, given.seed)
        with config_context(enable_metadata_routing=False):
            given, validation = self._early_stopping(estimator, given)
            arguments = {self.prefix + name: value for name, value in (given.extras | validation).items()}
            estimator.fit(given.X, given.y, **arguments)
        return estimator

    def _early_stopping(self, estimator: Any, given: EstimatorInput) -> tuple[EstimatorInput, dict[str, Any]]:
        """The rows left to train on, and the arguments of `fit` that hold the validation rows."""
        if not introspection.stops_early(self.final):
            return given, {}
        is_held_out = _dealt(given, _VALIDATION_PART) == 0
        training, held_out = given[np.flatnonzero(~is_held_out)], given[np.flatnonzero(is_held_out)]
        X = held_out.X
        if self.prefix:  # a pipeline hands fit arguments to its last step untransformed
            earlier_steps = introspection.unfitted(estimator).set_params(**{self.prefix[:-2]: "passthrough"})
            X = earlier_steps.fit(training.X, training.y).transform(X)
        if self._takes("eval_X"):  # LightGBM 4.7 deprecates eval_set, and encodes y but not eval_y
            return training, {"eval_X": X, "eval_y": held_out.codes}
        return training, {"eval_set": [(X, held_out.y)]}

    def _held_out_scores(self, given: EstimatorInput) -> tuple[Ints, Floats]:
        """Some rows, and their scores from models that did not see them."""
        counts, everything = np.bincount(given.codes), np.arange(len(given.y))
        thirds = _dealt(given, 3)
        plans = [(thirds != third, thirds == third) for third in range(1 if counts.min() >= 300 else 3)]
        plans = [plan for plan in plans if plan[1].any()] or [
            (thirds < 0, thirds < 0)
        ]  # if no row can be spared
        scores = [
            scores_of(self._fit_any_labels(given[everything[train]])[0], take(given.X, everything[test]))
            for train, test in plans
        ]
        return np.concatenate([everything[test] for _, test in plans]), np.concatenate(scores)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """libsvm and liblinear share one random generator between threads, and a Dask worker may run several.

    Libraries also log their rounds to standard output, where a command's results go.
    """
    with _TURN, redirect_stdout(io.StringIO()):
        yield


def _dealt(given: EstimatorInput, parts: int) -> Ints:
    """Each row's part, at random but evenly within each class. A class's only row is in none, and gets -1."""
    order = np.lexsort((np.random.default_rng(given.seed).random(len(given.codes)), given.codes))
    dealt = np.empty(len(order), dtype=np.int64)
    dealt[order] = np.arange(len(order)) % parts
    return np.where(np.bincount(given.codes)[given.codes] < 2, -1, dealt)


def _untilt(probabilities: Floats, weights: Floats, shares: Array) -> Floats:
    """Factors under which each class's mean probability is its share of the rows. Costs do the tilting later."""
    factors = np.ones(len(shares))
    for _ in range(50):
        means = np.average(reweighted(probabilities, factors), axis=0, weights=weights)
        factors *= (shares / shares.sum() + 1e-9) / (means + 1e-9)
    return factors
