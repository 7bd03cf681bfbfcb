"""Estimate what decisions cost before their labels come.

The probabilities say what to expect. On periods whose labels are known, that was off by some amount. The part of it
that held from period to period is corrected, and the rest sets the interval.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats
from shelflife.data.folds import even_cuts
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.decay import can_tell
from shelflife.evaluation.expectation import Expectation
from shelflife.evaluation.figures import FLAGGED, RANKING, Figures, Tally
from shelflife.evaluation.objective import Objective
from shelflife.evaluation.outlook import Outlook
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import HALF_LIFE, arcsine, from_arcsine, t_quantile

BLIND_SPOT = (
    "This goes by the rows alone, so it cannot see a change in how they relate to the label, such as a new kind of "
    "fraud or fault. Only labels show that."
)
_PERIODS, _ERRORS_A_PERIOD = (4, 10), 40
_LASTING = (
    0.5,
    0.9,
)  # the share of an error that holds from period to period: below, none is corrected; above, all


@dataclass(frozen=True, kw_only=True)
class CostEstimate(Figures):
    """What the decisions on some rows will turn out to cost, catch and flag, each with a 90% interval."""

    loss: float
    low: float
    high: float
    blind_spot: str = BLIND_SPOT


@dataclass(frozen=True, eq=False)
class Correction:
    """What to add, as angles, to the expected share of each class among each decision, and to the ranking figures."""

    shares: Floats
    ranking: Floats

    @classmethod
    def of(cls, expected: list[Expectation], found: list[Tally], weights: Floats) -> Self:
        confusions = np.array([own.confusion for own in found])
        decided = confusions.sum(axis=1, keepdims=True)
        hoped = np.array([own.rows / own.rows.sum() for own in expected])
        ranking = np.array([own.values[:, RANKING] for own in found])
        weights, whole = weights[:, None, None], np.maximum(decided, 1e-300)
        return cls(
            _lasting_shift(hoped / whole, confusions / whole, weights * decided),
            _lasting_shift(
                np.array([own.ranking for own in expected]), ranking, weights * ~np.isnan(ranking)
            ),
        )

    def __call__(self, expected: Expectation, costs: Costs) -> Tally:
        decided = expected.rows.sum(axis=0)
        shares = from_arcsine(arcsine(expected.rows / np.maximum(decided, 1e-300)) + self.shares)
        rows = shares / np.maximum(shares.sum(axis=0), 1e-300) * decided
        return Tally.of_cells(costs, rows, rows, from_arcsine(arcsine(expected.ranking) + self.ranking))


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How estimates have fared. Its variances are of the figures as angles, and of the root of the loss."""

    correction: Correction
    swings: Floats  # of each figure's error from period to period, beyond sampling
    loss_swing: float
    loss_noise: float  # from sampling one row
    periods: int

    @classmethod
    def of(cls, periods: list[Predictions], weights: Floats) -> Self:
        costs, weights = periods[0].costs, weights / weights.sum()
        expected, found = list(map(Expectation.of_table, periods)), list(map(Tally.of, periods))
        correction = Correction.of(expected, found, weights)
        said = [correction(own, costs) for own in expected]

        def swings(errors: Floats, noise: Floats) -> Floats:
            """Old errors count like new ones: a calm stretch is no sign that the next will be."""
            strays = np.nan_to_num(errors**2 - noise).sum(axis=0)
            beyond_noise = np.maximum(strays / np.maximum((~np.isnan(errors)).sum(axis=0) - 1, 1), 0)
            return np.asarray(
                beyond_noise + 1 / (1 / (noise + 1e-300)).sum(axis=0)
            )  # and a bias too small to show

        errors = [arcsine(real.values) - arcsine(own.values) for real, own in zip(found, said, strict=True)]
        losses = [
            np.vdot(own.prices(costs), tally.confusion) for own, tally in zip(expected, said, strict=True)
        ]
        pooled = Predictions.joined(periods)
        noise = pooled.root_loss_variance(float(costs.matrix.max()))
        return cls(
            correction,
            swings(np.array(errors), 0.25 / np.maximum([own.counts for own in found], 1)),
            float(
                swings(
                    np.sqrt([own.loss for own in periods]) - np.sqrt(losses),
                    noise / np.array(list(map(len, periods))),
                )
            ),
            noise * float(pooled.weights.mean()),
            len(periods),
        )

    @classmethod
    def of_log(cls, table: Predictions) -> Self:
        """Each period has enough errors that a lasting bias stands out from their noise."""
        count = np.clip(np.count_nonzero(table.decisions != table.labels) // _ERRORS_A_PERIOD, *_PERIODS)
        cuts = even_cuts(np.arange(len(table) + 1), int(count))
        periods = [table[start:stop] for start, stop in pairwise(cuts)]
        return cls.of(periods, 0.5 ** (-np.array(cuts[:-1]) / (HALF_LIFE * len(table))))

    def estimate(self, expected: Expectation, objective: Objective, classes: Array) -> CostEstimate:
        costs = objective.costs
        tally, rows = self.correction(expected, costs), float(expected.rows.sum())
        errors = np.sqrt(self.swings + 0.25 / np.maximum(tally.counts, 1))
        errors[:, FLAGGED] = 0  # the decisions are known
        figures = Outlook(costs, tally, errors, self.periods - 1, rows).figures(classes)
        prices = expected.prices(costs)
        step = t_quantile(self.periods - 1) * np.sqrt(self.loss_swing + self.loss_noise / rows)
        loss, low, high = objective.loss_interval(
            figures, float(np.vdot(prices, tally.confusion)), step, float(prices.max())
        )
        return CostEstimate(**vars(figures), loss=loss, low=low, high=high)


def estimate_awaited(
    awaited: Predictions, labelled: Predictions, otherwise: TrackRecord | None, classes: Array
) -> CostEstimate | None:
    """By the same model's labelled decisions, if they are enough, since those can show that it has decayed."""
    record = otherwise
    if len(labelled) and can_tell(labelled):
        if any(own.probabilities.min() < 0 or own.probabilities.max() > 1 for own in (awaited, labelled)):
            sure = np.eye(len(classes), dtype=np.float32)  # such scores say no more than their decisions do
            awaited, labelled = (
                replace(own, probabilities=sure[own.decisions], decided=own.decisions)
                for own in (awaited, labelled)
            )
        record = TrackRecord.of_log(labelled)
    if record is None:
        return None
    return record.estimate(Expectation.of_table(awaited), awaited.objective, classes)


def _lasting_shift(expected: Floats, found: Floats, weights: Floats) -> Floats:
    """From the mean of one to that of the other, as far as the gap stands out from its scatter over the periods."""
    expected, found = np.nan_to_num(expected), np.nan_to_num(found)
    weights = weights / np.maximum(weights.sum(axis=0), 1e-300)
    before, after = (weights * expected).sum(axis=0), (weights * found).sum(axis=0)
    lasting = (after - before) ** 2 / ((weights * (found - expected) ** 2).sum(axis=0) + 1e-300)
    is_sure = (
        before * (1 - before) < 1e-6
    )  # such probabilities say nothing, and the record is all that there is
    trust = np.where(is_sure, 1, np.interp(lasting, _LASTING, (0, 1)))
    return np.asarray((arcsine(after) - arcsine(before)) * trust)
