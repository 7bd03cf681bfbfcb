import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from shelflife import AdaptiveClassifier, load
from shelflife.data.column import Column
from shelflife.data.schema import Features, Schema
from shelflife.learners.base import Examples, Inputs
from shelflife.learners.dense import DenseEncoder
from shelflife.learners.drifting import drifting_columns
from shelflife.learners.linear import LinearModel, Terms
from shelflife.learners.logistic import Logistic
from shelflife.learners.ridge import fit_ridge
from shelflife.model.file.format_2_members import upgraded_member
from shelflife.model.file.members import member_from_data
from shelflife.rule_models import export_rules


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
    numbers, indexes = terms.expanded(features.values, rows)
    design = np.c_[numbers, np.eye(terms.category_starts[-1])[indexes[:, 0]]]
    rival = LogisticRegression(alpha=4, tol=1e-8, max_iter=1000).fit(design, labels, weights)
    model = LinearModel(terms, *fit_ridge(numbers, indexes, 4, labels, weights, classes, 4.0))
    assert model.probabilities(Inputs(features)) == pytest.approx(rival.predict_proba(design), abs=0.01)


def logistic(features, labels, n_classes=2):
    examples = Examples(Inputs(features), labels.astype(int), np.arange(n_classes), np.ones(n_classes))
    return Logistic().fit(examples, Logistic().prepare(examples), np.arange(len(labels)), None, 0)


def test_a_wild_cell_counts_for_little_more_than_a_large_one():
    features = encoded(500)
    model = logistic(features, features.values[:, 0] > 1)
    features.values[:2] = [[1e3, 0, 0], [1e300, 0, 0]]
    large, wild = np.log(model.probabilities(Inputs(features))[:2, 0])
    assert wild == pytest.approx(large, rel=0.01)


@pytest.mark.parametrize("share", [0.03, 0.3, 0.6])
def test_a_code_for_not_measured_gets_a_weight_apart_from_the_slope(share):
    rng = np.random.default_rng(0)
    size, is_coded = rng.normal(size=4000), rng.random(4000) < share
    chances = np.where(is_coded, 0.9, 1 / (1 + np.exp(-2 * size)))
    features = Features.of(np.where(is_coded, -999, size)[:, None])
    found = logistic(features, rng.random(4000) < chances).probabilities(Inputs(features))[:, 1]
    assert found == pytest.approx(chances, abs=0.06)


def with_hours(rows, seed=0):
    rng = np.random.default_rng(seed)
    shops = Column("shop", "category", tuple(f"s{at:03}" for at in range(200)))
    schema = Schema((Column("size", "number"), shops, Column("hour", "number", measure="hour")))
    size = np.where(rng.random(rows) < 0.05, rng.choice([-999, 9999], rows), rng.normal(size=rows))
    values = np.c_[size, rng.integers(200, size=rows), rng.integers(24 * 60, size=rows) / 60]
    return Features(np.where(rng.random(values.shape) < 0.05, np.nan, values), schema)


def test_each_hour_and_only_the_common_categories_get_a_weight():
    features = with_hours(4000)
    labels = np.isin(np.floor(features.values[:, 2]), [0, 13, 23])
    model = logistic(features, labels)
    assert np.array_equal(model.probabilities(Inputs(features))[:, 1] > 0.5, labels)
    assert np.count_nonzero(model.weights[0, len(model.terms.columns) :]) == 32 + 24


@pytest.mark.parametrize("seen", [[0, 2], [1, 2, 3]])
def test_a_class_absent_from_training_has_no_chance(seen):
    features = encoded(500)
    labels = np.array(seen)[np.digitize(features.values[:, 0], [1, 2][: len(seen) - 1])]
    found = logistic(features, labels, 4).probabilities(Inputs(features))
    assert np.flatnonzero(found.any(axis=0)).tolist() == seen
    assert np.mean(found.argmax(axis=1) == labels) > 0.9


@pytest.mark.parametrize("seen", [[0, 1, 2], [0, 2]])
def test_a_logistic_model_of_format_2_scores_as_its_encoder_and_weights_say(seen):
    encoder, new, rng = DenseEncoder.fit(with_hours(2000)), with_hours(1000, 1), np.random.default_rng(0)
    design = encoder.transform(new)
    weights, offsets = rng.normal(size=(design.shape[1], len(seen))), rng.normal(size=len(seen))
    old = {"encoder": vars(encoder), "weights": weights, "offsets": offsets, "seen": np.array(seen)}
    data = upgraded_member(old | {"kind": "logistic", "n_classes": 3}, new.schema.to_data()["columns"])
    found = member_from_data(data).probabilities(Inputs(new))
    assert found[:, seen] == pytest.approx(softmax(design @ weights + offsets, axis=1), abs=1e-6)


def scores_by_sql(model, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(rows.columns)})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * rows.width)})", rows.rows())
        return [row[-3] for row in database.execute(export_rules(model, "sql", "t"))]


@pytest.mark.parametrize("name", ["1-logistic", "2-logistic"])
def test_old_models_are_exported_as_sql(name):
    stored = Path(__file__).parents[1] / "stored_models"
    model, rows = load(stored / f"{name}.shelf"), pl.read_csv(stored / "rows.csv")
    assert scores_by_sql(model, rows) == pytest.approx(model.predict_proba(rows)[:, 0], abs=1e-6)


def test_a_blend_of_only_linear_and_spline_models_is_exported_as_sql():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"size": rng.normal(size=3000), "shop": rng.choice(["web", "till"], 3000)})
    labels = rows["size"].to_numpy() + (rows["shop"] == "web").to_numpy() + rng.logistic(size=3000) > 1.5
    model = AdaptiveClassifier(n_jobs=1).fit(rows, labels)
    trained = model.model_
    kept = [at for at, member in enumerate(trained.members) if member.kind == "linear"]
    assert len(kept) == 2
    policy = replace(trained.policy, members=tuple(trained.policy.members[at] for at in kept))
    model.model_ = replace(trained, blend=tuple(trained.blend[at] for at in kept), policy=policy)
    rows = pl.concat([rows[:50], pl.DataFrame({"size": [None, 1e300, -1e9], "shop": ["web", None, "till"]})])
    assert scores_by_sql(model, rows) == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-6)


def test_only_columns_that_tell_the_date_are_drifting():
    rng, elapsed = np.random.default_rng(0), np.linspace(0, 1, 3000)
    labels = (rng.random(3000) < 0.45 * elapsed).astype(int)
    counter, lot, follows_label = (60 * elapsed).astype(int), (5 * elapsed).astype(int), 30 * labels
    codes = np.c_[counter, lot, follows_label, rng.integers(60, size=(3000, 3))].astype(np.float32)
    found = drifting_columns(codes, np.arange(6) == 1, labels, np.arange(3000))
    assert found.tolist() == [True, True, False, False, False, False]
