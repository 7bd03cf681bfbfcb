"""Which rows to look at first."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Floats
from shelflife.errors import InputError
from shelflife.evaluation.limits import share_of
from shelflife.learners.base import Inputs
from shelflife.model.trained import Decisions, TrainedModel

KEYS = ("\0saving", "\0odds", "\0nearness")


def urgency(model: TrainedModel, inputs: Inputs, decisions: Decisions) -> list[pl.Series]:
    """What flagging a row is expected to save. Among equals the odds decide, and then how nearly rules hold."""
    watched, chances = model.recipe.costs.watched, decisions.probabilities
    odds: Floats = np.log(chances[:, watched].sum(axis=1) + 1e-300) - np.log(
        chances[:, ~watched].sum(axis=1) + 1e-300
    )
    saving = model.objective.savings(chances, decisions.amounts)
    nearness: Floats = np.zeros(len(chances))
    if rules := model.rules:
        is_for = np.array([rule.label in model.data.watched for rule in rules.rules], dtype=bool)
        nearness = rules.nearness(inputs.features.values) @ np.where(
            is_for, rules.rule_weights, -rules.rule_weights
        )
    return list(map(pl.Series, KEYS, (saving, odds, nearness), strict=True))


@dataclass
class Queue:
    """So many rows, or such a share of them, most urgent first. Rows that tie keep the file's order."""

    count: int | None
    share: float = 1.0
    tied_out: int = 0  # rows that were left out though level with the last that is in

    @classmethod
    def parse(cls, top: str) -> Self:
        queue = cls(int(top)) if top.strip().isdecimal() else cls(None, share_of("The top share", top))
        if not (queue.count if queue.count is not None else queue.share):
            raise InputError("The top must be more than 0: a share such as 5%, or a number of rows.")
        return queue

    def __call__(self, batches: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
        rows = pl.concat(batches).sort(KEYS, descending=True, maintain_order=True)
        count = min(self.count or math.ceil(round(self.share * len(rows), 6)), len(rows))
        self.tied_out = len(rows[count:].join(rows[:count].tail(1).select(KEYS), on=KEYS, how="semi"))
        return [rows[:count].drop(KEYS)]
