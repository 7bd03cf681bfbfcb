import numpy as np
import pytest

from shelflife.evaluation.limits import Limit
from shelflife.evaluation.monitoring import LimitCheck, standing


@pytest.mark.parametrize(
    ("caught", "of", "is_broken", "is_too_early"),
    [
        (0, 0, False, True),
        (5, 5, False, True),
        (17, 23, False, True),
        (74, 100, True, False),
        (2, 10, True, False),
        (89, 100, False, False),
    ],
)
def test_a_limit_is_neither_kept_nor_broken_on_too_few_rows(caught, of, is_broken, is_too_early):
    check = LimitCheck.of(Limit("catch_at_least", 1, 0.9), caught, of)
    assert (check.is_broken, check.is_too_early) == (is_broken, is_too_early)


def test_a_cost_above_the_band_on_few_rows_is_not_called_within_it():
    class Recent(list):
        loss = 0.2
        weights = property(lambda self: np.ones(len(self)))

        def loss_variance(self):
            return 0.16

    verdicts = [standing(Recent(np.zeros(rows)), 0.1, 0.15, window_is_full=False) for rows in (60, 400)]
    assert verdicts == ["unknown", "above"]
