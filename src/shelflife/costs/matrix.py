"""The cost of each kind of error, and the decision of least expected cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from shelflife.arrays import Array, Floats, Ints, Mask, PlainData
from shelflife.errors import InputError, suggestion
from shelflife.tables.frames import text_of


def class_index(label: object, classes: Array) -> int:
    """The code of a label, however it is typed: 1, 1.0 and "1" are one class, as are True and "true"."""
    spellings = [text_of(known) for known in classes.tolist()]
    wanted = text_of(label)
    if classes.dtype.kind in "biuf":
        wanted = {"true": "1", "false": "0"}.get(wanted.lower(), wanted.removesuffix(".0").removeprefix("+"))
        spellings = [text_of(float(known)) for known in classes.tolist()]
    if wanted not in spellings:
        raise InputError(f"There is no class {label!r:.60}. {suggestion(label, classes.tolist())}")
    return spellings.index(wanted)


@dataclass(frozen=True, eq=False)
class Costs:
    """`matrix[true, decided]`. A row's amount multiplies the cost of missing a `watched` class."""

    matrix: Floats
    watched: Mask

    @classmethod
    def parse(cls, costs: Any, classes: Array, counts: Array) -> Self:
        """From `{class: cost of missing it}`, `{(true, decided): cost}`, a full matrix, or None."""
        n_classes = len(classes)
        matrix, named = 1 - np.eye(n_classes), np.zeros(n_classes, dtype=bool)
        if costs is not None and not isinstance(costs, Mapping):
            if np.shape(costs) != matrix.shape:
                raise InputError(
                    f"costs must be like {{{classes.tolist()[-1]!r}: 10}}, {{(true, predicted): 10}} or a "
                    f"{n_classes} by {n_classes} matrix. Got {costs!r:.80}."
                )
            cells = np.ndenumerate(np.asarray(costs))
            costs = {(classes[true], classes[decided]): cost for (true, decided), cost in cells}
        # Single cells go last, so that they refine a cost given for a whole class.
        for key, cost in sorted((costs or {}).items(), key=lambda item: isinstance(item[0], tuple)):
            if not isinstance(cost, Real) or not math.isfinite(cost) or cost < 0:
                raise InputError(f"The cost for {key!r} is {cost!r}. Give a finite number, zero or more.")
            if isinstance(key, tuple) and len(key) == 2:
                matrix[class_index(key[0], classes), class_index(key[1], classes)] = cost
            else:
                true = class_index(key, classes)
                matrix[true, np.arange(n_classes) != true] = cost
                named[true] = True
        if not (matrix.max(axis=1) > matrix.diagonal()).any():
            raise InputError("No error costs more than a right decision. Give some error a higher cost.")
        if not named.any() or named.all():
            named = np.arange(n_classes) != np.argmax(counts)
        return cls(matrix, named)

    @cached_property
    def positive(self) -> int:
        """Of two classes, the one that gets flagged."""
        return int(np.argmax(self.watched))

    @cached_property
    def _misses(self) -> Floats:
        return self.matrix * self.watched[:, None] * (1 - np.eye(len(self.matrix)))

    def expected(self, probabilities: Floats, amounts: Floats | None = None) -> Floats:
        """For each row, the expected cost of each decision."""
        if amounts is None:
            return probabilities @ self.matrix
        return probabilities @ (self.matrix - self._misses) + probabilities @ self._misses * amounts[:, None]

    def decide(self, probabilities: Floats, amounts: Floats | None = None, margin: float = 0.0) -> Ints:
        """The decisions of least expected cost.

        With a safety `margin`, a harmless class stands only if it beats the best watched class by that share
        of their two expected costs. Under equal costs that is the difference of the two probabilities.
        """
        expected = self.expected(probabilities, amounts)
        if margin:
            expected = expected * np.where(self.watched, 1 - margin, 1 + margin)
        return np.asarray(expected.argmin(axis=1))

    def of_each_decision(self, labels: Ints, amounts: Floats | None = None) -> Floats:
        """For each row, what each decision would have cost."""
        return self.expected(np.eye(len(self.matrix))[labels], amounts)

    def incurred(self, labels: Ints, decisions: Ints, amounts: Floats | None = None) -> Floats:
        costs: Floats = self.matrix[labels, decisions]
        return (
            costs
            if amounts is None
            else np.where(self._misses[labels, decisions] > 0, costs * amounts, costs)
        )

    def stakes(self, n_rows: int, amounts: Floats | None = None) -> Floats:
        """For each row and class, how much more the average error costs than the right decision."""
        others = len(self.matrix) - 1
        wrong = (self.matrix.sum(axis=1) - self.matrix.diagonal()) / others
        scale = np.ones((n_rows, 1)) if amounts is None else np.where(self.watched, amounts[:, None], 1)
        return np.asarray(np.maximum(wrong * scale - self.matrix.diagonal(), 0))

    def to_data(self) -> PlainData:
        return {"matrix": self.matrix.tolist(), "watched": self.watched.tolist()}

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        return cls(np.array(data["matrix"], dtype=float), np.array(data["watched"], dtype=bool))
