"""Slow, obvious versions of what the package does fast, and a table to try them on."""

import math
from collections import Counter
from datetime import datetime, timedelta
from functools import reduce
from itertools import combinations, pairwise

import numpy as np
import polars as pl

from shelflife.data.frames import text_of
from shelflife.learners.fuzzy.rules import Missing, OneOf

T_NORMS = {"min": min, "product": lambda a, b: a * b, "lukasiewicz": lambda a, b: max(a + b - 1, 0)}
T_CONORMS = {
    "max": max,
    "probabilistic": lambda a, b: a + b - a * b,
    "lukasiewicz": lambda a, b: min(a + b, 1),
}


def entropy(values, labels, cuts, weights=None):
    """Mean class entropy of the intervals, in bits."""
    weights = np.ones(len(values)) if weights is None else weights
    cells, intervals = Counter(), Counter()
    for value, label, weight in zip(values, labels, weights, strict=True):
        interval = sum(value > cut for cut in cuts)
        cells[interval, label] += weight
        intervals[interval] += weight
    return -sum(size * math.log2(size / intervals[at]) for (at, _), size in cells.items()) / sum(weights)


def least_entropy(values, labels, n_intervals, weights=None):
    """Try every way to cut, not only at boundary points."""
    gaps = [(low + high) / 2 for low, high in pairwise(sorted(set(values)))]
    return min(
        entropy(values, labels, cuts, weights) for cuts in combinations(gaps, min(n_intervals - 1, len(gaps)))
    )


def degree(condition, value):
    if isinstance(condition, Missing):
        return 0.0
    if isinstance(condition, OneOf):
        return float((text_of(value) in condition.categories) != condition.negated)
    if isinstance(value, datetime):
        value = (value - datetime(1970, 1, 1)) / timedelta(days=1)
    sides = [(sign * (value - e.at), e.spread) for sign, e in ((1, condition.low), (-1, condition.high)) if e]
    return min(min(max(0.5 + past / (2 * spread), 0), 1) if spread else past > 0 for past, spread in sides)


def probabilities(model, row):
    rule_base, additive = model.fitted_rules(), model.inference == "additive"
    scores = dict.fromkeys(model.classes_.tolist(), 0.0)
    for rule in model.rules_:
        degrees = [
            rule_base.if_missing(c) if row[c.column] is None else degree(c, row[c.column])
            for c in rule.conditions
        ]
        vote = rule.weight * reduce(T_NORMS["product" if additive else model.t_norm], degrees)
        before = scores[rule.label]
        scores[rule.label] = before + vote if additive else T_CONORMS[model.t_conorm](before, vote)
    totals = np.array(list(scores.values())) + rule_base.base
    totals = np.exp(totals) if additive else totals
    return totals / totals.sum()


def payments(n_rows=1500, seed=0, limit=700):
    """Simulated payments with a number, a category, a date, a boolean, missing values and three classes."""
    random = np.random.default_rng(seed)
    amount = random.uniform(0, 1000, n_rows).round(2)
    country = random.choice(["DE", "FR", "GB", "US", "NL"], n_rows)
    hours = random.integers(0, 24 * 365, n_rows)
    fraud = (amount + random.normal(0, 40, n_rows) > limit) & np.isin(country, ["GB", "US"])
    labels = np.where(fraud, "fraud", np.where(hours + random.normal(0, 200, n_rows) > 7000, "review", "ok"))
    frame = pl.DataFrame(
        {
            "amount": amount,
            "country": country,
            "opened": [datetime(2023, 6, 1) + timedelta(hours=int(hour)) for hour in hours],
            "age": random.integers(18, 90, n_rows),
            "online": random.random(n_rows) < 0.5,
        }
    )
    gaps = [
        pl.when(pl.Series(random.random(n_rows) > 0.03)).then(column).alias(column.name) for column in frame
    ]
    return frame.select(gaps), labels
