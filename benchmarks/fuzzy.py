"""Fuzzy rules and entropy cuts beside their peers.

python benchmarks/fuzzy.py                  # simulated data
python benchmarks/fuzzy.py --costs a.csv    # also forward cost on tables in time order, with a `label`
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from shelflife import EntropyDiscretizer, FuzzyRuleClassifier
from shelflife.data.schema import Features

LEARNERS = {
    "additive rules": FuzzyRuleClassifier,
    "max-min rules": lambda: FuzzyRuleClassifier(inference="max-min"),
    "tree, 16 leaves": lambda: DecisionTreeClassifier(max_leaf_nodes=16, random_state=0),
    "boosting": lambda: HistGradientBoostingClassifier(early_stopping=False, random_state=0),
}


def simulate(n_rows, seed):
    """Ten normal columns, of which four decide a noisy label."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 10))
    signal = np.cos(2 * X[:, 0]) + X[:, 1] * X[:, 2] + (X[:, 3] > 0.5)
    return X, (signal + random.logistic(scale=0.5, size=n_rows) > 0.5).astype(int)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def compare_classifiers(n_rows, seed):
    """Fit on a tenth of the rows and predict them all; score the other nine tenths."""
    X, y = simulate(n_rows, seed)
    train = n_rows // 10
    for name, make in LEARNERS.items():
        make().fit(X[:2000], y[:2000]).predict(X[:10])
        fit_seconds, model = timed(make().fit, X[:train], y[:train])
        predict_seconds, predicted = timed(model.predict, X)
        accuracy = np.mean(predicted[train:] == y[train:])
        yield {"learner": name, "accuracy": accuracy, "fit s": fit_seconds, "predict s": predict_seconds}


def compare_cutters(n_rows, seed):
    X, y = simulate(n_rows, seed)
    EntropyDiscretizer(8).fit(X[:5000], y[:5000])
    yield {"cutter": "entropy cuts", "s": timed(EntropyDiscretizer(8).fit, X, y)[0]}
    trees = (timed(DecisionTreeClassifier(max_depth=3).fit, column[:, None], y)[0] for column in X.T)
    yield {"cutter": "a tree per column", "s": sum(trees)}


def rules_on_noise(trials, seed):
    random = np.random.default_rng(seed)
    for name in ("additive rules", "max-min rules"):
        tables = ((random.normal(size=(1000, 10)), random.integers(2, size=1000)) for _ in range(trials))
        empty = [not LEARNERS[name]().fit(X, y).rules_ for X, y in tables]
        yield {"learner": name, "share of noise tables with no rules": np.mean(empty)}


def forward_costs(path, miss_cost=15):
    """Cost per row on the last half, in five blocks, each decided by a model of all the rows before it."""
    table = pl.read_csv(path, infer_schema_length=None)
    rare = (table["label"] != table["label"].mode()[0]).to_numpy()
    features = Features.of(table.drop("label", "time", strict=False))
    categories = np.flatnonzero(features.schema.categorical).tolist()

    def rules(inference):
        model = FuzzyRuleClassifier(inference=inference, class_weight={True: miss_cost})
        return lambda past, block: model.fit(features[past], rare[past]).predict(features[block])

    def boosting(past, block):
        model = LGBMClassifier(learning_rate=0.03, num_leaves=8, verbose=-1)
        booster = model.fit(features.values[past], rare[past], categorical_feature=categories).booster_
        return booster.predict(features.values[block]) > 1 / (1 + miss_cost)

    deciders = {"additive": rules("additive"), "max-min": rules("max-min"), "boosting": boosting}
    blocks = np.array_split(np.arange(len(rare) // 2, len(rare)), 5)
    flags = {
        name: np.concatenate([decide(slice(block[0]), block) for block in blocks])
        for name, decide in deciders.items()
    }
    truth = rare[len(rare) // 2 :]
    costs = {
        name: np.mean((flagged != truth) * np.where(truth, miss_cost, 1))
        for name, flagged in (flags | {"flag none": False, "flag all": True}).items()
    }
    return {"table": Path(path).name.split(".")[0], **costs}


def show(rows):
    with pl.Config(float_precision=3, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
        print(pl.DataFrame(list(rows)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--costs", type=Path, nargs="*", default=[], metavar="CSV")
    options = parser.parse_args()
    show(compare_classifiers(options.rows, options.seed))
    show(compare_cutters(options.rows, options.seed))
    show(rules_on_noise(100, options.seed))
    if options.costs:
        show(map(forward_costs, options.costs))


if __name__ == "__main__":
    main()
