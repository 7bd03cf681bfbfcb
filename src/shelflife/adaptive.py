"""The classifier that follows the audit's advice."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from shelflife._support.arrays import Array, Floats
from shelflife._support.progress import progress_bar
from shelflife.backtest.policy import Policy
from shelflife.data.forms import TableForm
from shelflife.data.frames import as_frame, has_names
from shelflife.data.roles import columns_named, names_in
from shelflife.data.spans import SpanLike
from shelflife.learners.base import Inputs
from shelflife.model.trained import Decider
from shelflife.questions.analysis import Inquiry
from shelflife.questions.answers import Unanswered
from shelflife.questions.forecast import Forecast
from shelflife.questions.shelf_life import DEFAULT_TOLERANCE, ShelfLife
from shelflife.study.preparation import Roles
from shelflife.study.study import DataSummary


@dataclass(frozen=True)
class TrainingColumns:
    """The names of the training table's columns that had a role, so that a retraining can find them again."""

    label: str | None = None
    time: tuple[str, ...] = ()
    amount: str | None = None
    group: str | None = None
    privileged: tuple[str, ...] = ()
    correcting_group: str | None = None
    correcting_periods: int | None = None


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains any classifier on the history that predicted best going forward, and says what it will cost.

    Parameters
    ----------
    estimator : "boost" (the default), "fuzzy", "svm", "logistic", or a scikit-learn classifier or pipeline.
    costs : `{"fraud": 10}` for the cost of missing a class, or `{(true, predicted): cost}`. Other errors cost 1.
    horizon : How far ahead to forecast, in rows or as a duration. By default a tenth of the history.
    gap : How late labels arrive, in rows or as a duration.
    categorical : Number columns to treat as categories.
    tolerance : The rise in loss that ends the shelf life.
    max_rows : Larger tables are thinned to this many rows, rare classes last. By default 200,000.

    Attributes
    ----------
    policy_ : What history was trained on, and how the operating point was moved.
    forecast_ : The mean cost per row of this very model over the horizon: `loss`, `low` and `high`.
    shelf_life_ : When to retrain.
    data_ : What was used of the table, and what was left out.

    Examples
    --------
    >>> from shelflife.simulation import inspection_line
    >>> line = inspection_line(2000)
    >>> model = AdaptiveClassifier("logistic", costs={"defect": 10})
    >>> model = model.fit(line.drop("verdict"), line["verdict"], time="inspected_at")
    >>> model.forecast_.low < model.forecast_.loss < model.forecast_.high
    True
    """

    decider_: Decider
    policy_: Policy
    forecast_: Forecast | Unanswered  # unanswered only after rules were edited by hand
    shelf_life_: ShelfLife | Unanswered
    data_: DataSummary
    columns_: TrainingColumns

    def __init__(
        self,
        estimator: Any = None,
        costs: Any = None,
        horizon: SpanLike | None = None,
        gap: SpanLike = 0,
        random_state: Any = 0,
        *,
        categorical: Sequence[str] = (),
        tolerance: float = DEFAULT_TOLERANCE,
        max_rows: int | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.horizon = horizon
        self.gap = gap
        self.random_state = random_state
        self.categorical = categorical
        self.tolerance = tolerance
        self.max_rows = max_rows
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        time: Any = None,
        amounts: Any = None,
        groups: Any = None,
        privileged: Any = None,
        correcting_groups: Any = None,
        progress: bool | None = None,
    ) -> Self:
        """The other arguments are those of `audit`: each is the values, or the name of a column of X."""
        roles = Roles(time, amounts, groups, privileged, correcting_groups)
        with progress_bar(bool(progress)) as report_progress:
            inquiry = Inquiry.open(
                X,
                column_or_1d(y, warn=True) if isinstance(y, np.ndarray) else y,
                roles,
                **self.get_params(deep=False),
                progress=report_progress,
            )
            forecast, shelf_life, models = inquiry.forecast(), inquiry.shelf_life(), inquiry.chooser.train()
        study, policy = inquiry.study, inquiry.chooser.policy
        columns = _training_columns(X, y, roles, study.amount_column)
        inputs = study.examples.inputs
        self.decider_ = Decider(
            inputs.features.schema,
            study.classes,
            study.costs,
            tuple(models),
            tuple(member.weight for member in policy.members),
            study.class_weights,
            policy.recalibration,
            None if inputs.table is None else TableForm.of(inputs.table),
            columns.amount,
            study.typical_amount,
        )
        self.policy_, self.forecast_, self.shelf_life_ = policy, forecast, shelf_life
        self.data_, self.columns_ = study.summary(), columns
        return self

    @property
    def classes_(self) -> Array:
        return self.decider_.classes

    @property
    def n_features_in_(self) -> int:
        return len(self.data_.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self.decider_.schema.named:
            raise AttributeError("The training table had no column names.")
        return np.array(self.data_.columns, dtype=object)

    def predict(self, X: Any, amounts: Any = None, margin: float = 0.0) -> Array:
        """The labels of least expected cost. With a safety `margin`, close calls go to the watched class."""
        inputs = self._inputs(X)
        if amounts is None and self.decider_.typical_amount is not None and self.columns_.amount is None:
            warnings.warn(
                "The forecast assumes each row's amount. Without amounts=, the mean is used.", stacklevel=2
            )
        return self.classes_[self.decider_.decide(inputs, columns_named(X, amounts), margin).codes]

    def predict_proba(self, X: Any) -> Floats:
        inputs = self._inputs(X)
        return self.decider_.probabilities(inputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _inputs(self, X: Any) -> Inputs:
        check_is_fitted(self)
        if self.decider_.schema.named and not has_names(X):
            frame = as_frame(X)
            if frame.width == self.n_features_in_:  # as wide as in training, with the columns left out then
                X = frame.rename(dict(zip(frame.columns, self.data_.columns, strict=True)))
        return self.decider_.inputs(X, type(self).__name__)


def _training_columns(X: Any, y: Any, roles: Roles, amount: str | None) -> TrainingColumns:
    def names(role: Any) -> tuple[str, ...]:
        name = getattr(role, "name", None)
        return tuple(names_in(X, role) or ([name] if name and isinstance(name, str) else []))

    def one(role: Any) -> str | None:
        return next(iter(names(role)), None)

    periods = roles.correcting_groups if isinstance(roles.correcting_groups, int) else None
    return TrainingColumns(
        one(y),
        names(roles.time),
        amount,
        one(roles.groups),
        names(roles.privileged),
        one(roles.correcting_groups),
        periods,
    )
