"""Write the rule file, and read it back with a person's changes."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace

from shelflife.data.frames import text_of
from shelflife.errors import InputError, suggestion
from shelflife.learners.fuzzy.inference import T_CONORMS, T_NORMS
from shelflife.learners.fuzzy.pins import category_names
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Condition, Edge, Missing, OneOf, Range, Rule, number, quoted
from shelflife.learners.fuzzy.sets import ColumnSets
from shelflife.learners.fuzzy.tokens import Tokens, lines_of

MAX_RULES = 1000
_MAX_WEIGHT = 1e6
_DIRECTIONS = ("above", "after", "below", "before", "between", "more", "less")
_HELP = """\
# "above about 740 ± 60" fades in from 680 to 800; "above 740" is sharp. Edit, add or delete lines.
# Retraining learns the rules afresh, except as two words at the start of a line say:
#   PIN keeps the rule as it is written. BAN keeps any rule from testing those columns together."""


def write_rules(model: RuleBase) -> str:
    if model.additive:
        lines = [
            "# A class scores its BASE, plus each rule's WEIGHT as far as the rule holds. The highest wins."
        ]
    else:
        joins = f"t-norm {T_NORMS[model.t_norm]}, t-conorm {T_CONORMS[model.t_conorm]}"
        lines = [f"# A class scores its BASE, plus its rules joined by OR ({joins}). The highest wins."]
    lines += [_HELP, ""]
    for rule in model.rules:
        figures = (
            "" if rule.support is None else f"  # support {rule.support:.1%}, precision {rule.precision:.1%}"
        )
        lines.append(f"{'PIN ' * rule.pinned}{rule} WEIGHT {number(rule.weight)}{figures}")
    lines += [f"BAN {' AND '.join(map(quoted, ban))}" for ban in model.bans]
    lines += [f"BASE {quoted(text_of(c))} {number(b)}" for c, b in zip(model.labels, model.base, strict=True)]
    return "\n".join(lines) + "\n"


def read_rules(text: str, source: str, model: RuleBase) -> tuple[RuleBase, str]:
    """The model that the text describes, and a text that means the same under any other fuzzy sets."""
    reader = _Reader(model, retraining=False)
    edited = reader.read(text, source)
    banned = [
        rule
        for rule in edited.rules
        if not (rule.pinned or edited.allows(edited.positions[own.column] for own in rule.conditions))
    ]
    if banned:
        warnings.warn(
            f"A BAN removed {len(banned)} of the {len(edited.rules)} rules, such as: {banned[0]}. The others keep "
            "their weights. Train with this file to learn new ones, and to see which columns then stand in.",
            stacklevel=2,
        )
        edited = replace(edited, rules=tuple(rule for rule in edited.rules if rule not in banned))
    return edited, write_rules(edited) if reader.leans_on_sets else text


def read_pins(text: str, model: RuleBase) -> RuleBase:
    """A model about to be trained, with the text's pinned rules and bans."""
    return _Reader(model, retraining=True).read(text, "rules")


class _Reader:
    def __init__(self, model: RuleBase, *, retraining: bool) -> None:
        self.model, self.retraining = model, retraining
        self.codes = {text_of(label): code for code, label in enumerate(model.labels)}
        self.measured = {(frozenset(rule.conditions), rule.label): rule for rule in model.rules}
        self.rules: list[Rule] = []
        self.bans: list[tuple[str, ...]] = []
        self.base = model.base.copy()
        self.leans_on_sets = False  # some threshold was left for this model's sets to supply

    def read(self, text: str, source: str) -> RuleBase:
        for line_number, line in enumerate(lines_of(text), 1):
            try:
                self._line(Tokens(line))
            except InputError as error:
                raise InputError(f"{source}, line {line_number}: {error}") from None
        return replace(self.model.with_rules(self.rules, self.base), bans=tuple(dict.fromkeys(self.bans)))

    def _line(self, tokens: Tokens) -> None:
        if not tokens.left:
            return
        start = tokens.expect("if", "pin", "ban", "base")
        if self.retraining and start in ("if", "base"):
            return
        if start == "base":
            self._base(tokens)
        elif start == "ban":
            self._ban(tokens)
        else:
            if start == "pin":
                tokens.expect("if")
            self._rule(tokens, pinned=start == "pin")
        if tokens.left:
            raise tokens.unexpected("the end of the line")

    def _base(self, tokens: Tokens) -> None:
        last = tokens.left[:1]
        del tokens.left[:1]
        code = self.codes[_known("class", tokens.name("a class and its score"), self.codes)]
        tokens.left[:0] = last
        self.base[code] = tokens.number()
        least = -_MAX_WEIGHT if self.model.additive else 1e-12
        if not least <= self.base[code] <= _MAX_WEIGHT:
            raise InputError(f"A BASE must be from {least:g} to {_MAX_WEIGHT:g}.")

    def _ban(self, tokens: Tokens) -> None:
        if tokens.accept("if"):
            columns = [condition.column for condition in self._conditions(tokens)]
            tokens.left.clear()
        else:
            columns = [self._column(tokens).column.name]
            while tokens.accept("and"):
                columns.append(self._column(tokens).column.name)
        self.bans.append(tuple(dict.fromkeys(columns)))

    def _rule(self, tokens: Tokens, *, pinned: bool) -> None:
        conditions = self._conditions(tokens)
        name = tokens.name("a class", "weight")
        weight = tokens.number() if tokens.accept("weight") else 1.0
        most = _MAX_WEIGHT if self.model.additive else 1.0
        if not 0 < weight <= most:
            raise InputError(f"A WEIGHT must be above 0 and at most {most:g}, got {weight:g}.")
        if len(self.rules) == MAX_RULES:
            raise InputError(f"There can be at most {MAX_RULES:,} rules.")
        if self.retraining and name not in self.codes:  # an early or short stretch of rows may lack a class
            return
        rule = Rule(
            conditions, self.model.labels[self.codes[_known("class", name, self.codes)]], weight, pinned
        )
        known = self.measured.get((frozenset(conditions), rule.label), rule)
        self.rules.append(replace(rule, support=known.support, precision=known.precision))

    def _conditions(self, tokens: Tokens) -> tuple[Condition, ...]:
        conditions = [self._condition(tokens)]
        while tokens.expect("and", "then") == "and":
            conditions.append(self._condition(tokens))
        return tuple(conditions)

    def _column(self, tokens: Tokens) -> ColumnSets:
        name = tokens.name("a column", "is", "and", "then", "<", ">", "=", "<=", ">=", "==")
        return self.model.sets_of(_known("column", name, self.model.positions))

    def _condition(self, tokens: Tokens) -> Condition:
        sets = self._column(tokens)
        tokens.expect("is")
        if tokens.accept("missing"):
            return Missing(sets.column.name)
        if sets.column.kind == "category":
            return self._one_of(tokens, sets)
        if tokens.peek() in _DIRECTIONS:
            condition = self._range(tokens, sets)
            if (measure := sets.column.measure or "").startswith("days") and tokens.accept("days", "day"):
                tokens.expect(measure.removeprefix("days "))
            return condition
        words = tokens.name("words such as high, or a threshold such as above 5", "and", "then").casefold()
        if not tokens.accept("("):
            self.leans_on_sets = True
            if words not in sets.runs:
                hint = suggestion(words, sets.runs) if sets.runs else ""
                raise InputError(
                    f"{sets.column.name!r} has no set {words!r:.60}. {hint or 'Write, say, above 5.'}"
                )
            return sets.runs[words]
        condition = self._range(tokens, sets)
        tokens.expect(")")
        if not self.retraining and condition in sets.runs.values() and sets.runs.get(words) != condition:
            raise InputError(
                f"The words {words!r:.60} disagree with the numbers: {sets.worded(condition)}. "
                "Keep only the words or only the numbers."
            )
        return condition

    def _one_of(self, tokens: Tokens, sets: ColumnSets) -> OneOf:
        negated = bool(tokens.accept("not"))
        names = [sets.column.category(name) or name for name in category_names(tokens)]
        if not self.retraining:  # a pin may name a category that the latest training rows lack
            held = (c for rule in self.model.rules for c in rule.conditions if c.column == sets.column.name)
            known = [
                *sets.column.categories,
                *(n for c in held if isinstance(c, OneOf) for n in c.categories),
            ]
            for name in names:
                if sets.column.is_capped and name not in known:
                    raise InputError(
                        f"The model keeps only the commonest values of {sets.column.name!r}, "
                        f"and {name!r:.60} is not one. PIN the rule and train again."
                    )
                _known(f"category of {sets.column.name!r} called", name, known)
        return OneOf(sets.column.name, tuple(dict.fromkeys(names)), negated)

    def _range(self, tokens: Tokens, sets: ColumnSets) -> Range:
        direction = tokens.expect(*_DIRECTIONS)
        if direction in ("more", "less"):
            tokens.expect("than")
        edge = self._edge(tokens, sets)
        if direction != "between":
            return Range(
                sets.column.name, *((edge, None) if direction in ("above", "after", "more") else (None, edge))
            )
        tokens.expect("and")
        high = self._edge(tokens, sets)
        if high.at <= edge.at:
            raise InputError("After 'between', give the lower threshold first.")
        return Range(sets.column.name, edge, high)

    def _edge(self, tokens: Tokens, sets: ColumnSets) -> Edge:
        about = tokens.accept("about")
        at = tokens.date(sets.column.zone) if sets.column.kind == "date" else tokens.number()
        if tokens.accept("±"):
            spread = tokens.number()
            if sets.column.kind == "date":
                tokens.accept("days", "day")
            if spread < 0 or not math.isfinite(abs(at) + spread):
                raise InputError(
                    f"The spread after ± must be zero or more, and of a sane size; got {spread:g}."
                )
            return Edge(at, spread)
        if about and sets.edges:
            self.leans_on_sets = True
            return Edge(at, min(sets.edges, key=lambda edge: abs(edge.at - at)).spread)
        return Edge(at, 0.0)


def _known(what: str, name: str, choices: Iterable[str]) -> str:
    if name not in choices:
        raise InputError(f"There is no {what} {name!r:.60}. {suggestion(name[:200], choices)}")
    return name
