"""Slow and obvious: kernels in NumPy, and the duals written out for SciPy's SLSQP."""

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import cdist


def rbf(left, right, gamma):
    return np.exp(-gamma * cdist(left, right, "sqeuclidean"))


def sample(count, features=4, seed=0, classes=2):
    """X, y, three groups, and two privileged features."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(count) % classes)
    X = rng.normal(size=(count, features)) + rng.normal(size=(classes, features))[y] * 0.7
    return X, y, rng.integers(3, size=count), np.c_[X[:, 0] * (2 * y - 1), rng.normal(size=count)]


def membership(groups):
    return (groups == np.unique(groups)[:, None]).astype(float)


def matrix_constraints(correcting, groups):
    return np.r_[correcting * (groups == groups[:, None]), membership(groups)]


def _minimise(hessian, linear, constraints, ceilings=()):
    """The `ceilings` are for the first variables."""
    result = minimize(
        lambda x: (x @ hessian @ x / 2 + linear @ x, hessian @ x + linear),
        np.zeros(len(linear)),
        jac=True,
        bounds=[(0, top) for top in [*ceilings, *[None] * (len(linear) - len(ceilings))]],
        constraints=[
            {"type": kind, "fun": lambda x, A=A, b=b: b - A @ x, "jac": lambda x, A=A: -A}
            for kind, A, b in constraints
        ],
        method="SLSQP",
        options={"ftol": 1e-9, "maxiter": 2000},
    )
    assert result.status in (0, 8), result.message  # 8: no descent is left at this precision
    return result.x


def matrix_scores(kernel, signs, constraints, limits, ceilings=()):
    """K(yα) at the optimum under `constraints` α ≤ `limits`."""
    alpha = _minimise(
        kernel * np.outer(signs, signs),
        -np.ones(len(signs)),
        [("eq", signs[None] * 1.0, np.zeros(1)), ("ineq", constraints, limits)],
        ceilings,
    )
    return kernel @ (alpha * signs)


def regularized_scores(kernel, signs, correcting, groups, costs, ceilings=()):
    """The same for the regularized form; `correcting` is already divided by the penalty."""
    member, smooth = membership(groups), correcting * (groups == groups[:, None])
    pull = smooth @ costs
    both = _minimise(
        np.block([[kernel * np.outer(signs, signs) + smooth, smooth], [smooth, smooth]]),
        np.r_[-1 - pull, -pull],
        [("eq", np.r_[np.r_[signs, 0 * signs][None], np.c_[member, member]], np.r_[0, member @ costs])],
        ceilings,
    )
    return kernel @ (both[: len(signs)] * signs)


def matrix_slack_cost(margins, constraints, limits):
    """The least that the matrix form's primal pays to lift these margins to 1."""
    return linprog(limits, A_ub=-constraints.T, b_ub=margins - 1).fun


def regularized_slack_cost(margins, correcting, groups, costs):
    """The same for the regularized form, from the dual of that subproblem."""
    member, smooth = membership(groups), correcting * (groups == groups[:, None])
    needed = np.maximum(1 - margins, 0)
    excess = _minimise(smooth, -needed - smooth @ costs, [("eq", member, member @ costs)]) - costs
    return needed @ (excess + costs) - excess @ smooth @ excess / 2
