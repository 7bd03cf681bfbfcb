"""How right the audit is: its drift verdict on simulated streams, and its forecast and model on real futures.

    uv run python benchmarks/accuracy.py [--data FOLDER]

FOLDER holds NAME.csv.gz tables in time order, with the class in `label`. Without it the streams are run.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.special import expit
from scipy.stats import gmean, ks_2samp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from shelflife import AdaptiveClassifier, audit, read_table

ROWS, STREAMS = 1500, 200
ELAPSED = np.linspace(0, 1, ROWS)
# name: (the angle of the boundary, the offset of the log-odds, the shift of a feature that plays no part)
CHANGES = {
    "nothing moves": (0, 0, 0),
    "nothing moves, 4% positives": (0, -4.5, 0),
    "an idle feature moves": (0, 0, 3 * ELAPSED),
    "the boundary turns": (1.2 * ELAPSED, 0, 0),
    "the rule breaks in the last tenth": (1.5 * (ELAPSED > 0.9), 0, 0),
    "the base rate climbs": (0, 1.5 * ELAPSED - 0.75, 0),
}
NEAR_ZERO = 0.002  # added to both sides of a ratio of losses


def drift_alarms():
    print(f"{'Share of streams flagged':36} permutation  paired  feature test")
    for name, (angle, offset, shift) in CHANGES.items():
        flags = []
        for seed in range(STREAMS):
            rng = np.random.default_rng([7, seed])
            X = rng.normal(size=(ROWS, 6))
            y = rng.random(ROWS) < expit(2 * np.cos(angle) * X[:, 0] + 2 * np.sin(angle) * X[:, 1] + offset)
            X[:, 5] += shift
            options = {
                "estimator": LinearDiscriminantAnalysis(),
                "questions": ["drift"],
                "n_jobs": 1,
                "progress": False,
            }
            verdicts = [
                audit(X, y, drift_test=test, **options).drift.detected for test in ("permutation", "paired")
            ]
            flags.append([*verdicts, ks_2samp(*np.split(X, 2)).pvalue.min() * 6 < 0.05])
        print("{:36} {:11.1%} {:7.1%} {:13.1%}".format(name, *np.mean(flags, axis=0)), flush=True)


def sampled(path, most=12_000):
    """At most `most` rows, drawn at random. The order of the rows stands in for a time that is absent or coarse."""
    table = read_table(path, label="label")
    table = table[np.sort(np.random.default_rng(0).permutation(len(table))[:most])]
    if "time" not in table.columns or table["time"].n_unique() < 50:
        table = table.with_columns(time=pl.int_range(pl.len()))
    X = table.drop("label", "DisbursementDate", strict=False)  # sba_loans has its time twice
    return X, table["label"].rank("dense").to_numpy().astype(int) - 1


def without_time(X):
    """What the peers get: other dates as numbers, and text as pandas categories."""
    columns = X.drop("time").with_columns(
        pl.selectors.temporal().to_physical(), pl.col(pl.String).fill_null("")
    )
    frame = pd.DataFrame(
        {f"x{at}": own.to_numpy() for at, own in enumerate(columns.cast({pl.Boolean: pl.Float64}))}
    )
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def usual_learner(y):
    """LightGBM's defaults, which diverge on many classes unless they are steadied."""
    return LGBMClassifier(
        n_jobs=1, verbose=-1, **{"reg_lambda": 1, "min_child_weight": 0.1} if y.max() > 1 else {}
    )


def peers(X, y, cut, future):
    """Probabilities: CatBoost's and LightGBM's for the future, and LightGBM's for the past under shuffled folds."""
    size = (
        {"iterations": 150, "learning_rate": 0.15, "rsm": 0.3}
        if X.shape[1] > 100 or y.max() > 9
        else {"iterations": 300}
    )
    text = list(X.select_dtypes("category"))
    strong = CatBoostClassifier(
        cat_features=text, border_count=63, verbose=0, allow_writing_files=False, **size
    )
    usual = usual_learner(y)
    past = X[:cut], y[:cut]
    shuffled = cross_val_predict(
        usual, *past, cv=KFold(5, shuffle=True, random_state=0), method="predict_proba"
    )
    return *(peer.fit(*past).predict_proba(X[future]) for peer in (strong, usual)), shuffled


def one_future(X, y, cut, future, misses, strong, usual, shuffled):
    seen = np.unique(y[:cut])

    def cost(rows, chances):
        return np.mean(misses[y[rows]] * (y[rows] != seen[(chances * misses[seen]).argmax(axis=1)]))

    model = AdaptiveClassifier(costs=dict(zip(seen, misses[seen], strict=True)), horizon=len(y) // 10)
    chances = model.fit(X[:cut], y[:cut], time="time").predict_proba(X[future])
    loss, can_rank = cost(future, chances), len(misses) == 2 and np.ptp(y[future])
    found = {
        "loss": loss,
        "catboost": cost(future, strong),
        "auc": np.subtract(*(roc_auc_score(y[future], own[:, 1]) for own in (chances, strong)))
        if can_rank
        else None,
        "shuffled": abs(cost(slice(cut), shuffled) - cost(future, usual)),
    }
    for name, said in (("forecast", model.forecast_), ("estimate", model.estimate(X[future]))):
        found |= {name: abs(said.loss - loss), f"{name} held": float(said.low <= loss <= said.high)}
    return found | {"width": model.forecast_.high - model.forecast_.low}


def futures(folder):
    results = []
    for path in sorted(folder.glob("*.csv.gz")):
        X, y = sampled(path)
        counts, name = np.bincount(y), path.name.split(".")[0]
        for cut in (len(y) * tenths // 10 for tenths in range(5, 10)):
            future = slice(cut, cut + len(y) // 10)
            theirs = peers(without_time(X), y, cut, future)
            for miss in {1, round(counts.max() / counts.min()) if len(counts) == 2 else 1}:
                misses = np.where(np.arange(len(counts)) == counts.argmin(), miss, 1)
                results.append(
                    {"table": name, "miss": miss, **one_future(X, y, cut, future, misses, *theirs)}
                )
    means = pd.DataFrame(results).groupby(["table", "miss"]).mean()
    print(means.round(4).to_string())

    def ratios(ours, theirs):
        return (means[ours] + NEAR_ZERO) / (means[theirs] + NEAR_ZERO)

    losses = ratios("loss", "catboost")
    print(
        f"Loss over CatBoost's: {gmean(losses):.2f}, median {losses.median():.2f}, worst {losses.max():.2f}"
    )
    print(f"ROC AUC less CatBoost's: {means['auc'].groupby('table').mean().mean():+.3f}")
    for name in ("forecast", "estimate"):
        error, held = gmean(ratios(name, "shuffled")), means[f"{name} held"].mean()
        print(
            f"The {name}'s error over shuffled folds': {error:.2f}. Its interval held {held:.0%} of futures."
        )
    print(f"The forecast's interval is {gmean(ratios('width', 'forecast')):.1f} of its errors wide.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    folder = parser.parse_args().data
    warnings.simplefilter("ignore")
    futures(folder) if folder else drift_alarms()
