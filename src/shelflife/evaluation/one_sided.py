"""What can be known where one side has no labels, and how many checks would show the rest."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife.evaluation.coverage import Unseen
from shelflife.evaluation.figures import Figure
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import kish_rows, t_quantile

CATCH_MARGIN = 0.1


@dataclass(frozen=True)
class OneSided:
    """`bad_share` is the watched class's share of the side that has labels, if one has."""

    unseen: Unseen
    bad_share: Figure
    checks_wanted: int  # of the unseen side, for the catch rate to be known to within ten points

    @classmethod
    def of(cls, unseen: Unseen, labelled: Predictions, flagged: float, base_rate: float) -> Self:
        """`flagged` is a share of all rows."""
        watched, bad_share = labelled.costs.watched, Figure()
        seen = labelled[watched[labelled.decisions] == unseen.passed]
        if len(seen) and unseen.flagged != unseen.passed:
            bad_share = Figure.of_share(seen.mean(watched[seen.labels] * 1.0), kish_rows(seen.weights))
        return cls(unseen, bad_share, checks_wanted(1 - flagged if unseen.passed else flagged, base_rate))


def checks_wanted(side_share: float, base_rate: float) -> int:
    """How many checks of a side pin the catch rate down to `CATCH_MARGIN` either way, whatever that rate is.

    Checks of a share s of the rows give a catch rate c the variance c² (1 - c) / (s × positives), at most at c = 2/3.
    """
    count = 4 / 27 * (t_quantile(np.inf) / CATCH_MARGIN) ** 2 * side_share / max(base_rate, 1e-9)
    return max(math.ceil(float(f"{count:.2g}")), 10)
