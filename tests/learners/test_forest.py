from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from shelflife.learners.forest import Forest
from shelflife.learners.tree_paths import TIME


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


def walked(forest, row):
    """The scores by the plain meaning of the stored arrays."""
    scores = np.zeros(forest.n_outputs)
    for tree, first in enumerate(forest.starts[:-1]):
        node = 0 if forest.starts[tree + 1] > first else ~0
        while node >= 0:
            split = first + node
            cell = row[forest.columns[split]]
            words = forest.category_bits[forest.category_starts[split] : forest.category_starts[split + 1]]
            if forest.columns[split] == TIME:
                right = True
            elif np.isnan(cell):
                right = forest.missing_right[split]
            elif len(words):
                right = cell not in np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
            else:
                right = cell > forest.thresholds[split]
            node = forest.children[split, int(right)]
        scores[tree % forest.n_outputs] += forest.leaf_values[first + tree + ~node]
    return scores


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_the_arrays_can_be_walked_and_new_rows_are_later_than_all(classes, missing):
    rng = np.random.default_rng(0)
    X = np.c_[table(rng, 2000, missing), np.arange(2000)]
    y = (np.nan_to_num(X) @ [1, 0.5, 0, 1, 0.3, 0.001]).astype(int) % classes
    settings = {"objective": "multiclass", "num_class": classes, "min_data_per_group": 5, "verbose": -1}
    booster = lightgbm.train(
        settings | {"num_threads": 1}, lightgbm.Dataset(X, y, categorical_feature=[3, 4]), 4
    )
    forest, new = Forest.parse(booster.model_to_string(), timed=True), table(rng, 100, 0.1)
    assert TIME in forest.columns and len(forest.category_bits)
    expected = booster.predict(np.c_[new, np.full(100, 1e9)], raw_score=True, num_threads=1)
    assert forest.scores(new) == pytest.approx(expected)
    assert np.array([walked(forest, row) for row in new]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "damage",
    [
        ("split_feature=", "split_feature=99 "),
        ("max_feature_idx=4", "max_feature_idx=1"),
        ("cat_threshold=", "x="),
    ],
)
def test_damaged_text_is_refused(damage):
    with pytest.raises(ValueError, match="malformed"):
        Forest.parse(booster_for(0, 2, 2000, 0).model_to_string().replace(*damage))


def test_damaged_arrays_are_refused():
    forest = Forest.parse(booster_for(0, 2, 2000, 0).model_to_string())
    arrays = {name: array for name, array in vars(forest).items() if isinstance(array, np.ndarray)}
    damages = [{"n_outputs": 0}, {"width": 2}, *({name: array[:-1]} for name, array in arrays.items())]
    for name in ("starts", "children", "columns", "category_starts"):
        damages.append({name: arrays[name].astype(float)})
        for wrong in (-40, 10**6):
            damages.append({name: arrays[name].copy()})
            damages[-1][name][1] = wrong
    for damage in damages:
        with pytest.raises(ValueError, match="malformed"):
            replace(forest, **damage)
