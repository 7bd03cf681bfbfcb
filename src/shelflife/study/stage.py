"""The stage between the encoded rows and a learner. Whatever it takes from labels, it takes from earlier ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.derived import CYCLES, Derived
from shelflife.learners.base import Examples, Inputs
from shelflife.study.cycles import followed_cycles


@dataclass(frozen=True)
class Basis:
    """What a fit takes as settled, besides its training rows."""

    derived: Derived | None
    stakes: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class FeatureStage:
    encoded: Examples  # with the user's own columns alone
    days: Floats
    derivable: Derived | None  # all that may be derived from the time
    blanked: tuple[str, ...] = ()  # columns to hold constant

    def derived_after(self, known: int) -> Derived | None:
        """The columns that the first `known` labels speak for."""
        if self.derivable is None:
            return None
        columns, encoded = self.derivable.columns, self.encoded
        if any(column.measure in CYCLES for column in columns):
            followed = followed_cycles(encoded.inputs.features, self.days, encoded.labels[:known])
            columns = tuple(column for column in columns if column.measure not in CYCLES.keys() - followed)
        return replace(self.derivable, columns=columns) if columns else None

    def examples(self, derived: Derived | None) -> Examples:
        inputs = self.encoded.inputs
        features = inputs.features
        if derived:
            features = derived.applied(features, self.days, derived.schema(features.schema))
        if self.blanked:
            is_blank = np.isin(features.schema.names, self.blanked)
            features = replace(
                features, values=np.where(is_blank, np.nan_to_num(features.values[0]), features.values)
            )
        return replace(self.encoded, inputs=Inputs(features, inputs.table))

    def as_new_rows(self, inputs: Inputs, train: Ints, test: Ints) -> Inputs:
        """The `test` rows as a model of the `train` rows would meet them in service.

        To that model a category that first occurs later is missing. With a code, it would give away that it recurs.
        """
        tested = inputs[test]
        for column, codes in self._category_codes.items():
            is_seen = np.zeros(int(codes.max()) + 1, dtype=bool)
            is_seen[codes[train]] = True
            if not is_seen[1:].all():
                tested.features.values[~is_seen[codes[test]], column] = np.nan
        return tested

    @cached_property
    def _category_codes(self) -> dict[int, Array]:
        """From 1, with 0 for missing."""
        features = self.encoded.inputs.features
        return {
            column: np.nan_to_num(features.values[:, column] + 1).astype(np.uint16)
            for column in np.flatnonzero(features.schema.categorical).tolist()
            if features.schema.names[column] not in self.blanked
        }
