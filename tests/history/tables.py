"""Simulated tables with nothing wrong, and a quick way to check one."""

import numpy as np
import pandas as pd
from scipy.special import expit

from shelflife import InputError
from shelflife.backtest.engine import Backtest
from shelflife.backtest.recent_change import best_plan
from shelflife.data.spans import Span
from shelflife.study.given import GivenRoles
from shelflife.study.intake import resolve
from shelflife.study.recipe import Settings
from shelflife.study.study import Study


def table(rows=3000, seed=0, base=-1.5):
    rng = np.random.default_rng(seed)
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(
        np.sort(rng.integers(400 * 86_400, size=rows)), unit="s"
    )
    X = pd.DataFrame({"t": times, "a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    return X, (rng.random(rows) < expit(base + 2.5 * X["a"].to_numpy())).astype(int)


def varied(seed):
    """Any size, mix of columns, number of classes, strength of signal and kind of time; steady or drifting."""
    rng = np.random.default_rng(seed)
    rows, classes = int(10 ** rng.uniform(2.2, 4)), rng.choice([2, 2, 2, 3, 6])
    makers = [
        lambda: rng.normal(size=rows),
        lambda: rng.lognormal(size=rows).round(2),
        lambda: rng.poisson(rng.choice([0.3, 4]), rows),
        lambda: (rng.random(rows) < rng.choice([0.02, 0.3])).astype(int),
        lambda: np.where(rng.random(rows) < 0.7, 0, rng.exponential(50, rows)),
        lambda: np.char.add("c", rng.zipf(1.5, rows).clip(max=rng.choice([3, 12, 200])).astype(str)),
    ]
    kinds = rng.integers(rng.choice([0, 0, 2]), len(makers), rng.choice([1, 2, 4, 10, 40]))
    X = pd.DataFrame({f"f{at}": makers[kind]() for at, kind in enumerate(kinds)})
    elapsed, scores = np.linspace(0, 1, rows)[:, None], np.zeros((rows, classes))
    for name in X.columns[:6]:
        cells = X[name]
        if pd.api.types.is_numeric_dtype(cells):
            effect = np.outer((cells - cells.mean()) / (cells.std() + 1e-9), rng.normal(size=classes))
        else:
            effect = rng.normal(size=(200, classes))[pd.factorize(cells)[0]]
        scores += effect * (1 + elapsed * rng.choice([0, 0, -0.7, 0.7]))
        X[name] = cells.mask(rng.random(rows) < rng.choice([0, 0, 0.2]))
    scores *= rng.uniform(0.3, 2) / (scores.std() + 1e-9)
    scores[:, :1] += rng.choice([0, 2, 4]) + elapsed * rng.choice([0, 0, -1, 1])
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[rng.choice(rows, 2, replace=False)] = [0, 1]
    steps = np.sort(rng.random(rows) ** rng.choice([1, 0.4]))
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(steps * rng.choice([20, 400, 3000]), unit="D")
    times = [None, dates, dates.floor("D"), (steps * 30).astype(int)][rng.integers(4)]
    return X, y, times


def study_of(X, y, time="t", gap=0, estimator="logistic", **roles):
    settings = Settings(estimator, None, None, Span.parse(gap, zero_allowed=True), 0, (), 0.1, None)
    return Study.of(*resolve(X, y, GivenRoles(time=time, **roles), settings))


def false_alarms(seeds):
    """For each clean table, whether it gets a finding. Every fifth is also searched for a recent change."""
    for seed in seeds:
        features, y, time = varied(seed)
        try:
            study = study_of(features, y, time=time)
        except InputError:  # its one column never changes
            continue
        yield bool(study.data.findings or (seed % 5 == 0 and best_plan(Backtest(study, 1)).findings))


def found(X, y, **options):
    return {finding.kind: finding for finding in study_of(X, y, **options).data.findings}
