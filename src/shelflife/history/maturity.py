"""Labels that have not had time to come in: the newest defects are not reported yet, or only the frauds are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc, xlogy

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.timeline import Timeline
from shelflife.evaluation.coverage import evidence_of_change

_EVIDENCE, _EVIDENCE_OF_A_FALL = 8, 12  # in nats, at the best of all starts
_FEWEST_RUNS = 6  # that the newest rows should have had
_CANDIDATES = 4000


@dataclass(frozen=True)
class Tail:
    """The newest rows, from `start` on, in which class `code` has the share `now` against `before`."""

    kind: Literal["unreported", "selected", "falling"]
    start: int
    code: int
    now: float
    before: float


def odd_tail(
    labels: Ints, unlabelled: Ints | None, timeline: Timeline, expected: Callable[[int], Floats]
) -> Tail | None:
    """`unlabelled` counts the rows with no label just before each row.

    `expected(start)` gives the shares of the classes that the features of the rows from `start` on point to.
    """
    usual = int(np.bincount(labels).argmax())
    rare = labels != usual
    if start := _thinly_labelled_start(unlabelled) or _sparse_start(~rare, timeline):
        counts = [
            np.bincount(part, minlength=labels.max() + 1)
            for part in (labels[start:], labels[:start][-3 * len(labels[start:]) - 500 :])
        ]
        if _mix_differs(*counts):
            now, before = (own / own.sum() for own in counts)
            code = int(np.argmax(np.abs(now - before) / (before + 0.01)))
            return Tail("selected", start, code, float(now[code]), float(before[code]))

    start, evidence = _fall(rare.cumsum(), np.arange(1, len(labels) + 1))
    runs = np.count_nonzero(np.diff(rare[:start])) / 2  # a long run of one label is one piece of evidence
    if evidence < _EVIDENCE or runs * (len(rare) - start) / start < _FEWEST_RUNS:
        return None
    now = rare[start:].mean()
    before = rare[:start].mean()
    lowest = _lowest_rate(rare[:start], len(rare) - start)
    early, late = rare[: start // 2].mean(), rare[start // 2 : start].mean()
    # Labels that come with the seasons have been as scarce before; a slow trend began long ago.
    is_gone = now <= 0.1 * before and lowest > max(0.2 * before, now)
    is_falling = (
        evidence > _EVIDENCE_OF_A_FALL
        and start > 2 / 3 * len(rare)
        and now < min(0.67 * before, 0.8 * lowest)
    )
    if not (is_gone or (is_falling and now * early**2.5 < late**3.5)):
        return None
    # If the rows themselves look safer, things really have improved.
    foreseen = 1 - expected(start)[usual]
    code = int(np.bincount(labels[:start][rare[:start]]).argmax())
    shares = float(np.mean(labels[start:] == code)), float(np.mean(labels[:start] == code))
    if is_gone and now <= 0.15 * foreseen and foreseen * (len(labels) - start) > _EVIDENCE / 2:
        return Tail("unreported", start, code, *shares)
    return (
        Tail("falling", start, code, *shares) if now < 0.75 * foreseen and foreseen > 0.3 * before else None
    )


def _thinly_labelled_start(unlabelled: Ints | None) -> int:
    """Where the share of rows that have a label drops, or 0."""
    if unlabelled is None or not unlabelled.any():
        return 0
    rows = (unlabelled + 1).cumsum()
    start, evidence = _fall(np.arange(1, len(rows) + 1), rows)
    return start if evidence > _EVIDENCE else 0


def _sparse_start(usual: Mask, timeline: Timeline) -> int:
    """Where the usual class ends and rows become few, as when those with no label were not exported; or 0."""
    start = int(np.flatnonzero(usual)[-1]) + 1
    length = len(usual) - start
    if not 0 < length < start or timeline.unit == "rows" or _lowest_rate(usual[:start], length) == 0:
        return 0
    taken, before = (
        timeline.between(first, first + length).length for first in (start - 1, start - 1 - length)
    )
    return start if length > 2 and start > length + 1 and taken > 1.5 * before else 0


def _fall(hits: Array, rows: Array) -> tuple[int, float]:
    """From running totals: the start, in the later half, that best explains a drop in the rate of hits."""
    first = max(int(np.searchsorted(rows, rows[-1] / 2)), 1)
    starts = np.arange(first, len(rows), max((len(rows) - first) // _CANDIDATES, 1))
    if not len(starts):
        return 0, 0.0
    head = (hits[starts - 1], rows[starts - 1])
    tail = (hits[-1] - hits[starts - 1], rows[-1] - rows[starts - 1])
    evidence = evidence_of_change(np.array(head), np.array(tail))
    evidence[tail[0] / tail[1] >= head[0] / head[1]] = 0
    return int(starts[evidence.argmax()]), float(evidence.max())


def _lowest_rate(hits: Mask, length: int) -> float:
    totals, length = np.append(0, hits.cumsum()), min(length, len(hits))
    return float((totals[length:] - totals[:-length]).min() / length)


def _mix_differs(now: Ints, before: Ints) -> bool:
    """Beyond chance, and by a doubling or a halving of some class's odds."""
    table = np.array([now, before])
    even = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    deviance = 2 * xlogy(table, table / np.maximum(even, 1e-300)).sum()
    odds = np.log((table + 0.5) / (table.sum(axis=1, keepdims=True) - table + 0.5))
    return bool(chdtrc(len(now) - 1, deviance) < 1e-4 and np.abs(odds[0] - odds[1]).max() > np.log(2))
