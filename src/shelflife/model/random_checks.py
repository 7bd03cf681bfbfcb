"""Draw decisions at random for a check, so that a side which gets no labels gets some."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.errors import InputError
from shelflife.evaluation.costs import class_index
from shelflife.evaluation.limits import share_of
from shelflife.study.recipe import Recipe


@dataclass(frozen=True)
class RandomChecks:
    share: float
    of_flagged: bool | None = (
        None  # None leaves the side to the labels, and is the passed one until they show it
    )

    @classmethod
    def parse(cls, given: str | None, recipe: Recipe) -> Self | None:
        """From 2%, or from fraud=2% for the side that is decided so."""
        if given is None:
            return None
        label, _, stated = (part.strip() for part in given.rpartition("="))
        if (share := share_of("--check", stated)) == 1 and "%" not in stated:
            raise InputError("--check 1 would check every row. Write 1% or 100%.")
        return cls(share, bool(recipe.costs.watched[class_index(label, recipe.classes)]) if label else None)

    def draw(self, decided: Ints, recipe: Recipe) -> tuple[Floats, Mask]:
        """Each row's chance, and whether it was drawn. No seed: whoever could foresee the draw could slip past it."""
        chances = self.share * (recipe.costs.watched[decided] == bool(self.of_flagged))
        return chances, np.random.default_rng().random(len(chances)) < chances
