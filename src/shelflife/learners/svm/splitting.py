"""Douglas-Rachford splitting for the regularized form, where coordinate steps only creep.

In α and the totals α + β the objective falls apart into one quadratic for the decision kernel and one
for each group, and the bounds into a triangle for each row. Solving with the former and projecting on
the latter, in turn, takes no longer for a kernel whose eigenvalues span many powers of ten.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, get_blas_funcs, get_lapack_funcs

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled

_OVERSHOOT, _STEPS = 1.8, 150
_ROUNDING, _SINGLE_MARGIN = 0.02, 50


def splitting_work(sizes: Ints) -> float:
    """About the nanoseconds that `split` takes on quadratics of these sizes."""
    return float((sizes**3 / 200 + _STEPS * (sizes**2 / 25 + 5000)).sum() + _STEPS * 20_000)


@dataclass(frozen=True)
class Quadratic:
    """The curvature among some places in the vector of every α, then every total. It is overwritten."""

    places: Ints
    curvature: Floats


def split(
    quadratics: list[Quadratic], start: Floats, gradient: Floats, low: Floats, high: Floats, stiffness: float
) -> Floats:
    """A point nearer the optimum than `start`, with α in [low, high] and no total below its α."""
    inverses = [_inverse(part.curvature, stiffness) for part in quadratics]
    products = [get_blas_funcs("symv", [inverse]) for inverse in inverses]
    pull = gradient / stiffness
    guide, feasible = start - pull, np.empty_like(start)
    for _ in range(_STEPS):
        _project(guide, low, high, feasible)
        wanted, missed = 2 * feasible - guide - start - pull, start - feasible
        for part, inverse, times in zip(quadratics, inverses, products, strict=True):
            missed[part.places] += times(stiffness, inverse, wanted[part.places], lower=True)
        guide += _OVERSHOOT * missed
    _project(guide, low, high, feasible)
    return feasible


def _inverse(curvature: Floats, stiffness: float) -> Floats:
    """The lower triangle of the inverse of `curvature` + `stiffness` I."""
    # Rounding leaves eigenvalues a little below zero, along which the steps would run away.
    rounding = _ROUNDING * np.finfo(curvature.dtype).eps * curvature.trace()
    if stiffness < _SINGLE_MARGIN * np.finfo(curvature.dtype).eps * np.sqrt(
        np.einsum("ij,ij", curvature, curvature)
    ):
        curvature = curvature.astype(float)
    curvature[np.diag_indices(len(curvature))] += stiffness + rounding
    factorise, invert = get_lapack_funcs(("potrf", "potri"), [curvature])
    factor, failed = factorise(curvature.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise LinAlgError("not positive definite")
    inverse: Floats = invert(factor, lower=True, overwrite_c=True)[0]
    return inverse


@compiled()
def _project(point: Floats, low: Floats, high: Floats, out: Floats) -> None:
    count = len(low)
    for row in range(count):
        alpha, total = point[row], point[count + row]
        out[row] = min(max(min(alpha, (alpha + total) / 2), low[row]), high[row])
        out[count + row] = max(total, out[row])
