"""The scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from shelflife._support.arrays import Array, Floats
from shelflife.learners.arguments import as_input_errors, check_finite
from shelflife.learners.svm.fitted import FittedMachines
from shelflife.learners.svm.kernels import Function
from shelflife.learners.svm.parameters import check_parameters
from shelflife.learners.svm.preparation import FitArguments, prepare
from shelflife.learners.svm.solve import MEGABYTE, SolverOptions
from shelflife.learners.svm.workers import Workers


@dataclass(eq=False, repr=False)
class SVMPlusClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A support vector machine that also learns from what is known only during training.

    Groups and privileged features tell it which training errors belong together. Prediction needs
    neither. Without them, and with the correcting parameters left alone, it is the ordinary SVM.

    Parameters
    ----------
    C : float, default=1.0
        The cost of slack.
    kernel : {"rbf", "linear", "poly", "exponential", "precomputed"} or callable, default="rbf"
        "rbf" is exp(−gamma ‖x − z‖²), "exponential" is exp(−(√gamma ‖x − z‖) ** degree) and "poly" is
        (gamma x·z + coef0) ** degree. A function takes two arrays of rows and returns all pairs.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is 1 / (features × variance), and "auto" is 1 / features.
    degree : float, default=None
        None is 3 for "poly" and 1 for "exponential", which allows at most 2.
    coef0 : float, default=0.0
        The constant in "poly".
    form : {"regularized", "matrix"}, default="regularized"
        Whether the correcting kernel penalises the rows' α, or constrains them.
    max_weight : float or None, default=1.6
        No row's α may pass this many times its C. 1 gives the ordinary SVM, and None the published
        problems. It does not apply under a `constraint_matrix`.
    correcting_kernel : str, callable or dict, default="rbf"
        The kernel that ties slacks together, over the privileged features or else X: any `kernel`, or
        "identity", which with form="matrix" is the ordinary SVM. A dict is by group label.
    correcting_gamma : {"scale", "auto"}, float or dict, default="scale"
        Its `gamma`.
    correcting_degree : float or dict, default=None
        Its `degree`.
    correcting_coef0 : float or dict, default=0.0
        Its `coef0`.
    correcting_penalty : float, default=1.0
        The regularized form's weight on the correcting functions.
    scale_privileged : bool, default=True
        Whether to standardise the privileged features. X is never rescaled.
    n_groups : int, default=None
        Find this many groups by clustering the privileged features, or else X.
    clustering : {"kmeans", "kmedoids", "hierarchical"}, default="kmeans"
        How those groups are found.
    cluster_label_weight : float, default=0.0
        How far the label sets rows apart in clustering; 1 is a typical distance.
    multi_class : {"ovo", "ovr"}, default="ovo"
        One class against one, or one against the rest.
    class_weight : dict or "balanced", default=None
        Factors on C, by label.
    probability : bool, default=False
        Whether to offer `predict_proba`, calibrated by five more fits.
    solver : {"auto", "descent", "interior"}, default="auto"
        "auto" starts with coordinate descent, and turns to the interior point if that stalls.
    tol : float, default=1e-3
        The largest violation of the optimality conditions that counts as converged.
    cache_size : float, default=2000
        Megabytes for kernel values.
    n_jobs : int or None, default=-1
        Threads; -1 for all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the clustering and the calibration folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    support_ : ndarray of shape (n_support,)
        The row numbers of the support vectors. The first of equal rows stands for them all.
    support_vectors_ : ndarray of shape (n_support, n_features)
        Those rows, unless the kernel is linear.
    dual_coef_ : ndarray
        Their signed α, laid out as in `SVC`, unless the kernel is linear.
    coef_ : ndarray of shape (n_machines, n_features)
        The weights, if the kernel is linear.
    intercept_ : ndarray of shape (n_machines,)
        Each two-class machine's bias.
    groups_ : ndarray of shape (n_samples,) or None
        Each training row's group number, or -1 if it has no weight. None for the ordinary SVM.
    form_ : {"regularized", "matrix", "plain"}
        The form that was solved.
    solver_ : {"descent", "interior"}
        "interior" if any machine needed the interior point.
    duality_gap_ : float
        A bound on how far the objective is from its optimum, as a share of it.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from shelflife import SVMPlusClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 5))
    >>> y = X.sum(axis=1) + rng.normal(size=200) > 0
    >>> easiness = np.where(y, 1, -1) * X.sum(axis=1)
    >>> model = SVMPlusClassifier().fit(X, y, privileged=easiness)
    >>> model.predict([[1, 1, 1, 1, 1]])
    array([ True])
    """

    __metadata_request__fit: ClassVar[dict[str, Any]] = {
        "groups": True,
        "privileged": True,
        "correcting_groups": True,
        "constraint_matrix": UNUSED,
    }

    C: float = 1.0
    _: KW_ONLY
    kernel: str | Function = "rbf"
    gamma: str | float = "scale"
    degree: float | None = None
    coef0: float = 0.0
    form: str = "regularized"
    max_weight: float | None = 1.6
    correcting_kernel: str | Function | Mapping[Any, str | Function] = "rbf"
    correcting_gamma: str | float | Mapping[Any, str | float] = "scale"
    correcting_degree: float | Mapping[Any, float | None] | None = None
    correcting_coef0: float | Mapping[Any, float] = 0.0
    correcting_penalty: float = 1.0
    scale_privileged: bool = True
    n_groups: int | None = None
    clustering: str = "kmeans"
    cluster_label_weight: float = 0.0
    multi_class: str = "ovo"
    class_weight: str | Mapping[Any, float] | None = None
    probability: bool = False
    solver: str = "auto"
    tol: float = 1e-3
    cache_size: float = 2000
    n_jobs: int | None = -1
    random_state: int | np.random.RandomState | None = 0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        privileged: Any = None,
        *,
        correcting_groups: Any = None,
        constraint_matrix: Any = None,
    ) -> Self:
        """Fit to the tolerance, or raise `InputError`: there is no unconverged model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Finite numbers; or the kernel among the rows, if it is "precomputed".
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight counts as that many copies of its row.
        groups : array-like of shape (n_samples,), default=None
            Any hashable labels. Each group has its own correcting function.
        privileged : array-like of shape (n_samples,) or (n_samples, n_privileged), default=None
            Numbers known only for these rows; or the correcting kernel, if it is "precomputed".
        correcting_groups : array-like of shape (n_samples,), default=None
            Takes the place of `groups`, for where a search keeps that name for its splitter.
        constraint_matrix : array-like of shape (n_constraints, n_samples), default=None
            A in Aα ≤ C, with no negative entry. It takes the place of groups, privileged and `max_weight`.

        Returns
        -------
        Self
            The fitted classifier.
        """
        check_parameters(self)
        if self.__sklearn_is_fitted__():
            delattr(self, "decision_")  # a refused fit must not leave the last one answering
        with as_input_errors():
            X = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
        check_finite(X, "X")
        groups = groups if correcting_groups is None else correcting_groups
        random = check_random_state(self.random_state)
        given = FitArguments(X, y, sample_weight, groups, privileged, constraint_matrix)
        training, classes, groups = prepare(given, self.get_params(deep=False), random)
        settings = SolverOptions(self.solver, float(self.tol), int(self.cache_size * MEGABYTE))
        with Workers(self.n_jobs) as workers:
            fitted = training.fit(settings, workers)
            self.calibration_ = training.calibration(settings, workers, random) if self.probability else None
        self.classes_, self.decision_ = classes, fitted.decision
        self.support_ = training.origins[fitted.support]
        self.form_ = training.form
        self.groups_ = None if training.form == "plain" else groups
        self.solver_ = "interior" if any(one.solver == "interior" for one in fitted.solutions) else "descent"
        self.duality_gap_ = max(solution.gap for solution in fitted.solutions)
        return self

    def decision_function(self, X: Any) -> Floats:
        """How far each row lies on the side of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            One value a row for two classes, positive for the second; otherwise one for each class.
        """
        X = self._rows(X)
        return self.decision_.values(X, self.n_jobs)

    def predict(self, X: Any) -> Array:
        """The class of each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        values = self.decision_function(X)
        labels: Array = self.classes_[
            (values > 0).astype(np.intp) if values.ndim == 1 else values.argmax(axis=1)
        ]
        return labels

    def _has_probabilities(self) -> bool:
        if not self.probability or getattr(self, "calibration_", True) is None:
            raise AttributeError("predict_proba needs a model fitted with probability=True.")
        return True

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Calibrated probabilities, for a model fitted with `probability=True`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        values = self.decision_function(X)
        assert self.calibration_ is not None
        return self.calibration_.probabilities(values)

    @property
    def intercept_(self) -> Floats:
        """Each two-class machine's bias."""
        return self.decision_.intercepts

    @property
    def coef_(self) -> Floats:
        """Each machine's weights, if the kernel is linear."""
        return self._only_if(self.decision_.coefficients, linear=True)

    @property
    def dual_coef_(self) -> Floats:
        """The support vectors' signed α, unless the kernel is linear."""
        return self._only_if(self.decision_.coefficients, linear=False)

    @property
    def support_vectors_(self) -> Floats:
        """The training rows that carry the decision function, unless the kernel is linear."""
        return self._only_if(self.decision_.vectors, linear=False)

    def state(self) -> FittedMachines:
        """The parameters and what prediction needs, as a model file holds them.

        Returns
        -------
        FittedMachines
            What `from_state` takes.
        """
        check_is_fitted(self)
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        parameters = self.get_params(deep=False)
        return FittedMachines(
            parameters, self.classes_, self.n_features_in_, names, self.decision_, self.calibration_
        )

    @classmethod
    def from_state(cls, state: FittedMachines) -> Self:
        """A fitted classifier from what a model file holds.

        Parameters
        ----------
        state : FittedMachines
            What `state` returned.

        Returns
        -------
        Self
            A classifier that decides as the stored one did.
        """
        model = cls(**state.parameters)
        model.classes_, model.n_features_in_ = state.classes_, state.n_features
        model.decision_, model.calibration_ = state.decision, state.calibration
        if state.feature_names is not None:
            model.feature_names_in_ = np.array(state.feature_names, dtype=object)
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "decision_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _rows(self, X: Any) -> Floats:
        # scikit-learn's checks take longer than predicting a row, so a plain array skips them.
        if not (
            self.__sklearn_is_fitted__()
            and type(X) is np.ndarray
            and X.shape[1:] == (self.n_features_in_,)
            and X.dtype.kind == "f"
            and len(X)
            and not hasattr(self, "feature_names_in_")
        ):
            check_is_fitted(self)
            with as_input_errors():
                X = validate_data(self, X, reset=False, ensure_all_finite=False)
        check_finite(X, "X")
        rows: Floats = X
        return rows

    def _only_if(self, value: Floats, linear: bool) -> Floats:
        if (self.decision_.kernel.function == "linear") != linear:
            raise AttributeError(
                "A linear kernel has coef_; the others have dual_coef_ and support_vectors_."
            )
        return value
