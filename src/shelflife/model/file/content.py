"""A trained model as plain data. Renaming a field that is stored here needs a new format version."""

from dataclasses import replace

import numpy as np

from shelflife._support.arrays import PlainData
from shelflife._support.plain import parameters_from_data, parameters_to_data, plain, rebuilt
from shelflife.backtest.policy import Policy
from shelflife.backtest.record import ForwardRecord
from shelflife.data.schema import Records
from shelflife.evaluation.estimate import TrackRecord
from shelflife.model.file.estimators import estimator_from_data, unfitted_to_data
from shelflife.model.file.members import member_from_data, member_to_data
from shelflife.model.trained import Component, TrainedModel
from shelflife.questions.answers import Unanswered
from shelflife.questions.forecast import Forecast, Withheld
from shelflife.questions.shelf_life import ShelfLife
from shelflife.study.recipe import Recipe
from shelflife.study.summary import DataSummary

_ACCOUNTS = {"policy": Policy, "forecast": Forecast, "shelf_life": ShelfLife, "data": DataSummary}
_RECORDS = {"track_record": TrackRecord, "record": ForwardRecord}
_BY_CLASS = ("costs", "catch_at_least", "flag_at_most")


def model_to_data(model: TrainedModel) -> PlainData:
    settings = model.recipe.settings
    stated = {
        "estimator": unfitted_to_data(settings.estimator),
        **parameters_to_data({name: getattr(settings, name) for name in _BY_CLASS}),
    }
    return {
        "recipe": plain(replace(model.recipe, settings=replace(settings, **stated)), keep_arrays=True),
        "blend": [vars(part) | {"model": member_to_data(part.model)} for part in model.blend],
        "class_weights": model.class_weights,
        **{name: plain(getattr(model, name), keep_arrays=True) for name in _RECORDS},
        **{name: plain(getattr(model, name)) for name in _ACCOUNTS},
    }


def model_from_data(data: PlainData) -> TrainedModel:
    recipe = rebuilt(data["recipe"], Recipe)
    estimator = estimator_from_data(recipe.settings.estimator)
    given = {name: getattr(recipe.settings, name) for name in _BY_CLASS}
    stated = parameters_from_data({name: value for name, value in given.items() if isinstance(value, dict)})
    accounts: PlainData = {
        name: rebuilt(data[name], Unanswered if "reason" in data[name] else kind)
        for name, kind in _ACCOUNTS.items()
    }
    if accounts["data"].one_sided:
        accounts["forecast"] = Withheld(accounts["forecast"].reason)
    accounts |= {name: data[name] and rebuilt(data[name], kind) for name, kind in _RECORDS.items()}
    model = TrainedModel(
        recipe=replace(recipe, settings=replace(recipe.settings, estimator=estimator, **stated)),
        blend=tuple(
            Component(member_from_data(part["model"]), float(part["weight"]), int(part["candidate"]))
            for part in data["blend"]
        ),
        class_weights=data["class_weights"],
        **accounts,
    )
    _try_out(model)
    return model


def _try_out(model: TrainedModel) -> None:
    """Parts that do not fit together must show now. This also loads compiled code before any request needs it."""
    recipe, count = model.recipe, len(model.recipe.classes)
    shapes = {
        recipe.costs.matrix.shape[1:],
        recipe.costs.matrix.shape[:1],
        recipe.costs.watched.shape,
        model.class_weights.shape,
    }
    if (record := model.record) and not (
        record.is_sound(count)
        and all(0 <= part.candidate < len(record.lineup.candidates) for part in model.blend)
    ):
        raise ValueError("its forward tests do not fit its blend")
    if recipe.form is None:  # a pipeline of the user's may refuse an empty row
        try:
            inputs = model.inputs(Records([{}]))
            shapes |= {member.probabilities(inputs).shape[1:] for member in model.members}
            model.estimate(model.expectation(model.decide(inputs)))
        except ValueError as error:
            raise ValueError("its parts do not fit together") from error
    if (
        shapes != {(count,)}
        or len(model.members) != len(model.policy.members)
        or not np.all(model.class_weights > 0)
    ):
        raise ValueError("its parts do not fit together")
