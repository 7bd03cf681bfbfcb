"""What decisions come to if their probabilities are right. No label is needed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from shelflife._support.arrays import Floats, Ints
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import Ranking

_BINS, _FARTHEST = 512, 16  # of the scores, evenly in the log-odds
_SURE = 1e-9


@dataclass(frozen=True, eq=False)
class Expectation:
    """Those of several batches add up, so a file of any length takes the same memory."""

    rows: Floats  # by true class, then by decision
    amounts: Floats  # the sum of those rows' amounts
    scores: Floats  # for each reported class: its own rows, and all rows, by falling score

    @classmethod
    def of(
        cls,
        costs: Costs,
        probabilities: Floats,
        decided: Ints,
        amounts: Floats | None,
        weights: Floats | None = None,
    ) -> Self:
        chances = np.ascontiguousarray(probabilities.T, dtype=np.float64) + _SURE
        chances /= chances.sum(axis=0)
        masses = chances if weights is None else chances * weights

        def by_decision(values: Floats) -> Floats:
            return np.array([np.bincount(decided, own, len(values)) for own in values])

        def by_score(code: int) -> Floats:
            bins = ((1 - logit(chances[code]) / _FARTHEST) * _BINS / 2).clip(0, _BINS - 1).astype(np.intp)
            return np.array([np.bincount(bins, own, _BINS) for own in (masses[code], weights)])

        rows = by_decision(masses)
        return cls(
            rows,
            rows if amounts is None else by_decision(masses * amounts),
            np.array(list(map(by_score, costs.reported))),
        )

    @classmethod
    def of_table(cls, table: Predictions) -> Self:
        return cls.of(table.costs, table.probabilities, table.decisions, table.assumed_amounts, table.weights)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.rows + other.rows, self.amounts + other.amounts, self.scores + other.scores)

    @property
    def ranking(self) -> Floats:
        """ROC AUC and average precision, for each reported class."""
        sums = np.pad(self.scores.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        rankings = (Ranking(own, everything - own) for own, everything in sums)
        return np.array([(own.auc, own.average_precision) for own in rankings])

    def prices(self, costs: Costs) -> Floats:
        """What one of these rows costs on average, by true class and by decision."""
        truths, decisions = np.meshgrid(*map(np.arange, self.rows.shape), indexing="ij")
        return costs.incurred(truths, decisions, self.amounts / np.maximum(self.rows, 1e-300))
