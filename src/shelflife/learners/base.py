"""What the backtest needs of a learner, and of the model that it fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from scipy.special import expit, softmax

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.frames import take
from shelflife.data.schema import Features

MAX_CLASSES = 200


@dataclass(frozen=True, eq=False)
class Inputs:
    """Rows to score. `table` is the user's own form of them, for an estimator that reads that."""

    features: Features
    table: Any = None

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Ints) -> Inputs:
        return Inputs(self.features[rows], None if self.table is None else take(self.table, rows))


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to learn from. `labels` index `classes`."""

    inputs: Inputs
    labels: Ints
    classes: Array
    stakes: Floats  # what an error on one of these rows typically costs, by class
    groups: Ints | None = None
    privileged: Features | None = None
    ranks: Ints | None = None  # in the order of the rows, equal for rows of one moment

    def __getitem__(self, rows: Ints) -> Examples:
        return replace(
            self,
            inputs=self.inputs[rows],
            labels=self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            privileged=None if self.privileged is None else self.privileged[rows],
            ranks=None if self.ranks is None else np.searchsorted(self.ranks[rows], self.ranks[rows]),
        )


@dataclass(frozen=True)
class Part:
    """One of the default learner's unlike models."""

    model: Literal["trees", "extra_trees", "linear", "spline"]
    steady_columns: bool = False  # whether it does without the columns that mostly tell the date

    @property
    def effort(self) -> float:
        """Its time for a row, beside the plain model's."""
        return {"trees": 1.0, "extra_trees": 1.3}.get(self.model, 0.1)


@dataclass(frozen=True, eq=False)
class Contributions:
    """How far each column, or rule, moved each row's log-odds of one class against another."""

    values: Floats  # by row, then by column or rule
    usual: Floats  # the probabilities that they start from

    @classmethod
    def of_terms(
        cls, terms: Array, weights: Floats, columns: Ints, width: int, contrast: Contrast, usual: Floats
    ) -> Contributions:
        """For a linear model. `weights` has a row for each class, and `columns` has each term's column."""
        from scipy.sparse import csr_array

        summing = csr_array(
            (np.ones(len(columns)), (np.arange(len(columns)), columns)), (len(columns), width)
        )
        if len(weights) == 2 and not np.ptp(contrast.toward):
            return cls(
                terms
                @ (summing * (weights[contrast.toward[0]] - weights[contrast.against[0]])[:, None]).tocsr(),
                usual,
            )
        return cls((terms * (weights[contrast.toward] - weights[contrast.against])) @ summing, usual)


@dataclass(frozen=True, eq=False)
class Contrast:
    """For each row, the two classes whose log-odds are to be explained."""

    toward: Ints
    against: Ints

    def log_odds(self, probabilities: Floats, least: float = 1e-300) -> Floats:
        """From a row of probabilities for each row, or from one for all."""
        rows = np.arange(len(self.toward)) if len(probabilities) != 1 else 0
        toward, against = (np.maximum(probabilities[rows, at], least) for at in (self.toward, self.against))
        return np.asarray(np.log(toward / against))


class Model(Protocol):
    """A dataclass fitted on some rows. It has a probability column for every class, seen in those rows or not."""

    kind: ClassVar[str]

    def probabilities(self, inputs: Inputs) -> Floats: ...

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions: ...


class Learner:
    """Fits models on chosen rows of one set of examples. Fits may run side by side."""

    name: str
    takes_weights = True
    blendable = True  # False where a mean of several models would defeat the point of the learner
    takes_derived = True  # whether it may be given columns that are not the user's own
    thread_safe = True  # True also promises that fits release the GIL

    notes: tuple[str, ...] = ()  # what to tell the user of how it is used

    def required_categories(self) -> dict[str, set[str]]:
        """By column, the values that it must be able to tell apart, however rare they are."""
        return {}

    def most_rows(self, has_side_information: bool) -> int:
        """Larger tables are thinned to this, unless the user says otherwise."""
        return 200_000

    def needs_as_dates(self, names: list[str]) -> list[str]:
        """Those of the date columns that must not become distances."""
        return []

    def remarks(self, models: Sequence[Model], examples: Examples) -> list[str]:
        """What to tell the user of the final models."""
        return []

    def prepare(self, examples: Examples) -> Any:
        """Work that all fits can share. The result comes back to `fit`."""
        return None

    def fit(self, examples: Examples, shared: Any, rows: Ints, weights: Floats | None, seed: int) -> Model:
        """`rows` rise, and hold at least two classes."""
        raise NotImplementedError

    def fit_part(
        self, part: Part, examples: Examples, shared: Any, rows: Ints, weights: Floats | None, seed: int
    ) -> Model:
        """Like `fit`, for a learner that has parts."""
        raise NotImplementedError

    def left_out(self, part: Part, examples: Examples, shared: Any, rows: Ints) -> Mask:
        """The columns that the part does without, when fitted on these rows."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class ConstantModel:
    """Stands in where the training rows are too few to learn from."""

    kind: ClassVar[str] = "constant"
    shares: Floats

    def probabilities(self, inputs: Inputs) -> Floats:
        return np.tile(self.shares, (len(inputs), 1))

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions:
        return Contributions(np.zeros_like(inputs.features.values), self.shares)


def from_scores(scores: Floats) -> Floats:
    """Probabilities from one column of log-odds, or from a column for each class."""
    return np.asarray(expit(scores * (-1.0, 1.0)) if scores.shape[1] == 1 else softmax(scores, axis=1))


def for_each_class(scores: Floats) -> Floats:
    """Rows of weights, or scores, with one for the first class too where there is only the log-odds of the second."""
    return np.concatenate([np.zeros_like(scores), scores]) if len(scores) == 1 else scores


def in_all_classes(probabilities: Floats, seen: Ints, n_classes: int) -> Floats:
    """Line probability columns up with all classes, when a model saw only some, or has another order."""
    if seen.tolist() == list(range(n_classes)):
        return probabilities
    widened = np.zeros((len(probabilities), n_classes))
    widened[:, seen] = probabilities
    return widened
