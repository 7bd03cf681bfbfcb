"""Solve one two-class problem: choose the precision, share out the memory, fall back when stalled."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shelflife.errors import InputError
from shelflife.learners.svm.cache import FEWEST_ROWS
from shelflife.learners.svm.descent import Descent
from shelflife.learners.svm.fallback import Fallback, OutOfMemory, by_subsets
from shelflife.learners.svm.interior import by_weights, interior_bytes
from shelflife.learners.svm.kernels import Precision
from shelflife.learners.svm.matrix import MatrixDescent
from shelflife.learners.svm.plain import PlainDescent
from shelflife.learners.svm.problem import Dual, Guess, Solution, precision_for
from shelflife.learners.svm.regularized import RegularizedDescent
from shelflife.learners.svm.tiles import padded
from shelflife.learners.svm.workers import Workers

MEGABYTE = 1 << 20
_MOST_PASSES = 3000


@dataclass(frozen=True)
class SolverOptions:
    solver: str
    tolerance: float
    memory: int  # bytes


def check_memory(problem: Dual, settings: SolverOptions) -> None:
    """Refuse a problem that cannot be solved within the memory allowed."""
    count = len(problem.signs)
    if settings.solver == "interior" and not by_subsets(problem):
        needed, way_out = interior_bytes(problem), "use solver='auto'"
    else:
        needed, way_out = min(count, FEWEST_ROWS) * _row_bytes(problem, np.float64), "train on fewer rows"
    if needed > settings.memory:
        raise InputError(
            f"{count:,} rows need a cache_size of at least {_megabytes(needed)} with "
            f"solver={settings.solver!r}, but it is {settings.memory / MEGABYTE:,g} MB. "
            f"Raise it, or {way_out}."
        )


def solve(problem: Dual, settings: SolverOptions, workers: Workers) -> Solution:
    """A solution that meets the optimality conditions to the tolerance, or an `InputError`."""
    precision = _precision(problem, settings.tolerance)
    count, features = problem.points.shape
    whole_fits = interior_bytes(problem) <= settings.memory
    # On a few linear weights the interior point costs less than a pass or two of descent.
    quicker = problem.form == "plain" and by_weights(problem) and features**2 < 100 * count and whole_fits
    advice = "use solver='auto', which can fall back on the interior point"

    if settings.solver != "descent" and (whole_fits or by_subsets(problem)):
        guess = None
        if settings.solver == "auto" and not quicker:
            outcome = _descend(problem, settings, workers, precision, hands_over=True)
            if isinstance(outcome, Solution):
                return outcome
            guess = outcome
        with suppress(OutOfMemory):
            if solution := Fallback(problem, workers).solve(settings.tolerance, settings.memory, guess):
                return solution
            raise _failure(problem, settings, "check that the kernels are positive semi-definite")
    # No interior point is to be had, so descent gets all the time that it could reasonably need.
    if settings.solver != "descent":
        advice = (
            f"raise cache_size to {_megabytes(interior_bytes(problem))} to let the interior point take over"
        )
    if isinstance(outcome := _descend(problem, settings, workers, precision, hands_over=False), Solution):
        return outcome
    raise _failure(problem, settings, advice)


def _descend(
    problem: Dual, settings: SolverOptions, workers: Workers, precision: Precision, *, hands_over: bool
) -> Solution | Guess | None:
    capacity = settings.memory // _row_bytes(problem, precision)
    decision = problem.decision_cache(precision, capacity, workers)
    descent: Descent
    if problem.form == "plain":
        descent = PlainDescent(problem, decision)
    else:
        if not decision.complete and decision.blocks[0].cheap:  # then it stores no rows: hand its share on
            capacity = settings.memory // (_row_bytes(problem, precision) - decision.rows[0].nbytes)
        correcting = problem.correcting_cache(precision, capacity, workers)
        if problem.form == "matrix":
            descent = MatrixDescent(problem, decision, correcting)
        else:
            descent = RegularizedDescent(problem, decision, correcting, settings.memory)
    with np.errstate(over="ignore", invalid="ignore"):  # divergence is reported as not converging
        passes = _passes_worth_trying(problem) if hands_over else _MOST_PASSES
        return descent.solve(settings.tolerance, passes, hands_over) or descent.guess()


def _row_bytes(problem: Dual, precision: Precision) -> int:
    widest = max((correction.width for correction in problem.corrections), default=0)
    return (padded(len(problem.signs)) + padded(widest)) * np.dtype(precision).itemsize


def _precision(problem: Dual, tolerance: float) -> Precision:
    largest = [np.abs(problem.kernel.diagonal(problem.points)).max()]
    for correction in problem.corrections:
        if correction.allowances is None:
            size = np.abs(correction.kernel.diagonal(correction.points)).max()
            # The matrix form's constraints are normalised, so only their range matters.
            largest.append(size / problem.penalty if problem.form == "regularized" else size * (size > 1e12))
    if not np.isfinite(largest).all() or max(largest) > 1e100:
        raise InputError("The kernel overflows on these rows. Scale the features, or lower gamma or degree.")
    # With no cap, a group's whole budget can gather on a handful of rows, and magnifies their rounding.
    gathers = problem.form == "regularized" and not problem.capped
    factors = problem.group_sums(problem.costs) if gathers else problem.costs
    return precision_for(float(max(largest)), factors, tolerance)


def _passes_worth_trying(problem: Dual) -> float:
    """Descent that needs more has stalled."""
    count = len(problem.signs)
    return {"plain": 200 + count / 2, "matrix": 250 + count / 50, "regularized": min(300, 50 + count / 25)}[
        problem.form
    ]


def _failure(problem: Dual, settings: SolverOptions, advice: str) -> InputError:
    penalty = " raise correcting_penalty," if problem.form == "regularized" else ""
    return InputError(
        f"The solver did not converge on {len(problem.signs):,} rows to tol={settings.tolerance:g}. "
        f"Scale the features, lower C,{penalty} or {advice}."
    )


def _megabytes(size: int) -> str:
    return f"{-(-size // MEGABYTE):,} MB"
