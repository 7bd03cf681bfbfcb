"""A whole fuzzy model: sets, rules, and how they are evaluated."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.errors import InputError
from shelflife.learners.fuzzy.inference import FIRINGS, PROBABILITIES, SUM, WINNERS, disjoin, evaluate
from shelflife.learners.fuzzy.rules import Condition, Missing, OneOf, Range, Rule
from shelflife.learners.fuzzy.sets import QUANTILES, ColumnSets, slopes_of
from shelflife.learners.read_only import read_only

if TYPE_CHECKING:  # it needs scikit-learn, and deciding does not
    from shelflife.learners.fuzzy.labelled_rows import WeightedRows

_UNMET = 0.3
_CHUNK = 65_536  # rows whose firings are held at once


@dataclass(frozen=True, eq=False)
class RuleBase:
    """A class scores its `base` plus its rules' weighted firings, joined by `t_conorm`.

    Additive inference is the case in which that is a plain sum. `bans` are groups of columns that no
    learned rule may test together.
    """

    sets: tuple[ColumnSets, ...]
    classes: Array
    t_norm: int
    t_conorm: int
    base: Floats
    rules: tuple[Rule, ...] = ()
    bans: tuple[tuple[str, ...], ...] = ()

    @property
    def additive(self) -> bool:
        return self.t_conorm == SUM

    @cached_property
    def labels(self) -> list[Any]:
        return list(self.classes.tolist())

    @cached_property
    def positions(self) -> dict[str, int]:
        return {sets.column.name: position for position, sets in enumerate(self.sets)}

    @cached_property
    def rule_codes(self) -> Ints:
        return np.array([self.labels.index(rule.label) for rule in self.rules], dtype=np.int64)

    @cached_property
    def rule_weights(self) -> Floats:
        return np.array([rule.weight for rule in self.rules], dtype=np.float64)

    def sets_of(self, column: str) -> ColumnSets:
        return self.sets[self.positions[column]]

    def if_missing(self, condition: Condition) -> float:
        return self.sets_of(condition.column).typical_degree(condition) if self.additive else 1.0

    def allows(self, columns: Iterable[int]) -> bool:
        names = {self.sets[column].column.name for column in columns}
        return not any(names.issuperset(ban) for ban in self.bans)

    def with_rules(self, rules: Any, base: Floats) -> Self:
        """These sets under other rules, whose conditions get the sets' words."""
        worded = [
            replace(rule, conditions=tuple(self.sets_of(c.column).worded(c) for c in rule.conditions))
            for rule in rules
        ]
        return replace(self, rules=tuple(worded), base=np.array(base, dtype=np.float64))

    def measured(self, training: WeightedRows) -> Self:
        """With each rule's support and precision on these rows."""
        covered, correct = np.zeros((2, len(self.rules)))
        for start in range(0, len(training.codes), _CHUNK):
            rows = slice(start, start + _CHUNK)
            firings = self.firings(training.features.values[rows]) * training.weights[rows, None]
            covered += firings.sum(axis=0)
            correct += firings.sum(axis=0, where=training.codes[rows, None] == self.rule_codes)
        rules = (
            replace(rule, support=float(size / training.weights.sum()), precision=float(hits / (size or 1)))
            for rule, size, hits in zip(self.rules, covered, correct, strict=True)
        )
        return replace(self, rules=tuple(rules))

    def winners(self, values: Floats) -> Ints:
        return self._evaluate(values, WINNERS, 1)[:, 0].astype(np.intp)

    def probabilities(self, values: Floats) -> Floats:
        return self._evaluate(values, PROBABILITIES, len(self.base))

    def firings(self, values: Floats) -> Floats:
        return self._evaluate(values, FIRINGS, len(self.rules))

    def nearness(self, values: Floats) -> Floats:
        """Like `firings`, but with every edge as wide as its column and no condition wholly unmet."""
        found = np.ones((len(values), len(self.rules)))
        for at, condition in ((at, own) for at, rule in enumerate(self.rules) for own in rule.conditions):
            sets, cells = self.sets_of(condition.column), values[:, self.positions[condition.column]]
            degrees = sets.degrees(condition, cells)
            if isinstance(condition, Range) and len(sets.typical):
                ranks, widened = np.interp(cells, sets.typical, QUANTILES), np.ones(len(cells))
                for edge, side in ((condition.low, 1), (condition.high, -1)):
                    widened *= (
                        0.5 + side * (ranks - np.interp(edge.at, sets.typical, QUANTILES)) / 2 if edge else 1
                    )
                degrees = np.where(np.isnan(cells), degrees, widened)
            found[:, at] *= _UNMET + (1 - _UNMET) * degrees
        return found

    def votes(self, values: Floats) -> Floats:
        """What the rules add to the base scores, a row for each class."""
        votes = np.zeros((len(self.classes), len(values)))
        for rule, firing in enumerate(self.firings(values).T if self.rules else ()):
            code = self.rule_codes[rule]
            votes[code] = disjoin(self.t_conorm, votes[code], firing * self.rule_weights[rule])
        return votes

    def _evaluate(self, values: Floats, wanted: int, width: int) -> Floats:
        if values.shape[1] != len(self.sets):
            raise InputError(f"X has {values.shape[1]} features, but the rules expect {len(self.sets)}.")
        rows = read_only(values)
        out = np.empty((len(rows), width))
        evaluate(rows, *self._arrays, self.t_norm, self.t_conorm, wanted, out)
        return out

    @cached_property
    def _arrays(self) -> tuple[Ints, Floats, Floats, Ints, Floats, Floats]:
        uses = [(index, condition) for index, rule in enumerate(self.rules) for condition in rule.conditions]
        layout, shapes = np.zeros((len(uses), 4), np.int64), np.zeros((len(uses), 5))
        tables: list[float] = []
        for at, (index, condition) in enumerate(sorted(uses, key=lambda use: self.positions[use[1].column])):
            table = self.sets_of(condition.column).table(condition) if isinstance(condition, OneOf) else ()
            layout[at] = index, self.positions[condition.column], len(tables), len(table)
            tables.extend(table)
            if isinstance(condition, Range):
                shapes[at, :4] = slopes_of(condition.low, condition.high)
            elif isinstance(condition, Missing):
                shapes[at, :4] = np.inf, 1.0, np.inf, 1.0  # no number reaches this trapezoid
            shapes[at, 4] = self.if_missing(condition)
        return (
            layout,
            shapes,
            np.array(tables, dtype=np.float64),
            self.rule_codes,
            self.rule_weights,
            self.base,
        )
