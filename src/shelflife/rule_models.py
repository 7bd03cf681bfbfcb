"""Show, export and edit the rules of a trained model, together with the costs by which it decides."""

from dataclasses import replace
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.adaptive import AdaptiveClassifier
from shelflife.data.frames import text_of
from shelflife.errors import InputError
from shelflife.learners.arithmetic import Arithmetic, Flag, Pricing
from shelflife.learners.fuzzy import FuzzyRuleClassifier, to_c, to_sql
from shelflife.learners.fuzzy.c_header import c_header
from shelflife.learners.fuzzy.formulas import Formulas
from shelflife.learners.fuzzy.rules import quoted
from shelflife.learners.rules_model import RulesModel
from shelflife.learners.sql import Sql, query
from shelflife.model.logistic_formulas import LogisticFormulas
from shelflife.model.trained import TrainedModel
from shelflife.questions.answers import Unanswered


def export_rules(model: Any, form: str = "text", table: str = "rows") -> str:
    """The rules as editable "text", or as "sql" or "c" that decides exactly as `model.predict` does.

    A logistic model has the form "sql" too.
    """
    if form not in ("text", "sql", "c"):
        raise InputError(f"There is no rule format {form!r}. Choose 'text', 'sql' or 'c'.")
    if isinstance(model, FuzzyRuleClassifier):
        return (
            model.to_text()
            if form == "text"
            else to_sql(model, table=table)
            if form == "sql"
            else to_c(model)
        )
    if form == "sql":
        return _as_sql(model, table)
    rules, pricing = FuzzyRuleClassifier.from_state(_member(model).classifier), _pricing(model)
    return (
        rules.to_text() + _decision_note(model, pricing)
        if form == "text"
        else c_header(rules.fitted_rules(), pricing)
    )


def with_rules(model: Any, text: str, source: str = "rules.txt") -> Any:
    """A copy of the model that follows an edited rule text, and keeps its pins and bans when trained again."""
    if isinstance(model, FuzzyRuleClassifier):
        return model.with_rules(text, source)
    member = _member(model)
    rules = FuzzyRuleClassifier.from_state(member.classifier).with_rules(text, source)
    recipe = model.model_.recipe
    untrained = model.estimator if isinstance(model.estimator, FuzzyRuleClassifier) else FuzzyRuleClassifier()
    estimator = FuzzyRuleClassifier(**untrained.get_params() | {"rules": rules.rules})
    edited = replace(
        model.model_,
        recipe=replace(recipe, settings=replace(recipe.settings, estimator=estimator)),
        blend=(replace(model.model_.blend[0], model=replace(member, classifier=rules.state())),),
        forecast=Unanswered("The rules were edited by hand after the forward tests."),
        track_record=None,
        record=None,
    )
    return AdaptiveClassifier.of(edited).set_params(n_jobs=model.n_jobs)


def _member(model: Any) -> RulesModel:
    if not (
        isinstance(model, AdaptiveClassifier) and isinstance(member := model.model_.members[0], RulesModel)
    ):
        raise InputError(
            "This model has no rules: only a 'fuzzy' one has. A 'logistic' one can be exported as SQL."
        )
    return member


def _as_sql(model: Any, table: str) -> str:
    trained: Any = getattr(model, "model_", None)
    formulas: Arithmetic
    if trained and LogisticFormulas.can_spell(list(trained.members)):
        seen: Ints = np.arange(len(trained.recipe.classes))
        factors: Floats = np.ones(len(seen))
        formulas = LogisticFormulas(trained, list(trained.members), Sql(), _priced(trained, factors, seen))
    else:
        member = _member(model)
        seen, factors = member.seen, _factors(model)[member.seen]
        formulas = Formulas(member.classifier.base, Sql(), _pricing(model))
    recipe, watched = trained.recipe, np.flatnonzero(trained.recipe.costs.watched[seen]).tolist()
    labels, taken = recipe.classes[seen].tolist(), [*recipe.columns, recipe.roles.label or ""]
    return query(formulas, labels, watched[0] if len(watched) == 1 else None, factors.tolist(), table, taken)


def _factors(model: AdaptiveClassifier) -> Floats:
    """Every correction to the rules' own probabilities is a factor on a class."""
    factors: Floats = model.model_.class_weights / _member(model).tilt
    factors[1] *= np.exp(model.policy_.recalibration.offset)
    return factors


def _pricing(model: AdaptiveClassifier) -> Pricing:
    return _priced(model.model_, _factors(model), _member(model).seen)


def _priced(model: TrainedModel, factors: Floats, seen: Ints) -> Pricing:
    """The costs as they apply to probabilities that still lack these factors."""
    recipe, matrix = model.recipe, (factors[:, None] * model.recipe.costs.matrix)[np.ix_(seen, seen)]
    watched = recipe.costs.watched[seen]
    if threshold := model.objective.threshold:
        return Pricing(flag=Flag(int(watched.argmax()), threshold, factors[seen]))
    if recipe.typical_amount is None:
        return Pricing(matrix)
    if recipe.roles.amount not in recipe.schema.by_name:
        misses = watched[:, None] & ~np.eye(len(matrix), dtype=bool)
        return Pricing(np.where(misses, matrix * recipe.typical_amount, matrix))
    return Pricing(matrix, recipe.roles.amount, watched, recipe.typical_amount)


def _decision_note(model: Any, pricing: Pricing) -> str:
    if pricing.flag:
        code = model.model_.recipe.costs.positive
        flagged, threshold = quoted(text_of(model.classes_[code])), model.policy_.threshold
        return f"# The limit has the last word: class {flagged} is chosen from a probability of {threshold:.3g}.\n"
    if pricing.amount or len(model.classes_) > 2:
        return (
            "# Costs have the last word: the scores become probabilities, and the least expected cost wins.\n"
        )
    positive = model.model_.recipe.costs.positive
    regrets = np.maximum(pricing.costs[[0, 1], [1, 0]] - pricing.costs.diagonal(), 1e-300)
    lead = np.log(regrets[1 - positive] / regrets[positive])
    flagged, other = (quoted(text_of(model.classes_[code])) for code in (positive, 1 - positive))
    if not _member(model).classifier.base.additive:
        return f"# Costs move the bar: class {flagged} wins above {np.exp(lead):.3g} times class {other}.\n"
    return f"# Costs move the bar: class {flagged} gets a further {-lead:+.2f} against class {other}.\n"
