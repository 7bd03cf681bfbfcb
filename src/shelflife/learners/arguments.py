"""Check what the package's scikit-learn estimators are given: parameters, labels and weights."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.errors import InputError, suggestion


@dataclass(frozen=True)
class Allowed:
    """The values of a parameter: any of `choices`, and any other that passes `test`."""

    wording: str = ""
    test: Callable[[Any], bool] = lambda _: False
    choices: tuple[str | None, ...] = ()

    def check(self, name: str, value: Any) -> None:
        if (isinstance(value, str | None) and value in self.choices) or self.test(value):
            return
        if not self.wording or (self.choices and isinstance(value, str) and any(self.choices)):
            also = f" It may also be {self.wording}." if self.wording else ""
            raise InputError(f"{name} cannot be {value!r:.60}. {suggestion(value, self.choices)}{also}")
        options = " or ".join([*map(repr, self.choices), self.wording])
        raise InputError(f"{name} must be {options}, but it is {value!r:.60}.")


def one_of(*choices: str | None) -> Allowed:
    return Allowed(choices=choices)


def whole(least: int, most: int, *choices: None) -> Allowed:
    wording = f"a whole number from {least} to {most:,}"
    return Allowed(
        wording, lambda value: isinstance(value, Integral) and least <= int(value) <= most, choices
    )


def between(low: float, high: float) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, Real) and low < float(value) < high


NUMBER = Allowed("a number", between(-inf, inf))
POSITIVE = Allowed("a number above 0", between(0, inf))
NOT_NEGATIVE = Allowed("a number, zero or more", lambda value: NUMBER.test(value) and value >= 0)
FLAG = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
CLASS_WEIGHT = Allowed("a dict by label", lambda value: isinstance(value, Mapping), (None, "balanced"))
SEED = Allowed(
    "a RandomState or a whole number, zero or more",
    lambda value: isinstance(value, np.random.RandomState) or whole(0, 2**32 - 1).test(value),
    (None,),
)


def check_parameters(estimator: Any, allowed: Mapping[str, Allowed]) -> None:
    for name, values in allowed.items():
        values.check(name, getattr(estimator, name))


@contextmanager
def as_input_errors(advice: str = "") -> Iterator[None]:
    """Raise scikit-learn's complaints about input as this package's error."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{advice} {error}".lstrip()) from error


def check_length(name: str, length: int, count: int) -> None:
    if length != count:
        raise InputError(f"{name} has {length:,} rows, but X has {count:,}. Give one for each row of X.")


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
        check_length(name, len(array), count)
    check_finite(array, name)
    return array


def coded_labels(y: Any, count: int) -> tuple[Array, Ints]:
    """The sorted classes, and each row's place among them."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    try:
        with as_input_errors("y must be one column of class labels."), np.errstate(invalid="ignore"):
            labels = column_or_1d(y, warn=True)
            classes = np.array(sorted(set(labels)), object) if labels.dtype == object else np.unique(labels)
            if any(label is None or label != label for label in classes):
                raise TypeError
            check_classification_targets(np.repeat(classes, 2))
    except TypeError:
        raise InputError("y has missing labels, or labels of mixed types. Drop or mend those rows.") from None
    check_length("y", len(labels), count)
    return classes, np.searchsorted(classes, labels).astype(np.int32)


def sample_weights(values: Any, count: int) -> Floats:
    if values is None:
        return np.ones(count)
    weights = numbers(np.full(count, values) if np.isscalar(values) else values, "sample_weight", count)
    if weights.ndim != 1 or weights.min() < 0:
        raise InputError("sample_weight must be one number for each row, none of them negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def class_weights(setting: Any, classes: list[Any], totals: Floats) -> Floats:
    """Each class's factor under `class_weight`, given the total of its sample weights."""
    if setting == "balanced":
        return np.asarray(totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf))
    given = setting or {}
    for label, weight in given.items():
        NOT_NEGATIVE.check(f"The class_weight of {label!r}", weight)
        # A fold may lack a class, but an unknown key beside a class without one looks like a slip.
        if label not in classes and not given.keys() >= set(classes):
            raise InputError(f"class_weight names {label!r}, which is not in y. {suggestion(label, classes)}")
    weights = np.array([given.get(label, 1.0) for label in classes], dtype=np.float64)
    if not (weights * totals).any():
        raise InputError("Every class weight is zero. Give some class a positive weight.")
    return weights
