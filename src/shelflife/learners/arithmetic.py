"""From scores to a decision as plain arithmetic, for any language that can spell a few operations."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.data.column import Column
from shelflife.errors import InputError
from shelflife.evaluation.limits import Threshold


class Language(Protocol):
    conjunction: str
    row_number: str

    def choose(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str: ...
    def text(self, words: str) -> str: ...
    def exp(self, power: str) -> str: ...
    def is_missing(self, number: str) -> str: ...
    def is_among(self, text: str, column: Column, names: Sequence[str]) -> str: ...


@dataclass(frozen=True)
class Step:
    name: str
    formula: str
    note: str = ""


@dataclass(frozen=True)
class Flag:
    """Class `code` is chosen by a threshold on its probability, once each class's has got its factor."""

    code: int
    threshold: Threshold
    factors: Floats


@dataclass(frozen=True)
class Pricing:
    """`costs` is by true and predicted class. Its `scaled` rows are multiplied by the column `amount`."""

    costs: Any = None
    amount: str | None = None
    scaled: Any = None
    missing_amount: float = 1.0
    flag: Flag | None = None  # in place of costs


class Arithmetic:
    """The steps from input values to a decision, in stages. A step reads only names from earlier stages."""

    def __init__(
        self,
        language: Language,
        n_classes: int,
        columns: Sequence[Column],
        used: Sequence[Column],
        pricing: Pricing,
    ) -> None:
        self.language, self.codes, self.pricing, self.inputs = language, range(n_classes), pricing, list(used)
        self.costs = None if pricing.costs is None else _cost_matrix(pricing.costs, n_classes)
        if (amount := pricing.amount) is None:
            return
        if (
            self.costs is None
            or np.shape(pricing.scaled) != (n_classes,)
            or not np.isfinite(pricing.missing_amount)
        ):
            raise InputError(
                f"amount needs costs, {n_classes} booleans in scaled, and a finite missing_amount."
            )
        column = next((own for own in columns if own.name == amount), Column(amount, "number"))
        if column.kind != "number":
            raise InputError(f"The amount {amount!r} is a {column.kind} column. Name a column of numbers.")
        if column not in self.inputs:
            self.inputs.append(column)

    def scores(self, values: dict[str, str]) -> list[list[Step]]:
        """The stages that end in score_0, score_1, ..., given how each input column is spelled."""
        raise NotImplementedError

    def probabilities(self) -> list[list[Step]]:
        """The stages from the scores to p_0, p_1, ..."""
        return self.softmax("score", "p")

    def contributions(self, values: dict[str, str], signs: list[str]) -> list[tuple[str, str]]:
        """Each reason's contribution and its text. `signs` spells 1, -1 or 0 for each class's part in the score."""
        raise NotImplementedError

    def softmax(self, scores: str, result: str) -> list[list[Step]]:
        names = [f"{scores}_{code}" for code in self.codes]
        top = Step(f"top_{scores}", self.first(names, ">=", names))
        # PostgreSQL treats underflow as an error.
        odds = [
            Step(f"odds_{name}", self.language.choose([(f"{gap} < -600.0", "0.0")], self.language.exp(gap)))
            for name, gap in ((name, f"{name} - {top.name}") for name in names)
        ]
        return [[top], odds, self.shares([step.name for step in odds], result)]

    def shares(self, parts: list[str], result: str) -> list[Step]:
        return [
            Step(f"{result}_{code}", f"{part} / ({' + '.join(parts)})") for code, part in enumerate(parts)
        ]

    def expected_costs(self, values: dict[str, str]) -> list[list[Step]]:
        """The stage from the probabilities to cost_0, cost_1, ..., if there are costs."""
        if self.pricing.flag:
            return self._flagging(self.pricing.flag)
        if self.costs is None:
            return []
        factors = [""] * len(self.codes)
        if self.pricing.amount is not None:
            amount = values[self.pricing.amount]
            missing = self.language.is_missing(amount), literal(self.pricing.missing_amount)
            factors = [
                f" * {self.language.choose([missing], amount)}" * bool(on) for on in self.pricing.scaled
            ]
        steps = []
        for code, costs in enumerate(self.costs.T):
            terms = [f"p_{true} * {literal(costs[true])}{factors[true]}" for true in np.flatnonzero(costs)]
            steps.append(Step(f"cost_{code}", " + ".join(terms) or "0.0"))
        return [steps]

    def _flagging(self, flag: Flag) -> list[list[Step]]:
        """The flag wins outright or not at all, and among the others the likeliest does."""
        final = self.shares(
            [f"(p_{code} * {literal(factor)})" for code, factor in enumerate(flag.factors)], "final"
        )
        score, threshold = final[flag.code].name, flag.threshold
        cases = [(f"{score} >= {literal(threshold.value + threshold.tolerance)}", "-2.0")]
        if threshold.parts_a_tie:
            lot = f"{self.language.row_number} * 618034 % 1000003 < {round(1000003 * threshold.tie_share)}"
            cases.append(
                (
                    f"{score} >= {literal(threshold.value - threshold.tolerance)}{self.language.conjunction}{lot}",
                    "-2.0",
                )
            )
        costs = (
            self.language.choose(cases, "1.0") if step.name == score else f"-{step.name}" for step in final
        )
        return [final, [Step(f"cost_{code}", cost) for code, cost in enumerate(costs)]]

    def decision(self, outcomes: list[str]) -> str:
        name, order = ("score", ">=") if self.costs is None and not self.pricing.flag else ("cost", "<=")
        return self.first([f"{name}_{code}" for code in self.codes], order, outcomes)

    def first(self, values: list[str], order: str, outcomes: list[str]) -> str:
        """The outcome for the first value that no later one beats."""
        cases = [
            (
                self.language.conjunction.join(f"{value} {order} {later}" for later in values[at + 1 :]),
                outcomes[at],
            )
            for at, value in enumerate(values[:-1])
        ]
        return self.language.choose(cases, outcomes[-1]) if cases else outcomes[0]


def _cost_matrix(costs: Any, n_classes: int) -> Floats:
    with suppress(TypeError, ValueError):
        matrix = np.asarray(costs, dtype=np.float64)
        if matrix.shape == (n_classes, n_classes) and np.isfinite(matrix).all():
            return matrix
    raise InputError(
        f"costs must be a {n_classes} × {n_classes} matrix of finite numbers, by true class in rows."
    )


def ignores_case(column: Column) -> bool:
    """Whether its categories stay apart without their case and outer spaces, in any language's own lower case."""
    known = column.categories
    return all(map(str.isascii, known)) and len(set(map(folded, known))) == len(known)


def folded(name: str) -> str:
    return name.strip(" ").lower()


def literal(value: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal and round what is computed from it."""
    text = repr(float(value) + 0.0)
    text += "e0" * ("e" not in text)
    return f"({text})" if value < 0 else text
