"""What the backtest needs of a learner, and of the model that it fits."""

from dataclasses import dataclass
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

    def __getitem__(self, rows: Ints) -> "Inputs":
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


@dataclass(frozen=True)
class Part:
    """One of the default learner's unlike models."""

    model: Literal["trees", "randomised trees", "straight lines", "bent lines"]
    steady_columns: bool = False  # whether it does without the columns that mostly tell the date


class Model(Protocol):
    """A dataclass fitted on some rows. It has a probability column for every class, seen in those rows or not."""

    kind: ClassVar[str]

    def probabilities(self, inputs: Inputs) -> Floats: ...


class Learner:
    """Fits models on chosen rows of one set of examples. Fits may run side by side."""

    name: str
    takes_weights = True
    blendable = True  # False where a mean of several models would defeat the point of the learner
    takes_derived = True  # whether it may be given columns that are not the user's own
    thread_safe = True  # True also promises that fits release the GIL

    def most_rows(self, has_side_information: bool) -> int:
        """Larger tables are thinned to this, unless the user says otherwise."""
        return 200_000

    def needs_as_dates(self, names: list[str]) -> list[str]:
        """Those of the date columns that must not become distances."""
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


def from_scores(scores: Floats) -> Floats:
    """Probabilities from one column of log-odds, or from a column for each class."""
    return np.asarray(expit(scores * (-1.0, 1.0)) if scores.shape[1] == 1 else softmax(scores, axis=1))


def in_all_classes(probabilities: Floats, seen: Ints, n_classes: int) -> Floats:
    """Line probability columns up with all classes, when a model saw only some, or has another order."""
    if seen.tolist() == list(range(n_classes)):
        return probabilities
    widened = np.zeros((len(probabilities), n_classes))
    widened[:, seen] = probabilities
    return widened
