import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from shelflife import AdaptiveClassifier, InputError, evaluate, load, save
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.expectation import Expectation
from tests.streams import scored_log, stream

X, Y = stream(9000, offset=-2)
IS_CLOSE = np.abs(X[:, 0] - 0.2) < 0.4  # to the boundary
NEW = np.arange(9000) >= 4000


@pytest.fixture(scope="module")
def model():
    return AdaptiveClassifier(costs={1: 4}).fit(X[:4000], Y[:4000])


def cost(model, rows, miss=4):
    return np.mean((model.predict(X[rows]) != Y[rows]) * np.where(Y[rows], miss, 1))


@pytest.mark.parametrize("classes", [2, 3])
def test_an_expectation_is_that_of_every_row_with_every_label(classes):
    rng = np.random.default_rng(classes)
    chances, amounts = rng.dirichlet(np.ones(classes), 500), rng.uniform(1, 9, 500)
    costs = Costs.parse({1: 3}, np.arange(classes), np.ones(classes, int))
    decided = costs.decide(chances, amounts)
    first, second = (
        Expectation.of(costs, chances[own], decided[own], amounts[own])
        for own in (slice(200), slice(200, None))
    )
    both, labels = first + second, np.tile(np.arange(classes), 500)
    each = costs.incurred(labels, decided.repeat(classes), amounts.repeat(classes))
    assert np.vdot(both.rows, both.prices(costs)) == pytest.approx(each @ chances.ravel())
    for code, found in zip(costs.reported, both.ranking, strict=True):
        table = labels == code, chances[:, code].repeat(classes)
        expected = [
            score(*table, sample_weight=chances.ravel()) for score in (roc_auc_score, average_precision_score)
        ]
        assert found == pytest.approx(expected, abs=0.01)


def test_it_sees_that_rows_are_harder_or_easier_than_the_forecast_assumed(model):
    for rows in (NEW & IS_CLOSE, NEW & ~IS_CLOSE):
        estimate, real = model.estimate(X[rows]), cost(model, rows)
        assert estimate.low < real < estimate.high
        assert abs(estimate.loss - real) < abs(model.forecast_.loss - real) / 3
        decided = model.predict(X[rows])
        assert estimate.flagged.low == pytest.approx(decided.mean()) == estimate.flagged.high
        assert estimate.caught.value == pytest.approx(decided[Y[rows] == 1].mean(), abs=0.05)
        assert estimate.rows == rows.sum()


def test_its_interval_holds_for_small_batches_too(model):
    batches = np.flatnonzero(NEW).reshape(-1, 50)
    estimates = [model.estimate(X[rows]) for rows in batches]
    assert (
        np.mean(
            [own.low <= cost(model, rows) <= own.high for own, rows in zip(estimates, batches, strict=True)]
        )
        > 0.85
    )


def test_a_model_that_is_always_sure_is_corrected_by_its_record():
    model = AdaptiveClassifier(DecisionTreeClassifier(), n_jobs=1).fit(X[:4000], Y[:4000])
    assert model.estimate(X[NEW]).loss == pytest.approx(cost(model, NEW, 1), rel=0.2)


def test_under_a_limit_the_loss_is_its_price():
    model = AdaptiveClassifier("logistic", catch_at_least={1: 0.9}).fit(X[:4000], Y[:4000])
    estimate = model.estimate(X[NEW])
    assert estimate.loss == estimate.false_alarms.value
    assert estimate.low < model.predict(X[NEW])[Y[NEW] == 0].mean() < estimate.high


def test_it_comes_back_from_a_file_and_says_what_it_cannot_see(model, tmp_path):
    save(model, tmp_path / "m.shelf")
    assert load(tmp_path / "m.shelf").estimate(X[:1]) == model.estimate(X[:1])
    assert "cannot see" in model.estimate(X).blind_spot
    assert not model.estimate(X[:0])


@pytest.mark.parametrize("form", ["probabilities", "log-odds", "decisions"])
def test_evaluate_estimates_the_rows_of_a_log_that_have_no_label_yet(form):
    chances, y = scored_log(np.full(9000, 0.85))
    scores, threshold = {
        "probabilities": (chances, None),
        "log-odds": (np.log(chances / (1 - chances)), 0),
        "decisions": (chances > 0.5, None),
    }[form]
    result = evaluate(scores, [*y[:6000], *[None] * 3000], threshold=threshold)
    assert (result.overall.rows, result.estimate.rows) == (6000, 3000)
    assert result.estimate.loss == pytest.approx(np.mean((chances > 0.5)[6000:] != y[6000:]), abs=0.02)
    assert "no label yet" in repr(result)
    assert evaluate(scores, y, threshold=threshold).estimate is None


def test_evaluate_goes_by_the_labels_that_have_come_if_they_are_enough(model):
    rows = X[NEW]
    changed = (np.random.default_rng(0).random(5000) < expit(-3 * rows[:, 0] - 2)).astype(int)

    def estimate(known):
        return evaluate(rows, pl.Series([*changed[:known], *[None] * (5000 - known)]), model=model).estimate

    assert estimate(20).loss == pytest.approx(model.estimate(rows[20:]).loss)
    real = np.mean((model.predict(rows) != changed) * np.where(changed, 4, 1))
    assert estimate(3000).loss == pytest.approx(real, rel=0.15)
    with pytest.raises(InputError, match="No row has a label yet"):
        estimate(0)
