import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, audit
from shelflife.backtest.choice import least_squares_mix
from shelflife.report.audit import model_summary
from shelflife.report.text import summary_text
from tests.streams import stream


def error(name, X, y, cut):
    return 1 - AdaptiveClassifier(name).fit(X[:cut], y[:cut]).score(X[cut:], y[cut:])


def test_the_default_beats_boosting_alone_on_a_noisy_table():
    X, y = stream(9000, features=30)
    assert error(None, X, y, 1000) < error("boost", X, y, 1000) - 0.005


def test_the_result_says_what_each_part_earned():
    X, y = stream(3000, turn=0.5)
    frame = pl.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "wear": X[:, 3] + np.linspace(0, 9, 3000)}
    )
    model = AdaptiveClassifier().fit(frame, y)
    members = model.policy_.members
    assert len({own.part.model for own in members}) > 2
    assert sum(own.weight for own in members) == pytest.approx(1)
    assert model.policy_.loss < np.mean([own.loss for own in members])
    assert {own.left_out for own in members} == {(), ("wear",)}
    text = summary_text(model_summary(model.model_))
    assert "What each part earned" in text and "Splines on recent rows" in text


def test_parts_that_cannot_learn_the_rule_get_little_weight():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    policy = AdaptiveClassifier().fit(X, X[:, 0] * X[:, 1] > 0).policy_
    assert sum(member.weight for member in policy.members if member.part.model in ("linear", "spline")) < 0.1


@pytest.mark.usefixtures("few_blocks")
def test_boost_stays_trees_alone():
    model = AdaptiveClassifier("boost").fit(*stream(1000, turn=2))
    assert {own.kind for own in model.model_.members} == {"boost"}
    assert not any(own.part for own in model.policy_.members)


@pytest.mark.usefixtures("few_blocks")
def test_the_number_of_cores_changes_nothing():
    X, y = stream(1500, turn=1)
    one, two = (AdaptiveClassifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))
    assert one.forecast_ == two.forecast_ == audit(X, y, questions=["forecast"], progress=False).forecast


def test_a_break_that_the_model_has_absorbed_does_not_inflate_the_forecast():
    X, y = stream(7000, break_at=0.6, seed=3)
    model = AdaptiveClassifier().fit(X[:6000], y[:6000])
    assert model.forecast_.loss == pytest.approx(1 - model.score(X[6000:], y[6000:]), abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_no_other_weights_do_better(seed):
    rng = np.random.default_rng(seed)
    residuals = rng.normal(size=(3, 200)) * rng.uniform(0.7, 1.5, (3, 1)) + rng.normal(size=200)
    products = residuals @ residuals.T
    mix, others = least_squares_mix(products, np.full(3, 1 / 3), 1e-6), rng.dirichlet(np.ones(3), 5000)
    assert mix @ products @ mix <= 1.005 * np.einsum("ij,jk,ik->i", others, products, others).min()
