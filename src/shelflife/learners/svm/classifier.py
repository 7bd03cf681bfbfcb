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

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 5))
    >>> y = X.sum(axis=1) + rng.normal(size=200) > 0
    >>> easiness = np.where(y, 1, -1) * X.sum(axis=1)
    >>> model = SVMPlusClassifier().fit(X, y, privileged=easiness)
    >>> model.predict([[1, 1, 1, 1, 1]])
    array([ True])

    Parameters
    ----------
    C : the cost of slack.
    kernel : "rbf", "linear", "poly", "exponential", "precomputed", or a function of two arrays of rows.
    gamma, degree, coef0 : "poly" is (gamma x·z + coef0) ** degree, with degree 3 by default.
        "exponential" is exp(−(√gamma ‖x − z‖) ** degree), with degree 1 by default; "rbf" has degree 2.
    form : "regularized" or "matrix".
    max_weight : no row's α may pass this many times its C. None gives the published problems.
    correcting_kernel, correcting_gamma, correcting_degree, correcting_coef0 : the kernel that ties
        slacks together, over the privileged features or else X. Each may be a dict by group label.
        "identity" with form="matrix" is the ordinary SVM.
    correcting_penalty : the regularized form's weight on the correcting functions.
    scale_privileged : standardise the privileged features. X is never rescaled.
    n_groups, clustering : find this many groups by "kmeans", "kmedoids" or "hierarchical".
    cluster_label_weight : how far the label sets rows apart in clustering; 1 is a typical distance.
    multi_class : "ovo" (one against one) or "ovr" (one against the rest).
    class_weight : None, "balanced", or a dict of factors on C.
    probability : offer `predict_proba`, calibrated by five more fits.
    solver : "auto", "descent" or "interior".
    tol : the largest violation of the optimality conditions that counts as converged.
    cache_size : megabytes for kernel values.
    n_jobs : threads; −1 for all cores. Results do not depend on it.
    random_state : seeds the clustering and the calibration folds.

    Attributes
    ----------
    classes_, intercept_, support_vectors_, dual_coef_, coef_ : the decision function.
    support_ : the row numbers of the support vectors. The first of equal rows stands for them all.
    groups_ : each training row's group number; None for the ordinary SVM.
    form_ : the form that was solved: "regularized", "matrix" or "plain".
    solver_ : "interior" if any machine needed the interior point, else "descent".
    duality_gap_ : a bound on how far the objective is from its optimum, as a share of it.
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

        `correcting_groups` takes the place of `groups`, for where a search keeps that name for its
        splitter. `constraint_matrix` is A in Aα ≤ C, with a column for each row of X.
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
        """One value a row for two classes, positive for the second; otherwise one for each class."""
        X = self._rows(X)
        return self.decision_.values(X, self.n_jobs)

    def predict(self, X: Any) -> Array:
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
        values = self.decision_function(X)
        assert self.calibration_ is not None
        return self.calibration_.probabilities(values)

    @property
    def intercept_(self) -> Floats:
        return self.decision_.intercepts

    @property
    def coef_(self) -> Floats:
        return self._only_if(self.decision_.coefficients, linear=True)

    @property
    def dual_coef_(self) -> Floats:
        return self._only_if(self.decision_.coefficients, linear=False)

    @property
    def support_vectors_(self) -> Floats:
        return self._only_if(self.decision_.vectors, linear=False)

    def state(self) -> FittedMachines:
        """The parameters and what prediction needs, as a model file holds them."""
        check_is_fitted(self)
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        parameters = self.get_params(deep=False)
        return FittedMachines(
            parameters, self.classes_, self.n_features_in_, names, self.decision_, self.calibration_
        )

    @classmethod
    def from_state(cls, state: FittedMachines) -> Self:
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
