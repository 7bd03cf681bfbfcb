"""Find the cycles of the clock and the calendar that the label follows. Any other would only be noise to learn."""

import numpy as np
from scipy.special import chdtrc

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.column import Measure
from shelflife.data.derived import measured
from shelflife.data.schema import Features
from shelflife.study.thinning import thin

# For each cycle: the days in one turn, and in how many turns its usual value must have been seen.
_TURNS: dict[Measure, tuple[float, float]] = {"hour": (1, 7), "weekday": (7, 4), "month": (365.2425, 1.9)}
_LEVEL = 0.01
_MOST_ROWS, _MOST_COLUMNS = 20_000, 50


def followed_cycles(features: Features, days: Floats, labels: Ints) -> set[Measure]:
    """By the first rows, as many as there are `labels`: alone, or within the halves of another column."""
    kept, _ = thin(labels, np.bincount(labels), _MOST_ROWS, 0)
    kept = kept[~np.isnan(days[kept])]
    days, labels = days[kept], labels[kept]
    if not (cycles := [cycle for cycle in _TURNS if len(days) and _came_round(cycle, days)]):
        return set()
    values = np.nan_to_num(features.values[kept, :_MOST_COLUMNS], nan=-np.inf)
    middles = np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
    by_equality = features.schema.categorical[:_MOST_COLUMNS] | (middles == values.max(axis=0))
    halves = np.c_[np.ones(len(values)), np.where(by_equality, values == middles, values > middles)]
    followed = set()
    for cycle in cycles:
        phases = measured(cycle, days, days).astype(np.int64) // (2 if cycle == "hour" else 1)
        alone, *within = _p_values(phases, labels, halves)
        if min(alone, min(within) * len(within)) < _LEVEL:
            followed.add(cycle)
    return followed


def _came_round(cycle: Measure, days: Floats) -> bool:
    length, least = _TURNS[cycle]
    if np.ptp(days) < least * length:
        return False
    if cycle == "weekday" and np.median(np.diff(np.unique(days // 1), append=np.inf)) > 20:
        return False  # the weekday of a monthly stamp only names the month
    phases = measured(cycle, days, days).astype(np.int64)
    n_phases, visits = len(np.unique(phases)), len(np.unique((days // length).astype(np.int64) * 24 + phases))
    return n_phases > 2 and visits >= least * n_phases


def _p_values(phases: Ints, labels: Ints, halves: Array) -> Floats:
    """For each way to halve the rows, Pearson's test that within each half the label is the same all round."""
    shape = (int(phases.max()) + 1, int(labels.max()) + 1)
    cells = phases * shape[1] + labels
    inside = np.array([np.bincount(cells, half, np.prod(shape)) for half in halves.T]).reshape(-1, *shape)
    table = np.stack([inside, inside[0] - inside], axis=1)
    by_phase, by_class = table.sum(axis=3, keepdims=True), table.sum(axis=2, keepdims=True)
    expected = by_phase * by_class / np.maximum(by_class.sum(axis=3, keepdims=True), 1)
    chi_square = ((table - expected) ** 2 / np.maximum(expected, 1)).sum(
        axis=(1, 2, 3)
    )  # a rare class is no sign
    rows, columns = (np.maximum(np.count_nonzero(sums, axis=(2, 3)) - 1, 0) for sums in (by_phase, by_class))
    return np.asarray(chdtrc(np.maximum((rows * columns).sum(axis=1), 1), chi_square))
