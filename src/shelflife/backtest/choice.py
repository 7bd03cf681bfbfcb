"""Choose the blend and the operating point. They are pure functions of the record of forward predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shelflife._support.arrays import Floats, Mask
from shelflife.backtest.record import ForwardRecord, ForwardTest
from shelflife.evaluation.objective import Objective
from shelflife.evaluation.operating_point import Evidence, OperatingPoint
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import pooled, reweighted

# Leaving "all history" must save one standard error, and more than averaging saves on a steady stream.
_LEAST_GAIN = 0.025
_PIECES = 4  # of a test, for that standard error
_NEGLIGIBLE = 0.05  # of a weight
_SHRINKAGE = 0.1  # of the weights toward the prior, against a Brier score of 1


@dataclass(frozen=True, eq=False)
class Choice:
    record: ForwardRecord
    objective: Objective
    mix: Floats  # a weight for each candidate
    point: OperatingPoint = field(default_factory=OperatingPoint)
    is_clear: bool = False  # whether recent rows did better than the default by more than chance

    def blended(self, test: ForwardTest) -> Predictions:
        """Before the operating point."""
        each = test.probabilities.swapaxes(0, 1).astype(np.float64)
        if self.objective.has_fixed_threshold:
            # A model's scores rise and fall with the base rate that it was trained on, so they are brought to today's.
            shifts = (self.record.known.class_counts + 0.5) / (test.known.class_counts + 0.5)
            each = np.array(list(map(reweighted, each, shifts, strict=True)))
        return test.table(
            self.objective, pooled(zip(self.mix, each, strict=True), self.record.lineup.pooling)
        )

    def decided(self, test: ForwardTest) -> Predictions:
        return self.point.applied(self.blended(test))

    def loss_with(self, mix: Floats, test: ForwardTest) -> float:
        """Of another blend. Under a limit, that is at the threshold that just meets it."""
        table = replace(self, mix=mix / mix.sum()).blended(test)
        return replace(table, probabilities=self.point.recalibration(table.probabilities)).loss

    @cached_property
    def replay(self) -> list[Choice]:
        """For each test, what would have been chosen when it began."""
        return [choose(self.record.before(test), self.objective) for test in self.record.tests]


def choose(
    record: ForwardRecord, objective: Objective, stand_in: Callable[[], Predictions] | None = None
) -> Choice:
    """A limit needs a threshold even if the record has no row to set it by. The `stand_in` then has those."""
    objective = objective.as_of(record.known.class_counts[0], record.known.typical_amount)
    lineup, is_fixed = record.lineup, objective.has_fixed_threshold
    mix, is_clear = _mix(record, objective)
    choice = Choice(record, objective, mix, is_clear=is_clear)
    evidence = Evidence(
        list(map(choice.blended, record.tests)) if record.known.is_enough or is_fixed else [],
        record.recency(),
        record.overlap,
        record.horizon_rows,
        keeps_slope=not lineup.is_blendable,  # rules must keep their weights
        has_few_scores=is_fixed and record.has_few_scores,
    )
    point = objective.operating_point(evidence)
    if is_fixed and point.threshold is None and stand_in:
        # Its scores are those of all history, so its threshold would not suit a blend that favours recent rows.
        choice = Choice(record, objective, _mix(replace(record, tests=()), objective)[0])
        point = objective.operating_point(
            replace(evidence, periods=[stand_in()], recency=np.ones(1), overlap=1)
        )
    return replace(choice, point=point)


def best_blend(record: ForwardRecord, objective: Objective, among: Mask) -> Floats:
    """The weights of some candidates that have the least Brier score, recent tests counting more."""
    return _least_squares(record, _score_matrices(record, objective), among)


def _mix(record: ForwardRecord, objective: Objective) -> tuple[Floats, bool]:
    lineup, alone = record.lineup, np.eye(len(record.lineup.candidates))
    plain = np.array([candidate.is_plain for candidate in lineup.candidates])
    default = alone[(_prior(record) & plain).argmax()]
    if not (record.tests and record.known.is_enough):
        return _prior(record) / _prior(record).sum() if lineup.is_mixed else default, False
    pieces = _score_matrices(record, objective)
    mix = (
        _least_squares(record, pieces, plain)
        if lineup.is_blendable
        else alone[pieces.sum(0).diagonal().argmin()]
    )
    by_default = pieces @ default @ default
    gains = by_default - pieces @ mix @ mix
    noise = np.sqrt(np.sum((gains - gains.mean()) ** 2) * record.overlap)
    is_clear = bool(gains.sum() > max(_LEAST_GAIN * by_default.sum(), noise))
    # Unlike models gain from a mean even where nothing moves. So does a threshold in a tail of the scores.
    if lineup.is_mixed:
        return _least_squares(record, pieces, np.ones_like(plain)), is_clear
    return mix if is_clear or (lineup.is_blendable and objective.has_fixed_threshold) else default, is_clear


def _prior(record: ForwardRecord) -> Mask:
    """The candidates to use without evidence: those that start at a change, or else the long windows."""
    after_change = np.array([candidate.start is not None for candidate in record.lineup.candidates])
    return (
        after_change
        if after_change.any()
        else np.array([c.kind != "window" for c in record.lineup.candidates])
    )


def _score_matrices(record: ForwardRecord, objective: Objective) -> Floats:
    """For short runs of rows, the matrix P for which `mix @ P @ mix` is their weighted Brier score."""
    count = len(record.lineup.candidates)
    matrices = []
    for weight, test in zip(record.recency(), record.tests, strict=True):
        each = test.probabilities.swapaxes(0, 1).astype(np.float64)
        residuals = np.array([test.table(objective, candidate).residuals for candidate in each])
        for piece in np.array_split(residuals * np.sqrt(test.weights)[:, None], _PIECES, axis=1):
            matrices.append(weight * piece.reshape(count, -1) @ piece.reshape(count, -1).T)
    return np.array(matrices).reshape(-1, count, count)


def _least_squares(record: ForwardRecord, pieces: Floats, among: Mask) -> Floats:
    prior, mix = _prior(record)[among], np.zeros(len(among))
    products = pieces.sum(axis=0)[np.ix_(among, among)]
    mix[among] = least_squares_mix(products, prior / prior.sum(), _SHRINKAGE)
    return mix


def least_squares_mix(products: Floats, prior: Floats, shrinkage: float) -> Floats:
    """The weights, none negative and one in all, that make `mix @ products @ mix` least, drawn toward `prior`."""
    from scipy.optimize import nnls

    root = np.linalg.cholesky(products / (prior @ products @ prior + 1e-300) + shrinkage * np.eye(len(prior)))
    heavy = 1e3  # makes the last equation, that the weights sum to one, all but exact
    mix = nnls(
        np.vstack([root.T, np.full(len(prior), heavy)]),
        np.append(np.linalg.solve(root, shrinkage * prior), heavy),
    )[0]
    mix[mix < _NEGLIGIBLE] = 0
    return np.asarray(mix / mix.sum())
