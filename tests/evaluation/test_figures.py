import numpy as np
import pytest
from sklearn import metrics

from shelflife import audit
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.figures import figures_of
from shelflife.evaluation.objective import LeastCost
from shelflife.evaluation.predictions import Predictions
from tests.streams import scored_log, stream


def table_of(labels, probabilities, weights):
    classes = np.arange(probabilities.shape[1])
    costs = Costs.parse(
        {1: 3} if len(classes) == 2 else None, classes, np.bincount(labels), with_amounts=False
    )
    rows = {
        "times": np.arange(len(labels)),
        "labels": labels,
        "probabilities": probabilities,
        "weights": weights,
    }
    return Predictions(objective=LeastCost(costs), **rows), classes


def by_scikit_learn(is_own, flagged, scores, weights):
    return {
        "caught": metrics.recall_score(is_own, flagged, sample_weight=weights),
        "false_alarms": metrics.recall_score(~is_own, flagged, sample_weight=weights),
        "precision": metrics.precision_score(is_own, flagged, sample_weight=weights),
        "flagged": np.average(flagged, weights=weights),
        "roc_auc": metrics.roc_auc_score(is_own, scores, sample_weight=weights),
        "average_precision": metrics.average_precision_score(is_own, scores, sample_weight=weights),
    }


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(6))
def test_the_figures_equal_scikit_learns_with_ties_and_weights(n_classes, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=300)
    scores = rng.integers(1, 4 + 50 * (seed % 2), (300, n_classes)) * (1 + np.eye(n_classes)[labels])
    weights = rng.choice([1, 7.5, 40], 300) if seed > 1 else np.ones(300)
    table, classes = table_of(labels, scores / scores.sum(axis=1, keepdims=True), weights)
    found = figures_of(table, classes)
    assert np.allclose(
        found.confusion, metrics.confusion_matrix(labels, table.decisions, sample_weight=weights)
    )
    for own in found.by_class or [found]:
        code = own.label
        expected = by_scikit_learn(
            labels == code, table.decisions == code, table.probabilities[:, code], weights
        )
        assert {name: getattr(own, name).value for name in expected} == pytest.approx(expected)
    if n_classes > 2:
        macro = metrics.recall_score(labels, table.decisions, average="macro", sample_weight=weights)
        assert found.label is None and found.caught.value == pytest.approx(macro)


def test_the_intervals_hold_the_truth_about_nine_times_in_ten():
    def figures(rows, seed):
        scores, y = scored_log(np.full(rows, 0.85), seed=seed)
        return figures_of(*table_of(y, np.column_stack([1 - scores, scores]), np.ones(rows)))

    truth, samples = figures(300_000, 999), [figures(500, seed) for seed in range(300)]
    for name in ("caught", "false_alarms", "precision", "flagged", "roc_auc", "average_precision"):
        value, found = getattr(truth, name).value, [getattr(own, name) for own in samples]
        assert 0.85 <= np.mean([own.low <= value <= own.high for own in found]) <= 0.98, name


def test_a_thinned_table_reports_the_figures_of_the_whole():
    X, y = stream(30_000, offset=-5)
    whole, thinned = (
        audit(X, y, None, "logistic", {1: 5}, questions=["forecast"], max_rows=most).forecast
        for most in (None, 5000)
    )
    assert thinned.rows == pytest.approx(whole.rows, rel=0.05)
    assert thinned.shuffled.base_rate.value == pytest.approx(y.mean(), rel=0.01)
    for name in ("caught", "precision", "flagged", "roc_auc", "average_precision"):
        assert getattr(thinned, name).value == pytest.approx(getattr(whole, name).value, rel=0.1), name
