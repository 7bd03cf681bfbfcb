"""Check the arrays that `fit` and `predict` are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.errors import InputError


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Raise scikit-learn's complaints about input as this package's error."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def check_finite(values: Array, name: str) -> None:
    if np.isfinite(values.min()) and np.isfinite(values.max()):
        return
    row, *column = np.argwhere(~np.isfinite(values))[0]
    kind = "NaN" if np.isnan(values[row, *column]) else "infinity"
    place = f"row {row}" + "".join(f", column {number}" for number in column)
    raise InputError(
        f"{name} holds {kind} in {place}. Fill in such values, say with SimpleImputer, or drop the rows."
    )


def numbers(values: Any, name: str, count: int | None = None) -> Floats:
    """A finite array of one or two dimensions, with `count` rows."""
    try:
        array: Floats = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a dense array of numbers; encode any text first. {error}"
        ) from error
    if count is not None:
        _check_length(name, len(array), count)
    check_finite(array, name)
    return array


def sample_weights(values: Any, count: int) -> Floats:
    if values is None:
        return np.ones(count)
    weights = numbers(np.full(count, values) if np.isscalar(values) else values, "sample_weight", count)
    if weights.ndim != 1 or weights.min() < 0:
        raise InputError("sample_weight must be one number for each row, none of them negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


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
    _check_length("groups", len(groups), count)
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


def _check_length(name: str, length: int, count: int) -> None:
    if length != count:
        raise InputError(f"{name} has {length:,} rows, but X has {count:,}. Give one for each row of X.")


def _missing(label: Any) -> bool:
    unequal = label != label  # NaN and NaT. pandas' NA has no truth value, but is a single object.
    return unequal is True or unequal is np.True_
