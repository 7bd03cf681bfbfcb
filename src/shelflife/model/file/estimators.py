"""Estimators in a model file: built-in ones as plain data, all others through skops."""

from collections.abc import Collection, Iterator
from importlib import import_module
from typing import Any

from shelflife._support.arrays import PlainData
from shelflife._support.plain import parameters_from_data, parameters_to_data
from shelflife.errors import InputError, argument
from shelflife.learners.registry import OWN_CLASSIFIERS, Unbuilt, classifier_named

# The only classes that a file can call up by name.
_STATES = {"FuzzyRuleClassifier": "FittedRules", "SVMPlusClassifier": "FittedMachines"}
_HARMLESS = ("numpy.dtype",)  # in every imputer; skops rebuilds it from an empty array


def is_built_in(estimator: Any) -> bool:
    package = OWN_CLASSIFIERS.get(type(estimator).__name__)
    return type(estimator).__module__ == f"shelflife.learners.{package}.classifier"


def fitted_to_data(estimator: Any) -> PlainData:
    state = estimator.state() if is_built_in(estimator) else estimator
    for kind, name in _STATES.items():
        if (type(state).__module__, type(state).__name__) == (_state_module(kind), name):
            return {"built_in": kind, "fitted": state.to_data()}
    return _foreign_to_data(estimator)


def unfitted_to_data(estimator: Any) -> PlainData:
    """What is needed to train the estimator again."""
    if isinstance(estimator, Unbuilt):
        return {"built_in": estimator.kind, "parameters": parameters_to_data(estimator.parameters)}
    if isinstance(estimator, str):
        return {"name": estimator}
    if not is_built_in(estimator):
        from shelflife.learners.introspection import unfitted

        return _foreign_to_data(unfitted(estimator))
    return {"built_in": type(estimator).__name__, "parameters": parameters_to_data(estimator.get_params())}


def estimator_from_data(data: PlainData) -> Any:
    """Call `check_trust` on the whole file first."""
    if "name" in data:
        return data["name"]
    if isinstance(data.get("skops"), bytes):
        return _unpacked(data["skops"])
    kind = data["built_in"]
    state = getattr(import_module(_state_module(kind)), _STATES[kind])
    return (
        state.from_data(data["fitted"])
        if "fitted" in data
        else Unbuilt(kind, parameters_from_data(data["parameters"]))
    )


def bare_from_data(data: PlainData) -> Any:
    return classifier_named(data["built_in"]).from_state(estimator_from_data(data))


def _state_module(kind: str) -> str:
    return f"shelflife.learners.{OWN_CLASSIFIERS[kind]}.fitted"


def _sklearn_version() -> str:
    """Imported late: that takes longer than predicting a small file."""
    return str(import_module("sklearn").__version__)


def _skops() -> Any:
    try:
        return import_module("skops.io")
    except ImportError as error:
        raise InputError(
            "Model files that hold your own estimator need skops. Install shelflife with its `skops` extra."
        ) from error


def _foreign_to_data(estimator: Any) -> PlainData:
    skops = _skops()
    try:
        packed = skops.dumps(estimator)
        # skops writes a lambda or local class without complaint, so prove now that the file will open.
        _unpacked(packed)
    except Exception as error:
        raise InputError(
            f"{type(estimator).__name__} cannot be saved ({error}). "
            "Define its classes and functions at the top level of a module, with no lambdas."
        ) from error
    return {"skops": packed, "scikit-learn": _sklearn_version()}


def _unpacked(packed: bytes) -> Any:
    try:
        return _skops().loads(packed, trusted=_skops().get_untrusted_types(data=packed))
    except ImportError as error:
        raise InputError(
            f"This model needs the module {error.name!r}. Install it, or run from its folder."
        ) from error


def check_trust(content: PlainData, trusted: Collection[str]) -> None:
    """Refuse a file that would run code which the user has not named, or that another scikit-learn wrote."""
    needed: set[str] = set()
    for data in _foreign_parts(content):
        if (saved_under := data["scikit-learn"]).split(".")[:2] != _sklearn_version().split(".")[:2]:
            raise InputError(
                f"This model holds an estimator saved under scikit-learn {saved_under}, and this is scikit-learn "
                f"{_sklearn_version()}, which may read it wrongly. "
                f"Install scikit-learn=={saved_under}, or train again."
            )
        needed.update(_skops().get_untrusted_types(data=data["skops"]))
    if unknown := sorted(needed.difference(trusted, _HARMLESS)):
        raise InputError(
            f"Loading this model would run the code of {', '.join(unknown)}. If you trust where the file came "
            f"from, pass {argument('trusted', sorted(needed))}"
        )


def _foreign_parts(value: Any) -> Iterator[PlainData]:
    if isinstance(value, dict) and isinstance(value.get("skops"), bytes):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _foreign_parts(item)
