"""What the forward tests showed, kept with a model so that an update need not run them again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests, Trial
from shelflife.backtest.lineup import Memory
from shelflife.backtest.policy import PolicySearch
from shelflife.evaluation.predictions import Predictions
from shelflife.study.thinning import thin

_MOST_TESTS, _FEWEST_ROWS = 20, 50
_MOST_CELLS = 4000  # rows times classes, in one test
_WORSE, _STANDARD_ERRORS = 2, 4


@dataclass(frozen=True, eq=False)
class PastTest:
    """Rows in time order, without their features."""

    age: float  # how many of the user's rows there are from its first to the end of the history
    times: Array
    labels: Ints
    weights: Floats
    amounts: Floats | None
    probabilities: Floats  # by memory, row and class

    @classmethod
    def of(cls, age: float, predictions: tuple[Predictions, ...]) -> Self:
        first, n_classes = predictions[0], len(predictions[0].costs.matrix)
        counts = np.bincount(first.labels, minlength=n_classes)
        kept, factors = thin(first.labels, counts, max(_MOST_CELLS // n_classes, 2 * n_classes, 200), 0)
        some = first[kept]
        probabilities = np.array([own.probabilities[kept] for own in predictions], dtype=np.float32)
        return cls(
            age, some.times, some.labels, some.weights * factors[some.labels], some.amounts, probabilities
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    memories: tuple[Memory, ...]  # a `start` counts the user's rows from there to the end
    mix: tuple[float, ...]
    tests: tuple[PastTest, ...]
    fitted_rows: int  # at the last full fit
    updates: int = 0  # since then

    @classmethod
    def of(cls, search: PolicySearch) -> Self | None:
        """None if there is too little to carry on from."""
        forward, study = search.forward, search.study
        if study.too_few or len(forward.trials) < 2:
            return None
        rows = int(study.class_counts.sum())

        def age(position: int) -> float:
            return (1 - position / len(study)) * rows

        return cls(
            tuple(
                replace(own, start=own.start and max(round(age(own.start)), 1)) for own in forward.memories
            ),
            tuple(search.final.mix.tolist()),
            tuple(PastTest.of(age(trial.origin), trial.predictions) for trial in forward.blocks),
            rows,
        )

    def check(self, n_members: int, n_classes: int) -> None:
        """Raise ValueError unless it fits a model of so many members and classes."""
        fits = len(self.mix) == len(self.memories) and np.count_nonzero(self.mix) == n_members and self.tests
        for test in self.tests:
            lengths = {
                own.shape for own in (test.times, test.labels, test.weights, test.amounts) if own is not None
            }
            shape = (len(self.memories), len(test.labels), n_classes)
            fits = fits and len(lengths) == 1 and test.probabilities.shape == shape
            fits = fits and np.isin(test.labels, range(n_classes)).all()
        if not fits:
            raise ValueError("its forward tests do not fit its members")


class CarriedTests(ForwardTests):
    """The stored tests, and then the members' predictions for rows that have come since they were trained."""

    pace = 0.25  # a model that is being updated has only the near future to get right

    def __init__(
        self, backtest: Backtest, evidence: Evidence, is_new: Mask, predicted: Callable[[Ints], list[Floats]]
    ) -> None:
        """`predicted` gives the probabilities at some positions, from each member with a weight."""
        super().__init__(backtest)
        self._evidence, self._predicted = evidence, predicted
        added, self._old = np.flatnonzero(is_new), np.flatnonzero(~is_new)
        self._new = self.study.apart_from(added, self._old)
        self._added = float(self.study.weights(added).sum())
        self.since = max(own.start or 0 for own in self.memories)

    @cached_property
    def memories(self) -> tuple[Memory, ...]:
        return tuple(
            replace(own, start=own.start and max(self._position(own.start + self._added), 1))
            for own in self._evidence.memories
        )

    @cached_property
    def trials(self) -> list[Trial]:
        """The new rows join the last test, which is cut up once it is long. So none is too short to speak."""
        *earlier, last = self._past
        if self._newest is None:
            return self._past
        both = zip(last.predictions, self._newest.predictions, strict=True)
        joined = [Predictions.joined(pair) for pair in both]
        passed = np.append(0, joined[0].weights.cumsum()) / joined[0].weights.sum()
        count = min(
            (len(self.study) - last.origin) * _MOST_TESTS // len(self.study), len(joined[0]) // _FEWEST_ROWS
        )
        cuts = np.unique(np.searchsorted(passed, np.linspace(0, passed[-1], max(count, 1) + 1)))
        for start, stop in pairwise(cuts.tolist()):
            origin = last.origin + round(passed[start] * (len(self.study) - last.origin))
            earlier.append(Trial(origin, tuple(own[start:stop] for own in joined), last.pooling))
        return earlier[-_MOST_TESTS:]

    @cached_property
    def origins(self) -> list[int]:
        return [trial.origin for trial in self.trials]

    @property
    def blocks(self) -> list[Trial]:
        return self.trials

    @property
    def show_trouble(self) -> bool:
        """Whether the new rows went far worse than usual. No reweighing mends that if all members share the fault."""
        if self._newest is None or len(self._new) < _FEWEST_ROWS:
            return False
        *past, new = (trial.blended(np.array(self._evidence.mix)) for trial in (*self._past, self._newest))
        usual, score = np.median([own.mean(own.scores) for own in past]), new.mean(new.scores)
        noise = np.std(new.scores * new.weights) / new.weights.mean() / np.sqrt(len(new))
        return bool(score > max(_WORSE * usual, usual + _STANDARD_ERRORS * noise))

    def known_at(self, origin: int) -> int:
        """A history that has been cut short no longer shows what an old test learnt from. All of it stands in."""
        return self._labelled_at(origin) if origin * _MOST_TESTS > len(self.study) else len(self.study)

    def horizon_end(self, origin: int) -> int:
        return origin + len(self.study) + _MOST_CELLS

    @cached_property
    def _past(self) -> list[Trial]:
        return [
            Trial(
                self._position(test.age + self._added),
                tuple(
                    self.study.table(
                        test.times, test.labels, own.astype(np.float64), test.weights, test.amounts
                    )
                    for own in test.probabilities
                ),
                self.lineup.pooling,
            )
            for test in self._evidence.tests
        ]

    @cached_property
    def _newest(self) -> Trial | None:
        """A memory with no weight has no model, so one is fitted on the earlier rows. Else it could never return.

        With a gap all are, since the members know labels that had not arrived when the new rows were decided.
        """
        if not len(self._new):
            return None
        known = self._labelled_at(len(self._old))
        history = self._old[:known] if known else np.arange(1)
        is_ready = [bool(weight) and known == len(self._old) for weight in self._evidence.mix]
        splits = [
            self.split(own, history, self._new)
            for own, ready in zip(self.memories, is_ready, strict=True)
            if not ready
        ]
        fitted = iter(self.backtest.predict(splits, "forward test"))
        active = iter(self._predicted(self._new) if any(is_ready) else ())
        predictions = (
            self.study.predictions(self._new, next(active)) if ready else next(fitted) for ready in is_ready
        )
        return Trial(int(self._new[0]), tuple(predictions), self.lineup.pooling)

    def _labelled_at(self, origin: int) -> int:
        """The gap leaves a third of the rows since a change, or the memories that start there would have none."""
        return min(max(super().known_at(origin), self.since + (origin - self.since) // 3), origin)

    def _position(self, age: float) -> int:
        return round(len(self.study) * (1 - age / int(self.study.class_counts.sum())))
