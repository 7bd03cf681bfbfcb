"""The default learner: gradient-boosted trees from LightGBM."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax

from shelflife._support.arrays import Floats, Ints, PlainData
from shelflife.errors import InputError
from shelflife.learners.base import Examples, Inputs, Learner
from shelflife.learners.forest import MOST_LEAVES, Forest

_ROUNDS = 40
_EVEN_BINS = 55
_BINNING = {"feature_pre_filter": False, "num_threads": 1, "verbose": -1}
_GROWTH = {
    "learning_rate": 0.2,
    "lambda_l2": 1.0,
    "max_delta_step": 2.0,  # a leaf of a rare class would otherwise take a huge step
    "min_sum_hessian_in_leaf": 0.1,
    "deterministic": True,
    "force_row_wise": True,
    "metric": "none",
}


@dataclass(frozen=True, eq=False)
class BoostModel:
    kind: ClassVar[str] = "boost"
    trees: str  # in LightGBM's text format
    forest: Forest

    def probabilities(self, inputs: Inputs) -> Floats:
        scores = self.forest.scores(inputs.features.values)
        return np.asarray(expit(scores * (-1.0, 1.0)) if scores.shape[1] == 1 else softmax(scores, axis=1))

    def to_data(self) -> PlainData:
        return {"trees": self.trees}

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        return cls(data["trees"], Forest.parse(data["trees"]))


class Boost(Learner):
    name = "boost"

    def prepare(self, examples: Examples) -> Any:
        """Bin every column once. Bins ignore labels, so later rows leak nothing into earlier fits."""
        features = examples.inputs.features
        categorical = np.flatnonzero(features.schema.categorical).tolist()
        numbers = np.flatnonzero(~features.schema.categorical).tolist()
        cuts = {column: _tail_cuts(features.values[:, column]) for column in numbers}
        with TemporaryDirectory() as folder:  # LightGBM takes such cuts only from a file
            path = Path(folder, "cuts.json")
            path.write_text(json.dumps([{"feature": at, "bin_upper_bound": own} for at, own in cuts.items()]))
            most = _EVEN_BINS + max(map(len, cuts.values()), default=0)
            settings = _BINNING | {"max_bin": most, "forcedbins_filename": str(path)}
            dataset = _lightgbm().Dataset(
                features.values, examples.labels, categorical_feature=categorical, params=settings
            )
            return dataset.construct()

    def fit(
        self, examples: Examples, shared: Any, rows: Ints, weights: Floats | None, seed: int
    ) -> BoostModel:
        n_classes, n_columns = len(examples.classes), examples.inputs.features.values.shape[1]
        parameters: dict[str, Any] = {
            **_BINNING,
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
        subset = shared.subset(rows.tolist()).construct()
        if weights is not None:
            subset.set_weight(weights)
        booster = _lightgbm().Booster(parameters, subset)
        for _ in range(_ROUNDS):
            if booster.update():
                break
        trees, _, _ = booster.model_to_string().partition(
            "\nfeature_importances:"
        )  # the rest holds a local path
        return BoostModel.from_data({"trees": trees})


def _tail_cuts(values: Floats) -> list[float]:
    """Ever finer cuts toward both ends. Bins of equal counts would hide a rare defect among the merely high."""
    ordered = np.sort(values[~np.isnan(values)])
    counts = np.unique((8 * 1.5 ** np.arange(60)).astype(np.int64))
    counts = counts[counts < len(ordered) / _EVEN_BINS]
    above = np.concatenate([counts, len(ordered) - counts])
    is_gap = ordered[above - 1] < ordered[above]
    return sorted((ordered[above - 1] / 2 + ordered[above] / 2)[is_gap].tolist())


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
