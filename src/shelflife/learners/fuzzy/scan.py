"""The best further condition on each column, read from histograms of the residuals.

A rule with firing m gains (Σgm)² / 2(Σhm² − (Σhm)² / Σh + ridge), where g and h are the slope and curvature
of the loss in its class's score. The three sums are gathered for every column in one pass over the rows.
"""

import math

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.compiled import compiled

STEPS = 4  # bins from the peak of one set to the peak of the next
IS_MISSING = -1


@compiled(fastmath=True)
def histograms(bins: Array, n_bins: int, firing: Floats, slopes: Floats, curvatures: Floats) -> Floats:
    """Σgm, Σhm and Σhm² in each bin. Bins are numbered across all columns."""
    sums = np.zeros((n_bins, 4))
    active = np.empty(len(firing) + 1, np.uint32)
    count = 0
    for row in range(len(firing)):
        active[count] = row
        count += firing[row] > 0
    for row in active[:count]:
        slope, curvature = slopes[row] * firing[row], curvatures[row] * firing[row]
        square = curvature * firing[row]
        for column in range(bins.shape[1]):
            at = bins[row, column]
            sums[at, 0] += slope
            sums[at, 1] += curvature
            sums[at, 2] += square
    return sums


@compiled()
def best_conditions(
    sums: Floats,
    starts: Ints,
    is_category: Array,
    shares: Floats,
    total_curvature: float,
    ridge: float,
    prices: Floats,
) -> tuple[Floats, Ints, Ints]:
    """For each column: the gain and cost of its best condition, and that condition's first and last term.

    A column's last bin holds its missing values, which meet a condition by the `shares` of its terms. The
    terms of a category column are its codes, in the order that is also returned. The cost is the log of
    the number of like conditions, and is charged at the column's price.
    """
    n_columns = len(is_category)
    scores, runs = np.zeros((n_columns, 2)), np.zeros((n_columns, 2), np.int64)
    order = np.zeros(len(sums), np.int64)
    terms = np.empty((len(sums) + 1, 5))  # Σgm, Σhm, Σhm², its overlap with the term before, and the share
    for column in range(n_columns):
        start, missing, price = starts[column], starts[column + 1] - 1, prices[column]
        n_terms = missing - start if is_category[column] else (missing - start - 1) // STEPS + 1
        terms[: n_terms + 1] = 0.0
        if is_category[column]:
            _rank_categories(sums[start:missing], ridge, order[start:missing])
            for term in range(n_terms):
                at = start + order[start + term]
                for part in range(3):
                    terms[term, part] = sums[at, part]
                terms[term, 4] = shares[at]
        else:
            for at in range(start, missing):
                term, upper = (at - start) // STEPS, (at - start) % STEPS / STEPS
                for side, degree in ((term, 1 - upper), (term + 1, upper)):
                    terms[side, 0] += degree * sums[at, 0]
                    terms[side, 1] += degree * sums[at, 1]
                    terms[side, 2] += degree * degree * sums[at, 2]
                    terms[side, 4] += degree * shares[at]
                terms[term + 1, 3] += 2 * upper * (1 - upper) * sums[at, 2]
        gap_slope, gap_curvature, gap_square = sums[missing, 0], sums[missing, 1], sums[missing, 2]
        cost = math.log(n_columns * max(n_terms, 2))
        gain = _gain(gap_slope, gap_curvature, gap_square, total_curvature, ridge)
        best = gain - price * cost if gap_curvature > 0 else -np.inf
        scores[column, 0], scores[column, 1] = gain if gap_curvature > 0 else -np.inf, cost
        runs[column, 0] = IS_MISSING
        one_sided = math.log(n_columns * 2 * max(n_terms - 1, 1))
        two_sided = math.log(n_columns * n_terms**2 + 1)
        for first in range(min(n_terms, 1) if is_category[column] else n_terms):
            slope = curvature = square = share = 0.0
            cost = math.log(n_columns)
            for last in range(first, n_terms - (first == 0)):
                slope += terms[last, 0]
                curvature += terms[last, 1]
                square += terms[last, 2] + (terms[last, 3] if last > first else 0.0)
                share += terms[last, 4]
                if is_category[column]:
                    cost += math.log((n_terms - last) / (last + 1))
                else:
                    cost = one_sided if first == 0 or last == n_terms - 1 else two_sided
                gain = _gain(
                    slope + share * gap_slope,
                    curvature + share * gap_curvature,
                    square + share * share * gap_square,
                    total_curvature,
                    ridge,
                )
                if gain - price * cost > best + 1e-9:
                    best = gain - price * cost
                    scores[column, 0], scores[column, 1] = gain, cost
                    runs[column, 0], runs[column, 1] = first, last
    return scores, runs, order


@compiled(inline="always")
def _gain(slope: float, curvature: float, square: float, total_curvature: float, ridge: float) -> float:
    return max(slope, 0.0) ** 2 / (2 * (max(square - curvature**2 / total_curvature, 0.0) + ridge))


@compiled()
def _rank_categories(sums: Floats, ridge: float, order: Ints) -> None:
    """Those that most want a higher score come first. A Shell sort compiles far sooner than argsort."""
    wants = np.empty(len(order))
    for code in range(len(order)):
        order[code], wants[code] = code, sums[code, 0] / (sums[code, 1] + ridge)
    for gap in (132, 57, 23, 10, 4, 1):
        for end in range(gap, len(order)):
            code, at = order[end], end
            while at >= gap and wants[order[at - gap]] < wants[code]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = code
