import lightgbm
import numpy as np
import pytest

from shelflife.learners.forest import Forest


def table(rng, rows, missing):
    X = np.column_stack(
        [rng.normal(size=(rows, 3)).round(1), rng.integers(5, size=rows), rng.integers(90, size=rows)]
    )
    return np.where(rng.random(X.shape) < missing, np.nan, X)


def booster_for(seed, classes, rows, missing):
    rng = np.random.default_rng(seed)
    X = table(rng, rows, missing)
    y = (np.nan_to_num(X, nan=2) @ [1, 0.5, 0, 1, 0.3] + rng.normal(size=rows) / 3).astype(int) % classes
    objective = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    settings = {"num_leaves": 32, "min_data_per_group": 5, "cat_smooth": 1, "num_threads": 1, "verbose": -1}
    return lightgbm.train(objective | settings, lightgbm.Dataset(X, y, categorical_feature=[3, 4]), 8)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("rows", [10, 60, 3000])
def test_scores_match_lightgbm(classes, missing, rows):
    booster = booster_for(rows, classes, rows, missing)
    X = table(np.random.default_rng(1), 700, 0.1)
    X[:3, 3:] = [[500], [-1], [1e12]]  # codes that training never saw
    expected = booster.predict(X, raw_score=True, num_threads=1).reshape(700, -1)
    assert Forest.parse(booster.model_to_string()).scores(X) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "damage",
    [
        ("split_feature=", "split_feature=99 "),
        ("max_feature_idx=4", "max_feature_idx=1"),
        ("cat_threshold=", "x="),
    ],
)
def test_damaged_trees_are_refused(damage):
    with pytest.raises(ValueError, match="malformed"):
        Forest.parse(booster_for(0, 2, 2000, 0).model_to_string().replace(*damage))
