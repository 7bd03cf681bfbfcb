"""Quick models for the checks of a history. None of them ships."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Floats, Ints
from shelflife._support.threads import thread_pools
from shelflife.data.frames import only
from shelflife.data.schema import Schema
from shelflife.learners.base import Examples, Inputs, Learner
from shelflife.study.recipe import Recipe
from shelflife.study.thinning import thin

_MOST_CELLS, _FEWEST_ROWS, _SCORED_AT_ONCE = 500_000, 500, 100_000


@dataclass(frozen=True, eq=False)
class SideModels:
    schema: Schema
    frame: pl.DataFrame
    rows: Ints  # the frame's row at each position

    @classmethod
    def of(cls, recipe: Recipe, features: pl.DataFrame, rows: Ints) -> Self:
        return cls(recipe.schema, only(features, recipe.schema.names), rows)

    def probabilities(
        self, learner: Learner, labels: Ints, train: Ints, test: Ints, most_rows: int
    ) -> Floats:
        """For the `test` positions, by a model of a sample of the `train` ones."""
        counts = np.bincount(labels[train], minlength=max(labels.max() + 1, 2))
        if np.count_nonzero(counts) < 2:
            return np.tile(counts / counts.sum(), (len(test), 1))
        most = int(np.clip(_MOST_CELLS // len(self.schema.columns), _FEWEST_ROWS, most_rows))
        kept, class_weights = thin(labels[train], counts, most, 0)
        frame, own = self.frame[self.rows[train[kept]]], labels[train[kept]]
        schema = self.schema.fitted(frame)
        examples = Examples(Inputs(schema.encode(frame)), own, np.arange(len(counts)), np.ones(len(counts)))
        with thread_pools().limit(limits=1):
            model = learner.fit(
                examples, learner.prepare(examples), np.arange(len(own)), class_weights[own], 0
            )
        parts = np.array_split(self.rows[test], len(test) // _SCORED_AT_ONCE + 1)
        return np.vstack([model.probabilities(Inputs(schema.encode(self.frame[part]))) for part in parts])
