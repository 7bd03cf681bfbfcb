"""An AdaptiveClassifier as plain data. Renaming a field that is stored here needs a new format version."""

from collections.abc import Collection, Mapping
from importlib import import_module
from numbers import Integral
from typing import Any

import msgspec
import numpy as np

from shelflife._support.arrays import PlainData
from shelflife._support.plain import plain
from shelflife.adaptive import AdaptiveClassifier, TrainingColumns
from shelflife.backtest.policy import Policy
from shelflife.data.forms import TableForm
from shelflife.data.schema import Schema
from shelflife.data.spans import Span
from shelflife.evaluation.costs import Costs
from shelflife.learners.base import Model
from shelflife.model.file.estimators import estimator_from_data, fitted_to_data, unfitted_to_data
from shelflife.model.trained import Decider
from shelflife.questions.answers import Unanswered
from shelflife.questions.forecast import Forecast
from shelflife.questions.shelf_life import ShelfLife
from shelflife.study.study import DataSummary

_MODELS = {
    "boost": ("boost", "BoostModel"),
    "constant": ("base", "ConstantModel"),
    "estimator": ("estimator", "EstimatorModel"),
    "fuzzy": ("rules", "RulesModel"),
}
_ACCOUNTS = {
    "policy": Policy,
    "forecast": Forecast,
    "shelf_life": ShelfLife,
    "data": DataSummary,
    "columns": TrainingColumns,
}


def adaptive_to_data(model: AdaptiveClassifier) -> PlainData:
    decider = model.decider_
    return {
        "settings": _settings_to_data(model),
        **{name: plain(getattr(model, f"{name}_")) for name in _ACCOUNTS},
        "schema": decider.schema.to_data(),
        "classes": decider.classes,
        "costs": decider.costs.to_data(),
        "models": [_model_to_data(member) for member in decider.models],
        "class_weights": decider.class_weights,
        "table_form": plain(decider.table_form),
    }


def adaptive_from_data(data: PlainData, trusted: Collection[str]) -> AdaptiveClassifier:
    models = tuple(_model_from_data(member, trusted) for member in data["models"])
    model = AdaptiveClassifier(**_settings_from_data(data["settings"], trusted))
    for name, kind in _ACCOUNTS.items():
        setattr(
            model, f"{name}_", msgspec.convert(data[name], Unanswered if "reason" in data[name] else kind)
        )
    model.decider_ = Decider(
        Schema.from_data(data["schema"]),
        data["classes"],
        Costs.from_data(data["costs"]),
        models,
        tuple(member.weight for member in model.policy_.members),
        data["class_weights"],
        model.policy_.recalibration,
        msgspec.convert(data["table_form"], TableForm | None),
        model.columns_.amount,
        model.data_.typical_amount,
    )
    return model


def _model_to_data(model: Model) -> PlainData:
    data = {"kind": model.kind, **model.to_data()}
    return data | {"estimator": fitted_to_data(data["estimator"])} if "estimator" in data else data


def _model_from_data(data: PlainData, trusted: Collection[str]) -> Any:
    module, name = _MODELS[data["kind"]]
    if "estimator" in data:
        data = data | {"estimator": estimator_from_data(data["estimator"], trusted)}
    return getattr(import_module(f"shelflife.learners.{module}"), name).from_data(data)


def _settings_to_data(model: AdaptiveClassifier) -> PlainData:
    costs = model.costs
    return {
        "estimator": unfitted_to_data(model.estimator),
        "cost_pairs": plain(list(costs.items())) if isinstance(costs, Mapping) else None,
        "cost_matrix": None
        if costs is None or isinstance(costs, Mapping)
        else model.decider_.costs.matrix.tolist(),
        "horizon": None if model.horizon is None else plain(Span.parse(model.horizon)),
        "gap": plain(Span.parse(model.gap, zero_allowed=True)),
        "random_state": int(model.random_state) if isinstance(model.random_state, Integral) else None,
        "categorical": np.atleast_1d(model.categorical).tolist(),
        "tolerance": model.tolerance,
        "max_rows": model.max_rows,
    }


def _settings_from_data(data: PlainData, trusted: Collection[str]) -> dict[str, Any]:
    costs = data["cost_matrix"]
    if data["cost_pairs"] is not None:
        costs = {tuple(key) if isinstance(key, list) else key: cost for key, cost in data["cost_pairs"]}
    return {
        "estimator": estimator_from_data(data["estimator"], trusted),
        "costs": costs,
        "horizon": data["horizon"] and Span(**data["horizon"]),
        "gap": Span(**data["gap"]),
        "categorical": tuple(data["categorical"]),
        **{name: data[name] for name in ("random_state", "tolerance", "max_rows")},
    }
