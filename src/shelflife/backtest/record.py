"""The record of forward predictions. `fit` begins it and `update` extends it; the policy and forecast come from it.

A *position* here counts the user's rows from the start of the history, whatever thinning has left of them.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.backtest.lineup import Lineup
from shelflife.evaluation.objective import Objective
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import HALF_LIFE
from shelflife.study.thinning import thin

_MOST_TESTS, _FEWEST_ROWS = 20, 50
_MOST_CELLS = 4000  # rows times classes, in one stored test
_FEW_SCORES = 50
_BY_ROW = ("positions", "times", "labels", "weights", "amounts", "probabilities")


@dataclass(frozen=True, eq=False)
class Known:
    """The labels that had arrived at some moment."""

    rows: float
    class_counts: Floats  # by candidate and class: of its training rows
    typical_amount: float | None
    is_enough: bool  # to choose anything by


@dataclass(frozen=True, eq=False)
class ForwardTest:
    """Rows in time order, without their features, as predicted by models that were trained on what was `known`."""

    known: Known
    horizon_end: float  # the position at which the forecast's horizon ends
    positions: Floats
    times: Array
    labels: Ints
    weights: Floats
    amounts: Floats | None
    probabilities: Floats  # by row, candidate and class

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    @property
    def origin(self) -> float:
        return float(self.positions[0])

    def rows_before(self, position: float) -> int:
        return int(np.searchsorted(self.positions, position - 1e-6))

    def table(self, objective: Objective, probabilities: Floats) -> Predictions:
        return objective.predictions(self.times, self.labels, probabilities, self.weights, self.amounts)

    def shifted(self, rows: float) -> Self:
        known = replace(self.known, rows=self.known.rows + rows)
        return replace(
            self, known=known, horizon_end=self.horizon_end + rows, positions=self.positions + rows
        )

    def followed_by(self, later: Self) -> Self:
        columns: dict[str, Any] = {
            name: np.concatenate([old, getattr(later, name)]) for name, old in self._columns().items()
        }
        # A late row counts from when it came.
        columns["positions"] = np.maximum.accumulate(columns["positions"])
        return replace(self, horizon_end=later.horizon_end, **columns)

    def thinned(self) -> Self:
        n_classes = self.probabilities.shape[2]
        counts = np.bincount(self.labels, minlength=n_classes)
        kept, factors = thin(self.labels, counts, max(_MOST_CELLS // n_classes, 2 * n_classes, 200), 0)
        return replace(self, weights=self.weights * factors[self.labels])[kept]

    def _columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _BY_ROW if getattr(self, name) is not None}


@dataclass(frozen=True, eq=False)
class ForwardRecord:
    lineup: Lineup
    tests: tuple[ForwardTest, ...]  # they overlap where the horizon is longer than the step between them
    known: Known  # now
    horizon_rows: float
    updates: int = 0  # since the last full fit
    added: float = 0.0  # the rows that those brought

    def before(self, test: ForwardTest) -> Self:
        """The record as it stood when a test began."""
        cut = (earlier[: earlier.rows_before(test.known.rows)] for earlier in self.tests)
        return replace(self, tests=tuple(filter(len, cut)), known=test.known)

    @property
    def blocks(self) -> list[ForwardTest]:
        """The tests, cut short where the next begins, so that each row is in one."""
        cut = (test[: test.rows_before(later.origin) or None] for test, later in pairwise(self.tests))
        return [*cut, *self.tests[-1:]]

    @property
    def overlap(self) -> float:
        """In how many tests a row is, on average."""
        return sum(map(len, self.tests)) / sum(map(len, self.blocks)) if self.tests else 1.0

    @property
    def has_few_scores(self) -> bool:
        """And each model has its own. Votes, as of neighbours or a forest, take the same values in all."""
        if not self.tests:
            return False
        first, last = (self.tests[at].probabilities[:, :, 0] for at in (0, -1))
        is_few = len(np.unique(last.sum(axis=1))) <= min(len(last) / 2, _FEW_SCORES)
        return bool(is_few and np.isin(last[:, 0], first[:, 0]).mean() < 0.5)

    def recency(self) -> Floats:
        """A weight for each test's rows."""
        origins = np.array([test.origin for test in self.tests])
        history = max(self.known.rows, np.ptp(origins) if self.tests else 0, 1)
        return np.asarray(0.5 ** ((origins.max(initial=-np.inf) - origins) / (HALF_LIFE * history)))

    def shifted(self, rows: float) -> Self:
        """For a history that has lost its oldest rows, or gained older ones."""
        return replace(
            self, lineup=self.lineup.shifted(rows), tests=tuple(test.shifted(rows) for test in self.tests)
        )

    def extended(self, new: ForwardTest, known: Known) -> Self:
        """The new rows join the last test, which is cut up once it is long. So none is too short to speak."""
        *earlier, last = self.tests
        joined = last.followed_by(new)
        passed = joined.weights.cumsum()
        count = max(min(int(passed[-1] * _MOST_TESTS / known.rows), len(joined) // _FEWEST_ROWS), 1)
        cuts = np.searchsorted(passed, np.arange(1, count) * passed[-1] / count, side="right").tolist()
        for start, stop in pairwise(dict.fromkeys([0, *cuts, len(joined)])):
            earlier.append(replace(joined[start:stop], known=last.known if start < len(last) else new.known))
        return replace(
            self,
            tests=tuple(earlier[-_MOST_TESTS:]),
            known=known,
            updates=self.updates + 1,
            added=self.added + float(new.weights.sum()),
        )

    def thinned(self) -> Self:
        """Small enough to store."""
        return replace(self, tests=tuple(test.thinned() for test in self.tests))

    def is_sound(self, n_classes: int) -> bool:
        shape = len(self.lineup.candidates), n_classes
        return (
            bool(self.tests)
            and self.known.class_counts.shape == shape
            and all(
                {column.shape for column in test._columns().values()} == {(len(test),), (len(test), *shape)}
                and test.known.class_counts.shape == shape
                and np.isin(test.labels, range(n_classes)).all()
                for test in self.tests
            )
        )
