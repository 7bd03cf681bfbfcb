"""The forward backtest: at each tenth of the history, train on what was known and score what came next."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.backtest.engine import Backtest, Split
from shelflife.backtest.lineup import Memory, lineup_of
from shelflife.data.folds import even_cuts
from shelflife.data.spans import Span
from shelflife.errors import InputError
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import Pooling, Recalibration, pooled

_BLOCKS, _CLOSER_BLOCKS = 10, 4
_FORGOTTEN = 0.004  # rows that weigh less are not worth their time
_DECAY_SAMPLE = 5
_EARLY_TESTS = 5  # they take a third of the time of all nine
_HOPELESS = 1.25  # times the best member's Brier score


@dataclass(frozen=True, eq=False)
class Trial:
    """What was predicted at one origin."""

    origin: int
    predictions: tuple[Predictions, ...]  # by each memory
    pooling: Pooling

    def before(self, position: int) -> "Trial":
        count = max(position - self.origin, 0)
        if count >= len(self.predictions[0]):
            return self
        return replace(self, predictions=tuple(own[:count] for own in self.predictions))

    def blended(self, mix: Floats, recalibration: Recalibration = Recalibration()) -> Predictions:  # noqa: B008
        mean = pooled(zip(mix, (own.probabilities for own in self.predictions), strict=True), self.pooling)
        return replace(self.predictions[0], probabilities=recalibration(mean))


class ForwardTests:
    pace = 1.0  # a factor on the half-lives of the evidence that a policy is chosen by

    def __init__(self, backtest: Backtest, since: int = 0) -> None:
        """With `since`, the tests lie after that position, and more memories start there."""
        horizon, gap = backtest.study.recipe.settings.horizon, backtest.study.recipe.settings.gap
        self.backtest, self.study, self.gap = backtest, backtest.study, gap
        timeline, n_rows = self.study.timeline, len(self.study)
        self._given_horizon, self._cuts = horizon, even_cuts(timeline.edges, _BLOCKS)
        if horizon is None:  # one block of rows, stated as the time that the latest block took
            self.horizon, self.horizon_rows = (
                timeline.between(self._cuts[-2], n_rows),
                n_rows // (len(self._cuts) - 1),
            )
        else:
            self.horizon, self.horizon_rows = horizon, max(n_rows - timeline.back(n_rows, horizon), 1)
            if self.horizon_rows > n_rows / 2:
                raise InputError(
                    f"The horizon of {horizon} is more than half of the history, so it cannot be tested. Shorten it."
                )
        if gap.length and timeline.back(n_rows, gap) < n_rows / 3:
            raise InputError(f"A gap of {gap} leaves too little of the history to train on. Shorten it.")
        self.since, self.lineup = since, lineup_of(backtest.learner)
        if since:  # there is no room to wait for labels, nor always to keep equal times together
            edges = timeline.edges[timeline.edges >= since]
            self._cuts = even_cuts(
                edges if len(edges) > _CLOSER_BLOCKS else np.arange(since, n_rows + 1), _CLOSER_BLOCKS
            )
            self.gap = Span(0, "rows")

    @cached_property
    def origins(self) -> list[int]:
        least = max(len(self.study) / _BLOCKS / 2, 2)
        # Rows are copied far ahead in an export that was appended to itself, so only the next block is asked about.
        histories = ((cut, self.history(cut, stop)) for cut, stop in pairwise(self._cuts[1:]))
        return [cut for cut, history in histories if len(history) >= least and history[-1] > self.since]

    def known_at(self, origin: int) -> int:
        """Labels have arrived for the positions before this one."""
        return self.study.timeline.back(origin, self.gap)

    def history(self, origin: int, stop: int | None = None) -> Ints:
        """What may be trained on at `origin`, for a test that runs to `stop`."""
        tested = np.arange(origin, len(self.study) if stop is None else stop)
        known = np.arange(self.known_at(origin))
        apart = self.study.apart_from(known, tested)
        return (
            apart if len(apart) or stop is None else known[:1]
        )  # from one row, a model learns only a constant

    def horizon_end(self, origin: int) -> int:
        timeline = self.study.timeline
        if self._given_horizon is None:
            return self._block_end(origin)
        return max(timeline.ahead(origin, self._given_horizon), origin + 1)

    def span(self, memory: Memory) -> Span | None:
        """A memory's window or half-life at the end of the history, in the user's time unit."""
        timeline, n_rows = self.study.timeline, len(self.study)
        start = timeline.edge_before(min(round(n_rows * (1 - memory.share)), n_rows - 1))
        return None if memory.kind == "all" else timeline.between(memory.start or start, n_rows)

    def split(self, memory: Memory, history: Ints, test: Ints) -> Split:
        return replace(self._remembered(memory, history, test), part=memory.part)

    def _remembered(self, memory: Memory, history: Ints, test: Ints) -> Split:
        if memory.kind == "all":
            return Split(history, test)
        edges = self.study.timeline.edges
        if memory.start:
            return Split(history[history >= min(memory.start, history[-1])], test)
        if memory.kind == "window":
            oldest = history[-max(round(memory.share * len(history)), 1)]
            return Split(history[history >= self.study.timeline.edge_before(oldest)], test)
        # Rows of equal time are equally old.
        later = len(history) - np.searchsorted(history, edges[np.searchsorted(edges, history, side="right")])
        weights = 0.5 ** (later / (memory.share * len(history)))
        if not self.backtest.learner.takes_weights:
            return Split(history[self._draws[history] < weights], test)
        kept = weights > _FORGOTTEN
        return Split(history[kept], test, weights[kept] / weights.mean())

    @cached_property
    def memories(self) -> tuple[Memory, ...]:
        """The lineup, less the parts that the early tests showed to be hopeless."""
        memories = self.lineup.memories
        if self.since:
            return (
                *memories,
                *(Memory("window", start=self.since, part=own) for own in self.lineup.after_a_change),
            )
        if not self.lineup.is_mixed or len(self.origins) <= _EARLY_TESTS:
            return memories
        early = self._tested(memories, self.origins[:_EARLY_TESTS])
        scores = np.array([[own.mean(own.scores) for own in trial.predictions] for trial in early])
        far_behind = (scores > _HOPELESS * scores.min(axis=1, keepdims=True)).sum(axis=0)
        return tuple(compress(memories, (far_behind < _EARLY_TESTS - 1) | [own.is_plain for own in memories]))

    @cached_property
    def trials(self) -> list[Trial]:
        return self._tested(self.memories, self.origins)

    @property
    def blocks(self) -> list[Trial]:
        """The trials, cut short where the next begins."""
        return [trial.before(self._block_end(trial.origin)) for trial in self.trials]

    def _tested(self, memories: tuple[Memory, ...], origins: list[int]) -> list[Trial]:
        splits = []
        for origin in origins:
            stop = max(self._block_end(origin), self.horizon_end(origin))
            history = self.history(origin, stop)
            splits += [self.split(memory, history, np.arange(origin, stop)) for memory in memories]
        results = iter(self.backtest.predict(splits, "forward test"))
        return [
            Trial(origin, tuple(next(results) for _ in memories), self.lineup.pooling) for origin in origins
        ]

    def recency(self, trials: list[Trial], half_life: float) -> Floats:
        """A weight for each trial's rows that halves with every `half_life` share of the history."""
        origins = np.array([trial.origin for trial in trials])
        return np.asarray(0.5 ** ((origins.max() - origins) / (half_life * len(self.study))))

    def _block_end(self, origin: int) -> int:
        return next((later for later in self.origins if later > origin), len(self.study))

    @cached_property
    def _draws(self) -> Floats:
        return self.backtest.rng(_DECAY_SAMPLE).random(len(self.study))
