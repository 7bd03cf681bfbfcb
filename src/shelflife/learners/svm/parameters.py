"""Check the classifier's parameters, and store them as plain data."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from shelflife.errors import InputError, listing, suggestion
from shelflife.learners.svm.clustering import METHODS
from shelflife.learners.svm.kernels import NAMES

_CHOICES = {
    "kernel": NAMES,
    "correcting_kernel": (*NAMES, "identity"),
    "form": ("regularized", "matrix"),
    "clustering": METHODS,
    "multi_class": ("ovo", "ovr"),
    "solver": ("auto", "descent", "interior"),
}
_PER_GROUP = ("correcting_kernel", "correcting_gamma", "correcting_degree", "correcting_coef0")


def _number(value: Any, above: float = -inf) -> bool:
    return isinstance(value, Real) and above < float(value) < inf


def _class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(_number(weight) and weight >= 0 for weight in value.values())
    return value is None or (isinstance(value, str) and value == "balanced")


_Rule: TypeAlias = tuple[Callable[[Any], bool], str]
_POSITIVE: _Rule = (lambda value: _number(value, 0), "a number above 0")
_FLAG: _Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_RULES: dict[str, _Rule] = {
    "C": _POSITIVE,
    "gamma": (
        lambda value: _number(value, 0) or (isinstance(value, str) and value in ("scale", "auto")),
        "'scale', 'auto' or a number above 0",
    ),
    "degree": (lambda value: value is None or _number(value, 0), "None or a number above 0"),
    "coef0": (_number, "a number"),
    "penalty": _POSITIVE,
    "scale_privileged": _FLAG,
    "n_groups": (
        lambda value: value is None or (isinstance(value, Integral) and int(value) > 0),
        "None or a count",
    ),
    "cluster_label_weight": (lambda value: _number(value) and value >= 0, "0 or more"),
    "class_weight": (_class_weight, "None, 'balanced' or a dict of weights, none negative"),
    "probability": _FLAG,
    "tol": (lambda value: _number(value, 0) and value < 1, "between 0 and 1"),
    "cache_size": _POSITIVE,
    "n_jobs": (
        lambda value: value is None or (isinstance(value, Integral) and value != 0),
        "None or a whole number other than 0",
    ),
}


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, setting in parameters.items():
        for value in setting.values() if name in _PER_GROUP and isinstance(setting, Mapping) else [setting]:
            if value is not setting and isinstance(value, str) and value == "precomputed":
                raise InputError("A precomputed correcting kernel covers all groups. Give it without a dict.")
            if choices := _CHOICES.get(name):
                if not (isinstance(value, str) and value in choices) and not (
                    callable(value) and "kernel" in name
                ):
                    raise InputError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")
            elif (rule := _RULES.get(name.removeprefix("correcting_"))) and not rule[0](value):
                raise InputError(f"{name} must be {rule[1]}, but it is {value!r}.")


def for_group(name: str, setting: Any, label: Any) -> Any:
    """A setting that is either shared, or a dict by group label."""
    if not isinstance(setting, Mapping):
        return setting
    if label not in setting:
        raise InputError(f"{name} has no entry for group {label!r}, only for {listing(setting)}. Add one.")
    return setting[label]
