import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from shelflife import InputError
from shelflife.evaluation.costs import Costs, class_index
from shelflife.evaluation.roc import least_cost_threshold, roc_curve

CLASSES = np.array(["fraud", "ok"])


def parsed(costs, classes=CLASSES):
    return Costs.parse(costs, classes, 9 ** np.arange(len(classes)))


def best(scores, labels, false_alarm, miss):
    labels = np.array(labels)
    return least_cost_threshold(np.array(scores), false_alarm * (1.0 - labels), miss * 1.0 * labels)


def test_amounts_decide_row_by_row():
    decisions = parsed({("ok", "fraud"): 5}).decide(np.array([[0.02, 0.98]] * 2), np.array([100.0, 1000.0]))
    assert CLASSES[decisions].tolist() == ["ok", "fraud"]


def test_amounts_scale_only_misses():
    costs = parsed({"fraud": 2, ("fraud", "fraud"): 0.5})
    incurred = costs.incurred(np.array([0, 0, 1, 1]), np.array([1, 0, 0, 1]), np.full(4, 10.0))
    assert incurred.tolist() == [20, 0.5, 1, 0]


def test_the_threshold_is_exact_where_a_grid_is_not():
    assert 0.001 < best([0.001] * 1000 + [0.002, 0.003, 0.9], [0] * 1000 + [1] * 3, 1, 100) <= 0.002


def test_flagging_nothing_or_everything_can_be_best():
    assert best([0.1, 0.2, 0.8, 0.9], [1, 0, 0, 0], 10, 1) == np.inf
    assert best([0.1, 0.2, 0.8, 0.9], [1, 0, 0, 0], 1, 10) == -np.inf


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=25))
def test_the_least_cost_matches_trying_every_threshold(rows):
    scores, flagged, passed = np.array(rows, dtype=float).T
    slow = min(np.where(scores >= threshold, flagged, passed).sum() for threshold in range(8))
    assert np.where(scores >= least_cost_threshold(scores, flagged, passed), flagged, passed).sum() == slow


def test_the_area_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    positive = rng.random(3000) < 0.2
    scores = (rng.normal(size=3000) + positive).round(1)
    curve = roc_curve(scores, positive, scores >= 0.5)
    assert curve.auc == pytest.approx(roc_auc_score(positive, scores))
    assert curve.catch_rate == np.mean(scores[positive] >= 0.5)
    assert (curve.catch_rates[0], curve.catch_rates[-1]) == (0, 1)


def test_many_classes_take_the_least_expected_cost():
    costs = parsed({"a": 10, ("a", "b"): 2}, np.array(["a", "b", "c"]))
    assert costs.matrix.tolist() == [[0, 2, 10], [1, 0, 1], [1, 1, 0]]
    assert costs.decide(np.array([[0.1, 0.3, 0.6], [0.01, 0.3, 0.69]])).tolist() == [1, 2]
    assert parsed(costs.matrix, np.array(["a", "b", "c"])).matrix.tolist() == costs.matrix.tolist()


def test_the_margin_sends_close_calls_to_the_watched_class():
    probabilities = np.array([[0.46, 0.54], [0.44, 0.56], [0.51, 0.49]])
    assert CLASSES[parsed(None).decide(probabilities, margin=0.1)].tolist() == ["fraud", "ok", "fraud"]


@pytest.mark.parametrize(
    ("label", "classes"),
    [("1", [0, 1]), (1, ["0", "1"]), (1.0, [0, 1]), ("True", [False, True]), (1, [False, True])],
)
def test_a_class_is_found_however_it_is_typed(label, classes):
    assert class_index(label, np.array(classes)) == 1


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ({"fraud": -1}, "zero or more"),
        ({"fraud": float("nan")}, "finite"),
        ({"fraud": "10"}, "finite number"),
        ({"Fraud": 3}, "Did you mean 'fraud'"),
        ({"fraud": 0, "ok": 0}, "No error costs more"),
        (10, "must be like"),
    ],
)
def test_bad_costs_are_named(costs, words):
    with pytest.raises(InputError, match=words):
        parsed(costs)


@pytest.mark.parametrize(
    ("costs", "frauds", "watched"),
    [
        ({"fraud": 10}, 55, "fraud"),
        ({"fraud": 10, "ok": 1}, 55, "fraud"),
        ({("fraud", "ok"): 10}, 55, "fraud"),
        ({"ok": 5}, 2, "fraud"),
        ({"ok": 5, ("fraud", "ok"): 1}, 2, "ok"),
        (None, 60, "ok"),
    ],
)
def test_the_watched_class_is_the_one_meant(costs, frauds, watched):
    assert CLASSES[Costs.parse(costs, CLASSES, np.array([frauds, 100 - frauds])).positive] == watched


def test_amounts_that_could_belong_to_either_class_are_refused():
    with pytest.raises(InputError, match="whose misses"):
        Costs.parse({("fraud", "ok"): 10}, CLASSES, np.array([55, 45]), with_amounts=True)


def test_a_labelled_matrix_is_read_by_its_labels():
    frame = pd.DataFrame([[0, 1], [9, 0]], index=["ok", "fraud"], columns=["ok", "fraud"])
    assert parsed(frame).matrix.tolist() == [[0, 9], [1, 0]]
