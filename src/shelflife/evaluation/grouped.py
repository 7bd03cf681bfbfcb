"""Rows of one customer rise and fall together, so they are worth fewer independent rows."""

from collections.abc import Sequence

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.evaluation.figures import NAMES, Figure, Figures, Tally, assembled
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.monitoring import LimitCheck
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import Paired, kish_rows, t_quantile

_BLOCKS = 20


def grouped_figures(table: Predictions, classes: Array, groups: Ints) -> Figures:
    tally, effects = Tally.of(table), []
    for code in table.costs.reported:
        is_own, is_flagged, places = table.labels == code, table.decisions == code, placements(table, code)
        everything = np.ones(len(table), dtype=bool)
        shares = {
            "caught": (is_flagged, is_own),
            "false_alarms": (is_flagged, ~is_own),
            "precision": (is_own, is_flagged),
            "flagged": (is_flagged, everything),
            "base_rate": (is_own, everything),
            "roc_auc": (places, everything),
            "average_precision": (places, is_own),
        }
        effects.append([_design_effect(*shares[name], table.weights, groups) for name in NAMES])
    counts = tally.counts / np.array(effects)
    return assembled(
        table.costs,
        classes,
        tally,
        float(table.weights.sum()),
        lambda *at: Figure.of_share(tally.values[at], counts[at]),
    )


def grouped_limit_check(limit: Limit, table: Predictions, groups: Ints) -> LimitCheck:
    counted, is_flagged = limit.counted(table.labels), table.decisions == limit.code
    weights = table.weights[counted]
    rows = kish_rows(weights) / _design_effect(is_flagged, counted, table.weights, groups)
    share = weights @ is_flagged[counted] / max(weights.sum(), 1e-300)
    return LimitCheck.of(limit, float(share * rows), float(rows))


def margin_of_mean(table: Predictions, values: Floats, groups: Ints | None) -> float:
    """Half the width of its 90% interval: by blocks of time, or by groups if that is wider."""
    margin = Paired(table.block_means(values, _BLOCKS)).margin
    if groups is None:
        return margin
    sums = np.bincount(groups, (values - table.mean(values)) * table.weights) / table.weights.sum()
    return max(margin, t_quantile(len(np.unique(groups)) - 1) * float(np.sqrt(sums @ sums)))


def placements(table: Predictions, code: int) -> Floats:
    """Each row's part in the error of the class's AUC, after DeLong."""
    scores, is_own = table.probabilities[:, code], table.labels == code
    parts = np.zeros(len(table))
    for rows, sign in ((is_own, 1), (~is_own, -1)) if 0 < is_own.sum() < len(table) else ():
        others = np.sort(scores[~rows])
        beaten = np.searchsorted(others, scores[rows]) + np.searchsorted(others, scores[rows], "right")
        parts[rows] = sign * (beaten - beaten.mean()) / (2 * len(others) * rows.sum())
    return parts


def block_covariance(values: Floats, groups: Ints, bounds: Sequence[int]) -> Floats:
    """Of the blocks' means, in units of the variance that each would have if its rows were independent."""
    from scipy.sparse import csr_array

    sizes = np.diff(bounds)
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    errors = values - (np.bincount(blocks, values) / sizes)[blocks]
    errors /= np.maximum(np.sqrt(np.bincount(blocks, errors**2)), 1e-300)[blocks]
    sums = csr_array((errors, (groups, blocks)))
    return np.asarray((sums.T @ sums).toarray())


def _design_effect(values: Array, among: Mask, weights: Floats, groups: Ints) -> float:
    """How many times the variance of a mean exceeds that of independent rows. Few groups can make it seem less."""
    if not weights[among].sum():
        return 1.0
    errors = (values[among] - np.average(values[among], weights=weights[among])) * weights[among]
    sums = np.bincount(groups[among], errors)
    return max(float(sums @ sums / max(errors @ errors, 1e-300)), 1.0)
