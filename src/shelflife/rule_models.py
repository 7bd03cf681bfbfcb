"""Show, export and edit the rules of a trained model, together with the costs by which it decides."""

from dataclasses import replace
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.adaptive import AdaptiveClassifier
from shelflife.data.frames import text_of
from shelflife.errors import InputError
from shelflife.learners.fuzzy import FuzzyRuleClassifier, to_c, to_sql
from shelflife.learners.fuzzy.rules import quoted
from shelflife.learners.rules import RulesModel
from shelflife.questions.answers import Unanswered


def export_rules(model: Any, form: str = "text", table: str = "rows") -> str:
    """The rules as editable "text", or as "sql" or "c" that decides exactly as `model.predict` does."""
    rules = model if isinstance(model, FuzzyRuleClassifier) else _member(model).classifier
    costs: dict[str, Any] = {} if rules is model else _costs(model)
    if form == "text":
        return rules.to_text() + _decision_note(model, costs)
    if form not in ("sql", "c"):
        raise InputError(f"There is no rule format {form!r}. Choose 'text', 'sql' or 'c'.")
    return to_sql(rules, table=table, **costs) if form == "sql" else to_c(rules, **costs)


def with_rules(model: Any, text: str, source: str = "rules.txt") -> Any:
    """A copy of the model that follows an edited rule text, and keeps its pins and bans when trained again."""
    if isinstance(model, FuzzyRuleClassifier):
        return model.with_rules(text, source)
    member = _member(model)
    rules, recipe = member.classifier.with_rules(text, source), model.model_.recipe
    untrained = model.estimator if isinstance(model.estimator, FuzzyRuleClassifier) else FuzzyRuleClassifier()
    estimator = FuzzyRuleClassifier(**untrained.get_params() | {"rules": rules.rules})
    edited = replace(
        model.model_,
        recipe=replace(recipe, settings=replace(recipe.settings, estimator=estimator)),
        members=(replace(member, classifier=rules),),
        forecast=Unanswered("The rules were edited by hand after the forward tests."),
        track_record=None,
        evidence=None,
    )
    return AdaptiveClassifier.of(edited).set_params(n_jobs=model.n_jobs)


def _member(model: Any) -> RulesModel:
    if not (
        isinstance(model, AdaptiveClassifier) and isinstance(member := model.model_.members[0], RulesModel)
    ):
        raise InputError("This model has no rules. Train one with --model fuzzy.")
    return member


def _costs(model: AdaptiveClassifier) -> dict[str, Any]:
    """The costs as they apply to the rules' own probabilities: every later correction is a factor on a class."""
    recipe, member = model.model_.recipe, _member(model)
    factors: Floats = model.model_.class_weights / member.tilt
    factors[1] *= np.exp(model.policy_.recalibration.offset)
    matrix = (factors[:, None] * model.model_.costs.matrix)[np.ix_(member.seen, member.seen)]
    watched = recipe.costs.watched[member.seen]
    if recipe.typical_amount is None:
        return {"costs": matrix}
    if recipe.roles.amount not in recipe.schema.by_name:
        misses = watched[:, None] & ~np.eye(len(matrix), dtype=bool)
        return {"costs": np.where(misses, matrix * recipe.typical_amount, matrix)}
    return {
        "costs": matrix,
        "amount": recipe.roles.amount,
        "scaled": watched,
        "missing_amount": recipe.typical_amount,
    }


def _decision_note(model: Any, costs: dict[str, Any]) -> str:
    if not costs:
        return ""
    if model.model_.recipe.limit:
        code = model.model_.recipe.costs.positive
        flagged, threshold = quoted(text_of(model.classes_[code])), model.policy_.threshold
        return f"# The limit has the last word: class {flagged} is chosen above a probability of {threshold:.3g}.\n"
    if len(costs["costs"]) > 2 or "amount" in costs or len(model.classes_) > 2:
        return (
            "# Costs have the last word: the scores become probabilities, and the least expected cost wins.\n"
        )
    positive = model.model_.recipe.costs.positive
    regrets = np.maximum(costs["costs"][[0, 1], [1, 0]] - costs["costs"].diagonal(), 1e-300)
    lead = np.log(regrets[1 - positive] / regrets[positive])
    flagged, other = (quoted(text_of(model.classes_[code])) for code in (positive, 1 - positive))
    if not _member(model).classifier.fitted_rules().additive:
        return f"# Costs move the bar: class {flagged} wins above {np.exp(lead):.3g} times class {other}.\n"
    return f"# Costs move the bar: class {flagged} gets a further {-lead:+.2f} against class {other}.\n"
