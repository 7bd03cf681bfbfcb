"""Check the arguments of `fit` that only SVM+ has."""

from typing import Any

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.errors import InputError
from shelflife.learners.arguments import check_length, numbers


def group_codes(groups: Any, count: int) -> tuple[Ints, list[Any]]:
    """Number any hashable labels in order of appearance. Missing labels make one group, None."""
    if isinstance(groups, str) or not hasattr(groups, "__len__"):
        raise InputError(f"groups must hold one label for each row, but it is {groups!r}.")
    if hasattr(groups, "shape") and len(groups.shape) != 1:
        if tuple(groups.shape[1:]) != (1,):
            raise InputError(
                f"groups has shape {groups.shape}. Give one label for each row, such as a tuple."
            )
        groups = np.asarray(groups)[:, 0]
    check_length("groups", len(groups), count)
    seen: dict[Any, int] = {}
    try:
        codes = [seen.setdefault(None if _missing(label) else label, len(seen)) for label in groups]
    except TypeError as error:
        raise InputError(f"Group labels must be hashable, like numbers, text or tuples: {error}.") from error
    return np.array(codes), list(seen)


def kernel_matrix(values: Floats, name: str) -> Floats:
    count = len(values)
    if values.shape != (count, count):
        raise InputError(f"A precomputed kernel must be square, but {name} has shape {values.shape}.")
    some = np.arange(0, count, -(-count // 200))
    part = values[np.ix_(some, some)]
    if np.abs(part - part.T).max() > 1e-4 * np.abs(part).max():
        raise InputError(f"A precomputed kernel must be symmetric, but {name} is not. Pass K(rows, rows).")
    return values


def constraint_matrix(values: Any, count: int) -> Floats:
    matrix = numbers(values, "constraint_matrix")
    if matrix.shape[1:] != (count,):
        raise InputError(
            f"constraint_matrix has shape {matrix.shape}. It needs a row for each constraint "
            f"and a column for each of the {count:,} rows of X."
        )
    if matrix.min() < 0:
        raise InputError(f"constraint_matrix reaches {matrix.min():.3g}, but no entry may be negative.")
    if not (bounded := matrix.any(axis=0)).all():
        raise InputError(
            f"Column {bounded.argmin()} of constraint_matrix is all zero, so nothing bounds that row's α. "
            "Give every column a positive entry."
        )
    return matrix


def _missing(label: Any) -> bool:
    unequal = label != label  # NaN and NaT. pandas' NA has no truth value, but is a single object.
    return unequal is True or unequal is np.True_
