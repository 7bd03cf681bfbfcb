"""A model and its costs as plain arithmetic, for any language that can spell a few operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from shelflife.data.column import Column
from shelflife.errors import InputError
from shelflife.learners.fuzzy.inference import SUM
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Condition, Edge, OneOf, Range
from shelflife.learners.fuzzy.sets import side_of


class Language(Protocol):
    conjunction: str

    def choose(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str: ...
    def exp(self, power: str) -> str: ...
    def is_missing(self, number: str) -> str: ...
    def is_among(self, text: str, column: Column, names: Sequence[str]) -> str: ...


@dataclass(frozen=True)
class Step:
    name: str
    formula: str
    note: str = ""


class Formulas:
    """The steps from input values to a decision. Each stage reads only names from the stage before it."""

    def __init__(
        self,
        model: RuleBase,
        language: Language,
        costs: Any,
        amount: str | None,
        scaled: Any,
        missing_amount: float,
    ) -> None:
        """`costs` is by true and predicted class. Its `scaled` rows are multiplied by the column `amount`."""
        self.model, self.language, self.codes = model, language, range(len(model.classes))
        self.conditions = list(dict.fromkeys(c for rule in model.rules for c in rule.conditions))
        tested = {condition.column for condition in self.conditions}
        self.inputs = [sets.column for sets in model.sets if sets.column.name in tested]
        self.costs = None if costs is None else np.asarray(costs, dtype=np.float64)
        self.amount, self.scaled, self.missing_amount = amount, scaled, missing_amount
        size = len(self.codes)
        if self.costs is not None and not (
            self.costs.shape == (size, size) and np.isfinite(self.costs).all()
        ):
            raise InputError(
                f"costs must be a {size} × {size} matrix of finite numbers, by true class in rows."
            )
        if amount is None:
            return
        if costs is None or np.shape(scaled) != (size,) or not np.isfinite(missing_amount):
            raise InputError(f"amount needs costs, {size} booleans in scaled, and a finite missing_amount.")
        column = model.sets_of(amount).column if amount in model.positions else Column(amount, "number")
        if column.kind != "number":
            raise InputError(f"The amount {amount!r} is a {column.kind} column. Name a column of numbers.")
        if amount not in tested:
            self.inputs.append(column)

    def scores(self, values: dict[str, str]) -> list[list[Step]]:
        """The stages that end in score_0, score_1, ..., given how each input column is spelled."""
        names = {condition: f"degree_{at}" for at, condition in enumerate(self.conditions)}
        degrees = [Step(name, self._degree(c, values[c.column]), str(c)) for c, name in names.items()]
        votes = [
            Step(
                f"rule_{at}",
                f"{literal(rule.weight)} * {self._all([names[c] for c in rule.conditions])}",
                rule.text,
            )
            for at, rule in enumerate(self.model.rules)
        ]
        scores = []
        for code, base in enumerate(self.model.base):
            own = [votes[at].name for at in np.flatnonzero(self.model.rule_codes == code)]
            scores.append(
                Step(f"score_{code}", f"{self._any(own)} + {literal(base)}" if own else literal(base))
            )
        return [stage for stage in (degrees, votes, scores) if stage]

    def probabilities(self) -> list[list[Step]]:
        """The stages from the scores to p_0, p_1, ..."""
        scores = [f"score_{code}" for code in self.codes]
        if not self.model.additive:
            return [[Step(f"p_{code}", f"{scores[code]} / ({' + '.join(scores)})") for code in self.codes]]
        top = self._first(scores, ">=", scores)
        gaps = [Step(f"gap_{code}", f"{scores[code]} - {top}") for code in self.codes]
        # PostgreSQL treats underflow as an error.
        odds = [
            Step(
                f"odds_{code}",
                self.language.choose([(f"{gap.name} < -600.0", "0.0")], self.language.exp(gap.name)),
            )
            for code, gap in enumerate(gaps)
        ]
        total = " + ".join(step.name for step in odds)
        return [gaps, odds, [Step(f"p_{code}", f"{odds[code].name} / ({total})") for code in self.codes]]

    def expected_costs(self, values: dict[str, str]) -> list[list[Step]]:
        """The stage from the probabilities to cost_0, cost_1, ..., if there are costs."""
        if self.costs is None:
            return []
        factors = [""] * len(self.codes)
        if self.amount is not None:
            amount = values[self.amount]
            missing = self.language.is_missing(amount), literal(self.missing_amount)
            factors = [f" * {self.language.choose([missing], amount)}" * bool(on) for on in self.scaled]
        steps = []
        for code, costs in enumerate(self.costs.T):
            terms = [f"p_{true} * {literal(costs[true])}{factors[true]}" for true in np.flatnonzero(costs)]
            steps.append(Step(f"cost_{code}", " + ".join(terms) or "0.0"))
        return [steps]

    def decision(self, outcomes: list[str]) -> str:
        name, order = ("score", ">=") if self.costs is None else ("cost", "<=")
        return self._first([f"{name}_{code}" for code in self.codes], order, outcomes)

    def _first(self, values: list[str], order: str, outcomes: list[str]) -> str:
        """The outcome for the first value that no later one beats."""
        cases = [
            (
                self.language.conjunction.join(f"{value} {order} {later}" for later in values[at + 1 :]),
                outcomes[at],
            )
            for at, value in enumerate(values[:-1])
        ]
        return self.language.choose(cases, outcomes[-1]) if cases else outcomes[0]

    def _all(self, degrees: list[str]) -> str:
        if self.model.t_norm == 0:
            return self._first(degrees, "<=", degrees)
        if self.model.t_norm == 1:
            return f"({' * '.join(degrees)})"
        options = [f"({' + '.join(degrees)} - {literal(len(degrees) - 1)})", "0.0"]
        return self._first(options, ">=", options)

    def _any(self, votes: list[str]) -> str:
        if self.model.t_conorm == 0:
            return self._first(votes, ">=", votes)
        if self.model.t_conorm == 1:
            return f"(1.0 - {' * '.join(f'(1.0 - {vote})' for vote in votes)})"
        options = [f"({' + '.join(votes)})", "1.0"]
        return options[0] if self.model.t_conorm == SUM else self._first(options, "<=", options)

    def _degree(self, condition: Condition, value: str) -> str:
        sets, if_missing = self.model.sets_of(condition.column), literal(self.model.if_missing(condition))
        if sets.column.kind == "category":
            categories = np.array(sets.column.categories, dtype=object)
            table = sets.table(condition) if isinstance(condition, OneOf) else np.zeros(len(categories))
            cases = [
                (
                    self.language.is_among(value, sets.column, list(categories[table == degree])),
                    literal(degree),
                )
                for degree in np.unique(table)[::-1]
            ]
            return self.language.choose(cases, if_missing) if cases else if_missing
        sides = ["0.0"]
        if isinstance(condition, Range):
            sides = [self._ramp(value, condition.low, 1)] if condition.low else []
            sides += [self._ramp(value, condition.high, -1)] if condition.high else []
        missing = self.language.is_missing(value), if_missing
        return self.language.choose([missing], self._first(sides, "<=", sides))

    def _ramp(self, value: str, edge: Edge, inward: int) -> str:
        """A trapezoid's side: rising if `inward` is 1, falling if it is −1."""
        foot, slope = map(literal, side_of(edge, -inward))
        outside, inside = ("<=", ">=")[::inward]
        top = literal(edge.at + inward * edge.spread)
        ends = [(f"{value} {outside} {foot}", "0.0"), (f"{value} {inside} {top}", "1.0")]
        between = f"({' - '.join((value, foot)[::inward])}) * {slope}"
        return self.language.choose(ends, between) if edge.spread else self.language.choose(ends[:1], "1.0")


def literal(value: float) -> str:
    text = repr(float(value) + 0.0)
    return f"({text})" if value < 0 else text
