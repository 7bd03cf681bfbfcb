"""No sentence may contradict a figure."""

import numpy as np
import pytest

from tests.report.sentences import check
from tests.streams import stream


@pytest.mark.parametrize("terms", ["errors", "costs", "catch_at_least", "flag_at_most"])
@pytest.mark.parametrize(
    "change", [{}, {"turn": 2}, {"break_at": 0.85}, {"offset": -6}, {"offset": np.linspace(-4, 1, 1500)}]
)
def test_on_simulated_streams(change, terms):
    result = check(*stream(1500, **change), None, terms, estimator="logistic", n_jobs=1)
    assert result.data.base_rate.moved == bool(np.ndim(change.get("offset")))
