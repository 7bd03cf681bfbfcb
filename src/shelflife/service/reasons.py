"""The reasons for decisions, as the store and HTTP have them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import json

from shelflife.data.frames import text_of
from shelflife.data.schema import Records
from shelflife.model.explanation import Explanation
from shelflife.model.trained import Decisions, TrainedModel
from shelflife.service.messages import Reason

KEPT_REASONS = 5  # for each decision of a retired version


def reasons_of_stored(model: TrainedModel, rows: Sequence[Any], top: int) -> list[list[Reason]]:
    """For stored decisions, by the model that made them."""
    inputs = model.inputs(Records([json.decode(row.features) for row in rows]))
    names = list(map(text_of, model.recipe.classes.tolist()))
    decided = Decisions(np.array([names.index(row.label) for row in rows]), model.probabilities(inputs), None)
    return [
        [Reason(own.text, own.label, float(f"{own.contribution:.6g}")) for own in reasons]
        for reasons in Explanation.of(model, inputs, decided, top)
    ]


def encoded(reasons: list[Reason]) -> str:
    return json.encode(reasons).decode()
