"""Carry the figures of past periods over to the next one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from shelflife._support.arrays import Array, Floats
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.figures import RANKING, Figure, Figures, Tally, assembled, shares_of
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import arcsine, from_arcsine, t_quantile


@dataclass(frozen=True, eq=False)
class Outlook:
    """What `rows` more rows will show. `errors` are standard errors of the tally's values, as angles."""

    costs: Costs
    tally: Tally
    errors: Floats
    freedom: float
    rows: float

    @classmethod
    def of(cls, periods: list[Predictions], weights: Floats, rows: float, overlap: float) -> Self:
        """`weights` has one for each period. A row is in `overlap` of them, on average."""
        costs = periods[0].costs
        tallies = list(map(Tally.of, periods))
        values, counts = np.array([own.values for own in tallies]), np.array([own.counts for own in tallies])
        counts[np.isnan(values)] = 0
        confusion = np.tensordot(weights, [own.confusion for own in tallies], 1)
        expected = shares_of(confusion)[costs.reported]
        known = weights[:, None, None] * (counts > 0)
        known /= np.maximum(known.sum(axis=0), 1e-300)
        expected[:, RANKING] = np.where(
            known.any(axis=0), (known * np.nan_to_num(values)).sum(axis=0), np.nan
        )[:, RANKING]

        # As an arcsine, a share of n rows has the variance 1 / 4n whatever its size.
        noise = 0.25 / np.maximum(counts, 1)
        seen = counts > 0
        strays = np.where(seen, np.nan_to_num(arcsine(values) - arcsine(expected)) ** 2 - noise, 0)
        swings = np.maximum(strays.sum(axis=0) / np.maximum(seen.sum(axis=0) - overlap, 1), 0)
        ahead = rows * np.tensordot(weights / [own.weights.sum() for own in periods], counts, 1)
        variance = swings + overlap * (known**2 * noise).sum(axis=0) + 0.25 / np.maximum(ahead, 1)
        freedom = len(periods) / overlap - 1 if len(periods) > 1 else len(periods[0])
        return cls(costs, Tally(confusion, expected, ahead), np.sqrt(variance), freedom, rows)

    def figures(self, classes: Array) -> Figures:
        def figure(*at: int) -> Figure:
            value, margin = float(self.tally.values[at]), t_quantile(self.freedom) * self.errors[at]
            if np.isnan(value):
                return Figure()
            return Figure(
                value,
                min(float(from_arcsine(arcsine(value) - margin)), value),
                max(float(from_arcsine(arcsine(value) + margin)), value),
            )

        return assembled(self.costs, classes, self.tally, self.rows, figure)

    def chance_below(self, share: float, code: int, column: int) -> float:
        at = self.costs.reported.index(code), column
        return float(
            stdtr(
                max(self.freedom, 1),
                np.nan_to_num((arcsine(share) - arcsine(self.tally.values[at])) / self.errors[at]),
            )
        )


def loss_interval(loss: float, step: float, worst: float) -> tuple[float, float]:
    """`step` to each side of its root: a loss cannot fall below zero, and has more room above than below."""
    root = float(np.sqrt(loss))
    return min(max(root - float(step), 0) ** 2, loss), max(min((root + float(step)) ** 2, worst), loss)
