import subprocess
import sys
import tempfile
from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from shelflife import AdaptiveClassifier
from shelflife.data.schema import Features
from shelflife.learners.binning import Bins
from shelflife.learners.forest import Forest


def odd_table(seed):
    """Columns that are sparse, mostly missing or constant, in all of the history or in parts of it."""
    rng = np.random.default_rng(seed)
    rows, width = [(8000, 120), (60, 500), (3000, 40), (400, 3)][seed % 4]
    X = rng.normal(size=(rows, width)) * 10.0 ** rng.integers(-8, 9, width)
    y = (X[:, 0] > 0) ^ (rng.random(rows) < 0.1)
    start = rng.integers(rows // 2)
    quiet = (np.arange(rows) < start) | (np.arange(rows) > start + rows // 7)
    for column in range(1, width):
        cells = quiet if seed % 8 < 4 else rng.random(rows) < rng.choice([0.5, 0.99, 1])
        X[cells, column] = rng.choice([0, 0, np.nan, 7])
    return X, y


def test_no_odd_table_crashes_a_learner():
    """In a child, since a fault in a compiled library takes its process down."""
    script = """
from shelflife import AdaptiveClassifier
from tests.learners.test_boost import odd_table
from tests.streams import few_blocks
few_blocks().start()
for seed in range(8):
    X, y = odd_table(seed)
    for name in ("boost", "logistic", "fuzzy", "svm")[: 4 if seed % 4 == 3 or seed == 1 else 1]:
        model = AdaptiveClassifier(name, n_jobs=1).fit(X, y)
        assert len(y) < 100 or model.score(X, y) > 0.8, (seed, name)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("seed", range(1, 8))
def test_trees_on_values_agree_with_lightgbm_on_bins(seed):
    X, y = odd_table(seed)
    X = X[:, :20]
    bins = Bins.fit(Features.of(X))
    settings = {
        "objective": "binary",
        "min_data_in_bin": 1,
        "min_data_in_leaf": 2,
        "num_threads": 1,
        "verbose": -1,
    }
    booster = lightgbm.train(settings, lightgbm.Dataset(bins.codes(X), y), 5)
    forest = Forest.parse(booster.model_to_string())
    forest = replace(forest, thresholds=bins.thresholds(forest.columns, forest.thresholds))
    assert forest.scores(X)[:, 0] == pytest.approx(booster.predict(bins.codes(X), raw_score=True))


@pytest.mark.usefixtures("few_blocks")
def test_the_model_does_not_depend_on_the_temporary_folder(tmp_path, monkeypatch):
    X = np.random.default_rng(0).normal(size=(4000, 2))
    expected = AdaptiveClassifier("boost").fit(X, X[:, 0] > 2.4).predict_proba(X)
    (tmp_path / "First Last=").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "First Last="))
    assert np.array_equal(AdaptiveClassifier("boost").fit(X, X[:, 0] > 2.4).predict_proba(X), expected)


def test_one_signal_among_rare_flags_is_found():
    rng = np.random.default_rng(3)
    X = np.column_stack([rng.normal(size=4000), rng.random((4000, 40)) < 0.004])
    y = X[:, 0] + 0.3 * rng.normal(size=4000) > 1.3
    assert AdaptiveClassifier("boost").fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.95
