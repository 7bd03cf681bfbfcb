"""Gradient-boosted trees from LightGBM."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.errors import InputError
from shelflife.learners.base import Contrast, Contributions, Examples, Inputs, Learner, from_scores
from shelflife.learners.binning import Bins
from shelflife.learners.forest import MOST_LEAVES, Forest

_ROUNDS = 40
# Fits train on subsets of one binned table. LightGBM sizes the index of its row-wise sparse bins by the density
# of the whole table, and a denser subset overflows it. Dense, column-wise bins have no such index.
_STORAGE = {
    "force_col_wise": True,
    "is_enable_sparse": False,
    "feature_pre_filter": False,
    "min_data_in_bin": 1,
    "num_threads": 1,
    "verbose": -1,
}
_GROWTH = {
    "learning_rate": 0.2,
    "lambda_l2": 1.0,
    "max_delta_step": 2.0,  # a leaf of a rare class would otherwise take a huge step
    "min_sum_hessian_in_leaf": 0.1,
    "deterministic": True,
    "metric": "none",
}


@dataclass(frozen=True, eq=False)
class BoostModel:
    kind: ClassVar[str] = "boost"
    forest: Forest

    def probabilities(self, inputs: Inputs) -> Floats:
        return from_scores(self.forest.scores(inputs.features.values))

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions:
        forest = self.forest
        values = forest.contributions(inputs.features.values, contrast.toward, contrast.against)
        return Contributions(values, from_scores(forest.paths.usual(forest.n_outputs)[None])[0])


class Binned:
    """Every column binned once. Bins ignore labels, so later rows leak nothing into earlier fits."""

    def __init__(self, examples: Examples) -> None:
        self.examples, self.bins = examples, Bins.fit(examples.inputs.features)
        self.codes = self.bins.codes(examples.inputs.features.values)
        self._plain = self._dataset(self.codes)

    def grown(
        self,
        rows: Ints,
        weights: Floats | None,
        seed: int,
        columns: Mask | None = None,
        *,
        timed: bool = False,
        rounds: int = _ROUNDS,
        **settings: Any,
    ) -> BoostModel:
        n_classes, n_columns = len(self.examples.classes), self.codes.shape[1]
        parameters: dict[str, Any] = {
            **_STORAGE,
            **_GROWTH,
            **(
                {"objective": "binary"}
                if n_classes == 2
                else {"objective": "multiclass", "num_class": n_classes}
            ),
            "num_leaves": int(np.clip(len(rows) ** 0.5 / 4, 8, MOST_LEAVES - 1)),
            "min_data_in_leaf": int(np.clip(len(rows) // 10, 1, 20)),
            "feature_fraction": min(0.8, 4 / n_columns**0.5) if n_columns > 8 else 1.0,
            "seed": seed,
            **settings,
        }
        if columns is not None and not columns.all():
            parameters["feature_contri"] = columns.astype(int).tolist() + [1] * timed
        subset = (self._timed if timed else self._plain).subset(rows.tolist()).construct()
        if weights is not None:
            subset.set_weight(weights)
        booster = _lightgbm().Booster(parameters, subset)
        for _ in range(rounds):
            booster.update()  # a round whose sampled columns allow no split says nothing of the next
        forest = Forest.parse(booster.model_to_string(), timed=timed, gaps_as_zero=False)
        return BoostModel(replace(forest, thresholds=self.bins.thresholds(forest.columns, forest.thresholds)))

    @cached_property
    def _timed(self) -> Any:
        ranks = np.arange(len(self.codes)) if self.examples.ranks is None else self.examples.ranks
        return self._dataset(np.c_[self.codes, (ranks * self.bins.most // len(ranks)).astype(np.float32)])

    def _dataset(self, codes: Floats) -> Any:
        categorical = np.flatnonzero(self.examples.inputs.features.schema.categorical).tolist()
        settings = _STORAGE | {"max_bin": self.bins.most + 3, "bin_construct_sample_cnt": len(codes)}
        dataset = _lightgbm().Dataset(
            codes, self.examples.labels, categorical_feature=categorical, params=settings
        )
        return dataset.construct()


class Boost(Learner):
    name = "boost"

    def prepare(self, examples: Examples) -> Binned:
        return Binned(examples)

    def fit(
        self, examples: Examples, shared: Binned, rows: Ints, weights: Floats | None, seed: int
    ) -> BoostModel:
        return shared.grown(rows, weights, seed)


def _lightgbm() -> Any:
    """Imported late, because only training needs it."""
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"LightGBM cannot start ({error}). It needs OpenMP: run `brew install libomp` on macOS or "
            "`apt install libgomp1` on Debian, or choose another model such as logistic."
        ) from error
    return lightgbm
