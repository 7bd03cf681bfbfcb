"""Has a model got worse, since when, and why? For a user's log, the service's store and the forward tests alike."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.data.folds import even_cuts
from shelflife.data.timeline import edges_of
from shelflife.evaluation.figures import cell_sums
from shelflife.evaluation.grouped import block_covariance, placements
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import Ranking
from shelflife.evaluation.statistics import kish_rows

Cause = Literal["ranking", "base_rate", "threshold"]

FEWEST_ROWS, FEWEST_RARE = 200, 20
_LEVEL_OF_RANKING, _LEVEL_OF_LOSS = 0.025, 0.005
LEAST_FALL, LEAST_RISE = 0.02, 0.1  # in AUC; as a share of the loss
_BEFORE, _AFTER = 0.15, 0.07  # the least shares of the evidence on each side of a break
_DRAWS = 10_000


@dataclass(frozen=True)
class Decay:
    start: int  # the first row after the break
    cause: Cause  # the largest
    p_value: float
    gradual: bool  # a steady slide fits better than a break


@dataclass(frozen=True)
class _Rise:
    block: int
    before: float
    after: float
    p_value: float
    gradual: bool


def can_tell(table: Predictions) -> bool:
    return len(table) >= FEWEST_ROWS and len(table) - int(np.bincount(table.labels).max()) >= FEWEST_RARE


def find_decay(table: Predictions, groups: Ints | None = None) -> Decay | None:
    """Call it only if `can_tell`. It raises a false alarm on about one steady log in thirty.

    The rows of one of the `groups`, such as a customer, may rise and fall together.
    """
    if (decay := _find_decay(_as_sampled(table), groups)) is None or not np.ptp(table.weights):
        return decay
    before, after = table[: decay.start], table[decay.start :]
    if decay.cause == "ranking" and np.diff(_ranking([before, after])[0]) < -LEAST_FALL:
        return decay
    for values in _watched_values(table):
        if after.mean(values[decay.start :]) > (1 + LEAST_RISE) * before.mean(values[: decay.start]):
            return replace(decay, cause=_cause(table, values, decay.start))
    return None


def _as_sampled(table: Predictions) -> Predictions:
    """Without the part of the weights that is the same at all times. A few heavy rows would pass for a change."""
    sums, squares = cell_sums(table)
    cells = table.labels, table.decisions
    return replace(table, weights=table.weights * sums[cells] / squares[cells], decided=table.decisions)


def _watched_values(table: Predictions) -> list[Floats]:
    """Each row's part in the loss, and in the share that a limit bounds."""
    limits = table.objective.limits[:1]
    return [table.losses, *(limit.usage(table.labels, table.decisions, table.weights) for limit in limits)]


def _find_decay(table: Predictions, groups: Ints | None) -> Decay | None:
    rare, edges = len(table) - np.bincount(table.labels).max(), edges_of(table.times)
    bounds = even_cuts(edges if len(edges) > 2 else np.arange(len(table) + 1), int(np.clip(rare // 8, 5, 40)))
    blocks = [table[start:stop] for start, stop in pairwise(bounds)]
    aucs, variances = _ranking(blocks)
    shared = None
    if groups is not None:
        parts = [sum(placements(own, code) for code in _ranked_classes(table)) for own in blocks]
        shared = block_covariance(np.concatenate(parts), groups, bounds)
    rise = _steepest_rise(-aucs, variances, shared=shared)
    if rise and rise.p_value < _LEVEL_OF_RANKING and rise.after - rise.before > LEAST_FALL:
        return Decay(bounds[rise.block], "ranking", rise.p_value, rise.gradual)

    sizes = np.array([kish_rows(own.weights) for own in blocks])
    for values in _watched_values(table):
        rise = _steepest_rise(
            table.block_means(values, bounds),
            np.average((values - table.mean(values)) ** 2, weights=table.weights**2) / sizes,
            shared=None if groups is None else block_covariance(values, groups, bounds),
        )
        if rise and rise.p_value < _LEVEL_OF_LOSS and rise.after > (1 + LEAST_RISE) * rise.before:
            return Decay(
                bounds[rise.block], _cause(table, values, bounds[rise.block]), rise.p_value, rise.gradual
            )
    return None


def find_late_rise(table: Predictions, fewest: int, most: int) -> int | None:
    """The first row of a rise in the Brier score that lasts to the end, and holds from `fewest` to `most` rows."""
    if (most := min(most, len(table) // 2)) <= fewest:
        return None
    recent = table[-2 * most :]
    # The blocks shrink toward the end, where a change is known by the fewest rows.
    bounds = np.unique(
        np.r_[len(recent), len(recent) - np.geomspace(fewest, len(recent), 60).round()]
    ).astype(int)
    variances = np.var(recent.scores * recent.weights) / recent.weights.mean() ** 2 / np.diff(bounds)
    rise = _steepest_rise(recent.block_means(recent.scores, bounds.tolist()), variances, 0.5, 0)
    return (
        len(table) - len(recent) + int(bounds[rise.block]) if rise and rise.p_value < _LEVEL_OF_LOSS else None
    )


def _cause(table: Predictions, values: Floats, start: int) -> Cause:
    """The base rate, if the old errors on each class explain half of the rise at the new shares."""
    before, after, n_classes = table[:start], table[start:], len(table.costs.matrix)
    masses = np.bincount(before.labels, before.weights, n_classes)
    by_class = np.bincount(before.labels, before.weights * values[:start], n_classes) / np.maximum(
        masses, 1e-300
    )
    old, new = before.mean(values[:start]), after.mean(values[start:])
    if by_class @ after.class_shares - old > (new - old) / 2:
        return "base_rate"
    aucs, variances = _ranking([before, after])
    return "ranking" if aucs[0] - aucs[1] > max(LEAST_FALL, 2 * np.sqrt(variances.sum())) else "threshold"


def _ranked_classes(table: Predictions) -> list[int]:
    return [limit.code for limit in table.objective.limits[:1]] or table.costs.reported


def _ranking(blocks: list[Predictions]) -> tuple[Floats, Floats]:
    """Each block's AUC, and DeLong's variance of it if all blocks were alike. With more classes, their mean."""
    codes = _ranked_classes(blocks[0])
    rankings = [
        [Ranking.of(own.probabilities[:, code], own.labels == code, own.weights) for own in blocks]
        for code in codes
    ]
    sizes = np.array([[(own.hits[-1], own.alarms[-1]) for own in row] for row in rankings])
    aucs, is_known = np.array([[own.auc for own in row] for row in rankings]), sizes.min(axis=2) > 0
    squares = np.array([[own.placement_squares for own in row] for row in rankings]).sum(axis=1)
    spreads = (squares + 0.01) / np.maximum(((sizes - 1) * is_known[..., None]).sum(axis=1), 1)
    worth = np.array(
        [
            [
                [kish_rows(own.weights[(own.labels == code) == side]) for side in (True, False)]
                for own in blocks
            ]
            for code in codes
        ]
    )
    precisions = is_known / (spreads[:, None] / np.maximum(worth, 1)).sum(axis=2)
    # Each class is measured from its own level, or a block that lacks the easy ones would look worse.
    counts = is_known.sum(axis=0)
    levels = np.nansum(aucs * precisions, axis=1, keepdims=True) / np.maximum(
        precisions.sum(axis=1, keepdims=True), 1e-300
    )
    means = np.nansum(aucs - levels, axis=0) / np.maximum(counts, 1)
    variances = (is_known / np.maximum(precisions, 1e-300)).sum(axis=0) / np.maximum(counts, 1) ** 2
    overlap = 2 if len(codes) > 1 else 1  # one confusion lowers the AUC of two classes
    return means, np.where(counts, overlap * variances, np.inf)


def _steepest_rise(
    values: Floats,
    variances: Floats,
    least_before: float = _BEFORE,
    least_after: float = _AFTER,
    shared: Floats | None = None,
) -> _Rise | None:
    """The best of all breaks and one steady slide, judged against the best that noise alone would give.

    `shared` is the covariance of the blocks' noise, in units of what independent rows would have.
    """
    used = np.flatnonzero(np.isfinite(variances) & (variances > 0))
    if len(used) < 2:
        return None
    values, precisions = values[used], 1 / variances[used]
    passed = precisions.cumsum() / precisions.sum()
    starts = np.flatnonzero((passed[:-1] >= least_before) & (passed[:-1] <= 1 - least_after)) + 1
    if not len(starts):
        return None
    shapes = np.vstack([np.arange(len(used)) >= starts[:, None], passed])
    contrasts = (shapes - (shapes @ precisions / precisions.sum())[:, None]) * np.sqrt(precisions)
    contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
    spreads = np.full(len(contrasts), _unrest(values, precisions))
    if shared is not None:
        among_groups = ((contrasts @ shared[np.ix_(used, used)]) * contrasts).sum(axis=1)
        spreads = np.sqrt(np.maximum(spreads**2, among_groups))
    rises = contrasts @ (values * np.sqrt(precisions)) / spreads
    if rises.max() < 1.9:  # not even one test alone would count that
        return None
    noise = (np.random.default_rng(0).normal(size=(_DRAWS, len(used))) @ contrasts.T).max(axis=1)

    # The median of the breaks, weighed by their likelihood, is less often far off than the likeliest.
    evidence = np.maximum(rises[:-1], 0) ** 2 / 2
    belief = np.exp(evidence - evidence.max()).cumsum()
    start = int(starts[np.searchsorted(belief, belief[-1] / 2)])
    before, after = (
        np.average(values[part], weights=precisions[part]) for part in (slice(start), slice(start, None))
    )
    if _has_recovered(values[start:] - before, precisions[start:]):
        return None
    p_value = (1 + np.count_nonzero(noise >= rises.max())) / (1 + _DRAWS)
    return _Rise(
        int(used[start]), float(before), float(after), float(p_value), bool(rises.argmax() == len(starts))
    )


def _has_recovered(rises: Floats, precisions: Floats) -> bool:
    """Whether the clearest fall since the break is far beyond chance, and undoes two thirds of the rise."""
    if len(rises) < 2:
        return False
    early, sums = precisions.cumsum()[:-1], (rises * precisions).cumsum()[:-1]
    late = precisions.sum() - early
    spell, since = sums / early, (rises @ precisions - sums) / late
    falls = (spell - since) / np.sqrt(1 / early + 1 / late)
    return bool(falls.max() > 3.5 and since[falls.argmax()] < spell[falls.argmax()] / 3)


def _unrest(values: Floats, precisions: Floats) -> float:
    """How many times noisier neighbouring blocks are than their rows explain, if clearly so. One break is let off."""
    steps = np.sort(np.diff(values) ** 2 / (1 / precisions[1:] + 1 / precisions[:-1]))[:-1]
    return (
        float(np.sqrt(steps.mean()))
        if len(steps) > 2 and steps.mean() > 1 + 2 * np.sqrt(3 / len(steps))
        else 1.0
    )
