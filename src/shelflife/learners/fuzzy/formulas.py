"""Rules as plain arithmetic."""

import numpy as np

from shelflife.learners.arithmetic import Arithmetic, Language, Pricing, Step, literal
from shelflife.learners.fuzzy.inference import SUM
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Condition, Edge, OneOf, Range
from shelflife.learners.fuzzy.sets import side_of


class Formulas(Arithmetic):
    def __init__(self, model: RuleBase, language: Language, pricing: Pricing) -> None:
        self.model = model
        self.conditions = list(dict.fromkeys(c for rule in model.rules for c in rule.conditions))
        columns = [sets.column for sets in model.sets]
        tested = {condition.column for condition in self.conditions}
        super().__init__(
            language, len(model.classes), columns, [own for own in columns if own.name in tested], pricing
        )

    def scores(self, values: dict[str, str]) -> list[list[Step]]:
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
        if self.model.additive:
            return super().probabilities()
        return [self.shares([f"score_{code}" for code in self.codes], "p")]

    def contributions(self, values: dict[str, str], signs: list[str]) -> list[tuple[str, str]]:
        rules = enumerate(zip(self.model.rules, self.model.rule_codes, strict=True))
        return [(f"rule_{at} * {signs[code]}", self.language.text(rule.text)) for at, (rule, code) in rules]

    def _all(self, degrees: list[str]) -> str:
        if self.model.t_norm == 0:
            return self.first(degrees, "<=", degrees)
        if self.model.t_norm == 1:
            return f"({' * '.join(degrees)})"
        options = [f"({' + '.join(degrees)} - {literal(len(degrees) - 1)})", "0.0"]
        return self.first(options, ">=", options)

    def _any(self, votes: list[str]) -> str:
        if self.model.t_conorm == 0:
            return self.first(votes, ">=", votes)
        if self.model.t_conorm == 1:
            return f"(1.0 - {' * '.join(f'(1.0 - {vote})' for vote in votes)})"
        options = [f"({' + '.join(votes)})", "1.0"]
        return options[0] if self.model.t_conorm == SUM else self.first(options, "<=", options)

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
        return self.language.choose([missing], self.first(sides, "<=", sides))

    def _ramp(self, value: str, edge: Edge, inward: int) -> str:
        """A trapezoid's side: rising if `inward` is 1, falling if it is −1."""
        foot, slope = map(literal, side_of(edge, -inward))
        outside, inside = ("<=", ">=")[::inward]
        top = literal(edge.at + inward * edge.spread)
        ends = [(f"{value} {outside} {foot}", "0.0"), (f"{value} {inside} {top}", "1.0")]
        between = f"({' - '.join((value, foot)[::inward])}) * {slope}"
        return self.language.choose(ends, between) if edge.spread else self.language.choose(ends[:1], "1.0")
