"""The default learner: gradient-boosted trees from LightGBM."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax

from shelflife._support.arrays import Floats, Ints
from shelflife.errors import InputError
from shelflife.learners.base import Examples, Inputs, Learner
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
    trees: str  # in LightGBM's text format

    @cached_property
    def forest(self) -> Forest:
        return Forest.parse(self.trees)

    def probabilities(self, inputs: Inputs) -> Floats:
        scores = self.forest.scores(inputs.features.values)
        return np.asarray(expit(scores * (-1.0, 1.0)) if scores.shape[1] == 1 else softmax(scores, axis=1))


class Boost(Learner):
    name = "boost"

    def prepare(self, examples: Examples) -> tuple[Bins, Any]:
        """Bin every column once. Bins ignore labels, so later rows leak nothing into earlier fits."""
        features = examples.inputs.features
        bins, categorical = Bins.fit(features), np.flatnonzero(features.schema.categorical).tolist()
        settings = _STORAGE | {"max_bin": bins.most + 3, "bin_construct_sample_cnt": len(features)}
        codes = bins.codes(features.values)
        dataset = _lightgbm().Dataset(
            codes, examples.labels, categorical_feature=categorical, params=settings
        )
        return bins, dataset.construct()

    def fit(
        self, examples: Examples, shared: tuple[Bins, Any], rows: Ints, weights: Floats | None, seed: int
    ) -> BoostModel:
        n_classes, n_columns = len(examples.classes), examples.inputs.features.values.shape[1]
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
        }
        bins, dataset = shared
        subset = dataset.subset(rows.tolist()).construct()
        if weights is not None:
            subset.set_weight(weights)
        booster = _lightgbm().Booster(parameters, subset)
        for _ in range(_ROUNDS):
            booster.update()  # a round whose sampled columns allow no split says nothing of the next
        return BoostModel(bins.in_values(booster.model_to_string()))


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
