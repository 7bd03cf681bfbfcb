"""The classifier that follows the audit's advice."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from shelflife._support.arrays import Array, Floats
from shelflife._support.progress import progress_bar
from shelflife.backtest.policy import Policy
from shelflife.data.roles import columns_named
from shelflife.data.spans import SpanLike
from shelflife.errors import (
    HistoryWarning,
    InputError,
    MissingTimeWarning,
    ShockWarning,
    UnseenCategoryWarning,
    argument,
)
from shelflife.evaluation.estimate import CostEstimate
from shelflife.learners.base import Inputs
from shelflife.learners.fuzzy.constraints import unknown_category
from shelflife.learners.registry import built
from shelflife.model.explanation import Explanation
from shelflife.model.shocks import shock_of_update
from shelflife.model.trained import Decisions, TrainedModel
from shelflife.model.training import train
from shelflife.model.updating import updated_on_history
from shelflife.questions.answers import Unanswered
from shelflife.questions.forecast import Forecast, current
from shelflife.questions.shelf_life import ShelfLife
from shelflife.study.given import GivenRoles, check_indexes
from shelflife.study.intake import resolve
from shelflife.study.later import check_roles, roles_in, rows_for
from shelflife.study.recipe import DEFAULT_TOLERANCE, Settings
from shelflife.study.study import Study
from shelflife.study.summary import DataSummary


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains any classifier on the history that predicted best going forward, and says what it will cost.

    Parameters
    ----------
    estimator : str or classifier, default=None
        "auto" (the default), "boost", "fuzzy", "svm", "logistic", or a scikit-learn classifier or pipeline.
    costs : dict or matrix, default=None
        `{"fraud": 10}` for missing a class, or `{(true, predicted): cost}`. Other errors cost 1.
    horizon : int, str or timedelta, default=None
        How far to forecast, in rows or as a duration. By default a tenth of the rows.
    gap : int, str or timedelta, default=None
        How late labels arrive, in rows or as a duration. By default at once.
    random_state : int, RandomState or None, default=0
        The seed.
    catch_at_least : dict, default=None
        A limit in place of costs: the share of a class to catch, such as `{"defect": 0.98}`.
    flag_at_most : dict, default=None
        A limit in place of costs: the share of rows to flag, such as `{"fraud": 0.05}`.
    silence : class, default=None
        The class of a row that has no label once the `gap` is over, as when only chargebacks are reported.
    categorical : sequence of str, default=()
        Number columns to treat as categories.
    known : sequence of str, default=()
        Columns that are known when the decision is made, and so are never suspected of a leak.
    tolerance : float, default=0.1
        The rise in loss that ends the shelf life.
    max_rows : int, default=None
        Larger tables are thinned to this many rows, rare classes last. The default depends on the learner.
    n_jobs : int or None, default=-1
        The cores to use; -1 is all. It never changes the result.

    Attributes
    ----------
    policy_ : Policy
        What history was trained on, and how the operating point was moved.
    forecast_ : Forecast
        This very model's mean cost per row over the horizon: `loss`, `low` and `high`. Also `caught`,
        `false_alarms`, `precision`, `flagged`, `roc_auc` and `average_precision`. If one kind of row has no
        labels, it is false and has only a `reason`.
    shelf_life_ : ShelfLife
        When to retrain. It is false, with a `reason`, if the history is too short.
    data_ : DataSummary
        What was used of the table, and what was left out.
    classes_ : ndarray
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    Examples
    --------
    >>> from shelflife.simulation import inspection_line
    >>> line = inspection_line(2000)
    >>> model = AdaptiveClassifier("logistic", costs={"defect": 10})
    >>> model = model.fit(line.drop("verdict"), line["verdict"], time="inspected_at")
    >>> model.forecast_.low < model.forecast_.loss < model.forecast_.high
    True
    """

    model_: TrainedModel

    def __init__(
        self,
        estimator: Any = None,
        costs: Any = None,
        horizon: SpanLike | None = None,
        gap: SpanLike | None = None,
        random_state: Any = 0,
        *,
        catch_at_least: Any = None,
        flag_at_most: Any = None,
        silence: Any = None,
        categorical: Sequence[str] = (),
        known: Sequence[str] = (),
        tolerance: float = DEFAULT_TOLERANCE,
        max_rows: int | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.horizon = horizon
        self.gap = gap
        self.random_state = random_state
        self.catch_at_least = catch_at_least
        self.flag_at_most = flag_at_most
        self.silence = silence
        self.categorical = categorical
        self.known = known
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
        sample_weight: Any = None,
    ) -> Self:
        """Test ways to use the history going forward, train the best, and forecast its cost.

        Parameters
        ----------
        X : array or frame
            The rows: NumPy, pandas or Polars, with any text, dates and missing values.
        y : array or str
            The labels, or the name of their column in X.
        time : array, str or a list of them, default=None
            Numbers or dates, or their columns in X. By default an index of dates, else the row order.
        amounts : array or str, default=None
            Each row's factor on the cost of a miss, or its column in X.
        groups : array or str, default=None
            Rows that belong together, such as a board or a customer, or their column in X.
            Splits keep a group whole, unless it recurs through the history.
        privileged : array, str or list of str, default=None
            Columns known only afterwards. They are never features; SVM+ learns from them.
        correcting_groups : array, str or int, default=None
            SVM+'s groups, or a number of time periods to use as such. By default `groups`.
        progress : bool, default=None
            Whether to show a progress bar when standard error is a terminal.
        sample_weight : array or str, default=None
            How many rows each one stands for, or its column in X.

        Returns
        -------
        self
            The fitted classifier.
        """
        roles = GivenRoles(
            time=time,
            amounts=amounts,
            groups=groups,
            privileged=privileged,
            correcting_groups=correcting_groups,
            sample_weight=sample_weight,
        )
        parameters = self.get_params(deep=False)
        n_jobs = parameters.pop("n_jobs")
        y = column_or_1d(y, warn=True) if isinstance(y, np.ndarray) else y
        with progress_bar(bool(progress)) as report_progress:
            study = Study.of(*resolve(X, y, roles, Settings.checked(**parameters)))
            model = train(study, n_jobs, report_progress)
        if model.rules and (words := unknown_category(model.rules)):
            raise InputError(f"{words} Correct the pin, or remove it.")
        self.model_ = model
        self._warn_of_history()
        return self

    def update(
        self,
        X: Any,
        y: Any,
        time: Any = None,
        amounts: Any = None,
        groups: Any = None,
        privileged: Any = None,
        correcting_groups: Any = None,
        progress: bool | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """Take in new labels, in a fraction of the time of `fit`. Give the history so far, old rows included.

        The columns and settings stay those of `fit`, and so do the roles that were named by their columns.

        Parameters
        ----------
        X : array or frame
            The rows: NumPy, pandas or Polars, with any text, dates and missing values.
        y : array or str
            The labels, or the name of their column in X.
        time : array, str or a list of them, default=None
            Numbers or dates, or their columns in X. By default an index of dates, else the row order.
        amounts : array or str, default=None
            Each row's factor on the cost of a miss, or its column in X.
        groups : array or str, default=None
            Rows that belong together, such as a board or a customer, or their column in X.
            Splits keep a group whole, unless it recurs through the history.
        privileged : array, str or list of str, default=None
            Columns known only afterwards. They are never features; SVM+ learns from them.
        correcting_groups : array, str or int, default=None
            SVM+'s groups, or a number of time periods to use as such. By default `groups`.
        progress : bool, default=None
            Whether to show a progress bar when standard error is a terminal.
        sample_weight : array or str, default=None
            How many rows each one stands for, or its column in X.

        Returns
        -------
        self
            The fitted classifier.
        """
        if not hasattr(self, "model_"):
            return self.fit(
                X, y, time, amounts, groups, privileged, correcting_groups, progress, sample_weight
            )
        roles = GivenRoles(
            time=time,
            amounts=amounts,
            groups=groups,
            privileged=privileged,
            correcting_groups=correcting_groups,
            sample_weight=sample_weight,
        )
        check_roles(self.model_.recipe, roles := roles_in(self.model_.recipe, X, roles))
        recipe, rows = rows_for(self.model_.recipe, X, y, roles)
        with progress_bar(bool(progress)) as report_progress:
            model, rows = updated_on_history(self.model_, recipe, rows, self.n_jobs, report_progress)
        # The warning comes first, so that as an error it changes nothing.
        if shock := shock_of_update(self.model_, model, rows):
            warnings.warn(f"{shock.described(rows)} Check the feed.", ShockWarning, stacklevel=2)
        self.model_ = model
        self._warn_of_history()
        return self

    @classmethod
    def of(cls, model: TrainedModel) -> Self:
        """Wrap a trained model, with the settings that it was trained under.

        Parameters
        ----------
        model : TrainedModel
            As read from a model file.

        Returns
        -------
        AdaptiveClassifier
            A fitted classifier.
        """
        classifier = cls(
            **vars(model.recipe.settings) | {"estimator": built(model.recipe.settings.estimator)}
        )
        classifier.model_ = model
        return classifier

    @property
    def policy_(self) -> Policy:
        return self.model_.policy

    @property
    def forecast_(self) -> Forecast | Unanswered:
        return current(self.model_.forecast, self.data_)

    @property
    def shelf_life_(self) -> ShelfLife | Unanswered:
        return self.model_.shelf_life

    @property
    def data_(self) -> DataSummary:
        return self.model_.data

    @property
    def classes_(self) -> Array:
        return self.model_.recipe.classes

    @property
    def n_features_in_(self) -> int:
        return len(self.data_.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self.model_.recipe.schema.named:
            raise AttributeError("The training table had no column names.")
        return np.array(self.data_.columns, dtype=object)

    def predict(self, X: Any, amounts: Any = None, margin: float = 0.0) -> Array:
        """The labels of least expected cost. With a safety `margin`, close calls go to the watched class.

        Parameters
        ----------
        X : array or frame
            The rows: NumPy, pandas or Polars, with any text, dates and missing values.
        amounts : array or str, default=None
            Each row's factor on the cost of a miss, or its column in X.
        margin : float, default=0.0
            A harmless class stands only if it beats the best watched class by this share of their two expected
            costs.

        Returns
        -------
        ndarray of shape (n_rows,)
            One of `classes_` for each row.
        """
        codes = self._decide(X, self.inputs(X), amounts, margin).codes
        return self.classes_[codes]

    def estimate(self, X: Any, amounts: Any = None, margin: float = 0.0) -> CostEstimate | Unanswered:
        """What `predict` on these rows will turn out to cost, catch and flag. It needs no label.

        It has the fields of `forecast_`, and is closer because it sees the rows. It cannot see a change in how
        they relate to the label.

        Parameters
        ----------
        X : array or frame
            The rows: NumPy, pandas or Polars, with any text, dates and missing values.
        amounts : array or str, default=None
            Each row's factor on the cost of a miss, or its column in X.
        margin : float, default=0.0
            A harmless class stands only if it beats the best watched class by this share of their two expected
            costs.

        Returns
        -------
        CostEstimate or Unanswered
            The second is false, and has only a `reason`.
        """
        decisions = self._decide(X, self.inputs(X), amounts, margin)
        return self.model_.estimate(self.model_.expectation(decisions))

    def explain(self, X: Any, top: int | None = 3, amounts: Any = None, margin: float = 0.0) -> Explanation:
        """For each row, the `top` reasons for its score, strongest first, each with a `text` and a `contribution`.

        They are rules for a fuzzy model, and else columns with their values. With `top=None` they add up to the score.

        Parameters
        ----------
        X : array or frame
            The rows: NumPy, pandas or Polars, with any text, dates and missing values.
        top : int or None, default=3
            How many reasons to give for each row. None gives all.
        amounts : array or str, default=None
            Each row's factor on the cost of a miss, or its column in X.
        margin : float, default=0.0
            A harmless class stands only if it beats the best watched class by this share of their two expected
            costs.

        Returns
        -------
        Explanation
            A list of reasons for each row, with the rows' `scores` and `base`.
        """
        inputs = self.inputs(X)
        return Explanation.of(self.model_, inputs, self._decide(X, inputs, amounts, margin), top)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X : array or frame
            The rows: NumPy, pandas or Polars, with any text, dates and missing values.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        inputs = self.inputs(X)
        return self.model_.probabilities(inputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def inputs(self, X: Any) -> Inputs:
        """The rows as the model reads them.

        Parameters
        ----------
        X : array or frame
            The rows: NumPy, pandas or Polars, with any text, dates and missing values.

        Returns
        -------
        Inputs
            The encoded rows.
        """
        check_is_fitted(self)
        inputs = self.model_.inputs(self.model_.recipe.features_of(X), type(self).__name__)
        for name, rows in inputs.features.unseen.items():
            message = (
                f"{rows.sum():,} of {len(rows):,} rows have a value of {name!r} that training never saw."
            )
            warnings.warn(message, UnseenCategoryWarning, stacklevel=3)
        if (timeless := inputs.features.timeless) is not None and timeless.any():
            warnings.warn(
                self.model_.timeless_note(int(timeless.sum()), len(timeless)),
                MissingTimeWarning,
                stacklevel=3,
            )
        return inputs

    def _decide(self, X: Any, inputs: Inputs, amounts: Any, margin: float) -> Decisions:
        recipe = self.model_.recipe
        if (
            amounts is None
            and recipe.typical_amount is not None
            and recipe.roles.amount_known
            and not recipe.roles.amount
        ):
            warnings.warn(
                f"The forecast assumes each row's amount. Without {argument('amounts')}, a typical one is used.",
                stacklevel=3,
            )
        check_indexes(X, {"amounts": amounts})
        return self.model_.decide(inputs, columns_named(X, amounts), margin)

    def _warn_of_history(self) -> None:
        for finding in self.data_.findings:
            warnings.warn(finding.message, HistoryWarning, stacklevel=3)
        for promise in self.forecast_.promises if self.forecast_ else ():
            if not promise.is_founded:
                warnings.warn(promise.doubt, HistoryWarning, stacklevel=3)
