"""The classifier whose model is a short list of rules."""

import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from shelflife._support.arrays import Array, Floats
from shelflife.data.frames import text_of
from shelflife.data.schema import Features, Schema
from shelflife.errors import InputError
from shelflife.learners import arguments
from shelflife.learners.arguments import Allowed, one_of, whole
from shelflife.learners.base import MAX_CLASSES
from shelflife.learners.fuzzy.additive import learn_additive
from shelflife.learners.fuzzy.constraints import unknown_category
from shelflife.learners.fuzzy.fitted import FittedRules, fired_rules
from shelflife.learners.fuzzy.inference import SUM, T_CONORMS, T_NORMS
from shelflife.learners.fuzzy.labelled_rows import WeightedRows, remember_columns
from shelflife.learners.fuzzy.max_min import learn_max_min
from shelflife.learners.fuzzy.pins import pinned_categories, unknown_class
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rule_file import MAX_RULES, read_pins, read_rules, write_rules
from shelflife.learners.fuzzy.rules import Reason, Rule
from shelflife.learners.fuzzy.vocabulary import learn_sets

# Each learner, with the number of rows that it searches.
_LEARNERS = {"additive": (learn_additive, 20_000), "max-min": (learn_max_min, 10_000)}
_RULE_TEXT = Allowed("the text read from a rule file", lambda value: isinstance(value, str))
_ALLOWED = {
    "max_rules": whole(1, MAX_RULES, None),
    "max_conditions": whole(1, 16),
    "inference": one_of(*_LEARNERS),
    "t_norm": one_of(*T_NORMS),
    "t_conorm": one_of(*T_CONORMS),
    "max_terms": whole(2, 16),
    "shape": one_of("ramp", "triangle"),
    "class_weight": arguments.CLASS_WEIGHT,
    "rules": replace(_RULE_TEXT, choices=(None,)),
    "random_state": arguments.SEED,
}


@dataclass(eq=False, repr=False)
class FuzzyRuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A few IF-THEN rules over fuzzy sets that are found from the data.

    Parameters
    ----------
    max_rules : int, default=None
        The most rules, pinned ones included. By default 16, or three for every two classes if that is more.
        Rules that the data cannot justify are left out.
    max_conditions : int, default=4
        The most conditions in a learned rule.
    inference : {"additive", "max-min"}, default="additive"
        "additive" sums weighted rules and gives fitted probabilities. With "max-min" the class of the
        strongest rule wins.
    t_norm : {"min", "product", "lukasiewicz"}, default="min"
        AND for max-min inference.
    t_conorm : {"max", "probabilistic", "lukasiewicz"}, default="max"
        OR for max-min inference.
    max_terms : int, default=7
        The most fuzzy sets on a column.
    shape : {"ramp", "triangle"}, default="ramp"
        The shape of the sets.
    class_weight : dict or "balanced", default=None
        What missing each class costs, by label.
    rules : str, default=None
        The text of a rule file. Fitting keeps its pinned rules and obeys its bans.
    random_state : int, RandomState or None, default=0
        Picks the rows that are searched when there are very many.

    Attributes
    ----------
    rules_ : list of Rule
        The rules, each with its conditions, label, weight, support and precision.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Examples
    --------
    >>> from shelflife import FuzzyRuleClassifier
    >>> X = [[amount] for amount in range(100)]
    >>> y = ["fraud" if amount >= 80 else "ok" for amount in range(100)]
    >>> model = FuzzyRuleClassifier(max_rules=1).fit(X, y)
    >>> model.predict([[10], [95]]).tolist()
    ['ok', 'fraud']
    """

    max_rules: int | None = None
    max_conditions: int = 4
    _: KW_ONLY
    inference: str = "additive"
    t_norm: str = "min"
    t_conorm: str = "max"
    max_terms: int = 7
    shape: str = "ramp"
    class_weight: Mapping[Any, float] | str | None = None
    rules: str | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn sets and rules.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers, text and dates. Values may be missing.
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight counts as that many copies of its row. If all are below 1, the largest counts as 1.

        Returns
        -------
        Self
            The fitted classifier.
        """
        arguments.check_parameters(self, _ALLOWED)
        training = WeightedRows.of(Features.of(X, pinned_categories(self.rules or "")), y, sample_weight)
        class_weights = self._class_weights(training)
        learn, search_rows = _LEARNERS[self.inference]
        sample = training.sample(search_rows, check_random_state(self.random_state))
        operators = T_NORMS.index(self.t_norm), T_CONORMS.index(self.t_conorm)
        t_norm, t_conorm = (T_NORMS.index("product"), SUM) if self.inference == "additive" else operators
        sets = learn_sets(sample, self.max_terms, self.shape, self.rules or "")
        pinned = read_pins(
            self.rules or "", RuleBase(sets, training.classes, t_norm, t_conorm, class_weights)
        )
        for words in filter(
            None, [unknown_class(self.rules or "", training.classes), unknown_category(pinned)]
        ):
            warnings.warn(words, stacklevel=2)
        max_rules = self.max_rules or max(16, 3 * len(training.classes) // 2)  # a rule speaks for one class
        model = learn(pinned, training, sample, class_weights, max_rules, self.max_conditions)
        return self._adopt(_in_reading_order(model.measured(training), training), training.features.schema)

    def predict(self, X: Any) -> Array:
        """The class with the highest score, for each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        winners = self.fitted_rules().winners(self._values(X))
        return self.classes_.take(winners)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. `class_weight` tilts it toward the costly ones.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        return self.fitted_rules().probabilities(self._values(X))

    def explain(self, X: Any) -> list[list[Reason]]:
        """Why each row got its scores.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        list of list of Reason
            For each row, the rules that fired, strongest first.
        """
        return fired_rules(self.fitted_rules(), self._values(X))

    def to_text(self) -> str:
        """The rule file, which states the model exactly and can be edited.

        Returns
        -------
        str
            What `with_rules` reads.
        """
        return write_rules(self.fitted_rules())

    def with_rules(self, text: str, source: str = "rules.txt") -> Self:
        """A fitted copy that follows an edited rule file.

        Parameters
        ----------
        text : str
            The whole rule file. Rules that it lacks are gone.
        source : str, default="rules.txt"
            What an error message calls the file.

        Returns
        -------
        Self
            The copy, which keeps the pins and bans when it is fitted again.
        """
        _RULE_TEXT.check("text", text)
        model, lasting_text = read_rules(text, source, self.fitted_rules())
        edited = copy(self)
        edited.rules = lasting_text
        return edited._adopt(model, self.schema_)

    def state(self) -> FittedRules:
        """The parameters and the rules, as a model file holds them.

        Returns
        -------
        FittedRules
            What `from_state` takes.
        """
        rules = self.fitted_rules()
        return FittedRules(self.get_params(), self.schema_, rules)

    @classmethod
    def from_state(cls, state: FittedRules) -> Self:
        """A fitted classifier from what a model file holds.

        Parameters
        ----------
        state : FittedRules
            What `state` returned.

        Returns
        -------
        Self
            A classifier that decides as the stored one did.
        """
        return cls(**state.parameters)._adopt(state.base, state.schema)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, model: RuleBase, schema: Schema) -> Self:
        remember_columns(self, schema)
        self.schema_, self.rule_base_ = schema, model
        self.classes_ = model.classes
        self.rules_: list[Rule] = list(model.rules)
        return self

    def fitted_rules(self) -> RuleBase:
        """The sets and rules, for the exporters.

        Returns
        -------
        RuleBase
            The model, which takes encoded rows.
        """
        if not hasattr(self, "rule_base_"):  # check_is_fitted would take longer than a prediction
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.rule_base_

    def _values(self, X: Any) -> Floats:
        return self.schema_.encode(X, type(self).__name__).values

    def _class_weights(self, training: WeightedRows) -> Floats:
        totals, names = training.class_totals(), [text_of(label) for label in training.classes]
        if np.count_nonzero(totals) < 2:
            raise InputError(
                f"y has only one class, {names[totals.argmax()]!r}. Rules need rows of two or more."
            )
        if len(names) > MAX_CLASSES:
            raise InputError(
                f"y has {len(names):,} classes; the limit is {MAX_CLASSES}. Merge the rare ones."
            )
        return weights_by_name(self.class_weight, training.classes, totals)


def weights_by_name(setting: Any, classes: Array, totals: Floats) -> Floats:
    """Each class's factor under `class_weight`, whose labels match as in the rule file."""
    if isinstance(setting, Mapping):
        setting = {text_of(label): weight for label, weight in setting.items()}
    return arguments.class_weights(setting, list(map(text_of, classes)), totals)


def _in_reading_order(model: RuleBase, training: WeightedRows) -> RuleBase:
    """Pins first, then the rarest class's rules, those that do most at the top."""
    totals = dict(zip(model.labels, training.class_totals().round(6).tolist(), strict=True))

    def place(rule: Rule) -> tuple[Any, ...]:
        return (
            (0,) if rule.pinned else (1, totals[rule.label], rule.label, -rule.weight * (rule.support or 0))
        )

    return replace(model, rules=tuple(sorted(model.rules, key=place)))
