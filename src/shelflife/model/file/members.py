"""A fitted model as plain data."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from shelflife._support.arrays import PlainData
from shelflife._support.plain import plain, rebuilt
from shelflife.learners.base import Model
from shelflife.model.file.estimators import estimator_from_data, fitted_to_data

_MEMBERS = {
    "boost": ("boost", "BoostModel"),
    "constant": ("base", "ConstantModel"),
    "estimator": ("estimator_model", "EstimatorModel"),
    "fuzzy": ("rules_model", "RulesModel"),
    "linear": ("linear", "LinearModel"),
}
_ESTIMATOR_FIELDS = ("estimator", "classifier")


def member_to_data(member: Model) -> PlainData:
    model: Any = member
    estimators = {
        name: fitted_to_data(getattr(model, name)) for name in _ESTIMATOR_FIELDS if hasattr(model, name)
    }
    return {"kind": member.kind, **plain(replace(model, **estimators), keep_arrays=True)}


def member_from_data(data: PlainData) -> Any:
    module, name = _MEMBERS[data["kind"]]
    data = data | {name: estimator_from_data(data[name]) for name in _ESTIMATOR_FIELDS if name in data}
    return rebuilt(data, getattr(import_module(f"shelflife.learners.{module}"), name))
