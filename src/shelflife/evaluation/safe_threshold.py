"""Set a threshold that will keep a limit, with a margin for chance and drift."""

import numpy as np
from scipy.special import expit, logit

from shelflife._support.arrays import Floats, Ints
from shelflife.evaluation.limits import Limit, Threshold, lots_by_place
from shelflife.evaluation.operating_point import Evidence, OperatingPoint
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import arcsine, from_arcsine

_LEAST_AIM = 0.25  # of the misses or flags that the limit allows
_ALL, _NONE = Threshold(0.0), Threshold(1.0, 0.0)


def safe_threshold(limit: Limit, evidence: Evidence) -> OperatingPoint:
    """It has no threshold if the periods hold no row that the limit counts."""
    if limit.bound in (0, 1):
        return OperatingPoint(threshold=_ALL if limit.share else _NONE)
    if not any(limit.counted(period.labels).any() for period in evidence.periods):
        return OperatingPoint()
    rows, period = evidence.pooled()
    threshold, share = _with_margin(limit, rows, rows.urgency, period, evidence)
    threshold = _NONE if threshold.value > 1 else _ALL if threshold.value < 0 else threshold
    if not (
        evidence.has_few_scores or any(_has_moving_tie(limit, evidence, at) for at in (share, limit.share))
    ):
        return OperatingPoint(threshold=threshold)
    ranks = np.concatenate(list(map(_ranks, evidence.periods)))
    flags = _with_margin(limit, rows, ranks, period, evidence)[0].flags(ranks)
    return OperatingPoint(threshold=threshold, flag_share=rows.mean(flags.astype(float)))


def _has_moving_tie(limit: Limit, evidence: Evidence, share: float) -> bool:
    """Whether most periods have a heavy tie at this share of the counted rows, each at a score of its own."""
    counted = (table[limit.counted(table.labels)] for table in evidence.periods)
    thresholds = [limit.threshold(table.urgency, table.weights, share) for table in counted]
    scores = [threshold.value for threshold in thresholds if threshold.tie_share < 1]
    tied = np.average([threshold.tie_share < 1 for threshold in thresholds], weights=evidence.recency)
    return bool(tied > 0.5) and len(set(scores)) > len(scores) / 2


def _ranks(table: Predictions) -> Floats:
    """The share of the rows that score lower, with ties parted by lot."""
    order, ranks = np.lexsort((-lots_by_place(len(table)), table.urgency)), np.empty(len(table))
    ranks[order] = (table.weights[order].cumsum() - table.weights[order] / 2) / table.weights.sum()
    return ranks


def _with_margin(
    limit: Limit, rows: Predictions, scores: Floats, period: Ints, evidence: Evidence
) -> tuple[Threshold, float]:
    """It aims one standard error inside the limit. Also gives the share of the counted rows that this flags."""
    counted = limit.counted(rows.labels)
    sample = scores[counted], rows.weights[counted] / rows.weights[counted].sum()
    is_sampled = any(
        np.ptp(own.weights[own.labels == limit.code] if limit.code in own.labels else 0)
        for own in evidence.periods
    )
    noise, swings = _variances(limit, *sample, period[counted], is_sampled=is_sampled)
    ahead = 0 if limit.is_catch else 0.25 / evidence.horizon_rows  # reviewers must cope in each horizon
    aim = from_arcsine(arcsine(limit.bound) - np.sqrt(noise * evidence.overlap + swings + ahead))
    aim = max(float(aim), _LEAST_AIM * limit.bound)
    return (
        (_catching(limit, *sample, aim), 1 - aim) if limit.is_catch else (limit.threshold(*sample, aim), aim)
    )


def _variances(
    limit: Limit, scores: Floats, weights: Floats, period: Ints, *, is_sampled: bool
) -> tuple[float, float]:
    """Of the share that the limit bounds, on the arcsine scale: from sampling, and from period to period."""
    is_used = limit.threshold(scores, weights).flags(scores) != limit.is_catch
    counts, shares = np.bincount(period), np.bincount(period, weights)
    usage = np.bincount(period, weights * is_used) / np.maximum(shares, 1e-300)
    levels = arcsine((usage * counts + 3 / 8) / (counts + 3 / 4))  # Anscombe's, which is steadier on few rows
    noise = shares * (1 - shares) @ (0.25 / np.maximum(counts, 1))
    swings = max((shares @ (levels - shares @ levels) ** 2 - noise) / max(1 - shares @ shares, 0.1), 0)
    # The rows that use the limit up may weigh more than the rest, as misses do that a sample found.
    used = weights[is_used]
    typical = (
        max(weights @ weights, used @ used / max(used.sum(), 1e-300) * (1 - used.sum()))
        if is_sampled
        else weights @ weights
    )
    return float(0.25 * typical), float(swings * (1 + shares @ shares))


def _catching(limit: Limit, scores: Floats, weights: Floats, missed: float) -> Threshold:
    threshold = limit.threshold(scores, weights, 1 - missed)
    if threshold.parts_a_tie:
        return threshold
    # Scores that equal the threshold must not be lost to rounding. And the lowest of n is still passed by one
    # in n + 1, so a finer aim goes on below it, along an exponential tail.
    odds = logit(np.clip(scores, 1e-12, 1 - 1e-12))
    beyond = max(-np.log(missed * (len(scores) + 1)), 0) * odds.std() / 2
    return Threshold(float(expit(logit(min(threshold.value, 1 - 1e-12)) - beyond - 1e-5)))
