import numpy as np
from scipy.special import expit

from shelflife import audit


def test_drift_that_leaves_the_decisions_alone_is_detected_and_called_harmless():
    rng = np.random.default_rng(0)
    X, sharpness = rng.normal(size=(6000, 3)), np.geomspace(8, 0.5, 6000)
    y = rng.random(6000) < expit(sharpness * X[:, 0])  # the labels grow noisier round a fixed boundary
    result = audit(X, y, estimator="logistic", n_jobs=1)
    drift, said = result.drift, " ".join(str(result).split())
    assert drift.detected and drift.p_value <= 0.001
    assert not drift.matters and abs(drift.relative_gap) < 0.05
    assert result.summary().verdict.headline == "Use this model"
    assert "Your data drift, but it has cost little so far" in said
    assert "Only slightly" in said and "The drift is real" in said and "adds under 5%" in said
    for alarm in ("Retrain every", "Judge models on time-ordered splits", "No harmful drift"):
        assert alarm not in said
