"""From the classifier's parameters and the user's arrays to a `TrainingSet`."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.errors import InputError, listing
from shelflife.learners.arguments import class_weights, coded_labels, numbers, sample_weights
from shelflife.learners.svm import inputs
from shelflife.learners.svm.clustering import cluster
from shelflife.learners.svm.kernels import Kernel, identity, lookup
from shelflife.learners.svm.parameters import for_group
from shelflife.learners.svm.problem import Form
from shelflife.learners.svm.training_set import TrainingSet

_UNTOUCHED = {
    "form": "regularized",
    "correcting_kernel": "rbf",
    "correcting_gamma": "scale",
    "correcting_penalty": 1.0,
    "n_groups": None,
}


@dataclass(frozen=True)
class FitArguments:
    """The arguments of `fit`, with X already checked."""

    X: Floats
    y: Any
    sample_weight: Any
    groups: Any
    privileged: Any
    constraint_matrix: Any


@dataclass(frozen=True)
class _Rows:
    """The distinct rows among the user's `count`, and the weight that each stands for."""

    origins: Ints
    weights: Floats
    count: int

    def moments(self, features: Floats) -> tuple[Floats, Floats]:
        """Each column's mean and variance."""
        values, shares = features[self.origins], self.weights / self.weights.sum()
        first = values[0].copy()
        values -= first  # so that a constant column has no variance, not even from rounding
        means = np.einsum("i,ij->j", shares, values)
        values -= means
        return first + means, np.einsum("i,ij,ij->j", shares, values, values)


def prepare(
    given: FitArguments, parameters: dict[str, Any], random: np.random.RandomState
) -> tuple[TrainingSet, Array, Ints]:
    """The training set, its classes, and the group of each of the user's rows: −1 where the weight is zero."""
    X, count = given.X, len(given.X)
    form = _form(given, parameters)
    classes, codes = coded_labels(given.y, count)
    weights = sample_weights(given.sample_weight, count)
    factors = class_weights(parameters["class_weight"], classes.tolist(), _totals(codes, weights))[codes]
    groups: Ints
    groups, labels = np.zeros(count, np.intp), [0]
    if given.groups is not None:
        groups, labels = inputs.group_codes(given.groups, count)
    privileged = None
    if given.privileged is not None:
        privileged = numbers(given.privileged, "privileged", count).reshape(count, -1)

    traits: list[Array] = [X]
    if given.constraint_matrix is not None or "precomputed" in (
        parameters["kernel"],
        parameters["correcting_kernel"],
    ):
        traits = [np.arange(count)]  # rows that a matrix refers to by number must stay apart
    elif form != "plain":
        traits += [groups] if privileged is None else [privileged, groups]
    origins, places = _distinct(np.column_stack([*traits, codes]), weights * factors > 0)
    rows = _Rows(origins, _totals(places + 1, weights)[1:], count)
    present, codes = np.unique(codes[origins], return_inverse=True)
    if len(present) < 2:
        found = listing(classes[present].tolist())
        raise InputError(f"y has one class, {found}, with any weight. An SVM needs rows of two or more.")

    groups, space = groups[origins], X
    kernels, allowances, cap = [], None, parameters["max_weight"]
    if given.constraint_matrix is not None:
        matrix = inputs.constraint_matrix(given.constraint_matrix, count)
        totals = matrix.sum(axis=1)
        kernels, cap = [lookup(matrix.T)], None  # the matrix states every bound, in a scale of its own
        allowances = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    elif form != "plain":
        space = _correcting_space(X, privileged, rows, parameters)
        if parameters["n_groups"] is not None:
            groups = _clusters(space[origins], codes, rows.weights, parameters, random)
            labels = list(range(groups.max() + 1))
        kernels = _kernels("correcting_", parameters, labels, space, rows)

    order = np.arange(len(groups)) if form == "plain" else np.argsort(groups, kind="stable")
    training = TrainingSet(
        form=form,
        kernel=_kernels("", parameters, [None], X, rows)[0],
        origins=origins[order],
        points=X,
        codes=codes[order],
        n_classes=len(present),
        pairwise=parameters["multi_class"] == "ovo",
        weights=rows.weights[order],
        costs=(parameters["C"] * factors[origins] * rows.weights)[order],
        groups=groups[order],
        correcting_kernels=kernels,
        correcting_space=space,
        allowances=allowances,
        penalty=float(parameters["correcting_penalty"]),
        max_weight=1.0 if form == "plain" else float(cap or np.inf),
    )
    return training, classes[present], np.where(places < 0, -1, groups[places])


def _form(given: FitArguments, parameters: dict[str, Any]) -> Form:
    clustered = parameters["n_groups"] is not None
    informed = given.groups is not None or given.privileged is not None
    if clustered and given.groups is not None:
        raise InputError(
            "Both groups and n_groups were given. Pass the groups, or set n_groups to find them."
        )
    if given.constraint_matrix is not None:
        if informed or clustered:
            raise InputError(
                "constraint_matrix takes the place of groups and privileged. Pass it without them."
            )
        return "matrix"
    if parameters["max_weight"] == 1:  # α ≤ C then meets every other constraint at no cost
        return "plain"
    if parameters["form"] == "matrix" and parameters["correcting_kernel"] == "identity":
        return "plain"
    if not informed and all(parameters[name] == value for name, value in _UNTOUCHED.items()):
        return "plain"  # nothing to correct by, and nothing asked for
    form: Form = parameters["form"]
    return form


def _totals(keys: Ints, weights: Floats, count: int = 0) -> Floats:
    return np.bincount(keys, weights, count).astype(float)


def _distinct(table: Array, kept: Array) -> tuple[Ints, Ints]:
    """The first of each set of equal kept rows, and every row's place among those (−1 if not kept).

    Equal rows are one row of greater weight. Their order depends only on their values, so that
    repeating a row gives the very same model as weighting it.
    """
    rows = np.flatnonzero(kept)
    table = np.ascontiguousarray(table[rows], float)
    records = table.view(np.dtype((np.void, table.itemsize * table.shape[1]))).ravel()
    _, firsts, inverse = np.unique(records, return_index=True, return_inverse=True)
    places = np.full(len(kept), -1)
    places[rows] = inverse
    return rows[firsts], places


def _correcting_space(
    X: Floats, privileged: Floats | None, rows: _Rows, parameters: dict[str, Any]
) -> Floats:
    kernel = parameters["correcting_kernel"]
    if privileged is None:
        if kernel == "precomputed":
            raise InputError("correcting_kernel='precomputed' needs the kernel matrix as privileged.")
        if parameters["kernel"] == "precomputed" and (kernel != "identity" or parameters["n_groups"]):
            raise InputError(
                "With kernel='precomputed', X holds no features to correct by. Pass them as privileged."
            )
        return X
    if kernel == "precomputed" or not parameters["scale_privileged"]:
        return privileged
    means, variances = rows.moments(privileged)
    return (privileged - means) / np.sqrt(np.where(variances > 0, variances, 1))


def _kernels(
    prefix: str, parameters: dict[str, Any], labels: list[Any], space: Floats, rows: _Rows
) -> list[Kernel]:
    """For each group label, the kernel that the parameters beginning with `prefix` describe."""

    @cache
    def resolved(gamma: str | float) -> float:
        if gamma != "scale":
            return 1 / space.shape[1] if gamma == "auto" else float(gamma)
        means, variances = rows.moments(space)
        variance = float(variances.mean() + means.var())
        if not np.isfinite(variance):
            raise InputError("The features are too large to square. Scale them.")
        return 1 / (space.shape[1] * variance) if variance > 0 else 1.0

    def kernel(function: Any, gamma: Any, degree: Any, coef0: Any) -> Kernel:
        if callable(function) or function == "linear":
            return Kernel(function)
        if function == "rbf":
            return Kernel(function, resolved(gamma))
        if function == "poly":
            if degree is not None and degree != int(degree):
                raise InputError(f"{prefix}degree is {degree}, but a polynomial needs a whole number.")
            return Kernel(function, resolved(gamma), float(degree or 3), float(coef0))
        if function == "exponential":
            if degree is not None and degree > 2:
                raise InputError(f"{prefix}degree is {degree}, but the exponential kernel needs 2 or less.")
            return Kernel(function, resolved(gamma), float(degree or 1))
        if function == "identity":
            return identity(_totals(rows.origins, rows.weights, rows.count))
        matrix = inputs.kernel_matrix(space, "privileged" if prefix else "X")
        return lookup(matrix) if prefix else Kernel(function, by_number=True)

    names = [prefix + name for name in ("kernel", "gamma", "degree", "coef0")]
    return [kernel(*(for_group(name, parameters[name], label) for name in names)) for label in labels]


def _clusters(
    space: Floats, codes: Ints, weights: Floats, parameters: dict[str, Any], random: np.random.RandomState
) -> Ints:
    if label_weight := parameters["cluster_label_weight"]:
        # Rows of different classes end up `label_weight` typical distances further apart.
        apart = label_weight * np.sqrt(space.var(axis=0).sum() or 1.0)
        space = np.column_stack([space, apart * np.eye(codes.max() + 1)[codes]])
    return cluster(space, weights, parameters["n_groups"], parameters["clustering"], random)
