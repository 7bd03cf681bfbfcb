"""A rule base as plain data. This is a stored format: old data must keep its meaning."""

import numpy as np

from shelflife._support.arrays import PlainData
from shelflife.data.schema import Schema
from shelflife.learners.fuzzy.inference import T_CONORMS, T_NORMS
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Condition, Edge, Missing, OneOf, Range, Rule
from shelflife.learners.fuzzy.sets import ColumnSets

_JOINS = (*T_CONORMS, "sum")


def rule_base_to_data(model: RuleBase) -> PlainData:
    rules = [
        {
            "conditions": [_condition_to_data(condition) for condition in rule.conditions],
            "class": int(code),
            "weight": rule.weight,
            "pinned": rule.pinned,
            "support": rule.support,
            "precision": rule.precision,
        }
        for rule, code in zip(model.rules, model.rule_codes, strict=True)
    ]
    return {
        "classes": model.labels,
        "t_norm": T_NORMS[model.t_norm],
        "t_conorm": _JOINS[model.t_conorm],
        "edges": [[list(edge) for edge in sets.edges] for sets in model.sets],
        "typical": np.concatenate([sets.typical for sets in model.sets]),
        "typical_sizes": [len(sets.typical) for sets in model.sets],
        "base": model.base.tolist(),
        "rules": rules,
        "bans": [list(ban) for ban in model.bans],
    }


def rule_base_from_data(data: PlainData, schema: Schema) -> RuleBase:
    typical = np.split(np.array(data["typical"], dtype=np.float64), np.cumsum(data["typical_sizes"])[:-1])
    sets = tuple(
        ColumnSets(column, tuple(Edge(*edge) for edge in edges), values)
        for column, edges, values in zip(schema.columns, data["edges"], typical, strict=True)
    )
    labels = data["classes"]
    rules = [
        Rule(
            tuple(map(_condition_from_data, rule["conditions"])),
            labels[rule["class"]],
            *(rule[key] for key in ("weight", "pinned", "support", "precision")),
        )
        for rule in data["rules"]
    ]
    base = np.array(data["base"], dtype=np.float64).reshape(len(labels))
    t_norm, t_conorm = T_NORMS.index(data["t_norm"]), _JOINS.index(data["t_conorm"])
    bans = tuple(map(tuple, data["bans"]))
    return RuleBase(sets, np.array(labels), t_norm, t_conorm, base, (), bans).with_rules(rules, base)


def _condition_to_data(condition: Condition) -> PlainData:
    if isinstance(condition, Range):
        low, high = (list(edge) if edge else None for edge in (condition.low, condition.high))
        return {"kind": "range", "column": condition.column, "low": low, "high": high}
    if isinstance(condition, OneOf):
        kind = "none_of" if condition.negated else "one_of"
        return {"kind": kind, "column": condition.column, "categories": list(condition.categories)}
    return {"kind": "missing", "column": condition.column}


def _condition_from_data(data: PlainData) -> Condition:
    if data["kind"] == "range":
        low, high = (Edge(*data[side]) if data[side] else None for side in ("low", "high"))
        return Range(data["column"], low, high)
    if data["kind"] == "missing":
        return Missing(data["column"])
    return OneOf(data["column"], tuple(data["categories"]), {"one_of": False, "none_of": True}[data["kind"]])
