"""The transformer that cuts numbers where the classes change."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from shelflife._support.arrays import Array, Floats
from shelflife.learners.arguments import NOT_NEGATIVE, as_input_errors, check_parameters, one_of, whole
from shelflife.learners.fuzzy.boxes import category_cuts, simplified
from shelflife.learners.fuzzy.cuts import Ladder, optimal_ladder, rescaled_ladder
from shelflife.learners.fuzzy.labelled_rows import WeightedRows, remember_columns
from shelflife.learners.fuzzy.ordered import OrderedColumn
from shelflife.learners.fuzzy.sets import edges_of, memberships, term_names

MAX_INTERVALS = 64
_SEARCHES = {"optimal": optimal_ladder, "rescale": rescaled_ladder}
_ALLOWED = {
    "n_intervals": whole(1, MAX_INTERVALS, None),
    "max_intervals": whole(1, MAX_INTERVALS),
    "criterion": one_of("mdl", "gain"),
    "min_gain": NOT_NEGATIVE,
    "search": one_of(*_SEARCHES),
    "simplify": one_of(None, "auto", "joint", "pairwise"),
    "max_rise": NOT_NEGATIVE,
    "output": one_of("intervals", "memberships"),
    "shape": one_of("ramp", "triangle", "gaussian"),
}


@dataclass(eq=False, repr=False)
class EntropyDiscretizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Cut each number or date column into the intervals that leave the least class entropy.

    Parameters
    ----------
    n_intervals : int, default=None
        Intervals for each column, or fewer if it has too few boundary points. None lets `criterion` choose.
    max_intervals : int, default=8
        The most that `criterion` may choose.
    criterion : {"mdl", "gain"}, default="mdl"
        "mdl" keeps the cuts that shorten the description of the classes. "gain" adds cuts while each
        lowers the entropy enough.
    min_gain : float, default=0.02
        The share of the entropy that a cut must remove under "gain".
    search : {"optimal", "rescale"}, default="optimal"
        Dynamic programming, or a local search from equal frequencies.
    simplify : {"joint", "pairwise", "auto"}, default=None
        Drop the cuts that other columns make needless, judged with all of them at once or one at a time.
    max_rise : float, default=0.02
        The share by which the joint entropy may rise when a cut is dropped.
    output : {"intervals", "memberships"}, default="intervals"
        Each value's interval number, or a column for each fuzzy set.
    shape : {"ramp", "triangle", "gaussian"}, default="ramp"
        The shape of the sets.

    Attributes
    ----------
    cuts_ : list of ndarray
        For each column, its ascending cuts. A text column has none and keeps its categories.
    edges_ : list of tuple
        For each column, the soft thresholds at which one fuzzy set hands over to the next.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Examples
    --------
    >>> from shelflife import EntropyDiscretizer
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["ok", "ok", "ok", "bad", "bad", "bad"]
    >>> EntropyDiscretizer().fit(X, y).cuts_
    [array([5.])]
    """

    n_intervals: int | None = None
    _: KW_ONLY
    max_intervals: int = 8
    criterion: str = "mdl"
    min_gain: float = 0.02
    search: str = "optimal"
    simplify: str | None = None
    max_rise: float = 0.02
    output: str = "intervals"
    shape: str = "ramp"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find each column's cuts.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers, text and dates. Values may be missing.
        y : array-like of shape (n_samples,), default=None
            The class of each row. It is required.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight counts as that many copies of its row. If all are below 1, the largest counts as 1.

        Returns
        -------
        Self
            The fitted transformer.
        """
        check_parameters(self, _ALLOWED)
        training = WeightedRows.of(X, y, sample_weight)
        schema = training.features.schema
        ladders, ranges = [], []
        for column, values in zip(schema.columns, training.features.values.T, strict=True):
            if column.kind == "category":
                ladders.append([category_cuts(len(column.categories))])
                ranges.append((0.0, len(column.categories) - 1.0))
                continue
            ordered = OrderedColumn.of(values, training.codes, training.weights, len(training.classes))
            ladder = _SEARCHES[self.search](ordered, self.n_intervals or self.max_intervals)
            ladders.append([ordered.cuts_at(places) for places in ladder.places[: self._n_cuts(ladder) + 1]])
            ranges.append((ordered.values[0], ordered.values[-1]) if ladder.distinct else (0.0, 0.0))
        cuts = [rungs[-1] for rungs in ladders]
        if self.simplify:
            cuts = simplified(training, ladders, self.simplify, self.max_rise)
        remember_columns(self, schema)
        self.schema_ = schema
        self.cuts_ = [np.empty(0) if text else at for text, at in zip(schema.categorical, cuts, strict=True)]
        self.edges_ = [edges_of(at, *ends, self.shape) for at, ends in zip(self.cuts_, ranges, strict=True)]
        return self

    def transform(self, X: Any) -> Floats:
        """Put each value in its interval, or in the fuzzy sets.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            Interval numbers, with NaN for a missing value; or memberships, with 1 in every set for it.
        """
        check_is_fitted(self)
        columns = self.schema_.encode(X, type(self).__name__).values.T
        return np.column_stack([self._transform_column(at, values) for at, values in enumerate(columns)])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the columns of X. They must match those that `fit` saw, if it saw any.

        Returns
        -------
        ndarray of str
            The same names; or for memberships, such as "amount is high".
        """
        check_is_fitted(self)
        with as_input_errors():
            names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if self.output == "memberships":
            names = [f"{name} is {term}" for at, name in enumerate(names) for term in self._terms(at)]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _n_cuts(self, ladder: Ladder) -> int:
        if self.n_intervals:
            return self.n_intervals - 1
        return ladder.by_description_length() if self.criterion == "mdl" else ladder.by_gain(self.min_gain)

    def _terms(self, position: int) -> list[str]:
        column = self.schema_.columns[position]
        if column.kind == "category":
            return list(column.categories)
        return term_names(len(self.cuts_[position]) + 1, column.kind)

    def _transform_column(self, position: int, values: Floats) -> Floats:
        missing, is_text = np.isnan(values), self.schema_.categorical[position]
        if self.output == "intervals":
            return (
                values
                if is_text
                else np.where(missing, np.nan, np.searchsorted(self.cuts_[position], values))
            )
        if is_text:
            return np.where(missing[:, None], 1.0, values[:, None] == np.arange(len(self._terms(position))))
        return memberships(values, self.edges_[position], self.shape)
