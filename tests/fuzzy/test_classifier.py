import json
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from shelflife import AdaptiveClassifier, EntropyDiscretizer, FuzzyRuleClassifier, InputError
from shelflife.learners.fuzzy import plot_sets
from shelflife.learners.fuzzy.fitted import FittedRules
from shelflife.learners.fuzzy.softmax_fit import SoftmaxLoss, Terms, _derivatives
from tests.fuzzy import naive

both_inferences = pytest.mark.parametrize("inference", ["additive", "max-min"])
OPERATORS = [{}] + [
    {"inference": "max-min", "t_norm": t_norm, "t_conorm": t_conorm}
    for t_norm, t_conorm in product(naive.T_NORMS, naive.T_CONORMS)
]


@parametrize_with_checks([FuzzyRuleClassifier(), FuzzyRuleClassifier(inference="max-min")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("settings", [*OPERATORS, {"shape": "triangle"}], ids=str)
def test_probabilities_match_a_plain_reading_of_the_rules(settings):
    model = FuzzyRuleClassifier(**settings).fit(*naive.payments())
    X, y = naive.payments(600, seed=1)
    expected = [naive.probabilities(model, row) for row in X.iter_rows(named=True)]
    assert model.predict_proba(X) == pytest.approx(np.array(expected), abs=1e-9)
    assert model.score(X, y) > 0.93


def test_derivatives_match_finite_differences():
    random = np.random.default_rng(0)
    firings, term_codes = random.random((5, 300), np.float32), np.array([0, 1, 2, 1, 1])
    rest = random.normal(size=(3, 300)), random.integers(3, size=300).astype(np.int32), random.random(300)
    weights = random.normal(size=5)
    _, gradient, hessian, _ = _derivatives(firings, term_codes, weights, *rest)
    for order, exact in enumerate((gradient, hessian)):
        slopes = approx_fprime(
            weights, lambda w, at=order: _derivatives(firings, term_codes, w, *rest)[at], 1e-6
        )
        assert slopes == pytest.approx(exact, abs=1e-3)


@both_inferences
@pytest.mark.parametrize(("squares", "accuracy"), [(2, 0.97), (3, 0.95), (4, 0.92)])
def test_xor_and_checkerboards_are_learned_among_noise_columns(inference, squares, accuracy):
    X = np.random.default_rng(squares).uniform(size=(5000, 8))
    y = (X[:, 2] * squares // 1 + X[:, 5] * squares // 1) % 2
    model = FuzzyRuleClassifier(inference=inference).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > accuracy


@both_inferences
@pytest.mark.parametrize("share", [0.5, 0.05])
def test_noise_gets_no_rules_even_with_class_weights(inference, share):
    random = np.random.default_rng(0)
    model, empty = FuzzyRuleClassifier(inference=inference, class_weight={True: 15}), 0
    for _ in range(20):
        X = pd.DataFrame(random.normal(size=(600, 5)), columns=list("abcde"))
        X["code"], X["id"] = random.integers(12, size=600).astype(str), np.arange(600).astype(str)
        empty += not model.fit(X, random.random(600) < share).rules_
    assert empty >= 18


def test_a_clean_pattern_is_one_rule_about_the_rare_class():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"amount": random.uniform(0, 1000, 3000), "age": random.normal(size=3000)})
    X["country"] = random.choice(list("ABCDEF"), 3000)
    y = np.where((X["amount"] > 740) & X["country"].isin(["B", "E"]), "fraud", "ok")
    (rule,) = FuzzyRuleClassifier().fit(X, y).rules_
    amount, country = sorted(rule.conditions, key=lambda condition: condition.column)
    assert (rule.label, str(country)) == ("fraud", "country is one of {B, E}")
    assert amount.low.at == pytest.approx(740, abs=5)
    assert rule.support == pytest.approx(np.mean(y == "fraud"), abs=0.01)
    assert rule.precision > 0.9


def test_a_missing_value_can_be_the_sign():
    values = np.random.default_rng(0).normal(size=500)
    values[:100] = np.nan
    (rule,) = FuzzyRuleClassifier().fit(values[:, None], np.isnan(values)).rules_
    assert str(rule) == "IF x0 is missing THEN true"


@both_inferences
def test_limits_hold_and_a_seed_fixes_the_model_across_threads(inference):
    X = np.random.default_rng(0).normal(size=(55_000, 4))
    y = np.digitize(X.sum(axis=1), [-1, 1])
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: FuzzyRuleClassifier(5, 2, inference=inference).fit(X, y), range(2))
    assert first.to_text() == second.to_text()
    assert 0 < len(first.rules_) <= 5
    assert all(len(rule.conditions) <= 2 and rule.weight > 0 for rule in first.rules_)


def test_probabilities_stay_true_to_a_rare_class_when_only_a_sample_is_searched():
    random = np.random.default_rng(0)
    X = random.uniform(size=(120_000, 2))
    y = random.random(len(X)) < np.where(X[:, 0] > 0.8, 0.02, 0.001)
    assert FuzzyRuleClassifier().fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.02)


@both_inferences
@pytest.mark.parametrize("class_weight", ["balanced", {True: 15}])
def test_class_weights_catch_a_rare_class(inference, class_weight):
    random = np.random.default_rng(0)
    X = random.uniform(size=(4000, 3))
    y = random.random(4000) < np.where(X[:, 0] > 0.7, 0.2, 0.01)
    model = FuzzyRuleClassifier(inference=inference)
    assert recall_score(y, model.fit(X, y).predict(X)) < 0.1
    flagged = model.set_params(class_weight=class_weight).fit(X, y).predict(X)
    assert recall_score(y, flagged) > 0.8
    assert flagged.mean() < 0.4


@both_inferences
def test_odd_columns_do_no_harm(inference):
    random = np.random.default_rng(0)
    signal = random.uniform(-1, 1, 400)
    for scale, shift in ((1e-300, 0), (1e307, 0), (1e-3, 1e9)):
        X = pd.DataFrame({"x": signal * scale + shift, "same": 1.0, "empty": np.nan, "word": "a"})
        model = FuzzyRuleClassifier(inference=inference).fit(X, signal > 0.3)
        assert model.with_rules(model.to_text()).score(X, signal > 0.3) > 0.97


def test_explanations_add_up_to_the_scores():
    X, y = naive.payments()
    model = FuzzyRuleClassifier().fit(X, y)
    for reasons, chances in zip(model.explain(X[:50]), model.predict_proba(X[:50]), strict=True):
        assert reasons == sorted(reasons, key=lambda reason: -reason.contribution)
        assert all(reason.text == str(model.rules_[reason.rule]) for reason in reasons)
        sums = [sum(r.contribution for r in reasons if r.label == label) for label in model.classes_]
        odds = np.exp(model.fitted_rules().base + sums)
        assert odds / odds.sum() == pytest.approx(chances)


@both_inferences
@pytest.mark.parametrize("relabel", [str, len, lambda label: label == "ok"])
def test_plain_data_round_trip(inference, relabel):
    X, labels = naive.payments(600)
    y = [relabel(label) for label in labels]
    model = FuzzyRuleClassifier(inference=inference, class_weight={y[0]: 2}).fit(X, y)
    model = model.with_rules(model.to_text().replace("\nIF", "\nPIN IF", 1) + "BAN age")
    data = json.loads(json.dumps(model.state().to_data(), default=np.ndarray.tolist))
    loaded = FuzzyRuleClassifier.from_state(FittedRules.from_data(data))
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert (loaded.to_text(), loaded.get_params()) == (model.to_text(), model.get_params())


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (["ok"] * 4, {}, "only one class, 'ok'"),
        (["ok", None, "bad", "ok"], {}, "missing labels"),
        ([0.5, 1.5, 2.5, 3.1], {}, "class labels"),
        ([0, 1], {}, "y has 2 rows, but X has 4"),
        (["ok", "fraud"] * 2, {"class_weight": {"frod": 3}}, "Did you mean 'fraud'"),
        ([0, 1] * 2, {"class_weight": {1: -3}}, "zero or more"),
        ([0, 1] * 2, {"inference": "maxmin"}, "Did you mean 'max-min'"),
        ([0, 1] * 2, {"max_rules": 0}, "max_rules"),
        ([0, 1] * 2, {"random_state": "seven"}, "random_state"),
    ],
)
def test_bad_input_is_explained(y, settings, message):
    with pytest.raises(InputError, match=message):
        FuzzyRuleClassifier(**settings).fit(np.eye(4), y)


def test_weights_of_text_are_refused():
    with pytest.raises(InputError, match="sample_weight must be"):
        FuzzyRuleClassifier().fit(np.eye(4), [0, 1] * 2, list("abcd"))


@pytest.mark.parametrize("model", [FuzzyRuleClassifier(), EntropyDiscretizer(shape="gaussian")], ids=str)
def test_plots_show_names_as_they_are(model):
    X, y = naive.payments()
    figure = plot_sets(model.fit(X.rename({"amount": "$x^{$"}), y))
    figure.savefig(BytesIO(), format="svg")
    assert {axes.get_title("left") for axes in figure.axes} >= {'"$x^{$"', "opened"}
    with pytest.raises(InputError, match="no number or date column 'country'"):
        plot_sets(model, ["country"])


def test_weights_that_sum_to_one_mean_the_same_as_none():
    X, y = naive.payments(400)
    weighted = FuzzyRuleClassifier().fit(X, y, sample_weight=np.full(400, 1 / 400))
    assert weighted.to_text() == FuzzyRuleClassifier().fit(X, y).to_text()


def test_of_very_many_columns_the_telling_and_the_pinned_get_sets():
    X = np.random.default_rng(0).normal(size=(300, 1200))
    X[::7, 1100] = np.nan
    y = np.abs(np.nan_to_num(X[:, 1100])) > 1
    rules = FuzzyRuleClassifier(max_rules=3).fit(X, y).fitted_rules()
    assert {condition.column for rule in rules.rules for condition in rule.conditions} == {"x1100"}
    bare = [sets.column.name for sets in rules.sets if not sets.edges]
    assert len(bare) == 700
    pinned = FuzzyRuleClassifier(rules=f"PIN IF {bare[0]} is high THEN true WEIGHT 1").fit(X, y)
    assert pinned.rules_[0].pinned


@pytest.mark.parametrize("class_weight", ["balanced", {2: 10}])
@pytest.mark.usefixtures("few_blocks")
def test_a_trained_model_s_probabilities_do_not_keep_the_class_weights(class_weight):
    random = np.random.default_rng(0)
    X = random.uniform(size=(1500, 2))
    y = np.digitize(X[:, 0] + 0.15 * random.normal(size=1500), [0.8, 1.0])
    model = AdaptiveClassifier(FuzzyRuleClassifier(class_weight=class_weight), n_jobs=1).fit(X, y)
    assert model.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y) / 1500, abs=0.01)


def test_a_path_in_place_of_the_rules_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="text must be the text read from a rule file"):
        FuzzyRuleClassifier().fit(np.eye(4), [0, 1] * 2).with_rules(tmp_path)


def test_a_transformer_is_no_model():
    with pytest.raises(InputError, match="EntropyDiscretizer is not a scikit-learn classifier"):
        AdaptiveClassifier(EntropyDiscretizer()).fit(*naive.payments(300))


@pytest.mark.parametrize("classes", [2, 5, 20])
def test_the_hessian_is_the_gradients_slope(classes):
    rng = np.random.default_rng(0)
    problem = SoftmaxLoss(rng.integers(classes, size=300), rng.random(300), np.zeros((classes, 300)))
    firings, codes = rng.random((25, 300), np.float32), np.arange(25) % classes
    at_rest = problem.at(Terms(firings, codes, np.zeros(25)))
    moved = [problem.at(Terms(firings, codes, step)).gradient for step in 1e-6 * np.eye(25)]
    assert (np.array(moved) - at_rest.gradient) / 1e-6 == pytest.approx(at_rest.hessian, abs=1e-3)


def many_classes(count, rows=3000):
    """Each class is one cell of a grid that is six wide."""
    rng = np.random.default_rng(0)
    y = rng.integers(count, size=rows)
    return np.column_stack([y // 6, y % 6, np.zeros(rows)]) + 0.8 * rng.random((rows, 3)), y


@pytest.mark.parametrize("inference", ["additive", "max-min"])
def test_the_default_number_of_rules_grows_with_the_classes(inference):
    X, y = many_classes(30)
    assert FuzzyRuleClassifier(inference=inference).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.98
    assert len(FuzzyRuleClassifier(16, inference=inference).fit(X, y).rules_) == 16


@pytest.mark.usefixtures("few_blocks")
def test_the_fuzzy_learner_has_rules_for_every_class():
    X, y = many_classes(24, 2000)
    assert AdaptiveClassifier("fuzzy", n_jobs=1).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.98


def test_noise_in_many_classes_gets_few_rules():
    rng = np.random.default_rng(0)
    assert len(FuzzyRuleClassifier().fit(rng.random((2000, 5)), rng.integers(30, size=2000)).rules_) <= 3
