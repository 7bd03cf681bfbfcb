import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from shelflife import SVMPlusClassifier
from shelflife.learners.svm.cache import RowCache
from shelflife.learners.svm.kernels import Kernel, KernelColumns
from shelflife.learners.svm.workers import Workers
from tests.svm import oracle

FORMULAS = [
    (Kernel("rbf", 0.2), lambda a, b: oracle.rbf(a, b, 0.2)),
    (Kernel("linear"), lambda a, b: a @ b.T),
    (Kernel("poly", 0.1, 3, 1.0), lambda a, b: (0.1 * a @ b.T + 1) ** 3),
    (Kernel("exponential", 0.25, 0.7), lambda a, b: np.exp(-((cdist(a, b) / 2) ** 0.7))),
]


@pytest.mark.parametrize(("precision", "error"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
def test_values_match_the_formula_at_every_edge_of_a_tile(kernel, formula, precision, error):
    rng = np.random.default_rng(0)
    for rows, columns, features in [
        (1, 1, 1),
        (5, 31, 3),
        (6, 32, 2),
        (7, 33, 70),
        (2, 257, 4),
        (13, 1100, 9),
    ]:
        left, right = rng.normal(size=(rows, features)), rng.normal(size=(columns, features))
        fixed = KernelColumns(kernel, right, precision)
        assert fixed.values(fixed.place(left)) == pytest.approx(formula(left, right), rel=error, abs=error)


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
def test_every_kernel_gives_scikit_learns_machine(kernel, formula):
    X, y, _, _ = oracle.sample(150)
    right = SVC(kernel=formula, tol=1e-5).fit(X, y).decision_function(X)
    named = SVMPlusClassifier(
        kernel=kernel.function, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0
    )
    for model, rows in [
        (named, X),
        (SVMPlusClassifier(kernel=formula), X),
        (SVMPlusClassifier(kernel="precomputed"), formula(X, X)),
    ]:
        assert model.fit(rows, y).decision_function(rows) == pytest.approx(right, abs=0.01)


@pytest.mark.parametrize("sweeping", [False, True])
def test_a_small_cache_returns_the_right_rows(sweeping):
    rng = np.random.default_rng(0)
    parts = [rng.normal(size=(count, 3)) for count in (40, 1, 70)]
    cache = RowCache([KernelColumns(Kernel("linear"), part, np.float64) for part in parts], 16, Workers())
    truth = [row for part in parts for row in part @ part.T]
    for _ in range(100):
        rows = rng.permutation(111)[: rng.integers(1, 17)]
        for row, slot in zip(rows, cache.fetch(rows, sweeping), strict=True):
            assert cache.rows[slot, : len(truth[row])] == pytest.approx(truth[row])


@pytest.mark.parametrize("features", [20, 70])
@pytest.mark.parametrize("form", ["matrix", "regularized"])
def test_a_small_cache_gives_the_same_model(form, features):
    X, y, groups, _ = oracle.sample(300, features)
    large, small = (
        SVMPlusClassifier(form=form, cache_size=size).fit(X, y, groups=groups) for size in (100, 0.1)
    )
    assert small.decision_function(X) == pytest.approx(large.decision_function(X), abs=0.005)


def test_rows_beyond_sixteen_bits_are_addressed_rightly():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70_000, 2))
    y = X[:, 0] > 0
    X[:, 0] += np.where(y, 0.5, -0.5)
    margins = np.where(y, 1, -1) * SVMPlusClassifier(100).fit(X, y).decision_function(X)
    assert margins.min() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("gamma", ["scale", 0.5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_amounts_in_the_millions(gamma, dtype):
    X, y, groups, _ = oracle.sample(200)
    X[:, 0] += 5e6 + 1e6 * groups  # fine detail within clusters that lie far apart
    X = X.astype(dtype)
    width = 1 / (4 * X.var(dtype=float)) if gamma == "scale" else gamma
    kernel = oracle.rbf(X, X, width)
    right = SVC(kernel="precomputed", tol=1e-5).fit(kernel, y).decision_function(kernel)
    assert SVMPlusClassifier(gamma=gamma).fit(X, y).decision_function(X) == pytest.approx(right, abs=0.01)


def test_linear_kernel_on_amounts_in_the_millions():
    X, y, _, _ = oracle.sample(500)
    # In the limit of a huge unit that feature's weight is free, and a unit of 100 is close to it.
    near = X * [100, 1, 1, 1]
    right = (
        SVMPlusClassifier(kernel=lambda a, b: a @ b.T, solver="interior").fit(near, y).decision_function(near)
    )
    X = X * [3e6, 1, 1, 1] + [1e7, 0, 0, 0]
    assert SVMPlusClassifier(kernel="linear").fit(X, y).decision_function(X) == pytest.approx(right, abs=0.01)


def test_a_rows_value_does_not_depend_on_its_batch():
    X, y, _, _ = oracle.sample(400, classes=3)
    model = SVMPlusClassifier().fit(X, y)
    X[0] = 1e300
    assert np.array_equal(
        np.vstack([model.decision_function(row[None]) for row in X]), model.decision_function(X)
    )
