import numpy as np
import pytest

from shelflife import AdaptiveClassifier
from tests.streams import Spy, spied_on, stream

pytestmark = pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")


def test_an_update_is_tested_on_the_labels_that_had_arrived():
    X, y = np.arange(1100.0)[:, None], np.random.default_rng(0).integers(2, size=1100)
    model = AdaptiveClassifier(Spy(), gap=150, n_jobs=1).fit(X[:1000], y[:1000])
    # The last to score the new rows is the old model, in the look for a shock.
    *tested, _ = [fit for fit in spied_on(lambda _: model.update(X, y)) if len(fit["test"]) == 100]
    assert model.model_.record.updates == 1
    assert len(tested) == 4 and max(fit["train"].max() for fit in tested) == 849


def test_with_late_labels_the_forecast_holds_after_many_updates():
    X, y = stream(7000, turn=5)
    model, errors = AdaptiveClassifier("logistic", gap=800, n_jobs=1).fit(X[:3000], y[:3000]), []
    for cut in range(3200, 6001, 200):
        served = slice(cut + 800, cut + 1000)
        errors.append(1 - model.update(X[:cut], y[:cut]).score(X[served], y[served]))
    assert model.forecast_.loss == pytest.approx(np.mean(errors[-8:]), rel=0.15)


def test_a_gap_does_not_undo_what_was_learnt_since_a_change():
    X, y = stream(4600, break_at=0.8)
    model = AdaptiveClassifier("logistic", gap=500, n_jobs=1).fit(X[:4000], y[:4000])
    for cut in (4150, 4300):
        assert model.update(X[:cut], y[:cut]).score(X[4300:], y[4300:]) > 0.75
