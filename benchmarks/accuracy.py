"""How right the audit is: its drift verdict on simulated streams, and its forecast and model on real futures.

    uv run python benchmarks/accuracy.py [--data FOLDER]

FOLDER holds NAME.csv.gz tables in time order, with the class in `label`. Without it only the streams are run.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from scipy.special import expit
from scipy.stats import gmean, ks_2samp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, TunedThresholdClassifierCV, cross_val_score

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


def as_numbers(path, most=12_000):
    """The same numbers for both sides: text as codes, no dates, and at most `most` rows, drawn at random."""
    table = read_table(path, label="label").drop("time", pl.selectors.temporal(), strict=False)
    table = table[np.sort(np.random.default_rng(0).permutation(len(table))[:most])]
    table = table.with_columns(pl.col(pl.String).rank("dense"))
    return table.drop("label").cast(pl.Float64).to_numpy(), table["label"].rank("dense").to_numpy().astype(
        int
    ) - 1


def one_future(X, y, cut, costs):
    def cost(truth, decided):
        return np.mean(costs[truth] * (truth != decided))

    learner = LGBMClassifier(
        n_estimators=30, learning_rate=0.2, num_leaves=12, max_bin=63, n_jobs=1, verbose=-1
    )
    learner.set_params(reg_lambda=1, min_child_weight=0.1, max_delta_step=2)
    scoring, folds = make_scorer(cost, greater_is_better=False), KFold(5, shuffle=True, random_state=0)
    past, future = (X[:cut], y[:cut]), slice(cut, cut + len(y) // 10)
    ours = AdaptiveClassifier(
        learner, dict(enumerate(costs[: past[1].max() + 1])), len(y) // 10, n_jobs=1
    ).fit(*past)
    if costs.max() == 1:
        promise, usual = (
            -cross_val_score(learner, *past, scoring=scoring, cv=folds).mean(),
            learner.fit(*past),
        )
    else:
        usual = TunedThresholdClassifierCV(learner, scoring=scoring, cv=folds).fit(*past)
        promise = -usual.best_score_
    loss, usual_loss = (cost(y[future], model.predict(X[future])) for model in (ours, usual))
    forecast = ours.forecast_
    held = forecast.low <= loss <= forecast.high
    return (
        loss,
        usual_loss,
        abs(loss - forecast.loss),
        abs(usual_loss - promise),
        held,
        forecast.high - forecast.low,
    )


def futures(folder):
    print(f"\n{'Table and cost of a miss':24} loss   usual   off by usual   held  width")
    results = []
    for path in sorted(folder.glob("*.csv.gz")):
        X, y = as_numbers(path)
        counts = np.bincount(y)
        for miss in sorted({1, round(counts.max() / counts.min()) if len(counts) == 2 else 1}):
            costs = np.where(np.arange(len(counts)) == counts.argmin(), miss, 1)
            results.append(
                np.mean([one_future(X, y, len(y) * tenths // 10, costs) for tenths in range(5, 10)], axis=0)
            )
            print(
                f"{path.name.split('.')[0]:18}{miss:3}   ",
                *(f"{figure:.4f}" for figure in results[-1]),
                flush=True,
            )
    loss, usual_loss, error, usual_error = np.array(results).T[:4] + NEAR_ZERO
    held, width = np.array(results).T[4:]
    print(
        f"Future loss over the usual way's: {gmean(loss / usual_loss):.2f}, at worst {max(loss / usual_loss):.2f}"
    )
    print(f"Forecast error over the usual way's: {gmean(error / usual_error):.2f}")
    print(
        f"The 90% interval held {held.mean():.0%} of futures, and is {gmean(width / error):.1f} forecast errors wide"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    folder = parser.parse_args().data
    warnings.simplefilter("ignore")
    drift_alarms()
    if folder:
        futures(folder)
