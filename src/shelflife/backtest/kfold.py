"""Ordered k-fold on a study, and random folds that match it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shelflife._support.arrays import Ints
from shelflife.backtest.engine import Backtest
from shelflife.data.folds import merged_groups, ordered_folds, shuffled_folds
from shelflife.errors import InputError, argument
from shelflife.evaluation.predictions import Predictions

DEFAULT_FOLDS = 5
_ROWS_A_FOLD = 3
_SLICES = 20  # of the history
_SHUFFLES = 1  # tells this module's random numbers from those of other questions


@dataclass(frozen=True, eq=False)
class KFolds:
    backtest: Backtest
    ways: tuple[int, ...]

    @classmethod
    def of(cls, backtest: Backtest, folds: int | Sequence[int] | None = None) -> KFolds:
        """`folds` says how many ways to cut each time column. By default there are about five in all."""
        n_columns = len(backtest.study.timeline.columns)
        if folds is None:
            return cls(backtest, (DEFAULT_FOLDS,) if n_columns == 1 else (3,) + (2,) * (n_columns - 1))
        ways = tuple(np.atleast_1d(folds).tolist())
        if (
            len(ways) == n_columns + len(backtest.study.recipe.date_parts) - 1 > n_columns
        ):  # one for each part
            ways = (math.prod(ways[: len(ways) - n_columns + 1]), *ways[len(ways) - n_columns + 1 :])
        are_counts = len(ways) == n_columns and all(isinstance(k, int) and k > 0 for k in ways)
        if not (are_counts and 2 <= math.prod(ways) <= 100):
            raise InputError(
                f"Give one number of folds for each of the {n_columns} time column(s), "
                f"from 2 to 100 in all. Got {folds}."
            )
        return cls(backtest, ways)

    @cached_property
    def folds(self) -> Ints:
        """Each row's ordered fold."""
        study = self.backtest.study
        return ordered_folds(study.timeline.columns, self.ways, study.whole_groups, study.weights)

    @cached_property
    def _units(self) -> Ints | None:
        """What a shuffle moves whole: copies, and each group's rows within one ordered fold."""
        study = self.backtest.study
        if study.groups is None:
            return study.copies
        units = study.groups * (self.folds.max() + 1) + self.folds
        # A group that recurs and fills most of a fold would make every shuffle much like the time order.
        is_large = (np.bincount(units)[units] * _SLICES > len(units)) & self.folds.any()
        slices = (study.passed[:-1] * _SLICES / study.passed[-1]).astype(np.int64)
        units = np.unique(units * _SLICES + slices * is_large, return_inverse=True)[1]
        return merged_groups(units, study.whole_groups)

    def in_first_time(self, k: int = DEFAULT_FOLDS) -> KFolds:
        """k folds that follow one another on the first time column."""
        return KFolds(self.backtest, (k,) + (1,) * (len(self.ways) - 1))

    def check_enough(self) -> None:
        study, wanted = self.backtest.study, math.prod(self.ways)
        if len(study) < _ROWS_A_FOLD * wanted:
            raise InputError(
                f"There are too few rows: {len(study)} with a label and a time, and {wanted} folds need at least "
                f"{_ROWS_A_FOLD * wanted}. Add rows; a verdict worth having takes some hundreds."
            )
        if (made := int(self.folds.max()) + 1) < self.ways[0]:
            what = "times" if study.whole_groups is None else "times among the groups"
            fewer = f", or ask for {made} folds ({argument('folds', made)})" if made > 1 else ""
            raise InputError(
                f"There are too few distinct {what}: {made}, and {self.ways[0]} folds need one each. "
                f"Use a finer time column, or none if the rows are in time order{fewer}."
            )

    def shuffled(self, repeat: int) -> Ints:
        folds, units = self.folds, self._units
        if not folds.any():  # a single time: there is no order to match, so the units are dealt out
            units = units if units is not None and np.ptp(units) else np.arange(len(folds))
            folds = np.unique(units, return_inverse=True)[1] % DEFAULT_FOLDS
        return shuffled_folds(folds, units, self.backtest.rng(_SHUFFLES, repeat))

    def notes(self) -> list[str]:
        labels = self.backtest.study.labels
        is_starved = any(np.ptp(labels[self.folds != fold]) == 0 for fold in np.unique(self.folds))
        note = (
            "One ordered fold left only one class to train on, so its model predicts that class throughout."
        )
        return [note] * is_starved

    def in_order(self, question: str) -> Predictions:
        return self.backtest.cross_predict([self.folds], question)[0]

    def at_random(self, repeats: range, question: str) -> list[Predictions]:
        """Only the first shuffles are kept, because only they serve more than one question."""
        schemes = [self.shuffled(repeat) for repeat in repeats]
        return self.backtest.cross_predict(schemes, question, keep=repeats.start == 0)
