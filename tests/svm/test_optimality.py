import numpy as np
import pytest
from sklearn.svm import SVC

from shelflife import InputError, SVMPlusClassifier
from shelflife.learners.svm import fallback, regularized, solve
from tests.svm import oracle

FORMS = ["matrix", "regularized"]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(4, 36))
    X, y, _, privileged = oracle.sample(count, int(rng.integers(1, 6)), seed)
    groups = rng.integers(rng.choice([1, 3, count]), size=count)  # the last makes one-row groups
    settings = {
        "C": 10 ** rng.uniform(-1.5, 1.5),
        "gamma": 10 ** rng.uniform(-1.5, 0.5),
        "correcting_gamma": 10 ** rng.uniform(-1.5, 0.5),
        "correcting_penalty": 10 ** rng.uniform(-1, 1),
    }
    return X, y, groups, privileged, rng.choice([0.5, 1, 3], count), settings


def alpha_of(model, count):
    alpha = np.zeros(count)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    return alpha


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("form", FORMS)
def test_random_problems_meet_the_optimality_conditions(form, seed):
    X, y, groups, privileged, weights, settings = random_problem(seed)
    signs, costs = 2 * y - 1, settings["C"] * weights
    kernel = oracle.rbf(X, X, settings["gamma"])
    correcting = oracle.rbf(privileged, privileged, settings["correcting_gamma"])
    constraints = oracle.matrix_constraints(correcting, groups)
    smooth = correcting / settings["correcting_penalty"]
    if form == "matrix":
        best = oracle.matrix_scores(kernel, signs, constraints, constraints @ costs)
    else:
        best = oracle.regularized_scores(kernel, signs, smooth, groups, costs)

    for solver in ("auto", "interior"):
        model = SVMPlusClassifier(
            form=form, max_weight=None, solver=solver, scale_privileged=False, **settings
        )
        values = model.fit(X, y, weights, groups, privileged).decision_function(X)
        alpha, margins = alpha_of(model, len(y)), signs * values
        assert values - model.intercept_ == pytest.approx(best, abs=0.02)
        assert abs(alpha @ signs) < 0.02 * costs.mean()
        assert model.duality_gap_ < 0.01
        # With α optimal, the bias is right if and only if the primal reaches the dual's value.
        norm = (alpha * signs) @ kernel @ (alpha * signs)
        if form == "matrix":
            assert (constraints @ alpha <= constraints @ costs * 1.02).all()
            paid = oracle.matrix_slack_cost(margins, constraints, constraints @ costs)
            assert norm + paid == pytest.approx(alpha.sum(), rel=0.01, abs=0.002 * costs.sum())
        else:
            paid = [
                oracle.regularized_slack_cost(margins + signs * shift, smooth, groups, costs)
                for shift in (0, -0.05, 0.05)
            ]
            assert paid[0] <= min(paid) + 0.002 * costs.sum()


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("form", FORMS)
def test_capped_problems_match_a_general_solver(form, seed):
    X, y, groups, privileged, weights, settings = random_problem(100 + seed)
    signs, costs, cap = 2 * y - 1, settings["C"] * weights, [1.2, 2, 4][seed % 3]
    kernel = oracle.rbf(X, X, settings["gamma"])
    correcting = oracle.rbf(privileged, privileged, settings["correcting_gamma"])
    if form == "matrix":
        constraints = oracle.matrix_constraints(correcting, groups)
        best = oracle.matrix_scores(kernel, signs, constraints, constraints @ costs, cap * costs)
    else:
        smooth = correcting / settings["correcting_penalty"]
        best = oracle.regularized_scores(kernel, signs, smooth, groups, costs, cap * costs)
    for solver in ("auto", "interior"):
        model = SVMPlusClassifier(
            form=form, max_weight=cap, solver=solver, scale_privileged=False, **settings
        )
        values = model.fit(X, y, weights, groups, privileged).decision_function(X)
        assert values - model.intercept_ == pytest.approx(best, abs=0.02)
        assert (alpha_of(model, len(y)) <= cap * costs * (1 + 1e-6)).all()
        assert model.duality_gap_ < 0.01  # which a wrong bias would widen


@pytest.mark.parametrize("cost", [1, 0.001])  # at the second no α is free, and a range of biases is optimal
@pytest.mark.parametrize("form", FORMS)
def test_a_cap_of_one_gives_the_ordinary_svm(form, cost):
    X, y, groups, privileged = oracle.sample(200)
    model = SVMPlusClassifier(cost, form=form, max_weight=1).fit(X, y, groups=groups, privileged=privileged)
    assert model.decision_function(X) == pytest.approx(SVC(C=cost).fit(X, y).decision_function(X), abs=0.01)


def test_the_cap_keeps_useless_side_information_from_doing_harm():
    X, y, _, privileged = oracle.sample(5000, 10)
    y = np.where(np.random.default_rng(0).random(5000) < 0.15, 1 - y, y)

    def score(side, **settings):
        return SVMPlusClassifier(**settings).fit(X[:800], y[:800], privileged=side).score(X[800:], y[800:])

    noise = privileged[:800, 1]
    assert score(noise) > score(None) - 0.01 > score(noise, max_weight=None) + 0.02


@pytest.mark.parametrize("cap", [2, None])
@pytest.mark.parametrize("by_privileged", [False, True])
def test_splitting_finds_the_optimum_where_steps_creep(cap, by_privileged, monkeypatch):
    X, y, groups, privileged = oracle.sample(1200, 4)
    side = {"groups": groups, "privileged": privileged if by_privileged else None}
    splits, split = [], regularized.split
    monkeypatch.setattr(regularized, "split", lambda *given: splits.append(1) or split(*given))
    ours, exact = (
        SVMPlusClassifier(50, max_weight=cap, solver=solver).fit(X, y, **side).decision_function(X)
        for solver in ("descent", "interior")
    )
    assert splits
    assert ours == pytest.approx(exact, abs=0.02 * exact.std())


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", FORMS)
def test_the_interior_point_takes_over_with_rows_pinned_at_the_cap(form, kernel, monkeypatch):
    X, y, groups, privileged = oracle.sample(700, 5)
    model = SVMPlusClassifier(form=form, kernel=kernel, solver="interior")
    monkeypatch.setattr(fallback, "_FEWEST_NEWCOMERS", 700)
    whole = model.fit(X, y, groups=groups, privileged=privileged).decision_function(X)
    monkeypatch.setattr(fallback, "_FEWEST_NEWCOMERS", 50)
    monkeypatch.setattr(solve, "_passes_worth_trying", lambda _: {"matrix": 40, "regularized": 4}[form])
    model.set_params(solver="auto").fit(X, y, groups=groups, privileged=privileged)
    assert model.solver_ == "interior"
    assert model.decision_function(X) == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize("seed", range(25))
def test_plain_svm_meets_the_optimality_conditions(seed):
    X, y, _, _, weights, settings = random_problem(seed)
    for solver in ("descent", "interior"):
        model = SVMPlusClassifier(settings["C"], gamma=settings["gamma"], solver=solver).fit(X, y, weights)
        used, margins = (
            alpha_of(model, len(y)) / (settings["C"] * weights),
            (2 * y - 1) * model.decision_function(X),
        )
        assert used.max() <= 1 + 1e-6
        assert abs(model.dual_coef_.sum()) < 1e-3
        assert (margins[used < 0.999] > 0.998).all()
        assert (margins[used > 0.001] < 1.002).all()


@pytest.mark.parametrize("form", FORMS)
def test_working_sets_agree_with_the_interior_point(form):
    X, y, groups, _ = oracle.sample(900, 15)
    fitted = [
        SVMPlusClassifier(form=form, solver=s).fit(X, y, groups=groups) for s in ("descent", "interior")
    ]
    assert [model.solver_ for model in fitted] == ["descent", "interior"]
    assert fitted[0].decision_function(X) == pytest.approx(fitted[1].decision_function(X), abs=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_interior_point_on_subsets_finds_the_whole_optimum(form, monkeypatch):
    X, y, groups, privileged = oracle.sample(700, 2)
    model = SVMPlusClassifier(10, gamma=0.1, correcting_gamma=0.1, form=form, solver="interior")
    whole = model.fit(X, y, groups=groups, privileged=privileged[:, 0]).decision_function(X)
    monkeypatch.setattr(fallback, "_FEWEST_NEWCOMERS", 50)
    model.set_params(cache_size=8).fit(
        X, y, groups=groups, privileged=privileged[:, 0]
    )  # too little for all rows
    assert model.decision_function(X) == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_a_stalled_descent_is_replaced_or_refused_but_never_returned(form, monkeypatch):
    X, y, groups, privileged = oracle.sample(300, 2)
    model = SVMPlusClassifier(1000, form=form, max_weight=None, correcting_penalty=0.01)
    assert model.fit(X, y, groups=groups, privileged=privileged).solver_ == "interior"
    assert model.duality_gap_ < 1e-4
    monkeypatch.setattr(solve, "_MOST_PASSES", 20)
    with pytest.raises(InputError, match=r"did not converge.*solver='auto'"):
        model.set_params(solver="descent").fit(X, y, groups=groups, privileged=privileged)
    with pytest.raises(InputError, match=r"did not converge.*raise cache_size"):
        model.set_params(solver="auto", cache_size=0.5).fit(X, y, groups=groups, privileged=privileged)
    assert not hasattr(model, "decision_")


@pytest.mark.parametrize("solver", ["descent", "interior"])
def test_constraint_matrix(solver):
    X, y, _, _ = oracle.sample(40)
    model = SVMPlusClassifier(2, gamma=0.3, solver=solver)
    boxed = model.fit(X, y, constraint_matrix=np.eye(40) / 5).decision_function(X)  # beyond the default cap
    assert boxed == pytest.approx(SVC(C=10, gamma=0.3).fit(X, y).decision_function(X), abs=0.01)

    rng = np.random.default_rng(0)
    matrix = np.r_[rng.random((25, 40)) ** 8, np.full((1, 40), 0.1), np.zeros((1, 40))]
    values = model.fit(X, y, constraint_matrix=matrix).decision_function(X) - model.intercept_
    best = oracle.matrix_scores(oracle.rbf(X, X, 0.3), 2 * y - 1, matrix, np.full(27, 2.0))
    assert values == pytest.approx(best, abs=0.01)
    assert model.duality_gap_ < 0.01


def test_each_group_can_have_its_own_correcting_kernel():
    X, y, groups, privileged = oracle.sample(45)
    model = SVMPlusClassifier(
        gamma=0.3,
        correcting_kernel={"a": "rbf", "b": "linear", "c": "identity"},
        correcting_gamma={"a": 2.0, "b": "scale", "c": "scale"},
        scale_privileged=False,
    ).fit(X, y, groups=np.array(list("abc"))[groups], privileged=privileged)
    kernels = [oracle.rbf(privileged, privileged, 2), privileged @ privileged.T, np.eye(45)]
    correcting = np.array([kernels[group][row] for row, group in enumerate(groups)])
    best = oracle.regularized_scores(
        oracle.rbf(X, X, 0.3), 2 * y - 1, correcting, groups, np.ones(45), [1.6] * 45
    )
    assert model.decision_function(X) - model.intercept_ == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_one_row_groups_give_the_ordinary_svm(form):
    X, y, _, _ = oracle.sample(60)
    model = SVMPlusClassifier(form=form).fit(X, y, groups=range(60))
    assert model.decision_function(X) == pytest.approx(SVC().fit(X, y).decision_function(X), abs=0.02)


@pytest.mark.parametrize("form", FORMS)
def test_duplicate_rows_count_as_often_as_they_occur(form):
    X, y, groups, privileged = (np.concatenate([part, part[:15]]) for part in oracle.sample(30))
    y[-3:] = 1 - y[-3:]
    model = SVMPlusClassifier(form=form, gamma=0.3)
    merged = model.fit(X, y, groups=groups, privileged=privileged).decision_function(X)
    kernel = oracle.rbf(X, X, 0.3)  # rows of a precomputed kernel are never merged
    model.set_params(kernel="precomputed").fit(kernel, y, groups=groups, privileged=privileged)
    assert merged == pytest.approx(model.decision_function(kernel), abs=0.02)


@pytest.mark.parametrize("form", FORMS)
def test_linear_weights_agree_with_the_kernel_matrix(form):
    X, y, groups, privileged = oracle.sample(80)
    side = {"groups": groups, "privileged": privileged}
    by_weights = SVMPlusClassifier(kernel="linear", form=form, solver="interior").fit(X, y, **side)
    by_matrix = SVMPlusClassifier(kernel="precomputed", form=form).fit(X @ X.T, y, **side)
    assert by_weights.decision_function(X) == pytest.approx(by_matrix.decision_function(X @ X.T), abs=0.02)


def test_a_subset_that_cannot_be_solved_is_widened(monkeypatch):
    X, y, _, privileged = oracle.sample(300)
    model = SVMPlusClassifier(3, kernel="linear", correcting_penalty=0.01, solver="interior")
    whole = model.fit(X, y, privileged=privileged).decision_function(X)
    attempt = fallback.Fallback._try
    monkeypatch.setattr(fallback, "_FEWEST_NEWCOMERS", 20)
    monkeypatch.setattr(
        fallback.Fallback,
        "_try",
        lambda own, rows, *more: attempt(own, rows, *more) if len(rows) > 60 else None,
    )
    assert model.fit(X, y, privileged=privileged).decision_function(X) == pytest.approx(whole, abs=0.01)
