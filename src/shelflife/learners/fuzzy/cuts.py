"""Cuts of one column that leave the least class entropy, and the choice of how many."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import xlogy

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled
from shelflife.errors import InputError
from shelflife.learners.fuzzy.ordered import OrderedColumn

EXACT_BOUNDARIES = 1024
_RESCALE_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class Ladder:
    """A column's best partitions into 1, 2, ... intervals. Entropies are in nats, summed over rows."""

    places: list[Ints]
    entropies: Floats
    total_weight: float
    distinct: int
    n_classes: int

    def by_description_length(self) -> int:
        """The number of cuts at which the classes, and the cuts themselves, take least to describe."""
        rows = max(self.total_weight, 1.0)
        per_cut = np.log(max(self.distinct, 1)) + (self.n_classes - 1) / 2 * np.log(rows)
        return int(np.argmin(self.entropies + per_cut * np.arange(len(self.entropies))))

    def by_gain(self, min_gain: float) -> int:
        """The number of cuts after which one more lowers the entropy by no more than a share."""
        worthwhile = -np.diff(self.entropies) > min_gain * self.entropies[:-1]
        return int(np.argmin(np.append(worthwhile, False)))


def entropy_cuts(values: Any, codes: Any, n_classes: int, max_intervals: int = 8) -> Floats:
    """The cuts that one column earns by description length.

    Parameters
    ----------
    values : array-like of shape (n_samples,)
        Numbers. NaN and infinity are ignored.
    codes : array-like of int of shape (n_samples,)
        Each value's class, counted from 0.
    n_classes : int
        The number of classes.
    max_intervals : int, default=8
        The most intervals.

    Returns
    -------
    ndarray
        Ascending cuts. A value equal to one belongs to the interval on its left.

    Examples
    --------
    >>> from shelflife.learners.fuzzy import entropy_cuts
    >>> entropy_cuts([1, 2, 3, 7, 8, 9], [0, 0, 0, 1, 1, 1], 2)
    array([5.])
    """
    values, codes = np.asarray(values), np.asarray(codes)
    for name, count in (("n_classes", n_classes), ("max_intervals", max_intervals)):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} must be a whole number above 0, but it is {count!r:.60}.")
    # The compiled loops check no bounds.
    if values.ndim != 1 or values.dtype.kind not in "biuf" or codes.shape != values.shape:
        raise InputError("values must be one column of numbers, and codes must have a class for each.")
    if len(codes) and not (codes.dtype.kind in "biu" and 0 <= codes.min() <= codes.max() < n_classes):
        raise InputError(f"codes must be integers from 0 to {n_classes - 1}, one less than n_classes.")
    column = OrderedColumn.of(values, codes.astype(np.int32), np.ones(len(values)), n_classes)
    ladder = optimal_ladder(column, max_intervals)
    return column.cuts_at(ladder.places[ladder.by_description_length()])


def entropy_of(counts: Floats) -> Floats:
    """Weight times class entropy, for each row of class weights."""
    totals = counts.sum(axis=-1)
    return np.asarray(xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1))


def optimal_ladder(column: OrderedColumn, max_intervals: int, exact: int = EXACT_BOUNDARIES) -> Ladder:
    """Exact up to `exact` boundary points. Past that, solve on a subset and close in on its cuts."""
    boundaries, distinct = column.boundaries()
    last = len(boundaries) - 1
    step = 1 if last <= exact + 1 else -(-2 * last // exact)
    chosen = np.arange(last + 1) if step == 1 else _coarse_subset(column, boundaries, step)
    while True:
        counts = column.counts_before(boundaries[chosen])
        entropies, cuts = _least_entropy(counts, max(min(max_intervals, len(chosen) - 1), 1))
        if step == 1:
            places = [boundaries[chosen[row[:count]]] for count, row in enumerate(cuts)]
            return Ladder(places, entropies, counts[-1].sum(), distinct, column.n_classes)
        step = -(-step // 4)
        windows = chosen[np.unique(cuts[cuts > 0]), None] + step * np.arange(-8, 9)
        chosen = np.union1d(windows.clip(0, last), [0, last])


def rescaled_ladder(column: OrderedColumn, max_intervals: int) -> Ladder:
    """A local search: from equal frequencies, shrink the intervals of high entropy and widen the rest."""
    _, distinct = column.boundaries()
    reached = np.cumsum(column.weights)
    places: list[Ints] = [np.empty(0, np.int64)]
    entropies = [float(_entropies_between(column, []).sum())]
    for n_intervals in range(2, min(max_intervals, distinct) + 1):
        found, entropy = _rescale(column, reached, n_intervals)
        places.append(found)
        entropies.append(entropy)
    return Ladder(places, np.array(entropies), float(column.weights.sum()), distinct, column.n_classes)


def halved(column: OrderedColumn, places: Ints, n_intervals: int) -> Ints:
    """Add cuts by halving the fullest interval. A column may matter only together with another."""
    reached = np.cumsum(column.weights)
    ends = [0, *places.tolist(), len(reached)]
    while len(reached) and len(ends) <= n_intervals:
        before = [reached[end - 1] if end else 0.0 for end in ends]
        divisible = [
            i for i in range(len(ends) - 1) if column.values[ends[i]] < column.values[ends[i + 1] - 1]
        ]
        if not divisible:
            break
        at = max(divisible, key=lambda i: before[i + 1] - before[i])
        lowest = np.searchsorted(column.values, column.values[ends[at]], "right")
        highest = np.searchsorted(column.values, column.values[ends[at + 1] - 1], "left")
        middle = column.place_near(reached, (before[at] + before[at + 1]) / 2)
        ends.insert(at + 1, min(max(middle, int(lowest)), int(highest)))
    return np.array(ends[1:-1], dtype=np.int64)


def _coarse_subset(column: OrderedColumn, boundaries: Ints, step: int) -> Ints:
    """Evenly spaced boundary points, and the ends of the least likely pure run in each stretch."""
    last = len(boundaries) - 1
    starts, lengths = boundaries[:-1], np.diff(boundaries)
    shares = column.counts_before(boundaries[-1:])[0]
    surprise = lengths * -np.log((shares / shares.sum()).clip(1e-12)).take(column.codes.take(starts))
    runs = np.unique(
        [start + surprise[start : start + 16 * step].argmax() for start in range(0, last, 16 * step)]
    )
    return np.unique(np.concatenate([np.arange(0, last, step), runs, runs + 1, [last]]))


def _entropies_between(column: OrderedColumn, places: Any) -> Floats:
    counts = column.counts_before(np.array([0, *places, len(column.values)]))
    return entropy_of(np.diff(counts, axis=0).clip(0))


def _rescale(column: OrderedColumn, reached: Floats, n_intervals: int) -> tuple[Ints, float]:
    def measure(widths: Floats) -> tuple[list[int], Floats]:
        targets = np.cumsum(widths)[:-1] / widths.sum() * reached[-1]
        places = [column.place_near(reached, target) for target in targets]
        return places, _entropies_between(column, places)

    widths, step = np.ones(n_intervals), 0.5
    places, entropies = measure(widths)
    for _ in range(_RESCALE_ROUNDS):
        impurity = entropies / widths
        trial = widths * (1 + step) ** np.sign(impurity.mean() - impurity)
        trial_places, trial_entropies = measure(trial)
        if trial_entropies.sum() < entropies.sum():
            widths, places, entropies = trial, trial_places, trial_entropies
        else:
            step *= 0.8
    return np.setdiff1d(places, [0, len(reached)]), float(entropies.sum())


@compiled()
def _least_entropy(counts: Floats, max_intervals: int) -> tuple[Floats, Ints]:
    """Dynamic programming over running class counts. Row k of the result holds the best k cuts.

    Entropy lacks the monotonicity that divide-and-conquer speed-ups need, so every start is tried.
    """
    size, n_classes = counts.shape
    least = np.zeros((max_intervals, size))
    starts = np.zeros((max_intervals, size), np.int64)
    entropy = np.zeros(size)
    for end in range(1, size):
        for start in range(end):
            total = mixed = 0.0
            for code in range(n_classes):
                weight = counts[end, code] - counts[start, code]
                if weight > 0:
                    total += weight
                    mixed += weight * np.log(weight)
            entropy[start] = total * np.log(total) - mixed if total > 0 else 0.0
        least[0, end] = entropy[0]
        for n_cuts in range(1, min(max_intervals, end)):
            best = np.inf
            for start in range(n_cuts, end):
                if least[n_cuts - 1, start] + entropy[start] < best:
                    best, starts[n_cuts, end] = least[n_cuts - 1, start] + entropy[start], start
            least[n_cuts, end] = best
    entropies = np.zeros(max_intervals)
    cuts = np.zeros((max_intervals, max_intervals), np.int64)
    for n_cuts in range(max_intervals):
        end = size - 1
        entropies[n_cuts] = least[n_cuts, end]
        for cut in range(n_cuts, 0, -1):
            end = cuts[n_cuts, cut - 1] = starts[cut, end]
    return entropies, cuts
