"""The cost of each kind of error, and the decision of least expected cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.frames import text_of
from shelflife.errors import InputError, suggestion

LARGEST = 1e15  # of a cost or an amount; beside larger ones, a cost of 1 is lost in rounding
_USUAL_SHARE = 0.8


def class_index(label: object, classes: Array) -> int:
    """The code of a label, however it is typed: 1, 1.0 and "1" are one class, as are True and "true"."""
    spellings = [text_of(known) for known in classes.tolist()]
    wanted = text_of(label)
    if classes.dtype.kind in "biuf":
        wanted = {"true": "1", "false": "0"}.get(wanted.lower(), wanted.removesuffix(".0").removeprefix("+"))
        spellings = [text_of(float(known)) for known in classes.tolist()]
    if wanted not in spellings and wanted.lower() in (
        "true",
        "false",
    ):  # JSON's true is a file's True or TRUE
        wanted, spellings = wanted.lower(), [known.lower() for known in spellings]
    if wanted not in spellings:
        raise InputError(f"There is no class {label!r:.60}. {suggestion(label, classes.tolist())}")
    return spellings.index(wanted)


@dataclass(frozen=True, eq=False)
class Costs:
    """`matrix[true, decided]`. A row's amount multiplies the cost of missing a `watched` class."""

    matrix: Floats
    watched: Mask

    @classmethod
    def parse(
        cls, costs: Any, classes: Array, counts: Array, *, with_amounts: bool = False, unlabelled: int = 0
    ) -> Self:
        """From `{class: cost of missing it}`, `{(true, decided): cost}`, a full matrix, or None."""
        n_classes = len(classes)
        matrix, named = 1 - np.eye(n_classes), np.zeros(n_classes, dtype=bool)
        if costs is not None and not isinstance(costs, Mapping):
            if np.asarray(costs, dtype=object).shape != matrix.shape:
                raise InputError(
                    f"costs must be like {{{classes.tolist()[-1]!r}: 10}}, {{(true, predicted): 10}} or a "
                    f"{n_classes} by {n_classes} matrix. Got {costs!r:.80}."
                )
            # A pandas frame says which class each row and column is for.
            truths, decisions = (costs.index, costs.columns) if hasattr(costs, "iloc") else (classes, classes)
            costs = {
                (truths[row], decisions[column]): cost
                for (row, column), cost in np.ndenumerate(np.asarray(costs))
            }
        # Single cells go last, so that they refine a cost given for a whole class.
        for key, cost in sorted((costs or {}).items(), key=lambda item: isinstance(item[0], tuple)):
            if not isinstance(cost, Real) or not 0 <= float(cost) <= LARGEST:
                raise InputError(
                    f"The cost for {key!r} is {cost!r}. "
                    f"Give a finite number that is zero or more, and at most {LARGEST:g}."
                )
            if isinstance(key, tuple) and len(key) == 2:
                matrix[class_index(key[0], classes), class_index(key[1], classes)] = cost
            else:
                true = class_index(key, classes)
                matrix[true, np.arange(n_classes) != true] = cost
                named[true] = True
        if not (matrix.max(axis=1) > matrix.diagonal()).any():
            raise InputError("No error costs more than a right decision. Give some error a higher cost.")
        has_cells = any(isinstance(key, tuple) for key in costs or ())
        return cls(matrix, _watched(matrix, named, has_cells, classes, counts, with_amounts, unlabelled))

    @classmethod
    def balanced(cls, code: int, counts: Array) -> Self:
        """One class and all the rest matter equally."""
        matrix, is_watched = 1 - np.eye(len(counts)), np.arange(len(counts)) == code
        matrix[code] *= max(counts[~is_watched].sum(), 1) / max(counts[code], 1)
        return cls(matrix, is_watched)

    @cached_property
    def positive(self) -> int:
        """Of two classes, the one that gets flagged."""
        return int(np.argmax(self.watched))

    @property
    def reported(self) -> list[int]:
        """The classes that get figures of their own."""
        return [self.positive] if len(self.matrix) == 2 else list(range(len(self.matrix)))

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

    def flagging(self, flags: Mask, probabilities: Floats) -> Ints:
        """The watched class where there is a flag, and elsewhere the likeliest other."""
        others = np.where(np.arange(len(self.matrix)) == self.positive, -np.inf, probabilities).argmax(axis=1)
        return np.where(flags, self.positive, others)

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

    def as_stated(self, costs: Any, classes: Array) -> Any:
        """The user's own statement of these costs, in one spelling whichever way it came."""
        if not isinstance(costs, Mapping):
            return None if costs is None else self.matrix.tolist()

        def own(key: Any) -> Any:
            return (
                tuple(map(own, key)) if isinstance(key, tuple) else classes[class_index(key, classes)].item()
            )

        return dict(sorted(((own(key), float(cost)) for key, cost in costs.items()), key=str)) or None


def _watched(
    matrix: Floats,
    named: Mask,
    has_cells: bool,
    classes: Array,
    counts: Array,
    with_amounts: bool,
    unlabelled: int,
) -> Mask:
    """The classes that the user is looking out for: those named, else the dearer to miss, else the rarer."""
    misses = matrix.max(axis=1)
    is_rarer: Mask = np.arange(len(counts)) != counts.argmax()
    is_named = named.any() and not named.all()
    watched: Mask = named if is_named else misses > misses.min()
    if not watched.any():
        return is_rarer
    if not watched[counts.argmax()] or (is_named and has_cells):
        return watched
    # A cost for the usual class is that of a false alarm. But where few rows have a label, they may be the bad ones.
    may_be_bad_news = unlabelled > counts.sum() and misses[counts.argmax()] > misses.min()
    if counts.max() >= _USUAL_SHARE * counts.sum() and not may_be_bad_news:
        return watched & is_rarer if (watched & is_rarer).any() else is_rarer
    if with_amounts and not is_named:
        dear, other = classes[watched].tolist()[0], classes[~watched].tolist()[0]
        raise InputError(
            "It is unclear whose misses the amounts scale. Name only that class, and give other costs by cell, "
            f"as in {{{dear!r}: 10, ({other!r}, {dear!r}): 2}}."
        )
    return watched
