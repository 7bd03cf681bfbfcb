"""Solve one two-class problem: choose the precision, share out the memory, fall back when stalled."""

from dataclasses import dataclass

import numpy as np

from shelflife.errors import InputError
from shelflife.learners.svm.cache import FEWEST_ROWS, RowCache
from shelflife.learners.svm.descent import Descent
from shelflife.learners.svm.interior import InteriorPoint, by_weights, interior_bytes
from shelflife.learners.svm.kernels import Columns, Precision
from shelflife.learners.svm.matrix import MatrixDescent
from shelflife.learners.svm.plain import PlainDescent
from shelflife.learners.svm.problem import Problem, Solution, precision_for
from shelflife.learners.svm.regularized import RegularizedDescent
from shelflife.learners.svm.tiles import padded
from shelflife.learners.svm.workers import Workers

MEGABYTE = 1 << 20
_PASSES_WITHOUT_FALLBACK = 5000


@dataclass(frozen=True)
class Settings:
    solver: str
    tolerance: float
    memory: int  # bytes


def check_memory(problem: Problem, settings: Settings) -> None:
    """Refuse a problem that cannot be solved within the memory allowed."""
    count = len(problem.signs)
    if settings.solver == "interior":
        needed, way_out = interior_bytes(problem), "use solver='auto'"
    else:
        needed, way_out = min(count, FEWEST_ROWS) * _row_bytes(problem, np.float64), "train on fewer rows"
    if needed > settings.memory:
        raise InputError(
            f"{count:,} rows need a cache_size of at least {-(-needed // MEGABYTE):,} MB with "
            f"solver={settings.solver!r}, but it is {settings.memory / MEGABYTE:,g} MB. Raise it, or {way_out}."
        )


def solve(problem: Problem, settings: Settings, workers: Workers) -> Solution:
    """A solution that meets the optimality conditions to the tolerance, or an `InputError`."""
    precision = _precision(problem, settings.tolerance)
    can_fall_back = settings.solver != "descent" and interior_bytes(problem) <= settings.memory
    # On a few linear weights the interior point costs less than one pass of descent.
    quicker = (
        problem.form == "plain"
        and by_weights(problem)
        and problem.points.shape[1] ** 2 < 20 * len(problem.signs)
    )
    solution = None
    if not (can_fall_back and (quicker or settings.solver == "interior")):
        passes = _passes_worth_trying(problem) if can_fall_back else _PASSES_WITHOUT_FALLBACK
        solution = _descend(problem, settings, workers, precision, passes)
    if solution is None and can_fall_back:
        correcting = _correcting_cache(problem, np.float64, len(problem.signs), workers)
        solution = InteriorPoint(problem, correcting).solve(settings.tolerance)
    if solution is None:
        raise InputError(_failure(problem, settings, can_fall_back))
    return solution


def _descend(
    problem: Problem, settings: Settings, workers: Workers, precision: Precision, passes: float
) -> Solution | None:
    capacity = settings.memory // _row_bytes(problem, precision)
    decision = RowCache([Columns(problem.kernel, problem.points, precision)], capacity, workers)
    correcting = _correcting_cache(problem, precision, capacity, workers)
    descent: Descent
    if correcting is None:
        descent = PlainDescent(problem, decision)
    elif problem.form == "matrix":
        descent = MatrixDescent(problem, decision, correcting)
    else:
        descent = RegularizedDescent(problem, decision, correcting)
    with np.errstate(over="ignore", invalid="ignore"):  # divergence is reported as not converging
        return descent.solution() if descent.run(settings.tolerance, passes) else None


def _correcting_cache(
    problem: Problem, precision: Precision, capacity: int, workers: Workers
) -> RowCache | None:
    if not problem.corrections:
        return None
    blocks = [correction.columns(precision) for correction in problem.corrections]
    queries = [block.place(part.points) for block, part in zip(blocks, problem.corrections, strict=True)]
    return RowCache(blocks, capacity, workers, queries)


def _row_bytes(problem: Problem, precision: Precision) -> int:
    widest = max((correction.width for correction in problem.corrections), default=0)
    return (padded(len(problem.signs)) + padded(widest)) * np.dtype(precision).itemsize


def _precision(problem: Problem, tolerance: float) -> Precision:
    largest = [np.abs(problem.kernel.diagonal(problem.points)).max()]
    for correction in problem.corrections:
        if correction.allowances is None:
            size = np.abs(correction.kernel.diagonal(correction.points)).max()
            # The matrix form's constraints are normalised, so only their range matters.
            largest.append(size / problem.penalty if problem.form == "regularized" else size * (size > 1e12))
    if not np.isfinite(largest).all() or max(largest) > 1e100:
        raise InputError("The kernel overflows on these rows. Scale the features, or lower gamma or degree.")
    return precision_for(float(max(largest)), problem.costs, tolerance)


def _passes_worth_trying(problem: Problem) -> float:
    """About as long as the interior point would take. Counted, not timed, so that fits repeat."""
    return 200 + len(problem.signs) / 2


def _failure(problem: Problem, settings: Settings, fell_back: bool) -> str:
    ways_out = "Scale the features, lower C"
    if problem.form == "regularized":
        ways_out += ", raise correcting_penalty"
    if fell_back:
        ways_out += ", or check that the kernels are positive semi-definite"
    elif settings.solver == "descent":
        ways_out += ", or use solver='auto', which can fall back on the interior point"
    else:
        needed = -(-interior_bytes(problem) // MEGABYTE)
        ways_out += f", or raise cache_size to {needed:,} MB to let the interior point take over"
    return f"The solver did not converge on {len(problem.signs):,} rows to tol={settings.tolerance:g}. {ways_out}."
