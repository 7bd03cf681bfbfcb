"""How right limits, `compare` and `evaluate` are, and how fast `evaluate` is.

    uv run python benchmarks/judging.py [logs] [equals] [speed] [limits] [--data FOLDER]

`limits` needs FOLDER: NAME.csv.gz tables in time order, with the class in `label`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import sampled
from lightgbm import LGBMClassifier
from scipy.special import expit, logit, ndtri
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from shelflife import AdaptiveClassifier, compare, evaluate

CATCH, RUNS = 0.9, 200


def simulated_log(aucs, rate, rng):
    """Probabilities that were calibrated at the start."""
    y, distances = rng.random(len(aucs)) < rate, np.sqrt(2) * ndtri(aucs)
    readings = rng.normal(y * distances)
    return expit(distances[0] * (readings - distances[0] / 2) + logit(rate)), y


def logs(_):
    print("Positives  AUC  steady flagged  falls flagged  dated to a period")
    for rate, auc in [(0.05, 0.85), (0.1, 0.85), (0.2, 0.75), (0.2, 0.85), (0.5, 0.85), (0.1, 0.95)]:
        rng, steady, found, dated = np.random.default_rng(11), [], [], []
        for _ in range(RUNS):
            start = rng.integers(1200, 2800)
            steady.append(evaluate(*simulated_log(np.full(4000, auc), rate, rng)).decayed)
            fallen = evaluate(*simulated_log(auc - 0.1 * (np.arange(4000) >= start), rate, rng))
            found.append(fallen.decayed)
            dated += [abs(fallen.since - start) <= 400] if fallen.decayed else []
        print(
            f"{rate:9.0%} {auc} {np.mean(steady):15.1%} {np.mean(found):14.1%} {np.mean(dated):18.1%}",
            flush=True,
        )


def equals(_):
    """Each model sees one of two equally good features."""
    rng, named = np.random.default_rng(12), []
    models = [
        make_pipeline(make_column_transformer(("passthrough", [at])), LinearDiscriminantAnalysis())
        for at in (0, 1)
    ]
    for _ in range(RUNS):
        y = rng.random(1500) < 0.3
        named.append(
            compare(rng.normal(y[:, None], size=(1500, 2)), y, models, n_jobs=1, progress=False).clear
        )
    print(f"A winner between equals: {np.mean(named):.1%}")


def speed(_):
    def by_scikit_learn():
        for rows in [slice(None), *np.array_split(np.argsort(times), 10)]:
            metrics.confusion_matrix(y[rows], scores[rows] > 0.5)
            metrics.roc_auc_score(y[rows], scores[rows])
            metrics.average_precision_score(y[rows], scores[rows])

    def seconds(job):
        start = time.perf_counter()
        job()
        return f"{time.perf_counter() - start:.2f} s"

    scores, y = simulated_log(np.linspace(0.9, 0.8, 1_000_000), 0.05, np.random.default_rng(13))
    times = np.datetime64("2026-01-01", "ms") + np.arange(len(y)) * np.timedelta64(20, "s")
    print("A million rows, Python:", seconds(lambda: evaluate(scores, y, times)))
    print("The figures alone, scikit-learn:", seconds(by_scikit_learn))
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame({"s": scores, "y": y, "t": times}).write_csv(f"{folder}/log.csv")
        command = [
            sys.executable,
            "-m",
            "shelflife",
            "evaluate",
            "log.csv",
            "--score=s",
            "--label=y",
            "--time=t",
        ]
        run = partial(subprocess.run, command, cwd=folder, capture_output=True, check=True)
        print("From CSV, command:", seconds(run))


def one_promise(X, rare, cut):
    """For us and for a threshold from shuffled folds: is the promise clearly broken, and the false alarms."""
    past, future = (X[:cut], rare[:cut]), slice(cut, cut + len(X) // 10)
    truth, usual = rare[future], LGBMClassifier(verbose=-1)
    if min(truth.sum(), (~truth).sum()) < 5:
        return [np.nan] * 6
    ours = AdaptiveClassifier(catch_at_least={True: CATCH}, horizon=len(truth)).fit(*past)
    folded = cross_val_predict(
        usual, *past, cv=KFold(5, shuffle=True, random_state=0), method="predict_proba"
    )
    scores, figures = usual.fit(*past).predict_proba(X[future])[:, 1], []
    for flagged in (
        ours.predict(X[future]),
        scores >= np.quantile(folded[past[1], 1], 1 - CATCH, method="lower"),
    ):
        test = binomtest(flagged[truth].sum(), truth.sum(), CATCH, alternative="less")
        figures += [test.pvalue < 0.05, flagged[~truth].mean()]
    hindsight = np.mean(scores[~truth] >= np.quantile(scores[truth], 1 - CATCH, method="lower"))
    return [*figures, hindsight, ours.forecast_.low <= figures[1] <= ours.forecast_.high]


def limits(folder):
    print(f"{'':20} broken alarms  usual: broken alarms  hindsight's alarms  interval held")
    results = []
    for path in sorted(folder.glob("*.csv.gz")):
        X, y = sampled(path)
        X = X.drop("time", pl.selectors.temporal()).with_columns(pl.col(pl.String).rank("dense"))
        X = X.cast(pl.Float64).to_numpy()  # the same numbers for both sides
        if y.max() == 1:
            rare = y == np.bincount(y).argmin()
            results.append(
                np.nanmean([one_promise(X, rare, len(y) * at // 100) for at in range(45, 90, 10)], axis=0)
            )
            print(f"{path.name.split('.')[0]:20}", *(f"{figure:.3f}" for figure in results[-1]), flush=True)
    print(f"{'Mean':20}", *(f"{figure:.3f}" for figure in np.nanmean(results, axis=0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (logs, equals, speed, limits)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts or [name for name in parts if arguments.data or name != "limits"]:
        parts[name](arguments.data)
