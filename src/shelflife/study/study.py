"""The rows that every question is asked of, and the account of them that results carry."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.folds import apart_from
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.evaluation.costs import Costs
from shelflife.learners.base import Examples


@dataclass(frozen=True)
class DataSummary:
    """The table as it was used."""

    rows: int  # with a label and a time
    rows_used: int  # fewer if the table was thinned
    rows_without_label: int
    rows_without_time: int
    classes: tuple[Any, ...]
    class_counts: tuple[int, ...]
    costs: tuple[tuple[float, ...], ...]  # by true class, then by decision
    watched: tuple[Any, ...]  # the classes whose misses the amounts scale
    typical_amount: float | None
    start: float | datetime
    end: float | datetime
    span: Span
    columns: tuple[str, ...]  # all that were given
    features: tuple[str, ...]
    left_out: dict[str, str]  # column: why
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Study:
    """The rows that every question is asked of, in time order."""

    examples: Examples
    timeline: Timeline
    costs: Costs
    amounts: Floats | None
    typical_amount: float | None
    amount_column: str | None
    amounts_known: bool  # when the decision is made
    groups: Ints | None  # rows that no split may part
    groups_recur: bool  # the same groups turn up all through history, as they will in service
    class_weights: Floats  # how many of the user's rows one kept row of each class stands for
    class_counts: Ints
    rows_without_label: int
    rows_without_time: int
    columns: list[str]
    left_out: dict[str, str]
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.timeline)

    @property
    def labels(self) -> Ints:
        return self.examples.labels

    @property
    def classes(self) -> Array:
        return self.examples.classes

    @property
    def typical_stakes(self) -> Floats:
        """What an error on each class costs at the typical amount."""
        return self.examples.stakes / self.class_weights

    def summary(self) -> DataSummary:
        return DataSummary(
            rows=int(self.class_counts.sum()),
            rows_used=len(self),
            rows_without_label=self.rows_without_label,
            rows_without_time=self.rows_without_time,
            classes=tuple(self.classes.tolist()),
            class_counts=tuple(self.class_counts.tolist()),
            costs=tuple(map(tuple, self.costs.matrix.tolist())),
            watched=tuple(self.classes[self.costs.watched].tolist()),
            typical_amount=self.typical_amount,
            start=self.timeline.moment(0),
            end=self.timeline.moment(-1),
            span=self.timeline.between(0, len(self)),
            columns=tuple(self.columns),
            features=tuple(self.examples.inputs.features.schema.names),
            left_out=self.left_out,
            notes=tuple(self.notes),
        )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def weights(self, rows: Ints) -> Floats:
        return self.class_weights[self.labels[rows]]

    def amounts_of(self, rows: Ints) -> Floats | None:
        return None if self.amounts is None else self.amounts[rows]

    def amounts_to_decide_by(self, rows: Ints) -> Floats | None:
        return self.amounts_of(rows) if self.amounts_known else np.full(len(rows), self.typical_amount)

    def mean(self, rows: Ints, values: Floats) -> float:
        """The mean for the user's table of a figure known for the kept rows."""
        return float(np.average(values, weights=self.weights(rows)))

    def apart_from(self, train: Ints, test: Ints) -> Ints:
        """The training rows that share no group with the test rows."""
        return apart_from(train, test, None if self.groups_recur else self.groups)

    def size(self, rows: Ints) -> int:
        """How many labelled rows these are worth: a thinned class counts in full while the rarest is whole."""
        return round(float(self.weights(rows).sum() / self.class_weights.min()))
