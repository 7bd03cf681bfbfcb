"""The forward tests: at each tenth of the history, train on what was known and score what came next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.backtest.engine import Backtest, Split
from shelflife.backtest.lineup import Candidate, Lineup
from shelflife.backtest.record import ForwardRecord, ForwardTest, Known
from shelflife.data.folds import even_cuts, known_before
from shelflife.data.spans import Span
from shelflife.history.evidence import too_few
from shelflife.history.findings import Finding

_BLOCKS, _CLOSER_BLOCKS = 10, 4
_FEWEST_TESTED = 200
_FORGOTTEN = 0.004  # rows that weigh less are not worth their time
_DECAY_SAMPLE = 5  # tells this module's random numbers from those of other questions


class ForwardTests:
    """Positions are the study's. If the lineup has a change, the tests lie after it."""

    def __init__(self, backtest: Backtest, lineup: Lineup | None = None) -> None:
        self.backtest = backtest
        self.study = backtest.study
        self.lineup = lineup or Lineup.of(backtest.learner)
        study, self._settings = backtest.study, backtest.study.recipe.settings
        self._cuts = even_cuts(study.timeline.edges, _BLOCKS, study.weights)
        if horizon := self._settings.horizon:
            last = study.passed[-1] - study.passed[study.timeline.back(len(study), horizon)]
            self.horizon = horizon
            # A horizon shorter than the step between times holds none of the last rows, so it goes by their rate.
            self.horizon_rows = float(
                last if horizon.unit != "rows" and last else study.data.in_rows(horizon).length
            )
        else:  # one block of rows, stated as the time that the latest block took
            self.horizon_rows = float(study.data.volume // (len(self._cuts) - 1))
            self.horizon = study.timeline.between(self._cuts[-2], len(study))
            if self.horizon.unit == "rows":
                self.horizon = Span(self.horizon_rows, "rows")

    @cached_property
    def origins(self) -> list[int]:
        study, since = self.study, self.lineup.since
        least = max(study.data.volume / _BLOCKS / 2, 2)
        if since is None:
            # Rows are copied far ahead in an export that was appended to itself, so only the next block counts.
            blocks = pairwise(self._cuts[1:])
            origins = [
                start for start, stop in blocks if study.weights[self.history(start, stop)].sum() >= least
            ]
            if len(origins) >= _CLOSER_BLOCKS - 1 or not self._settings.gap.length:
                return origins
        # Little is left to test on, so that is cut more finely. The first block gives the first test its rows.
        first = study.position_after(least if since is None else since)
        if self._settings.gap.length:
            first = study.timeline.ahead(min(first, len(study) - 1), self._settings.gap)
        edges = study.timeline.edges[study.timeline.edges >= first]
        if len(edges) <= _CLOSER_BLOCKS and since is not None:  # no room to keep equal times together
            edges = np.arange(first, len(study) + 1)
        cuts = even_cuts(edges, _CLOSER_BLOCKS, study.weights)
        origins = [start for start, stop in pairwise(cuts[1:]) if len(self.history(start, stop)) > 1]
        # A handful of rows would set a worse threshold than shuffled folds do.
        is_handful = since is None and origins and len(study) - origins[0] < min(least, _FEWEST_TESTED)
        return [] if is_handful else origins

    def history(self, origin: int, stop: int | None = None) -> Ints:
        """What may be trained on at `origin`, for a test that runs to `stop`."""
        study = self.study
        return known_before(
            study.timeline, origin, stop or len(study), self._settings.gap, study.whole_groups
        )

    def record(self) -> ForwardRecord:
        study, plans, horizon_ends = self.study, [], []
        for origin, block_end in pairwise([*self.origins, len(study)]):
            end = block_end
            if self._settings.horizon:
                end = max(study.timeline.ahead(origin, self._settings.horizon), origin + 1)
            history = self.history(origin, max(end, block_end))
            # From one row, a model learns only a constant.
            plans.append((history if len(history) else np.arange(1), np.arange(origin, max(end, block_end))))
            horizon_ends.append(float(study.passed[end]))
        tests = zip(self.tested(plans), horizon_ends, strict=True)
        return self.record_of([replace(test, horizon_end=end) for test, end in tests])

    def record_of(self, tests: Sequence[ForwardTest]) -> ForwardRecord:
        return ForwardRecord(self.lineup, tuple(tests), self.known_now, self.horizon_rows)

    def tested(
        self, plans: Sequence[tuple[Ints, Ints]], ready: Mapping[Candidate, Floats] = {}
    ) -> list[ForwardTest]:
        """For each history and its test rows. Probabilities that are `ready` need no fit."""
        study, candidates = self.study, self.lineup.candidates
        splits = [
            self.split(candidate, *plan)
            for plan in plans
            for candidate in candidates
            if candidate not in ready
        ]
        fitted = (table.probabilities for table in self.backtest.predict(splits, "forward test"))
        return [
            ForwardTest(
                known=self._known(history),
                horizon_end=float(study.passed[-1]),
                positions=study.passed[rows],
                times=study.timeline.times[rows],
                labels=study.labels[rows],
                weights=study.weights[rows],
                amounts=None if study.amounts is None else study.amounts[rows],
                probabilities=np.stack(
                    [ready[candidate] if candidate in ready else next(fitted) for candidate in candidates],
                    axis=1,
                    dtype=np.float32,
                ),
            )
            for history, rows in plans
        ]

    @cached_property
    def known_now(self) -> Known:
        return replace(self._known(np.arange(len(self.study))), is_enough=not self.study.data.too_few)

    def split(self, candidate: Candidate, history: Ints, test: Ints) -> Split:
        train, weights = self._window(candidate, history)
        basis = self.backtest.basis_after(int(history[-1]) + 1)
        # A change may be one of unit. On the old scale, all the rows since then would look alike.
        return Split(train, test, weights, candidate.part, basis, afresh=candidate.start is not None)

    def final_split(self, candidate: Candidate) -> Split:
        return self.split(candidate, np.arange(len(self.study)), np.arange(0))

    def span(self, candidate: Candidate) -> Span | None:
        """Its window or half-life at the end of the history, in the user's time unit."""
        study = self.study
        start = study.data.volume * (1 - candidate.share) if candidate.start is None else candidate.start
        start = study.timeline.edge_before(min(study.position_after(start), len(study) - 1))
        return None if candidate.kind == "all" else study.timeline.between(start, len(study))

    def findings(self) -> list[Finding]:
        """How far the forecast could be tested, if a gap leaves less than half of the history to test with."""
        study, gap = self.study, self._settings.gap
        if study.passed[study.timeline.back(len(study), gap)] >= study.data.volume / 2:
            return []
        tested = 0
        reach = "no forward test is possible. The forecast rests on shuffled rows, and may be too hopeful"
        if self.origins:
            tested = round(study.passed[-1] - study.passed[self.origins[0]])
            reach = (
                f"the forward tests could score only the newest {tested:,} rows, with models trained on at most "
                f"{study.weights[self.history(self.origins[-1])].sum():,.0f} of the {study.data.volume:,.0f}. "
                "The model learns from all of them, so it may do better than forecast"
            )
        return [Finding("long_gap", "warning", f"With a gap of {gap}, {reach}.", tested, span=gap)]

    def _known(self, history: Ints) -> Known:
        study, stop = self.study, int(history[-1]) + 1
        counts = np.array(
            [study.class_counts(*self._window(candidate, history)) for candidate in self.lineup.candidates]
        )
        is_enough = not too_few(study.label_counts(history), study.classes)
        return Known(float(study.passed[stop]), counts, study.objective_after(stop).typical_amount, is_enough)

    def _window(self, candidate: Candidate, history: Ints) -> tuple[Ints, Floats | None]:
        study, timeline = self.study, self.study.timeline
        if candidate.kind == "all":
            return history, None
        if candidate.start is not None:
            return history[history >= min(study.position_after(candidate.start), history[-1])], None
        later = np.append(study.weights[history][::-1].cumsum()[::-1], 0)  # the rows from each one on
        length = candidate.share * later[0]
        if candidate.kind == "window":
            return history[
                history >= timeline.edge_before(history[-max(np.sum(later[:-1] < length + 0.5), 1)])
            ], None
        # Rows of equal time are equally old.
        next_time = timeline.edges[np.searchsorted(timeline.edges, history, side="right")]
        weights = 0.5 ** (later[np.searchsorted(history, next_time)] / length)
        if not self.backtest.learner.takes_weights:
            return history[self._draws[history] < weights], None
        kept = weights > _FORGOTTEN
        return history[kept], weights[kept] / weights.mean()

    @cached_property
    def _draws(self) -> Floats:
        return self.backtest.rng(_DECAY_SAMPLE).random(len(self.study))
