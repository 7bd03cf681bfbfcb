"""A fitted rule classifier's whole state, which decides and explains without scikit-learn."""

from typing import Any, Self

from shelflife._support.arrays import Floats, PlainData
from shelflife._support.plain import parameters_from_data, parameters_to_data
from shelflife.data.schema import Schema
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Reason
from shelflife.learners.fuzzy.stored import rule_base_from_data, rule_base_to_data


class FittedRules:
    def __init__(self, parameters: dict[str, Any], schema: Schema, base: RuleBase) -> None:
        self.parameters, self.schema, self.base = parameters, schema, base

    def to_data(self) -> PlainData:
        stated = {"parameters": parameters_to_data(self.parameters), "schema": self.schema.to_data()}
        return stated | rule_base_to_data(self.base)

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        schema = Schema.from_data(data["schema"])
        return cls(parameters_from_data(data["parameters"]), schema, rule_base_from_data(data, schema))


def fired_rules(base: RuleBase, values: Floats) -> list[list[Reason]]:
    """For each row, the rules that fired, strongest first."""
    explanations = []
    for firings in base.firings(values).tolist():
        reasons = [
            Reason(index, rule.text, rule.label, firing, firing * rule.weight)
            for index, (rule, firing) in enumerate(zip(base.rules, firings, strict=True))
            if firing > 1e-9
        ]
        explanations.append(sorted(reasons, key=lambda reason: -reason.contribution))
    return explanations
