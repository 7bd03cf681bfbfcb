import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from shelflife.data.schema import Schema
from shelflife.learners.base import Inputs
from shelflife.learners.drifting import drifting_columns
from shelflife.learners.linear import LinearModel, Terms


def encoded(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "size": rng.lognormal(size=rows),
            "gappy": pl.Series(
                np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)), nan_to_null=True
            ),
            "shop": rng.choice(["web", "till", "phone"], rows),
        }
    )
    return Schema.infer(frame).fitted(frame).encode(frame)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_fit_is_scikit_learns_on_the_same_terms(classes):
    features, rng, rows = encoded(800), np.random.default_rng(1), np.arange(800)
    labels = (
        (np.nan_to_num(features.values).sum(axis=1) + rng.normal(size=800)).astype(int).clip(0, classes - 1)
    )
    terms, weights = Terms.of(features), rng.uniform(0.2, 2, 800)
    numbers, places = terms.expanded(features.values, rows)
    design = np.c_[numbers, np.eye(terms.first_places[-1])[places[:, 0]]]
    rival = LogisticRegression(C=1 / 4, tol=1e-8, max_iter=1000).fit(design, labels, weights)
    model = LinearModel.fit(terms, features.values, rows, labels, weights, classes, 4.0)
    assert model.probabilities(Inputs(features)) == pytest.approx(rival.predict_proba(design), abs=0.01)


def test_a_wild_cell_counts_for_little_more_than_a_large_one():
    features = encoded(500)
    labels, rows = (features.values[:, 0] > 1).astype(int), np.arange(500)
    model = LinearModel.fit(Terms.of(features), features.values, rows, labels, np.ones(500), 2, 4.0)
    features.values[:2] = [[1e3, 0, 0], [1e300, 0, 0]]
    large, wild = np.log(model.probabilities(Inputs(features))[:2, 0])
    assert wild == pytest.approx(large, rel=0.01)


def test_only_columns_that_tell_the_date_are_drifting():
    rng, elapsed = np.random.default_rng(0), np.linspace(0, 1, 3000)
    labels = (rng.random(3000) < 0.45 * elapsed).astype(int)
    counter, lot, follows_label = (60 * elapsed).astype(int), (5 * elapsed).astype(int), 30 * labels
    codes = np.c_[counter, lot, follows_label, rng.integers(60, size=(3000, 3))].astype(np.float32)
    found = drifting_columns(codes, np.arange(6) == 1, labels, np.arange(3000))
    assert found.tolist() == [True, True, False, False, False, False]
