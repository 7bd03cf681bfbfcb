"""The values that the classifier's parameters may take."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from shelflife.errors import InputError, listing
from shelflife.learners import arguments
from shelflife.learners.arguments import FLAG, NOT_NEGATIVE, NUMBER, POSITIVE, Allowed, one_of
from shelflife.learners.svm.clustering import METHODS
from shelflife.learners.svm.kernels import NAMES

_KERNEL = {
    "kernel": Allowed("a function", callable, NAMES),
    "gamma": replace(POSITIVE, choices=("scale", "auto")),
    "degree": replace(POSITIVE, choices=(None,)),
    "coef0": NUMBER,
}
_CORRECTING = _KERNEL | {"kernel": Allowed("a function", callable, (*NAMES, "identity"))}
_ALLOWED = _KERNEL | {
    "C": POSITIVE,
    "form": one_of("regularized", "matrix"),
    "max_weight": Allowed("1 or more", lambda value: POSITIVE.test(value) and value >= 1, (None,)),
    "correcting_penalty": POSITIVE,
    "scale_privileged": FLAG,
    "n_groups": Allowed("a count", lambda value: isinstance(value, Integral) and int(value) > 0, (None,)),
    "clustering": one_of(*METHODS),
    "cluster_label_weight": NOT_NEGATIVE,
    "multi_class": one_of("ovo", "ovr"),
    "class_weight": arguments.CLASS_WEIGHT,
    "probability": FLAG,
    "solver": one_of("auto", "descent", "interior"),
    "tol": Allowed("between 0 and 1", arguments.between(0, 1)),
    "cache_size": POSITIVE,
    "n_jobs": Allowed(
        "a whole number but 0", lambda value: isinstance(value, Integral) and value != 0, (None,)
    ),
    "random_state": arguments.SEED,
}


def check_parameters(estimator: Any) -> None:
    arguments.check_parameters(estimator, _ALLOWED)
    for name, allowed in _CORRECTING.items():
        setting = getattr(estimator, "correcting_" + name)
        for value in setting.values() if isinstance(setting, Mapping) else [setting]:
            allowed.check("correcting_" + name, value)
            if value is not setting and value == "precomputed":
                raise InputError("A precomputed correcting kernel covers all groups. Give it without a dict.")


def for_group(name: str, setting: Any, label: Any) -> Any:
    """A setting that is either shared, or a dict by group label."""
    if not isinstance(setting, Mapping):
        return setting
    if label not in setting:
        raise InputError(f"{name} has no entry for group {label!r}, only for {listing(setting)}. Add one.")
    return setting[label]
